"""Whether the order of a set's items shows in what the code does with them."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.effects.execution import Execution, evaluated
from spawnfix.analysis.effects.library import SETS, LibraryEffects
from spawnfix.models.schema import Does
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.nodes import is_store, is_within, parent, taker_of, targets_of, variable_of
from spawnfix.syntax.scopes import Scope

_SPREADING = (ast.Starred, ast.FormattedValue, ast.YieldFrom)
_LEAVING_ITEMS = frozenset(
    f"builtins.{name}"
    for name in ("len", "list", "tuple", "dict", "set", "frozenset", "zip", "enumerate", "any", "all")
)
_COPYING = frozenset({"copy.copy", "copy.deepcopy"})
_ADDING = frozenset({"builtins.set().add", "builtins.set().update"})


class Order:
    def __init__(self, library: LibraryEffects, execution: Execution) -> None:
        self._library = library
        self._execution = execution

    def shows(self, node: ast.expr, is_set: bool = False) -> bool:
        """`is_set`: the caller knows that it may be one."""
        above = parent(node)
        call = taker_of(node)
        is_iterated = isinstance(above, ast.For | ast.comprehension) and above.iter is node
        is_unpacked = isinstance(above, ast.Assign) and isinstance(above.targets[0], ast.Tuple | ast.List)
        is_popped = isinstance(above, ast.Attribute) and above.attr == "pop"
        is_appended = isinstance(above, ast.AugAssign) and isinstance(above.op, ast.Add) and above.value is node
        if isinstance(above, ast.BinOp) and isinstance(above.op, ast.Mod) and above.right is node:
            return is_set or not self._library.types(node).isdisjoint(SETS) or self._library.holds_sets(node)
        if isinstance(above, ast.FormattedValue) and self._library.holds_sets(node):
            return True
        if not (call or is_iterated or is_unpacked or is_popped or is_appended or isinstance(above, _SPREADING)):
            return False
        if call and self._library.holds_sets(node) and self._may_open_items(call):
            return True
        if not is_set and self._library.types(node).isdisjoint(SETS):
            return False
        if isinstance(above, ast.For):
            return not self._turns_commute(above)
        if isinstance(above, ast.comprehension):
            whole = parent(above)
            if isinstance(whole, ast.SetComp):
                return False
            call = outer if isinstance(outer := parent(whole), ast.Call) else None
        if (
            call
            and isinstance(outer := parent(call), ast.Call)
            and self._library.callees(call).paths == ["builtins.list"]
        ):
            call = outer if any(row.unordered for row in self._library.callees(outer).rows) else call
        callees = self._library.callees(call) if call else None
        is_copied = call is taker_of(node) and call and callees and callees.paths and _COPYING.issuperset(callees.paths)
        if is_copied and not self._library.types(call or above).isdisjoint(SETS):
            return False  # The copy's own uses count.
        return not callees or not all(row.unordered for row in callees.rows) or bool(call and call.keywords)

    def _may_open_items(self, call: ast.Call) -> bool:
        """A library may run through or compare the items that it is given, as `chain` and `sorted` do."""
        return not _LEAVING_ITEMS.issuperset(self._library.callees(call).paths)

    def _turns_commute(self, loop: ast.For) -> bool:
        """Whether each turn only checks, logs or adds to a set, and leaves nothing else behind."""
        added: list[ast.Name] = []
        if not self._only_checks([loop], added, ()):
            return False
        nodes = evaluated([loop])
        sets = set(map(variable_of, added))
        for name in (node for node in nodes if isinstance(node, ast.Name) and node not in added):
            variable = variable_of(name)
            later = (load for load in variable.loads if not is_within(load, loop)) if is_store(name) else ()
            if variable in sets or any(reaches(variable, name, load) for load in later):
                return False
        # Another name for such a set would show how far the loop has come.
        others = (load for variable in sets for load in variable.loads if load not in added)
        return not any(targets_of(parent(load)) and load.lineno < loop.lineno for load in others)

    def _only_checks(self, block: Iterable[ast.stmt], added: list[ast.Name], callers: tuple[Scope, ...]) -> bool:
        for statement in block:
            match statement:
                case ast.If(test, body, orelse) | ast.For(ast.Name(), test, body, orelse):
                    is_fine = self._is_inert(test) and self._only_checks([*body, *orelse], added, callers)
                case ast.Assert(test):
                    is_fine = self._is_inert(test)
                case ast.Expr(ast.Call() as call):
                    given = (*call.args, *(keyword.value for keyword in call.keywords))
                    is_fine = all(map(self._is_inert, given)) and self._is_check(call, added, callers)
                case _:
                    is_docstring = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
                    is_fine = is_docstring or isinstance(statement, ast.Pass | ast.Continue | ast.Raise)
            if not is_fine:
                return False
        return True

    def _is_check(self, call: ast.Call, added: list[ast.Name], callers: tuple[Scope, ...]) -> bool:
        callees = self._library.callees(call)
        if callees.targets:
            functions = self._execution.run_by(call)
            return not callees.paths and all(
                function not in callers
                and isinstance(function.node, ast.FunctionDef)
                and not function.node.decorator_list
                and self._only_checks(function.body, added, (*callers, function))
                for function in functions
            )
        owner = getattr(call.func, "value", None)
        if isinstance(owner, ast.Name) and callees.paths and _ADDING.issuperset(callees.paths):
            added.append(owner)
            return not callers and variable_of(owner).scope.kind == "function"
        return bool(callees.rows) and not callees.unmodelled and all(row.does is Does.LOGS for row in callees.rows)

    def _is_inert(self, expression: ast.expr) -> bool:
        for node in evaluated([expression]):
            if isinstance(node, ast.NamedExpr | ast.Yield | ast.YieldFrom | ast.Await) or self._execution.run_by(node):
                return False
            callees = self._library.callees(node) if isinstance(node, ast.Call) else None
            if callees and (callees.unmodelled or any(r.changes or r.does is not Does.PURE for r in callees.rows)):
                return False
        return True
