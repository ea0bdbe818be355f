"""The objects that each process makes on import, and that workers reach through what they read.

`effects.changes` follows such an object forwards, and may lose sight of it. Here each change is taken by itself, and
has to be shown to hit some other object.
"""

from __future__ import annotations

import ast
from collections import Counter, OrderedDict, deque
from collections.abc import Iterable, Iterator
from functools import cached_property

from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.flow.objects import origin_of
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import ClassValue, Container, Instance, Library, Unknown, Value
from spawnfix.analysis.parity.arrivals import Arrivals
from spawnfix.analysis.parity.calls import receiver_of, standard
from spawnfix.analysis.parity.mutations import DISPLAYS, Made, Mutation, taken_methods, wholes_of
from spawnfix.analysis.parity.sides import Sides
from spawnfix.analysis.parity.trails import Trail
from spawnfix.models.schema import Caller, Does, Effect
from spawnfix.syntax.control_flow import graph_of, reaches
from spawnfix.syntax.nodes import constant, given_to, is_within, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Variable

_PLAIN_STORES = (ast.Assign, ast.AnnAssign)
_CONTAINERS = frozenset(
    {
        *("builtins.list", "builtins.dict", "builtins.set", "builtins.sorted", "builtins.bytearray", "copy.copy"),
        *("builtins.list().copy", "builtins.dict().copy", "builtins.set().copy", "collections.defaultdict"),
        *("collections.OrderedDict", "collections.Counter", "collections.deque"),
        "argparse.ArgumentParser().parse_args",
    }
)
"""What these return is new, whatever it holds."""
_MAKING = (Does.ONCE, Does.SHARED, Does.WRITES)
_CONTAINER_METHODS = {name for kind in (list, set, deque, Counter, OrderedDict) for name in dir(kind)}


class ImportedObjects:
    def __init__(self, sides: Sides) -> None:
        self._sides = sides
        self._inference = sides.inference
        self._trails: dict[Variable, list[Trail]] = {}

    @cached_property
    def of(self) -> dict[Variable, list[Made]]:
        """For each variable that workers read, and that they are not handed: its objects, and all that those hold."""
        found = {variable: self._with_parts(self._values(variable)) for variable in self._sides.sources}
        found |= {variable: self._with_parts(values) for variable, values in self._descriptors()}
        for function in filter(self._sides.effects.is_cached, self._sides.worker.functions):
            results = (value for node in function.returns for value in self._inference.values(node))
            if variable_of(function.node) not in self._sides.reported_variables:
                found[variable_of(function.node)] = self._with_parts(results)
        return {variable: objects for variable, objects in found.items() if objects}

    @cached_property
    def _arrivals(self) -> Arrivals:
        return Arrivals(self._sides, filter(None, (origin_of(made) for parts in self.of.values() for made in parts)))

    def _values(self, variable: Variable) -> Iterator[Value]:
        """With those that a store from outside gives it, as `Direction.NORTH = Direction(0, 1)` does."""
        yield from (own := self._inference.variable(variable))
        for method in taken_methods(own):
            yield from (each for each in self._inference.values(method.value) if isinstance(each, Container))
        for change in self._sides.effects.changes_of(variable):
            if change.rebinds and isinstance(change.node, ast.Attribute):
                yield from self._inference.assigned(change.node, None)

    def _descriptors(self) -> Iterator[tuple[Variable, list[Value]]]:
        """Those whose `__get__` workers may run. An instance's attribute of the same name does not hide them."""
        sides, classes = self._sides, self._inference.classes
        members = (item for cls in sides.worker.classes for item in cls.variables.values())
        for member in (item for item in members if item.name in sides.attributes_read):
            instances = (value for value in self._inference.variable(member) if isinstance(value, Instance))
            if found := [value for value in instances if classes.member(value.cls, "__get__")]:
                yield member, [*found]

    def _with_parts(self, values: Iterable[Value]) -> list[Made]:
        found: dict[Made, None] = {}
        pending = list(values)
        for value in pending:
            if isinstance(value, Made) and value.node and value not in found and self._is_made_on_import(value.node):
                found[value] = None
                pending += self._inference.attributes.parts_of(value)
        return [value for value in found if self._can_change(value)]

    def _can_change(self, made: Made) -> bool:
        """Or be told from its copy."""
        assert made.node
        if isinstance(made, Library):
            return made.path.endswith("()") and (
                self._sides.altered.has_plain_equality(made) or not self._sides.effects.library.is_immutable(made.node)
            )
        return not isinstance(made.node, ast.Tuple)

    def _is_made_on_import(self, node: ast.AST) -> bool:
        """Or once in each process, by a cached function."""
        sides, function = self._sides, scope_of(node).enclosing_function
        is_once = _is_default(node) or (function.kind == "function" and sides.effects.is_cached(function))
        return is_once or any(map(sides.parent.is_on_import, sides.parent.graph.callers_of(node)))

    def hit_by(self, mutation: Mutation) -> Iterator[tuple[Variable, Made]]:
        """The objects that it is not shown to leave alone."""
        if not self.of or (is_within(mutation.target, mutation.node) and self.is_fresh(mutation.target)):
            return
        values, arriving = self._with_wrapped(mutation.target), self._arrivals.at(mutation.target)
        # A library's result with a method that no container has is none of the program's objects.
        is_foreign = _calls_other_method(mutation)
        is_open = any(self._is_unknown(value) for value in values if not (is_foreign and isinstance(value, Library)))
        for variable, objects in self.of.items():
            for made in objects:
                is_named = made.node in arriving or any(self._may_be(value, made) for value in values)
                if is_named or (is_open and self._fits(mutation, made) and self._gets_away(variable, mutation)):
                    yield variable, made

    def _with_wrapped(self, target: ast.expr) -> list[Value]:
        """A change to a library's object, such as a `csv.writer` or a view, may go to what that was made from."""
        found = [*self._inference.values(target), *wholes_of(self._inference, target)]
        for value in found:
            if isinstance(value, Library) and value.node:
                given = (each for node in self._made_from(value.node) for each in self._inference.values(node))
                found += [each for each in given if isinstance(each, Made) and each not in found]
        return found

    def _made_from(self, call: ast.Call) -> list[ast.expr]:
        callees = self._sides.effects.callees(call)
        if any(standard(callees.paths)):
            # What a thread's function does is judged by itself.
            only_calls = all(self._inference.catalog.rows(Caller, path) for path in callees.paths)
            return arguments_of(call) if callees.does(Does.LOCAL) and not only_calls else []
        is_unnamed = any(not self._inference.catalog.is_named(Effect, path) for path in callees.paths)
        is_part = any(row.gives == "part" for row in callees.rows)
        own = {library_of(path) for node in given_to(call)[:1] for path in self._inference.paths(node)}
        is_sibling = not own.isdisjoint(map(library_of, callees.unmodelled))
        is_view = is_part or is_sibling or (is_unnamed and callees.does(Does.LOCAL))
        wholes = given_to(call) if is_part else [part for first in given_to(call)[:1] for part in _members(first)]
        return [*filter(None, [receiver_of(call, callees)]), *wholes] if is_view else []

    def is_fresh(self, target: ast.expr) -> bool:
        """Whether this very call of its function has made the object, which a call on import thus has not."""
        function = scope_of(target)
        if not isinstance(function.node, ast.FunctionDef) or function.is_generator:  # It may have begun on import.
            return False
        graph, stores = graph_of(function), self._stores(target)
        if not stores or any(scope_of(store) is not function for store in stores):
            return False
        points = {graph.point(store) for store in stores}
        if graph.point(target) in graph.after(graph.entry, points):
            return False
        made = [getattr(parent(store), "value", None) for store in stores if isinstance(parent(store), _PLAIN_STORES)]
        return len(made) == len(stores) and all(value and self._makes_object(value) for value in made)

    def _stores(self, place: ast.expr) -> list[ast.AST]:
        """All that may give a local variable, or `self.name`, the value that is read here."""
        if isinstance(place, ast.Name):
            return [item for item in variable_of(place).bindings if reaches(variable_of(place), item, place)]
        if not isinstance(place, ast.Attribute) or not (cls := receiver_class(place.value)):
            return []
        classes, references, name = self._inference.classes, self._inference.references, place.attr
        family = classes.family(cls)
        is_intercepted = any(classes.member(member, word) for member in family for word in (name, "__setattr__"))
        if is_intercepted or any(references.outside_stores((member, name)) for member in family):
            return []
        return [store for member in family for store in classes.stores(member, name)]

    def _makes_object(self, value: ast.expr) -> bool:
        if not isinstance(value, ast.Call):
            return isinstance(value, DISPLAYS)
        classes, callees = self._inference.classes, self._sides.effects.callees(value)
        if callees.paths and not (callees.targets or callees.unmodelled):
            is_given = self._sides.effects.library.changed_arguments(value)
            is_copy = _CONTAINERS.issuperset(callees.paths) or all(row.gives == "new" for row in callees.rows)
            return is_copy and not is_given
        return all(
            isinstance(cls, ClassValue) and not (classes.method(cls.scope, "__new__") or classes.metaclasses(cls.scope))
            for cls in self._inference.values(value.func)
        )

    def _may_be(self, value: Value, made: Made) -> bool:
        if isinstance(value, Instance) and not value.node:
            return isinstance(made, Instance) and value.cls in self._inference.classes.lineage(made.cls)
        return (
            isinstance(value, Made)
            and value.node is made.node
            and (value.context == made.context or not (value.context and made.context))
        )

    def _is_unknown(self, value: Value) -> bool:
        """The standard library may hand back a part of what it is given."""
        if isinstance(value, Library):
            return (
                bool(value.node and arguments_of(value.node))
                and any(standard([value.path]))
                and not self._is_new(value)
            )
        return isinstance(value, Unknown) and not isinstance(value.node, ast.BinOp)  # That makes a new object.

    def _is_new(self, result: Library) -> bool:
        """Whether a class has made it, or a function that is known to share nothing with its arguments."""
        assert result.node
        name = result.path.partition("()")[0].rpartition(".")[2]
        rows = self._sides.effects.callees(result.node).rows
        is_view = any(row.gives == "part" and not row.result for row in rows)
        return (name[:1].isupper() and not is_view) or (
            bool(rows) and all(row.gives == "new" or row.result or row.does in _MAKING for row in rows)
        )

    def _fits(self, mutation: Mutation, made: Made) -> bool:
        change = mutation.node
        if isinstance(change, ast.Attribute):
            return isinstance(made, Instance) and change.attr in self._sides.attributes_read
        if (
            isinstance(change, ast.Call)
            and change.args[1:]
            and self._sides.effects.callees(change).paths == ["builtins.setattr"]
        ):
            return isinstance(made, Instance) and constant(change.args[1]) in (None, *self._sides.attributes_read)
        if isinstance(made, Container):
            has_text_key = isinstance(change, ast.Subscript) and isinstance(constant(change.slice), str)
            is_list = isinstance(made.node, ast.List | ast.ListComp)
            return not _calls_other_method(mutation) and not (has_text_key and is_list)
        bases = self._inference.classes.library_bases(made.cls) if isinstance(made, Instance) else []
        return any(base != "typing.NamedTuple" for base in bases)

    def _gets_away(self, variable: Variable, mutation: Mutation) -> bool:
        """Whether some code takes the object, or a part that can change, to this change or out of sight."""
        sides = self._sides
        paths = (path for call in sides.parent_calls for path in sides.effects.callees(call).paths)
        if variable.scope.kind == "function" and "inspect" in map(library_of, paths):
            return True  # A signature gives a function's defaults away.
        if variable not in self._trails:
            objects = self.of[variable]
            is_flat = all(
                isinstance(made, Container) and not self._with_parts(self._inference.attributes.parts_of(made))
                for made in objects
            )
            loads = self._inference.references.loads(variable)
            self._trails[variable] = [Trail(sides, load, is_flat) for load in loads]
        starts = [trail.start for trail in self._trails[variable] if trail.may_reach(mutation.target)]
        # What only a worker passes on cannot get into the parent's hands.
        is_parents = (load not in sides.worker.nodes or load in sides.in_parent for load in starts)
        return any(is_parents) or (mutation.node in sides.worker.nodes and bool(starts))


def _calls_other_method(mutation: Mutation) -> bool:
    """Whether it calls a method that none of Python's containers has."""
    callee = getattr(mutation.node, "func", None)
    return (
        isinstance(callee, ast.Attribute) and callee.value is mutation.target and callee.attr not in _CONTAINER_METHODS
    )


def _members(argument: ast.expr) -> list[ast.expr]:
    return argument.elts if isinstance(argument, ast.Tuple) else [argument]


def _is_default(node: ast.AST) -> bool:
    return isinstance(parent(node), ast.arguments) and not isinstance(node, ast.arg)
