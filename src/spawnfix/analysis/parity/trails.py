"""Where one read of a global takes its object: through variables, calls and returns, for as long as that is plain."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis import limits
from spawnfix.analysis.inference.calls import parameters_taking, slot_of
from spawnfix.analysis.parity.calls import standard
from spawnfix.analysis.parity.sides import Sides
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import (
    call_of,
    is_store,
    parent,
    scope_of,
    taker_of,
    targets_of,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_ONLY_LOOKING = (ast.Compare, ast.FormattedValue, ast.Expr, ast.If, ast.While, ast.UnaryOp, ast.Assert)
_NUMERIC = (ast.Sub, ast.Div, ast.FloorDiv, ast.Mod, ast.Pow, ast.MatMult)
_HOLDING = (ast.Tuple, ast.List, ast.Dict, ast.ListComp, ast.DictComp, ast.BinOp, ast.BoolOp, ast.IfExp)


class Trail:
    def __init__(self, sides: Sides, start: ast.expr, is_flat: bool) -> None:
        """`is_flat`: the object has no part that can change."""
        self.start = start
        self._sides = sides
        self._is_flat = is_flat
        self._aliases: set[ast.AST] = set()
        """The expressions that may be the object, or a part of it, under another name."""
        with sides.inference.ledger.collecting() as gaps:  # To be lost is a whole answer.
            self._is_lost = not self._follow() or bool(gaps and self._aliases)

    def may_reach(self, target: ast.AST) -> bool:
        return self._is_lost or target in self._aliases

    def _follow(self) -> bool:
        pending: list[ast.AST] = [self.start]
        for use in pending:
            following = self._next(use)
            if following is None or len(pending) > limits.USES_NEARBY.most:
                return False
            for other in (other for other in following if other not in pending):
                pending.append(other)
                is_access = isinstance(parent(use), ast.Attribute | ast.Subscript)
                if use in self._aliases or not is_access or parent(use) not in (other, getattr(other, "func", None)):
                    self._aliases.add(other)
        return True

    def _next(self, use: ast.AST) -> Iterable[ast.AST] | None:
        """None if it goes out of sight here."""
        above, effects = parent(use), self._sides.effects
        if use in self._aliases and isinstance(use, ast.Name) and self._holds_nothing(use):
            return []
        if isinstance(above, ast.Attribute | ast.Subscript) and above.value is use:
            call = call_of(above)
            if call and use in self._aliases and effects.callees(call).targets:
                return None
            is_bound_method = not call and isinstance(above, ast.Attribute) and use in self._aliases and self._is_flat
            is_last = self._is_flat or is_store(above) or effects.library.is_immutable(call or above)
            return None if is_bound_method else [] if is_last else [call or above]
        is_key = isinstance(above, ast.Subscript) and not is_store(above)
        if is_key or isinstance(above, _ONLY_LOOKING) or (isinstance(above, ast.IfExp) and above.test is use):
            return []
        if isinstance(above, ast.For | ast.comprehension | ast.Starred | ast.BinOp) and self._is_flat:
            return []
        if isinstance(above, ast.For | ast.comprehension):
            return self._bound([above.target])
        if value_of(above) is use:
            return self._bound(targets_of(above))
        if isinstance(above, _HOLDING) and not self._is_flat:  # What may hold a part counts as a part.
            return [above]
        if isinstance(above, ast.Return):
            return self._calls(scope_of(use).enclosing_function)
        return self._given(use, taker) if (taker := taker_of(use)) else None

    def _holds_nothing(self, name: ast.Name) -> bool:
        """Whether it is immutable, or comes of arithmetic that no container has."""
        nodes = (getattr(value, "node", None) for value in self._sides.inference.values(name))
        is_computed = all(isinstance(node, ast.BinOp) and isinstance(node.op, _NUMERIC) for node in nodes)
        return is_computed or self._sides.effects.library.is_immutable(name)

    def _given(self, use: ast.AST, call: ast.Call) -> Iterable[ast.AST] | None:
        effects = self._sides.effects
        callees = effects.callees(call)
        if not callees.targets:
            # By convention, an installed library leaves its arguments alone.
            is_installed = not any(standard(callees.paths))
            is_copied = self._is_flat and callees.does(Does.PURE)
            is_dropped = isinstance(parent(call), ast.Expr) or effects.library.is_immutable(call)
            if is_installed or is_copied or is_dropped:
                return []
            return [call] if self._only_rearranges(call) else None
        slot = passed[1] if (passed := slot_of(use)) else None
        is_wrapped = any(getattr(target.function.node, "decorator_list", None) for target in callees.targets)
        takers = [parameters_taking(target, slot) for target in callees.targets]
        if slot is None or callees.paths or is_wrapped or not all(takers):
            return None
        return _joined(self._loads(parameter) for named in takers for parameter in named)

    def _only_rearranges(self, call: ast.Call) -> bool:
        """As `enumerate` and `sorted` do: no more than its result gets the parts of what it is given."""
        callees = self._sides.effects.callees(call)
        is_pure = all(row.does is Does.PURE and not row.changes for row in callees.rows) and not callees.unmodelled
        has_callback = any(self._sides.effects.execution.run_by(call)) or any(
            self._sides.effects.library.passed_functions([call])
        )
        return is_pure and not has_callback

    def _bound(self, targets: list[ast.expr]) -> list[ast.AST] | None:
        """The reads of the names that these targets bind, by unpacking too."""
        stores = [node for target in targets for node in walk(target) if is_store(node)]
        leaves = [node for node in stores if not isinstance(node, ast.Tuple | ast.List | ast.Starred)]
        return _joined(self._loads(node) if isinstance(node, ast.Name) else None for node in leaves)

    def _loads(self, binding: ast.AST) -> list[ast.AST] | None:
        variable = variable_of(binding)
        is_extended = any(isinstance(parent(item), ast.AugAssign) for item in variable.bindings)
        if is_extended or variable.scope.kind == "class" or variable.scope.enclosing_function.frame_readers:
            return None
        return [*self._sides.inference.references.loads(variable)]

    def _calls(self, function: Scope) -> list[ast.AST] | None:
        """Of a function that is called by its name alone."""
        node = function.node
        if not isinstance(node, ast.FunctionDef) or function.owner or node.decorator_list or function.is_generator:
            return None
        calls = list(map(call_of, self._sides.inference.references.mentions(function)))
        return [call for call in calls if call] if calls and all(calls) else None


def _joined(parts: Iterable[list[ast.AST] | None]) -> list[ast.AST] | None:
    """None if one of them is out of sight."""
    found = list(parts)
    return None if None in found else [node for part in found for node in part or ()]
