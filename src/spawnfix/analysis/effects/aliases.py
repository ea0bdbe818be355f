"""Follows an object through names, containers, calls and returns, to the places that may change it."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from spawnfix.analysis import limits
from spawnfix.analysis.effects.execution import arguments_of, is_operator, is_rooted_at_global
from spawnfix.analysis.effects.library import CODE, INSTANCE, ITERATORS, UNKNOWN, LibraryEffects
from spawnfix.analysis.effects.names import class_attributes, looked_up
from spawnfix.analysis.effects.paths import Path, agree, copied, passed_as, takers
from spawnfix.analysis.effects.patience import Patience
from spawnfix.analysis.inference.calls import only_binds, real_call
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.containers import MAPPINGS, is_mapping
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import (
    Container,
    FieldsTarget,
    FunctionValue,
    Instance,
    Library,
    LibraryTarget,
    Target,
)
from spawnfix.models.schema import Boundary, Caller, Carrier, Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    call_of,
    constant,
    defaults,
    is_store,
    module_of,
    parameters,
    parent,
    scope_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_ARRAY = "numpy.ndarray()"
_REITERABLE = frozenset(f"builtins.{name}()" for name in ("list", "tuple", "dict", "set", "frozenset", "str", "range"))


@dataclass
class Outcome:
    """What becomes of an object within one call, or outside any."""

    function: Scope | None
    changes: dict[ast.AST, bool] = field(default_factory=dict)
    returned: set[Path] = field(default_factory=set)
    kept: dict[tuple[Variable, Path], None] = field(default_factory=dict)
    """The parameters whose objects keep it."""
    seen: set[tuple[ast.AST | Variable, Path]] = field(default_factory=set)

    def add(self, node: ast.AST, is_shown: bool) -> None:
        self.changes[node] = is_shown or self.changes.get(node, False)


def builtin_calls(module: Module, name: str) -> list[ast.Call]:
    if not module.mentions(Mention.NAME.of(name)) or module.global_variable(name).bindings:
        return []
    return [call for load in module.global_variable(name).loads if (call := call_of(load))]


class Search:
    """One question. It keeps nothing for the next, so the order of questions does not matter."""

    def __init__(
        self, inference: Inference, library: LibraryEffects, limit: limits.Limit = limits.USES_OF_AN_OBJECT
    ) -> None:
        self._inference = inference
        self._library = library
        self._limit = limit
        self._summaries: dict[tuple[Variable, Path], Outcome] = {}
        self._steps = 0
        self._patience = Patience(inference.ledger)

    def variable(self, variable: Variable, path: Path, outcome: Outcome, is_mutable: bool = False) -> None:
        if (variable, path) in outcome.seen:
            return
        outcome.seen.add((variable, path))
        loads = self._inference.references.loads(variable)
        if variable.scope.kind == "class":
            shared = (load for load in loads if isinstance(load, ast.Attribute))
            loads = [load for load in shared if variable in class_attributes(self._inference, load)]
        elif variable.scope.receiver in variable.bindings:  # `super()` stands for it too.
            supers = builtin_calls(variable.scope.module, "super")
            for call in (call for call in supers if scope_of(call) is variable.scope):
                self.follow(call, path, outcome)
        for load in (*loads, *self._lookups(variable)):
            if not path and not is_mutable and self._is_immutable(load):
                continue
            if isinstance(statement := parent(load), ast.AugAssign) and statement.target is load:
                if not path:
                    outcome.add(load, self._works_in_place(statement))
            else:
                self.follow(load, path, outcome)

    def _lookups(self, variable: Variable) -> list[ast.Call]:
        """Each `getattr(owner, name)` that may give this attribute of a class or a module."""
        inference, home = self._inference, variable.scope
        if home.kind == "class":
            users = [home.module, *inference.program.mentioning(Mention.NAME.of(home.name))]
        else:
            users = [*map(module_of, inference.imports.importers(home.module))] if variable.is_global else []
        calls = (call for user in dict.fromkeys(users) for call in builtin_calls(user, "getattr") if call.args)
        return [call for call in calls if is_rooted_at_global(call.args[0]) and variable in looked_up(inference, call)]

    def _works_in_place(self, statement: ast.AugAssign) -> bool:
        if isinstance(statement.value, ast.List | ast.Set | ast.Dict | ast.ListComp):
            return True
        with self._patience.asking():
            return all(map(self._library.can_change, self._library.types(statement.target)))

    def other_names(self, binding: ast.AST, outcome: Outcome) -> None:
        """In `a = b = []`, `a = b`, `a = {"k": b}` and `a = ChainMap(b)`, a change of `b` changes `a`."""
        statement = parent(binding)
        if not isinstance(statement, ast.Assign | ast.AnnAssign) or not statement.value:
            return
        parts: list[ast.AST] = [statement.value, *targets_of(statement)]
        for part in parts:
            if not is_store(part) and self._library.is_immutable(part):
                continue
            if isinstance(part, ast.List | ast.Tuple | ast.Set | ast.Dict):
                parts += part.values if isinstance(part, ast.Dict) else part.elts
            elif isinstance(part, ast.Call) and any(row.gives == "part" for row in self._library.callees(part).rows):
                parts += (node for node in arguments_of(part) if isinstance(node, ast.Name))
            elif isinstance(part, ast.Attribute | ast.Subscript) and not is_store(part):
                path = self._place(part)
                if path and path[0].is_global and self._is_data(_root(part)):
                    is_method = isinstance(part, ast.Attribute) and self._is_bound(part)  # It keeps its object.
                    self.variable(path[0], path[1][:-1] if is_method else path[1], outcome)
            elif isinstance(part, ast.Name) and (variable_of(part), ()) not in outcome.seen:
                other = variable_of(part)
                if other.is_global and not all(isinstance(item, Definition) for item in other.bindings):
                    self.variable(other, (), outcome)
                    for further in other.bindings:
                        self.other_names(further, outcome)

    def _is_immutable(self, node: ast.AST) -> bool:
        if self._patience.is_spent(node):
            return False
        with self._patience.asking():
            return self._library.is_immutable(node)

    def _is_data(self, name: ast.AST) -> bool:
        """False for a module, a class or a function, whether the project's or a library's."""
        return all(kind != CODE and ("(" in kind or kind in (UNKNOWN, INSTANCE)) for kind in self._library.types(name))

    def follow(self, node: ast.AST, path: Path, outcome: Outcome) -> None:
        """`node` evaluates to the object, or to something that holds it at `path`."""
        path = path[: limits.KEYS_IN_A_PATH.most]
        if (node, path) in outcome.seen:
            return
        outcome.seen.add((node, path))
        self._steps += 1
        if self._inference.program.ledger.exceeds(self._limit, self._steps, node) or self._patience.is_spent(node):
            outcome.add(node, False)
            return
        above = parent(node)
        if not path and isinstance(above, ast.BinOp | ast.Subscript | ast.For | ast.comprehension):
            self._operate(node, above, outcome)
        for factory in self._factories(node) if not path and _looks_up(node, above) else ():
            outcome.add(above, self._numbers_new_keys(factory))
        if isinstance(above, ast.Attribute) and (call := call_of(above)):
            self._method(call, node, above.attr, path, outcome)
        elif isinstance(above, ast.Attribute | ast.Subscript) and above.value is node:
            self._access(above, path, outcome)
        elif isinstance(above, ast.Call) and above.func is node:
            self._call(above, node, path, outcome)
        elif isinstance(above, ast.Call | ast.keyword | ast.Starred):
            self._argument(node, above, path, outcome)
        elif isinstance(above, ast.Assign | ast.AnnAssign | ast.NamedExpr | ast.AugAssign) and above.value is node:
            is_merged = isinstance(above, ast.AugAssign)
            for target in above.targets if isinstance(above, ast.Assign) else [above.target]:
                self._store(target, copied(path) if is_merged else path, outcome)
                if not path and isinstance(target, ast.Attribute) and target.attr == "__dict__":
                    outcome.add(target, True)  # From here on, to set an attribute of that object changes it.
            if isinstance(above, ast.NamedExpr):
                self.follow(above, path, outcome)
        elif isinstance(above, ast.For | ast.comprehension) and above.iter is node:
            if not path and not all(kind in _REITERABLE for kind in self._library.types(node)):
                outcome.add(node, self._is_iterator(node))  # Of another type, too, it may be one.
            self._store(above.target, path[1:], outcome)
        elif isinstance(above, ast.Match):
            captures = (item for case in above.cases for item in walk(case.pattern) if isinstance(item, ast.MatchAs))
            for capture in (capture for capture in captures if capture.name):
                self.variable(variable_of(capture), (), outcome)
        elif isinstance(above, ast.withitem):
            if not path:
                outcome.add(node, False)
            if above.optional_vars:
                self._store(above.optional_vars, path, outcome)
        elif isinstance(above, ast.Return | ast.Lambda | ast.Yield | ast.YieldFrom):
            self._return(
                scope_of(node).enclosing_function, (None, *path) if isinstance(above, ast.Yield) else path, outcome
            )
        elif isinstance(above, ast.arguments):
            for parameter in parameters(parent(above)):  # type: ignore[arg-type]
                if defaults(parent(above)).get(parameter) is node:  # type: ignore[arg-type]
                    self.variable(variable_of(parameter), path, outcome)
        else:
            self._enclosed(node, above, path, outcome)

    def _operate(self, operand: ast.AST, operation: ast.AST, outcome: Outcome) -> None:
        """An operator runs the special methods of the project's classes."""
        classes = self._inference.classes
        if isinstance(operation, ast.BinOp) and isinstance(parent(operation), ast.Expr):
            outcome.add(operand, False)  # Without a result, it is there for its effect.
        for value in self._inference.values(operand):
            for cls in classes.lineage(value.cls) if isinstance(value, Instance) else ():
                for method in (method for method in cls.methods if is_operator(method.name, operation)):
                    if method.receiver and self._summary(variable_of(method.receiver), ()).changes:
                        outcome.add(operand, False)

    def _enclosed(self, node: ast.AST, above: ast.AST, path: Path, outcome: Outcome) -> None:
        if isinstance(above, ast.Dict) and node in above.values:
            key = above.keys[above.values.index(node)]
            self.follow(above, (constant(key), *path) if key else copied(path), outcome)
        elif isinstance(above, ast.Tuple) and isinstance(node, ast.expr):
            is_fixed = not any(isinstance(part, ast.Starred) for part in above.elts)
            self.follow(above, (above.elts.index(node) if is_fixed else None, *path), outcome)
        elif isinstance(above, ast.List | ast.ListComp | ast.DictComp | ast.GeneratorExp):
            self.follow(above, (None, *path), outcome)
        elif isinstance(above, ast.BinOp) and isinstance(above.op, ast.Add | ast.BitOr | ast.Mult):
            self.follow(above, copied(path), outcome)
        elif isinstance(above, ast.BoolOp | ast.Await) or (isinstance(above, ast.IfExp) and above.test is not node):
            self.follow(above, path, outcome)

    def _access(self, access: ast.Attribute | ast.Subscript, path: Path, outcome: Outcome) -> None:
        key = access.attr if isinstance(access, ast.Attribute) else constant(access.slice)
        if is_store(access):
            if not path:
                outcome.add(access, True)
            elif isinstance(parent(access), ast.AugAssign) and not path[1:] and agree(path[0], key):
                outcome.add(access, False)  # `self.weights -= step` works in place on an array.
        elif not path and (bound := self._bound_methods(access)):  # Whoever gets one may call it.
            for receiver in bound:
                for is_shown in list(self._summary(variable_of(receiver), ()).changes.values()):
                    outcome.add(access, is_shown)
        elif not path and isinstance(access, ast.Attribute) and self._is_changing_method(access):
            for use in self._uses_of(access):
                outcome.add(use, True)
        elif key == "__dict__":
            self.follow(access, path, outcome)
        elif isinstance(access, ast.Subscript) and isinstance(access.slice, ast.Slice):
            is_copy = self._library.types(access.value) <= _REITERABLE
            self.follow(access, copied(path) if is_copy else path, outcome)
        elif (not path or agree(path[0], key)) and (path[1:] or not self._is_immutable(access)):
            self.follow(access, path[1:], outcome)

    def _uses_of(self, function: ast.expr) -> list[ast.expr]:
        """Where a bound method or a `partial` may run: at the uses of its name, or else on the spot."""
        names = [node for node in targets_of(parent(function)) if isinstance(node, ast.Name)]
        loads = [load for name in names for load in self._inference.references.loads(variable_of(name))]
        return loads if names else [function]

    def _factories(self, mapping: ast.AST) -> list[ast.expr]:
        """Those of the `defaultdict`s that it may be, to which a lookup adds its key."""
        calls = (getattr(value, "node", None) for value in self._inference.values(mapping))
        made = (call for call in calls if isinstance(call, ast.Call) and last_name(call.func) == "defaultdict")
        return [call.args[0] for call in made if call.args]

    def _numbers_new_keys(self, factory: ast.expr) -> bool:
        """Whether it may give each key another value, so that the order of lookups matters."""
        if isinstance(factory, ast.Lambda):
            names = (node for node in walk(factory.body) if isinstance(node, ast.Name))
            return any(self._inference.paths(name) in (["builtins.len"], ["builtins.next"]) for name in names)
        return last_name(factory) in ("__next__", "__len__")

    def _is_bound(self, access: ast.Attribute) -> bool:
        is_own = any(isinstance(value, FunctionValue) and value.receiver for value in self._inference.values(access))
        kinds = self._library.types(access.value) - {UNKNOWN}
        return is_own or any(self._library.rows(f"{kind}.{access.attr}") for kind in kinds)

    def _is_changing_method(self, access: ast.Attribute) -> bool:
        """`results.append`, where it is kept or passed on as a callback."""
        if access.attr not in self._library.changing_methods:
            return False
        kinds = self._library.types(access.value) - {UNKNOWN}
        return any(row.changes for kind in kinds for row in self._library.rows(f"{kind}.{access.attr}"))

    def _bound_methods(self, access: ast.Attribute | ast.Subscript) -> list[ast.arg]:
        """The `self` of each method that `x.name` may be, where it is passed on as an argument."""
        if not isinstance(access, ast.Attribute) or not isinstance(parent(access), ast.Call | ast.keyword):
            return []
        values = self._inference.values(access)
        methods = (value.scope for value in values if isinstance(value, FunctionValue) and value.receiver)
        return [method.receiver for method in methods if method.receiver]

    def _store(self, target: ast.AST, path: Path, outcome: Outcome) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            for place, part in enumerate(target.elts):
                if isinstance(part, ast.Starred):
                    self._store(part.value, copied(path), outcome)
                elif not path or agree(path[0], place):
                    self._store(part, path[1:], outcome)
        elif place_of := self._place(target):
            variable, path = place_of[0], (*place_of[1], *path)[: limits.KEYS_IN_A_PATH.most]
            is_parameter = any(isinstance(binding, ast.arg) for binding in variable.bindings)
            if is_parameter and place_of[1] and variable.scope is outcome.function:
                outcome.kept[variable, path] = None
            elif is_parameter and place_of[1] and variable.scope.receiver in variable.bindings:
                self._on_self(variable.scope, path, outcome)
            self.variable(variable, path, outcome)

    def _on_self(self, method: Scope, path: Path, outcome: Outcome) -> None:
        """After `self.name = obj`, the other methods of the class have it too."""
        assert method.owner
        for cls in self._inference.classes.lineage(method.owner):
            for read in cls.module.attributes(str(path[0]), Mention.READ):
                if receiver_class(read.value) is cls:
                    self.follow(read, path[1:], outcome)

    @staticmethod
    def _place(node: ast.AST) -> tuple[Variable, Path] | None:
        keys: Path = ()
        while isinstance(node, ast.Attribute | ast.Subscript):
            keys = (node.attr if isinstance(node, ast.Attribute) else constant(node.slice), *keys)
            node = node.value
        return (variable_of(node), keys) if isinstance(node, ast.Name) else None

    def _return(self, function: Scope, path: Path, outcome: Outcome) -> None:
        if function is outcome.function:
            outcome.returned.add(path)
        elif classes := self._made_by(function):
            for cls in classes:
                self._as_instance(cls, path, outcome)
        elif function.is_property:
            for mention in self._inference.references.mentions(function):
                self.follow(mention, path, outcome)
        else:
            for context in self._inference.references.contexts(function):
                if context.call and hasattr(context.call, "_parent") and not real_call(context.call):
                    self.follow(context.call, path, outcome)

    def _made_by(self, function: Scope) -> list[Scope]:
        """The classes whose calls give what this `__new__`, or this `__call__` of a metaclass, returns."""
        if not function.owner or function.name not in ("__new__", "__call__"):
            return []
        classes, owner = self._inference.classes, function.owner
        return classes.made_by_metaclass(owner) if function.name == "__call__" else [owner, *classes.descendants(owner)]

    def _as_instance(self, cls: Scope, path: Path, outcome: Outcome) -> None:
        """Each call of the class may give the object, as that of a singleton does."""
        for call in filter(None, map(call_of, self._inference.references.loads(variable_of(cls.node)))):
            self.follow(call, path, outcome)
            if not path and (call.args or call.keywords):  # `__init__` takes them in.
                outcome.add(call, True)

    def _method(self, call: ast.Call, receiver: ast.AST, name: str, path: Path, outcome: Outcome) -> None:
        if path and path[0] == name:
            self.follow(call.func, path[1:], outcome)
        else:
            self._call(call, receiver, path, outcome)

    def _argument(self, node: ast.AST, above: ast.AST, path: Path, outcome: Outcome) -> None:
        call = above if isinstance(above, ast.Call) else parent(above)
        is_spread = isinstance(above, ast.Starred) or (isinstance(above, ast.keyword) and not above.arg)
        if isinstance(call, ast.Call):
            self._call(call, node, path, outcome, is_spread)
            self._pass_on(call, node, path, outcome)
        elif isinstance(call, ast.List | ast.Tuple):
            self.follow(call, copied(path), outcome)

    def _pass_on(self, call: ast.Call, given: ast.AST, path: Path, outcome: Outcome) -> None:
        """A library may call a function with it in this very process, as a thread and `map` do."""
        calls, catalog = self._inference.calls, self._inference.catalog
        paths = [name for name in self._library.callees(call).paths if not catalog.rows(Boundary, name)]
        rows = (row for name in paths for row in catalog.rows(Caller, name))
        for implied in filter(None, (calls.implied(call, row) for row in rows)):
            inner = Outcome(None)
            for callee in calls.callees(implied) if given in arguments_of(implied) else ():
                if isinstance(callee, Target):
                    for parameter, keys, is_sure in takers(implied, callee, given, path):
                        self._enter(call, callee, self._summary(variable_of(parameter), keys), inner, is_sure)
                elif isinstance(callee, LibraryTarget) and passed_as(implied, given, path)[:2] == (0, ()):
                    changed = (
                        item for row in self._library.rows_of_function(callee.callee.path) for item in row.changes
                    )
                    if not callee.callee.node and any(item.name == "self" or item.position == 0 for item in changed):
                        inner.add(call, True)
            is_folded = bool(implied.row.items) and implied.row.result == "result"  # An item is not the first argument.
            for node, is_shown in inner.changes.items():
                for place in self._uses_of(call) if node is call and only_binds(implied) else [node]:
                    outcome.add(place, is_shown and not is_folded)

    def _call(self, call: ast.Call, given: ast.AST, path: Path, outcome: Outcome, is_spread: bool = False) -> None:
        """`given` is an argument, the receiver or the callee."""
        with self._patience.asking():
            callees = self._library.callees(call)
        is_receiver = given not in arguments_of(call)
        for target in callees.targets:
            for parameter, inner, is_sure in takers(call, target, given, path):
                self._enter(call, target, self._summary(variable_of(parameter), inner), outcome, is_sure)
        path = path[1:] if is_spread else path
        if not is_receiver and any(isinstance(item, FieldsTarget) for item in self._inference.calls.callees(call)):
            self.follow(call, (None, *path), outcome)
        if any(self._inference.catalog.rows(Boundary, name) for name in callees.paths) and not is_receiver:
            return  # A worker gets a copy.
        may_look_up = callees.paths and not any(row.unordered or row.of == "output" for row in callees.rows)
        if may_look_up and not path and not is_receiver and isinstance(given, ast.expr) and self._factories(given):
            outcome.add(call, False)
        changed = self._library.changed_arguments(call)
        if isinstance(call.func, ast.Name) and not changed and any(row.changes for row in callees.rows):
            changed = [call.func]  # A bound method or a `partial` keeps the object that it changes.
        if not path and not is_spread and (given in changed or (callees.paths and self._is_iterator(given))):
            outcome.add(call, True)
        elif callees.unmodelled or callees.does(Does.LOCAL):
            # A method that is called for no result is called for its effect.
            is_for_effect = is_receiver and given is not call.func and isinstance(parent(call), ast.Expr)
            outcome.add(call, is_for_effect and not path and all(row.does is Does.LOCAL for row in callees.rows))
        elif callees.paths and not is_receiver and any(map(self._is_function, arguments_of(call))):
            outcome.add(call, False)  # The library may give it, or a part of it, to that function.
        elif callees.paths and not is_receiver and not path and self._changes_when_called(given):
            outcome.add(call, False)
        for holder in changed if given not in changed else ():
            self._store(ast.Subscript(holder, ast.Slice()), path, outcome)
        for gives in dict.fromkeys(row.gives for row in callees.rows if row.does is not Does.LOCAL):
            keeps_items = gives == "new" and _ARRAY in self._library.types(call) and self._holds_objects(given)
            if gives == "part" or keeps_items:
                self.follow(call, path[1:], outcome)
            is_copy = (
                gives == "copy" and not isinstance(parent(call), ast.Expr) and not self._library.is_immutable(call)
            )
            if is_copy or keeps_items:
                self.follow(call, copied(path), outcome)
        if path[1:] and any(map(self._flattens, callees.paths)):
            self.follow(call, copied(path[1:]), outcome)

    def _flattens(self, callee: str) -> bool:
        """Whether its result may have the items of its argument's items, as `dict(pairs)` has."""
        return callee in MAPPINGS or any(row.regroups for row in self._inference.catalog.rows(Carrier, callee))

    def _holds_objects(self, node: ast.AST) -> bool:
        """NumPy copies numbers, but hands on the very dicts and instances, in an array or one by one."""
        wholes = [value for value in self._inference.values(node) if isinstance(value, Container)]
        items = self._inference.items.of(wholes, None)
        return any(
            isinstance(item, Instance) or (isinstance(item, Container) and is_mapping(item.node)) for item in items
        )

    def _is_function(self, argument: ast.expr) -> bool:
        if (
            not isinstance(argument, ast.Name | ast.Attribute | ast.Lambda)
            or getattr(parent(argument), "arg", "") == "key"
        ):
            return False
        values = self._inference.values(argument)
        paths = [value.path for value in values if isinstance(value, Library)]
        is_changing = any(row.changes for path in paths for row in self._library.rows_of_function(path))
        is_generic = any(path.startswith("operator.") for path in paths)
        return is_changing or is_generic or any(isinstance(value, FunctionValue) for value in values)

    def _changes_when_called(self, node: ast.AST) -> bool:
        """Whether it is an instance whose `__call__` changes it. A library that is given one may call it."""
        values = self._inference.values(node) if isinstance(node, ast.Name | ast.Attribute) else ()
        classes = (value.cls for value in values if isinstance(value, Instance))
        methods = filter(None, (self._inference.classes.method(cls, "__call__") for cls in classes))
        receivers = filter(None, (method.receiver for method in methods))
        return any(any(self._summary(variable_of(each), ()).changes.values()) for each in receivers)

    def _is_iterator(self, node: ast.AST) -> bool:
        """Whatever reads one uses it up."""
        return isinstance(node, ast.Name | ast.Attribute) and not ITERATORS.isdisjoint(self._library.types(node))

    def _summary(self, parameter: Variable, path: Path) -> Outcome:
        key = (parameter, path[: limits.KEYS_IN_A_PATH.most])
        if key not in self._summaries:
            self._summaries[key] = Outcome(parameter.scope)
            self.variable(*key, self._summaries[key])
        return self._summaries[key]

    def _enter(self, call: ast.Call, target: Target, inner: Outcome, outcome: Outcome, is_sure: bool) -> None:
        for node, is_shown in list(inner.changes.items()):
            is_inside = target.function in scope_of(node).chain()
            outcome.add(call if is_inside else node, is_shown and is_sure)
        for path in sorted(inner.returned, key=str):
            self.follow(call, path, outcome)
        for keeper, path in list(inner.kept):
            if target.function.receiver not in keeper.bindings:
                for argument in arguments_of(call):
                    if keeper in (variable_of(item) for item, _, _ in takers(call, target, argument, ())):
                        self._store(ast.Subscript(argument, ast.Slice()), path[1:], outcome)
            elif isinstance(target.receiver, Instance) and target.receiver.node is call:
                self.follow(call, path, outcome)
            elif isinstance(call.func, ast.Attribute):
                self._store(ast.Subscript(call.func.value, ast.Constant(path[0])), path[1:], outcome)


def _looks_up(mapping: ast.AST, use: ast.AST) -> bool:
    return use.value is mapping if isinstance(use, ast.Subscript) else getattr(use, "attr", "") == "__getitem__"


def _root(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node
