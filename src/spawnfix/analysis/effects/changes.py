"""The places that may change a variable: where it is rebound, and where its object is changed in place."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spawnfix.analysis import limits
from spawnfix.analysis.effects.aliases import Outcome, Search, builtin_calls
from spawnfix.analysis.effects.library import UNKNOWN, LibraryEffects
from spawnfix.analysis.effects.names import class_attributes
from spawnfix.analysis.evidence import Answers, Gap, GapKind
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import (
    ClassValue,
    Container,
    FunctionValue,
    Instance,
    Library,
    ModuleValue,
    Value,
)
from spawnfix.models.schema import Does
from spawnfix.syntax.captures import outer_variables
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    call_of,
    constant,
    decorations,
    is_store,
    module_of,
    parent,
    scope_of,
    statement_of,
    taker_of,
    targets_of,
)
from spawnfix.syntax.scopes import Variable

CACHES = frozenset({"functools.cache", "functools.lru_cache", "functools.lru_cache()"})
CACHE_METHODS = ("cache_info", "cache_clear")


class Change(NamedTuple):
    node: ast.AST
    """For a change in a function that is given the object, the call."""
    is_shown: bool
    """False where it merely is not shown to leave the object alone."""
    rebinds: bool = False


class Changes:
    def __init__(self, inference: Inference, library: LibraryEffects) -> None:
        self._inference = inference
        self._library = library
        self.cut_short: dict[Variable, list[Gap]] = {}
        """Why `of` may not have every change that could be shown."""
        self.of = Answers(inference.program.ledger, self._of)
        self._unnamed = Answers[Module, list[ast.AST]](
            inference.program.ledger, lambda module: list(self._unnamed_stores(module))
        )

    def _of(self, variable: Variable) -> list[Change]:
        found = [Change(node, True, True) for node in (*variable.bindings, *self._stores(variable))]
        if variable.is_global and not all(isinstance(node, Definition | ast.alias) for node in variable.bindings):
            found += (Change(node, False, True) for node in self._unnamed(variable.scope.module))
        elif variable.scope.kind == "class":
            found += (Change(node, True, True) for node in self._set_by_name(variable))
            found += (Change(node, True) for node in self._extensions(variable))
        if variable.scope.kind == "class" and all(self._gives_constant(change.node) for change in found):
            return found  # An instance's attribute of the same name may be anything, but is another variable.
        if not all(isinstance(change.node, Definition | ast.alias) for change in found):
            found += self._in_place(
                variable, [change.node for change in found if isinstance(change.node, ast.Attribute)]
            )
            found += self._in_closures(variable) if variable.is_global else ()
        elif any(map(self.is_cached, variable.bindings)):
            found += self._in_cache(variable)
        elif all(isinstance(node, Def) for node in variable.bindings):
            uses = map(parent, variable.loads)
            found += (Change(use, False) for use in uses if isinstance(use, ast.Attribute) and _is_own_store(use))
        return found

    def _gives_constant(self, store: ast.AST) -> bool:
        """A literal, a lambda or a builtin."""
        match parent(store):
            case ast.Assign(value=ast.Name() as name) | ast.AnnAssign(value=ast.Name() as name):
                return self._inference.paths(name) == [f"builtins.{name.id}"]
            case ast.Assign(value=value) | ast.AnnAssign(value=value):
                return isinstance(value, ast.Constant | ast.Lambda)
        return False

    def is_cached(self, definition: ast.AST) -> bool:
        return any(CACHES.intersection(self._inference.calls.paths(call)) for call in decorations(definition))

    def of_result(self, node: ast.expr) -> list[Change]:
        """Of what an expression gives, and of its parts."""
        outcome = Outcome(None)
        Search(self._inference, self._library).follow(node, (), outcome)
        return [Change(node, is_shown) for node, is_shown in outcome.changes.items()]

    def _in_cache(self, function: Variable) -> Iterator[Change]:
        """A cached function keeps its results, and so changes with them."""
        outcome, search = Outcome(None), Search(self._inference, self._library)
        for call in filter(None, map(call_of, self._inference.references.loads(function))):
            if not self._library.is_immutable(call):
                search.follow(call, (), outcome)
        return (Change(node, is_shown) for node, is_shown in outcome.changes.items())

    def _in_place(self, variable: Variable, stores: list[ast.Attribute]) -> Iterator[Change]:
        """`stores` give it values that inference may not know of."""
        outcome, search = Outcome(None), Search(self._inference, self._library)
        ledger = self._inference.ledger
        with ledger.collecting() as gaps:
            given = [getattr(parent(store), "value", store) for store in stores]
            search.variable(variable, (), outcome, is_mutable=not all(map(self._library.is_immutable, given)))
            for binding in variable.bindings:
                search.other_names(binding, outcome)
        loads = self._inference.references.loads(variable)
        self.cut_short[variable] = cut = [gap for gap in gaps if gap.kind is GapKind.CUT_SHORT]
        ledger.add(*(gap for gap in gaps if gap not in cut))
        if cut:  # Any use may be a change, then, and that answer is whole.
            for load in loads:
                outcome.add(load, False)
                # One use may have spent all the steps, and so hidden a plain change at another.
                nearby = Outcome(None, outcome.changes)
                with ledger.collecting():
                    Search(self._inference, self._library, limits.USES_NEARBY).follow(load, (), nearby)
        # An object of an unknown type may be a mere string, whatever happens to the things that hold it.
        values = (value for item in (*variable.bindings, *stores) for value in self._inference.assigned(item, None))
        is_mutable = any(map(self._is_mutable, values))
        near = {statement_of(load) for load in loads}
        for node, is_shown in outcome.changes.items():
            yield Change(node, is_shown and (is_mutable or statement_of(node) in near))

    def _is_mutable(self, value: Value) -> bool:
        if isinstance(value, Library):
            return self._library.can_change(value.path)
        return isinstance(value, Container | Instance)

    def _in_closures(self, variable: Variable) -> Iterator[Change]:
        """A global that holds a closure changes with the variables that the closure keeps."""
        for value in self._inference.variable(variable):
            is_closure = isinstance(value, FunctionValue) and scope_of(value.scope.node).kind == "function"
            for kept in outer_variables(value.scope.node) if is_closure and isinstance(value, FunctionValue) else ():
                changes = self.of(kept) if not kept.is_global else []
                later = (change for change in changes if scope_of(change.node).enclosing_function is not kept.scope)
                yield from (change._replace(rebinds=False) for change in later)

    def _stores(self, variable: Variable) -> Iterable[ast.AST]:
        """`module.name = ...`, `Class.name = ...` and `cls.name = ...`."""
        if variable.is_global:
            home, name = ModuleValue(self._inference.imports.stem(variable.scope.module)), variable.name
            if variable.bindings:
                return self._inference.references.stores_from_outside(variable)
            return [store for store in self._stores_named(name) if home in self._inference.values(store.value)]
        if variable.scope.kind != "class":
            return []
        stores = (
            store for name in dict.fromkeys([variable.spelling, variable.name]) for store in self._stores_named(name)
        )
        return [store for store in stores if variable in class_attributes(self._inference, store)]

    def _stores_named(self, name: str) -> Iterator[ast.Attribute]:
        for module in self._inference.program.mentioning(Mention.SET_FROM_OUTSIDE.of(name)):
            yield from module.attributes(name, Mention.SET_FROM_OUTSIDE)

    def _set_by_name(self, variable: Variable) -> Iterator[ast.Call]:
        """`setattr(Class, name, value)`."""
        if not all(isinstance(binding, Definition) for binding in variable.bindings) or not variable.bindings:
            cls = variable.scope
            users = dict.fromkeys([cls.module, *self._inference.program.mentioning(Mention.NAME.of(cls.name))])
            for call in (call for module in users for call in builtin_calls(module, "setattr") if len(call.args) == 3):
                if ClassValue(cls) in self._inference.values(call.args[0]) and _may_name(call.args[1], variable):
                    yield call

    def _extensions(self, member: Variable) -> list[ast.Attribute]:
        """`self.items += ...` changes the class's own list in place, unless each instance is given one."""
        classes = self._inference.classes
        stores = [store for cls in classes.family(member.scope) for store in classes.stores(cls, member.name)]
        is_shared = stores and all(isinstance(parent(store), ast.AugAssign) for store in stores)
        values = self._inference.variable(member) if is_shared and not classes.record_fields(member.scope) else ()
        made = filter(
            None, (getattr(value, "node", None) for value in values if isinstance(value, Container | Library))
        )
        return [] if all(map(self._library.is_immutable, made)) else stores

    def _unnamed_stores(self, module: Module) -> Iterator[ast.AST]:
        """What may bind any global of a module: `globals().update(...)`, `exec(...)` or `setattr(module, ...)`."""
        at_top = (call for name in ("locals", "vars") for call in builtin_calls(module, name) if not call.args)
        for call in (*builtin_calls(module, "globals"), *(call for call in at_top if scope_of(call).kind == "module")):
            above = parent(call)
            if isinstance(above, ast.Subscript):
                if is_store(above) and not hasattr(above, "_variable"):
                    yield above
            elif isinstance(above, ast.Attribute):
                if (method := call_of(above)) and any(row.changes for row in self._library.rows(f"?.{above.attr}")):
                    yield method
            elif targets_of(above) or above in builtin_calls(module, "exec"):
                yield above
            elif taker := taker_of(call):
                yield from [taker] if self._library.callees(taker).targets else []
        yield from (c for c in builtin_calls(module, "exec") if len(c.args) == 1 and scope_of(c).kind == "module")
        itself = ModuleValue(self._inference.imports.stem(module))
        for user in dict.fromkeys([module, *map(module_of, self._inference.imports.importers(module))]):
            tables: list[ast.Call | ast.Attribute] = [
                *builtin_calls(user, "vars"),
                *user.attributes("__dict__", Mention.READ),
            ]
            for table in (table for table in tables if self._is_changed(table)):
                owners = table.args if isinstance(table, ast.Call) else [table.value]
                yield from (parent(table) for owner in owners if itself in self._inference.values(owner))
            for call in builtin_calls(user, "setattr"):
                owner = call.args[0] if call.args else call
                if itself in self._inference.values(owner):
                    yield call

    def _is_changed(self, table: ast.AST) -> bool:
        above = parent(table)
        rows = self._library.rows(f"{UNKNOWN}.{above.attr}") if isinstance(above, ast.Attribute) else []
        is_given = (
            isinstance(above, ast.Call) and table in above.args and not self._library.callees(above).does(Does.PURE)
        )
        return is_given or is_store(above) or any(row.changes for row in rows)


def _is_own_store(attribute: ast.Attribute) -> bool:
    """Whether it keeps data on a function, and does not just set its `__name__` or the like."""
    return is_store(attribute) and not attribute.attr.startswith("__")


def _may_name(key: ast.expr, variable: Variable) -> bool:
    return constant(key) in (None, variable.name)
