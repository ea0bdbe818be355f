"""The objects that the flow follows, and which of them keeps which.

An object is followed only once something of interest is stored in it. A read of a holder and a store into it may be
met in either order, so each is remembered for the other.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import (
    AbstractObject,
    HeapEdge,
    Origin,
    Reader,
    Role,
    RoleKind,
    Route,
    Sink,
    State,
    UseKind,
    Verb,
    View,
)
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    CLASS,
    CallContext,
    ClassValue,
    Constant,
    Container,
    Field,
    FieldKind,
    FunctionValue,
    Instance,
    Library,
    ModuleValue,
    Partial,
    Super,
    Target,
    Unknown,
    Value,
    context_for,
)
from spawnfix.models.schema import Carrier
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Definition,
    call_of,
    constant,
    decorations,
    is_store,
    own_scope,
    parent,
    positional,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Search


class Heap:
    def __init__(self, search: Search) -> None:
        self._search = search
        self._inference = search.inference
        self._objects: dict[tuple[ast.AST, CallContext | None, View, Scope | None], AbstractObject] = {}

    def start(self, origin: Origin) -> AbstractObject:
        node, instances = origin.node, self._search.instances
        if origin.view is View.ANY_INSTANCE:
            return instances.any_of(own_scope(node))
        if origin.view is View.NAMED:
            return self.definition(own_scope(node))
        if origin.cls and isinstance(node, ast.Call):
            return instances.made(Instance(origin.cls, node))
        root = self.object(node, None, origin.view, lambda state: None)
        root.makes_instances, root.has_parts = origin.makes_instances, origin.has_parts
        state = State(root, None, None)
        if origin.view is View.YIELDED:
            self.store(state, self.made_at(node), ANY_ITEM, node)
            return root
        for start in origin.starts or [node]:
            if is_store(start):
                self._search.assign(state, start)
            else:
                self._search.reach(state, start)
        if isinstance(node, ast.ClassDef):  # A class crosses whenever one of its instances does.
            self.store(state, instances.any_of(own_scope(node)), CLASS, node)
        return root

    @property
    def is_sent(self) -> bool:
        """Whether any object so far has come to a launch."""
        return any(sink.site.spawns for obj in self._objects.values() for sink in obj.sinks)

    def close(self, root: AbstractObject, is_cut: bool) -> None:
        """Keep only the answer. The collector is off while the analysis runs, so cycles must be broken by hand."""
        kept, pending = {root}, [root]
        for obj in pending:
            found = {edge.holder for edge in obj.holders} - kept
            kept |= found
            pending += found
        for obj in self._objects.values():
            obj.incomplete = is_cut
            obj.readers, obj.result_readers, obj.results = [], [], []
            if obj is not root:
                obj.seen = {}
            if obj not in kept:
                obj.holders, obj.contents = [], {}
        self._objects.clear()

    def object(
        self,
        node: ast.AST,
        context: CallContext | None,
        view: View,
        seed: Callable[[State], None],
        cls: Scope | None = None,
    ) -> AbstractObject:
        """`seed` starts it on its way, the first time that it is asked for."""
        key = (node, context, view, cls)
        if key not in self._objects:
            is_holder = bool(self._objects) and view not in (View.NAMED, View.UNDECORATED, View.METHOD)
            obj = self._objects[key] = AbstractObject(node, context, view, cls, self._search.worklist.depth + is_holder)
            seed(State(obj, context, None))
        return self._objects[key]

    def method(self, context: CallContext) -> AbstractObject:
        return self.object(context.function.node, context, View.METHOD, lambda state: None)

    def made_at(self, node: ast.AST, context: CallContext | None = None) -> AbstractObject:
        """What an expression or definition evaluates to, or what a parameter or other target is given."""
        if isinstance(node, ast.arg) or is_store(node):
            return self.object(node, context, View.MADE, lambda state: self._search.assign(state, node))
        return self.object(node, context, View.MADE, lambda state: self._search.reach(state, node))

    def definition(self, scope: Scope, context: CallContext | None = None) -> AbstractObject:
        """A function or class. One with an importable name is followed from that name, past its decorators."""
        node = scope.node
        if isinstance(node, Definition) and (scope_of(node).enclosing_function.kind == "module" or scope.owner):
            return self.object(
                node, None, View.NAMED, lambda state: self._search.variables.bind(state, variable_of(node), node)
            )
        return self.made_at(node, context_for(scope_of(node), context))

    def undecorated(self, definition: Scope) -> AbstractObject:
        inference = self._inference

        def seed(state: State) -> None:
            for call in decorations(definition.node):
                if any(isinstance(callee, Target) for callee in inference.calls.callees(call)):
                    self._search.calls.argument(state, call, 0)
            for cls in inference.classes.lineage(definition) if definition.kind == "class" else ():
                for method in cls.class_methods:
                    # A hook such as `__init_subclass__` has no caller to return the class to.
                    hook = inference.calls.context(None, Target(method, ClassValue(definition), 1), None)
                    inside = state.within(hook if method.name.startswith("__") else None)
                    self._search.worklist.add(self._search.assign, inside, method.receiver)
            for metaclass in inference.classes.metaclasses(definition) if definition.kind == "class" else ():
                self._into_metaclass(state, definition, metaclass)
            for call in self._listings(definition) if definition.kind == "class" else ():
                self.store(state, self.made_at(call), ANY_ITEM, call)

        return self.object(definition.node, None, View.UNDECORATED, seed)

    def _listings(self, cls: Scope) -> Iterator[ast.Call]:
        """The calls of `__subclasses__()` on its bases."""
        inference = self._inference
        bases = set(map(ClassValue, inference.classes.lineage(cls)[1:]))
        for use in inference.program.uses_of("__subclasses__", self._search.files) if bases else ():
            if isinstance(use, ast.Attribute) and not bases.isdisjoint(inference.values(use.value)):
                yield from filter(None, [call_of(use)])

    def _into_metaclass(self, state: State, cls: Scope, metaclass: Scope) -> None:
        """Its `__new__` makes the class and its `__init__` is given it. Either may put it into a registry."""
        inference = self._inference
        for method in filter(None, (inference.classes.method(metaclass, name) for name in ("__new__", "__init__"))):
            inside = state.within(inference.calls.context(None, Target(method, ClassValue(cls), 1), None))
            if method.name == "__init__":
                self._search.worklist.add(self._search.assign, inside, method.receiver)
            for node in walk(method.node) if method.name == "__new__" else ():
                if isinstance(node, ast.Call) and last_name(node.func) == "__new__":
                    self._search.reach(inside, node)

    def of_value(self, value: Value) -> Iterator[AbstractObject]:
        if isinstance(value, Instance):
            yield from [self._search.instances.made(value)] if value.node else self._search.instances.by_hook(value.cls)
        elif isinstance(value, (Container, Partial, Library)) and value.node:
            yield self.made_at(value.node, value.context)
        elif isinstance(value, Unknown) and not isinstance(value.node, ast.keyword | ast.alias):
            yield self._unknown(value.node, value.context)

    def _unknown(self, node: ast.AST, context: CallContext | None) -> AbstractObject:
        if isinstance(node, ast.Name) and not is_store(node):
            variable = variable_of(node)
            first = variable.bindings[0] if variable.bindings else node
            return self.object(
                first, context, View.VARIABLE, lambda state: self._search.variables.bind(state, variable, None)
            )
        is_new = (node, context, View.MADE, None) not in self._objects
        obj = self.made_at(node, context)
        if is_new and isinstance(node, (ast.Attribute, ast.Subscript)) and not is_store(node):
            self.store_into(State(obj, context, None), node.value, field_of(node), node)
        return obj

    def store_into(self, state: State, owner: ast.expr, key: Field, node: ast.AST) -> None:
        """Store in whatever the expression `owner` may be."""
        if key.kind is FieldKind.ITEM and (whole := self._inference.attributes.table_owner(owner)):
            owner, key = whole, Field(FieldKind.ATTRIBUTE, key.name if isinstance(key.name, str) else None)
        owners = self._inference.values(owner, state.context)
        placed = False
        for value in (each.receiver if isinstance(each, Super) else each for each in owners):
            if isinstance(value, ClassValue):
                self.store_on_class(state, value.scope, key, node)
            elif isinstance(value, FunctionValue):
                self.store(state, self.definition(value.scope, value.closure), key, node, by_reference=True)
            elif isinstance(value, ModuleValue):
                module = self._inference.imports.module_at(value.stem)
                if module and isinstance(key.name, str):
                    self._search.variables.bind(state, module.global_variable(key.name), None)
            elif isinstance(value, Library) and not value.node:
                if value.path.rpartition(".")[2] in self._inference.program.conventions.constructors:
                    state.obj.use(UseKind.BOUND, node)  # a library's class
                continue
            elif isinstance(value, Constant):
                continue
            if not self._intercept(state, value, key, node):
                for holder in self.of_value(value):
                    holder.role = holder.role or self._role_of(value)
                    self.store(state, holder, key, node)
            placed = True
        if not placed:
            self.store(state, self._unknown(owner, state.context), key, node)

    def _role_of(self, made: Value) -> Role | None:
        """For a library's object that gets something by a store, and none of it through its constructor."""
        path = made.path if isinstance(made, Library) else ""
        rows = self._inference.catalog.rows(Carrier, path[:-2]) if path.endswith("()") else []
        return next((Role(RoleKind(row.role)) for row in rows if row.role), None)

    def _intercept(self, state: State, owner: Value, key: Field, node: ast.AST) -> bool:
        """A store may give a boundary something to pickle. True if it runs a property's setter instead of storing."""
        name = key.name if key.kind is FieldKind.ATTRIBUTE and isinstance(key.name, str) else None
        for site in self._search.sites.receiving(owner, key):
            state.obj.sinks.append(Sink(site, state.via(Verb.PICKLED, site.call, name).route))
        if key.kind is FieldKind.ITEM and isinstance(owner, Instance) and isinstance(node, ast.Subscript):
            self._set_item(state, owner)
        setters = list(self._setters(owner, name)) if name else []
        for setter, instance in setters:
            context = self._inference.calls.context(None, Target(setter, instance, 1), None)
            for parameter in positional(setter.function)[1:]:
                self._search.variables.bind(state.within(context), variable_of(parameter), parameter)
        # What a setter stores does not reach an owner of unknown class, so the plain store stands in for it.
        return bool(setters) and (isinstance(owner, Instance) or not all(_keeps(setter) for setter, _ in setters))

    def _set_item(self, state: State, owner: Instance) -> None:
        if method := self._inference.classes.method(owner.cls, "__setitem__"):
            context = self._inference.calls.context(None, Target(method, owner, 1), None)
            for parameter in positional(method.function)[2:3]:
                self._search.variables.bind(state.within(context), variable_of(parameter), parameter)

    def _setters(self, owner: Value, name: str) -> Iterator[tuple[Scope, Instance]]:
        """An object of unknown class may be of any class that has such a property."""
        classes = self._inference.classes
        is_unmodelled = (
            isinstance(owner, Library) and owner.path.partition(".")[0] not in self._inference.catalog.libraries
        )
        if (isinstance(owner, Unknown) or is_unmodelled) and not self._search.is_cautious:
            owners = [Instance(cls) for cls in classes.with_setter(name) if cls.module in self._search.files]
        else:
            owners = [owner] if isinstance(owner, Instance) else []
        return ((setter, instance) for instance in owners if (setter := classes.setter(instance.cls, name)))

    def store_on_class(self, state: State, cls: Scope, key: Field, node: ast.AST) -> None:
        if key.kind != FieldKind.ITEM:
            state.obj.use(UseKind.BOUND, node)
        if isinstance(key.name, str) and key.kind == FieldKind.ATTRIBUTE:
            self.store(state, self.definition(cls), key, node, by_reference=True)
            self.store(state, self._search.instances.any_of(cls), key, node, by_reference=True)

    def store(
        self, state: State, holder: AbstractObject, key: Field, node: ast.AST, by_reference: bool = False
    ) -> None:
        identity = (state.obj, key, node)
        is_own = holder is state.obj  # One line may make a whole tree, as `tree = lambda: defaultdict(tree)` does.
        if (is_own and node is not holder.node) or identity in holder.contents:
            return
        edge = holder.contents[identity] = HeapEdge(state.obj, holder, key, node, state.route, by_reference)
        if not is_own:
            state.obj.holders.append(edge)
        if holder.cls and (key.kind is FieldKind.ATTRIBUTE or isinstance(key.name, str)):
            self._search.receivers.wake(holder, key.name)
        for wanted, at, reader in list(holder.readers):
            if wanted.matches(key):
                self._deliver(edge, at, reader)

    def read(self, at: State, key: Field, reader: Reader) -> None:
        """Hand `reader` everything that the object in `at` keeps under this key, now or later."""
        at.obj.readers.append((key, at, reader))
        for edge in list(at.obj.contents.values()):
            if key.matches(edge.key):
                self._deliver(edge, at, reader)

    def _deliver(self, edge: HeapEdge, at: State, reader: Reader) -> None:
        self._search.worklist.add(reader, State(edge.value, at.context, Route(edge.route, at.route)), edge.key)

    def yielded_by(self, source: AbstractObject, state: State) -> None:
        """Each call of `source`, now or later, evaluates to the object."""
        if all(known.obj is not state.obj for known in source.results):
            source.results.append(state)
            for reader in list(source.result_readers):
                reader(state)

    def read_results(self, source: AbstractObject, reader: Callable[[State], None]) -> None:
        source.result_readers.append(reader)
        for result in list(source.results):
            reader(result)


def field_of(node: ast.Attribute | ast.Subscript) -> Field:
    if isinstance(node, ast.Attribute):
        return Field(FieldKind.ATTRIBUTE, scope_of(node).mangle(node.attr))
    return Field(FieldKind.ITEM, constant(node.slice))


def _keeps(setter: Scope) -> bool:
    """Whether a setter assigns the value as it is, and not something that it computes from it."""
    loads = (load for parameter in positional(setter.function)[1:] for load in variable_of(parameter).loads)
    return any(isinstance(parent(load), ast.Assign | ast.AnnAssign) for load in loads)
