"""SF303: a value that pickles, but means something else in the worker that unpickles it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.altered import Altered
from spawnfix.analysis.checks.array_views import ArrayViews
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import arguments_of, evaluated, is_rooted_at_global
from spawnfix.analysis.effects.library import third_party
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, Origin, UseKind
from spawnfix.analysis.inference.containers import MAPPINGS, SEQUENCES
from spawnfix.analysis.inference.values import CAPTURE, INSIDE, Container, Instance, Library, Value
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.schema import Does, Effect, Row
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Alteration
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    call_of,
    constant,
    decorations,
    is_store,
    is_within,
    parent,
    results_of,
    scope_of,
    statement_of,
    targets_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

_SUBJECTS = {
    Alteration.VIEW: "a view of shared memory",
    Alteration.MAP: "a writable memory map",
    Alteration.DESCRIPTOR: "a file descriptor",
    Alteration.PROXY: "a weak proxy",
}
_PASSING_UP = (
    *(ast.Subscript, ast.Starred, ast.keyword, ast.IfExp, ast.Tuple, ast.List, ast.Dict),
    *(ast.comprehension, ast.ListComp, ast.DictComp, ast.GeneratorExp),
)
_UNIQUE = ("builtins.object()", "operator.itemgetter()", "operator.attrgetter()", "operator.methodcaller()")
_COLLECTING = MAPPINGS | SEQUENCES | {"builtins.zip", "builtins.enumerate"}


class AlteredValues:
    def __init__(self, flow: Flow, router: Router, effects: Effects) -> None:
        self._flow = flow
        self._router = router
        self._effects = effects
        self._program = flow.inference.program
        paths = [path for row in self._program.catalog.all(Effect) if row.arrives for path in row.call]
        self._names = sorted(self._program.catalog.last_names([Row(tuple(paths))]))
        self._methods = self._program.catalog.last_names([Row(tuple(path for path in paths if "()." in path))])
        self._views = ArrayViews(flow, effects)
        self._made_in = Answers[Module, list[Altered]](self._program.ledger, lambda module: list(self._find(module)))

    def sent_to(self, sides: Parent) -> Iterator[Culprit]:
        """In the arguments of the launch itself. A task's arguments are copied under fork too."""
        for value in self._known_to(sides) if sides.launch.site.row.default_context else ():
            if crossing := self._crossing(self._object(value), sides):
                yield Culprit(Code.ARRIVES_ALTERED, value.node, value.subject, crossing=crossing, kind=value.kind)

    def is_sent(self, origin: Origin, sides: Parent, handed: Collection[Variable | None]) -> bool:
        """At the launch, or within one of the variables that its workers are handed."""
        obj = self._flow.follow_far(origin)
        holders = [holder for holder, _ in self._router.holders(obj)]
        is_handed = any(item in handed for holder in holders for item in holder.variables)
        # What a local class captures goes along with its instances, once that class is moved.
        captors = (edge.holder.node for holder in holders for edge in holder.holders if edge.key == CAPTURE)
        is_captured = any(cls.node is captor for captor in captors for cls in sides.worker.classes)
        return is_handed or is_captured or self._crossing(obj, sides) is not None

    def places_of(self, origin: Origin) -> set[ast.AST]:
        """The expressions that may give the object, with the targets of `+=` that may have it."""
        obj = self._flow.follow(origin)
        stores = (binding for variable in obj.variables for binding in variable.bindings)
        # What is stored under a computed name may be any attribute.
        keepers = (edge.holder for edge in obj.holders if edge.key == INSIDE and edge.holder.cls)
        reads = (node for keeper in keepers for node in keeper.used(UseKind.ATTRIBUTE_READ) if not call_of(node))
        return {
            *(node for node, _ in obj.seen),
            *reads,
            *(node for node in stores if isinstance(parent(node), ast.AugAssign)),
        }

    def is_used_by_worker(self, origin: Origin, sides: Parent) -> bool:
        return any(node in sides.worker.nodes for node, _ in self._flow.follow_far(origin).seen)

    def _crossing(self, obj: AbstractObject, sides: Parent) -> Crossing | None:
        calls = sides.launch.starting_calls
        tasks = {task.call for task in sides.launch.tasks}

        def is_new(crossing: Crossing, site: Site) -> bool:
            """A forked pool finds a global function by its name, and has inherited what that captures."""
            captors = (edge.holder.node for edge in crossing.chain if edge.key == CAPTURE)
            is_inherited = any(isinstance(node, Def) and variable_of(node).is_global for node in captors)
            return site.spawns and (site.call in calls or (is_inherited and site.call in tasks))

        return self._router.first(obj, is_new)

    def held_by(self, variable: Variable, sides: Parent) -> Altered | None:
        """What would arrive altered if this variable's value were sent to the launch's workers."""
        for value in self._known_to(sides):
            if value.variable is variable:
                continue  # The worker's tests would use the copy as well.
            if any(variable in holder.variables for holder, _ in self._router.holders(self._object(value))):
                return value
            if variable in self._rows(value) and any(
                not item.rebinds for item in self._effects.shown_changes_of(variable)
            ):
                return value
        return None

    def _object(self, value: Altered) -> AbstractObject:
        return self._flow.follow_far(value.origin)

    def _rows(self, value: Altered) -> list[Variable]:
        """The variables that take a part of an array, or a container of parts. Each part may be a view too."""
        found = list(self._object(value).variables) if value.kind in (Alteration.VIEW, Alteration.MAP) else []
        whole = len(found)
        for load in (load for variable in found for load in variable.loads):
            match targets_of(statement_of(load)):
                case [target] if not is_within(load, target) and self._is_passed_up(load):
                    names = (node for node in evaluated([target]) if isinstance(node, ast.Name) and is_store(node))
                    found += (variable for variable in map(variable_of, names) if variable not in found)
        return found[whole:]

    def _is_passed_up(self, array: ast.AST) -> bool:
        """Whether its statement only takes it apart, or puts it into containers."""
        while not isinstance(above := parent(array), ast.stmt):
            paths = self._effects.callees(above).paths if isinstance(above, ast.Call) else []
            is_container = bool(paths) and all(path in _COLLECTING for path in paths)
            if not (is_container or isinstance(above, _PASSING_UP)):
                return False
            array = above
        return True

    def _made_near(self, sides: Parent) -> Iterator[Altered]:
        words = (mention.of(name) for name in self._names for mention in (Mention.NAME, Mention.READ))
        modules = dict.fromkeys(module for word in words for module in self._program.mentioning(word))
        return (value for module in modules if module in sides.related for value in self._made_in(module))

    def _known_to(self, sides: Parent) -> Iterator[Altered]:
        for value in self._made_near(sides):
            if self._views.arrive_whole(value, sides):
                continue
            if value.kind in (Alteration.DESCRIPTOR, Alteration.PROXY):
                yield value
            elif any(self._is_written(each, sides) for each in self._views.of(value)):
                yield from self._views.of(value)
        yield from self._sentinels(sides)

    def is_plain_view(self, node: ast.AST, sides: Parent) -> bool:
        """Whether it is a plain `ndarray` that lies over a shared array of `multiprocessing`."""
        wholes = [each for each in self._made_near(sides) if any(view.node is node for view in self._views.of(each))]
        return bool(wholes) and all(map(self._views.are_plain, wholes))

    def is_written_map(self, call: ast.Call, sides: Parent) -> bool:
        return self._is_written(Altered(self._outermost_view(call), _SUBJECTS[Alteration.MAP], Alteration.MAP), sides)

    def _is_written(self, value: Altered, sides: Parent) -> bool:
        """A copy of a view or of a map gives the same results if nothing writes to it once the workers run."""
        launch = sides.launch.site.call
        for variable in (*self._object(value).variables, *self._rows(value)):
            for change in self._effects.changes_of(variable):
                is_beside = scope_of(change.node).enclosing_function is scope_of(launch).enclosing_function
                is_later = is_beside and graph_of(scope_of(launch)).can_follow(launch, change.node)
                is_in_place = not change.rebinds or isinstance(parent(change.node), ast.AugAssign)
                if change.is_shown and is_in_place and (is_later or change.node in sides.worker.nodes):
                    return True
        fields = (node for node, _ in self._object(value).seen if isinstance(node, ast.Attribute | ast.Subscript))
        if any(scope_of(node).enclosing_function.name != "__init__" and self._may_write(node) for node in fields):
            return True
        stores = (node for node in sides.worker.nodes if isinstance(node, ast.Subscript) and is_store(node))
        origins = (item for store in stores for item in self._flow.inference.values(store.value))
        return any(getattr(item, "node", None) is value.node for item in origins)

    def _may_write(self, array: ast.expr) -> bool:
        """By a store or an operator, or by a library's call that changes it or is made for no result."""
        above = parent(array)
        call = call_of(above) if isinstance(above, ast.Attribute) else above
        call = parent(above) if isinstance(above, ast.keyword) else call
        if not isinstance(call, ast.Call):
            return is_store(array) or (isinstance(above, ast.Subscript) and above.value is array and is_store(above))
        callees = self._effects.callees(call)
        is_action = isinstance(parent(call), ast.Expr) and (bool(callees.library_calls) or callees.does(Does.LOCAL))
        return is_action or array in self._effects.library.changed_arguments(call)

    def _sentinels(self, sides: Parent) -> Iterator[Altered]:
        """The objects, made on import, that a worker tells from others by their identity."""
        for variable, reads in sides.worker.reads.items():
            tests = [test for test in map(parent, reads) if isinstance(test, ast.Compare)]
            # Code that takes the parent's state in may ask whether it has been forked.
            tests = [test for test in tests if not self._takes_state_in(test, sides)]
            by_identity = any(is_identity_test(test) for test in tests)
            by_equality = any(isinstance(test.ops[0], ast.Eq | ast.NotEq) for test in tests)
            for binding in filter(sides.is_on_import, variable.bindings) if by_identity or by_equality else ():
                for value in self._flow.inference.assigned(binding, None):
                    is_plain = self.has_plain_equality(value)
                    is_made = isinstance(value, Container | Instance) or is_plain
                    node = getattr(value, "node", None)
                    if node and is_made and (is_plain or by_identity) and self.is_copied(value):
                        yield Altered(node, f"the sentinel `{variable.name}`", Alteration.SENTINEL, variable)

    @staticmethod
    def _takes_state_in(test: ast.Compare, sides: Parent) -> bool:
        function = scope_of(test).enclosing_function
        names = [variable_of(side) for side in (test.left, *test.comparators) if isinstance(side, ast.Name)]
        is_on_parameter = any(variable.scope is function for variable in names)
        branch = parent(test)
        refills = isinstance(branch, ast.If) and any(last_name(node) == "clear" for node in evaluated(branch.body[:1]))
        return is_on_parameter and refills and function in sides.worker.entries

    def has_plain_equality(self, value: Value) -> bool:
        classes = self._flow.inference.classes
        if isinstance(value, Instance):
            is_record = classes.record_fields(value.cls) is not None or classes.library_bases(value.cls)
            options = (item for call in decorations(value.cls.node) for item in getattr(call.func, "keywords", ()))
            is_opted_out = any(item.arg == "eq" and not constant(item.value) for item in options)
            return (is_opted_out or not is_record) and not classes.member(value.cls, "__eq__")
        return isinstance(value, Library) and value.path in _UNIQUE

    def is_copied(self, value: Value) -> bool:
        """False for a singleton that pickle finds again."""
        classes = self._flow.inference.classes
        if not isinstance(value, Instance):
            return True
        hooks = (name for name in ("__reduce__", "__reduce_ex__") if classes.member(value.cls, name))
        is_new = all(_makes_bare_object(classes.method(value.cls, name)) for name in hooks)
        return is_new and not (classes.is_enum(value.cls) or classes.may_reuse_instances(value.cls))

    def _find(self, module: Module) -> Iterator[Altered]:
        named = (call for name in self._names for call in module.calls_of(name))
        calls = (call for call in named if is_rooted_at_global(call.func) or last_name(call.func) in self._methods)
        for call in (call for call in calls if self._may_alter(call.func)):
            for row in self._effects.callees(call).rows:
                kind = Alteration(row.arrives) if row.arrives else None
                if kind and (kind is not Alteration.VIEW or any(map(self._is_shared, arguments_of(call)))):
                    yield from (Altered(node, _SUBJECTS[kind], kind) for node in self._results(call, row))

    def _results(self, call: ast.Call, row: Effect) -> list[ast.expr]:
        above = parent(call)
        pair = getattr(above, "targets", [None])[0]  # as in `reader, writer = os.pipe()`
        if isinstance(pair, ast.Tuple):
            return pair.elts[:1] if row.of == "first item" else pair.elts
        if row.of == "first item":
            return [above] if isinstance(above, ast.Subscript) and constant(above.slice) == 0 else []
        return [self._outermost_view(call)]

    def _may_alter(self, callee: ast.expr) -> bool:
        paths = self._flow.inference.paths(callee)
        return any(row.arrives for path in paths for row in self._program.catalog.rows(Effect, path))

    def unwritten_views(self, sides: Parent) -> dict[Origin, AbstractObject]:
        """The views of shared memory to which no write is shown, and which thus get no finding."""
        wholes = (value for value in self._made_near(sides) if self._views.arrive_whole(value, sides))
        known = [*self._known_to(sides), *(each for whole in wholes for each in self._views.of(whole))]
        return {each.origin: self._object(each) for each in self.views(sides) if each not in known}

    def views(self, sides: Parent) -> list[Altered]:
        """The views of shared memory that the files of this launch make."""
        wholes = (value for value in self._made_near(sides) if value.kind is Alteration.VIEW)
        return [each for whole in wholes for each in self._views.of(whole)]

    def may_lie_over_memory(self, call: ast.Call) -> bool:
        """Whether an installed library makes something of shared memory, and no row tells a view from a copy."""
        callees = self._effects.callees(call)
        is_known = any(row.is_shared_memory or row.gives in ("new", "part") for row in callees.rows)
        return not is_known and any(third_party(callees.paths)) and any(map(self._is_memory, arguments_of(call)))

    def _is_memory(self, node: ast.expr) -> bool:
        """Whether it is made of a shared array, which unlike a lock or a queue has contents."""
        parts = (part for part in evaluated([node]) if isinstance(part, ast.expr))
        makers = (path.partition("()")[0] for part in parts for path in self._flow.inference.paths(part))
        return self._is_shared(node) and any(maker.endswith(("Array", "SharedMemory")) for maker in makers)

    def _is_shared(self, buffer: ast.expr) -> bool:
        library = self._effects.library
        paths = (
            path
            for node in evaluated([buffer])
            if isinstance(node, ast.expr)
            for path in self._flow.inference.paths(node)
        )
        rows = (row for path in paths for row in library.rows(path.partition("()")[0]))
        return any(row.does is Does.SHARED for row in rows)

    def _outermost_view(self, call: ast.Call) -> ast.Call:
        """`frombuffer(raw).reshape(3, 2)` is the value that the program keeps."""
        while isinstance(method := parent(call), ast.Attribute) and (outer := call_of(method)):
            if not any(row.gives == "part" for row in self._effects.callees(outer).rows):
                break
            call = outer
        return call


def _makes_bare_object(reducer: Scope | None) -> bool:
    """Whether each of its results starts with a `__new__`, or with `copyreg.__newobj__`."""
    makers = ((getattr(result, "elts", None) or [result])[0] for result in (results_of(reducer) if reducer else ()))
    return bool(reducer) and all(last_name(maker) in ("__new__", "__newobj__") for maker in makers)


def is_identity_test(test: ast.Compare) -> bool:
    """`a is b`, but not `a is None`."""
    has_constant = any(isinstance(side, ast.Constant) for side in (test.left, *test.comparators))
    return isinstance(test.ops[0], ast.Is | ast.IsNot) and not has_constant
