"""The objects that the flow follows, and which of them keeps which.

An object is traced only once something of interest is stored in it. A read of a holder and a store into it may be
met in either order, so each is remembered for the other.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.flow.objects import (
    AbstractObject,
    HeapEdge,
    Hop,
    Reader,
    Route,
    Sink,
    State,
    UseKind,
)
from spawnfix.analysis.flow.roles import role_of
from spawnfix.analysis.inference.classes import methods
from spawnfix.analysis.inference.values import (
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
    Target,
    Unknown,
    Value,
    context_for,
)
from spawnfix.syntax.nodes import (
    Definition,
    constant,
    decorations,
    is_store,
    own_scope,
    positional,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.flow.steps import Flow


class Heap:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._objects: dict[tuple[ast.AST, CallContext | None, str], AbstractObject] = {}

    def object(
        self, node: ast.AST, context: CallContext | None, view: str, seed: Callable[[State], None]
    ) -> AbstractObject:
        key = (node, context, view)
        if key not in self._objects:
            obj = self._objects[key] = AbstractObject(node, context, view)
            seed(State(obj, context, None))
        self._flow.worklist.request(self._objects[key])
        return self._objects[key]

    def made_at(self, node: ast.AST, context: CallContext | None = None, view: str = "") -> AbstractObject:
        """What an expression or definition evaluates to, or what a parameter or other target is given."""
        if isinstance(node, ast.arg) or is_store(node):
            return self.object(node, context, view, lambda state: self._flow.assign(state, node))
        return self.object(node, context, view, lambda state: self._flow.reach(state, node))

    def definition(self, scope: Scope, context: CallContext | None = None) -> AbstractObject:
        """A function or class. One with an importable name is followed from that name, past its decorators."""
        node = scope.node
        if isinstance(node, Definition) and (scope_of(node).enclosing_function.kind == "module" or scope.owner):
            return self.object(node, None, "named", lambda state: self._flow.bind(state, variable_of(node), node))
        return self.made_at(node, context_for(scope_of(node), context))

    def any_instance(self, cls: Scope) -> AbstractObject:
        classes = self._inference.classes

        def seed(state: State) -> None:
            self._describe(state.obj, cls)
            for method in self._instance_methods(classes.family(cls)):
                self._flow.enter_receiver(state, method)
            for member in (cls, *classes.descendants(cls)):
                self.yielded_by(self.definition(member), state)
                self.yielded_by(self._class_object(member), state)

        return self.object(cls.node, None, "any instance", seed)

    def _class_object(self, cls: Scope) -> AbstractObject:
        """A class as its decorators and class methods get it, which is how it comes into a registry."""

        def seed(state: State) -> None:
            self._hand_to_decorators(state)
            for member in self._inference.classes.lineage(cls):
                for method in methods(member):
                    if method.takes_class and method.receiver:
                        context = self._inference.calls.context(None, Target(method, ClassValue(cls), 1), None)
                        self._flow.enter_receiver(state.within(context if method.name[0] == "_" else None), method)

        return self.object(cls.node, None, "class object", seed)

    def as_decorated(self, function: Scope) -> AbstractObject:
        """A function as its decorators get it, which is how it comes into a registry."""
        return self.object(function.node, None, "decorated", self._hand_to_decorators)

    def _hand_to_decorators(self, state: State) -> None:
        for call in decorations(state.obj.node):
            if any(isinstance(callee, Target) for callee in self._inference.calls.callees(call)):
                self._flow.calls.argument(state, call, 0)

    def _seen_as_self(self, cls: Scope) -> AbstractObject:
        """Instances as their own methods see them when unseen code, such as a framework, calls those."""

        def seed(state: State) -> None:
            state.obj.cls = cls
            for method in self._instance_methods(self._inference.classes.lineage(cls)):
                context = self._inference.calls.context(None, Target(method, Instance(cls), 1), None)
                self._flow.enter_receiver(state.within(context), method)

        return self.object(cls.node, None, "self", seed)

    @staticmethod
    def _instance_methods(classes: list[Scope]) -> list[Scope]:
        return [method for cls in classes for method in methods(cls) if method.receiver and not method.takes_class]

    def _describe(self, obj: AbstractObject, cls: Scope) -> None:
        if obj.cls is not cls:
            obj.cls, obj.role = cls, role_of(cls, self._inference)
            for site in self._flow.sites.sending_instances(cls):
                obj.sinks.append(Sink(site, Route(None, Hop("pickled by", site.call))))

    def of_value(self, value: Value) -> Iterator[AbstractObject]:
        if isinstance(value, Instance):
            if value.node:
                made = self.made_at(value.node, value.context, value.cls.name)
                self._describe(made, value.cls)
                yield made
                yield self._seen_as_self(value.cls)
            else:
                yield self.any_instance(value.cls)
        elif isinstance(value, (Container, Partial, Library)) and value.node:
            yield self.made_at(value.node, value.context)
        elif isinstance(value, Unknown) and not isinstance(value.node, ast.keyword | ast.alias):
            yield self._unknown(value.node, value.context)

    def _unknown(self, node: ast.AST, context: CallContext | None) -> AbstractObject:
        if isinstance(node, ast.Name) and not is_store(node):
            variable = variable_of(node)
            first = variable.bindings[0] if variable.bindings else node
            return self.object(first, context, "variable", lambda state: self._flow.bind(state, variable, None))
        is_new = (node, context, "") not in self._objects
        obj = self.made_at(node, context)
        if is_new and isinstance(node, (ast.Attribute, ast.Subscript)) and not is_store(node):
            self.store_into(State(obj, context, None), node.value, field_of(node), node)
        return obj

    def store_into(self, state: State, owner: ast.expr, key: Field, node: ast.AST) -> None:
        """Store in whatever the expression `owner` may be."""
        owners = self._inference.values(owner, state.context)
        placed = False
        for value in owners:
            if isinstance(value, ClassValue):
                self.store_on_class(state, value.scope, key, node)
            elif isinstance(value, FunctionValue):
                self.store(state, self.definition(value.scope, value.closure), key, node, by_reference=True)
            elif isinstance(value, ModuleValue):
                module = self._inference.imports.module_at(value.stem)
                if module and isinstance(key.name, str):
                    self._flow.bind(state, module.global_variable(key.name), None)
            elif isinstance(value, Constant) or (isinstance(value, Library) and not value.node):
                continue
            for holder in self.of_value(value):
                self.store(state, holder, key, node)
            self._intercept(state, value, key, node)
            placed = True
        if not placed:
            self.store(state, self._unknown(owner, state.context), key, node)

    def _intercept(self, state: State, owner: Value, key: Field, node: ast.AST) -> None:
        """A store that does more: it runs a property's setter, or gives a boundary something to pickle."""
        for site in self._flow.sites.receiving(owner, key):
            label = key.name if key.kind == FieldKind.ATTRIBUTE else None
            state.obj.sinks.append(Sink(site, state.via("pickled by", site.call, label).route))
        if isinstance(owner, Instance) and key.kind == FieldKind.ATTRIBUTE:
            setter = self._inference.classes.setter(owner.cls, str(key.name))
            for parameter in positional(setter.function)[1:] if setter else ():
                context = self._inference.calls.context(None, Target(scope_of(parameter), owner, 1), None)
                self._flow.bind(state.within(context), variable_of(parameter), parameter)

    def store_on_class(self, state: State, cls: Scope, key: Field, node: ast.AST) -> None:
        if key.kind != FieldKind.ITEM:
            state.obj.use(UseKind.BOUND, node)
        if isinstance(key.name, str) and key.kind == FieldKind.ATTRIBUTE:
            self.store(state, self.definition(cls), key, node, by_reference=True)
            self.store(state, self.any_instance(cls), key, node, by_reference=True)

    def store(
        self, state: State, holder: AbstractObject, key: Field, node: ast.AST, by_reference: bool = False
    ) -> None:
        identity = (state.obj, key, node)
        if holder is state.obj or identity in holder.contents:
            return
        edge = holder.contents[identity] = HeapEdge(state.obj, holder, key, node, state.route, by_reference)
        state.obj.holders.append(edge)
        for wanted, at, reader in list(holder.readers):
            if wanted.matches(key):
                self._deliver(edge, at, reader)

    def read(self, at: State, key: Field, reader: Reader) -> None:
        """Hand `reader` everything that the object in `at` keeps under this key, now or later."""
        at.obj.readers.append((key, at, reader))
        for edge in list(at.obj.contents.values()):
            if key.matches(edge.key):
                self._deliver(edge, at, reader)

    @staticmethod
    def _deliver(edge: HeapEdge, at: State, reader: Reader) -> None:
        edge.value.pending.append((reader, State(edge.value, at.context, Route(edge.route, at.route)), edge.key))

    def yielded_by(self, source: AbstractObject, state: State) -> None:
        """Each call of `source`, now or later, evaluates to the object."""
        state.obj.sources.append(source)
        source.results.append(state)
        for call, context in source.calls:
            self._flow.reach(state.within(context), call)

    def local_class(self, node: ast.ClassDef) -> AbstractObject:
        """A class that crosses whenever one of its instances does."""
        obj = self.made_at(node)
        self.store(
            State(obj, None, None), self.any_instance(own_scope(node)), Field(FieldKind.ATTRIBUTE, "__class__"), node
        )
        return obj


def field_of(node: ast.Attribute | ast.Subscript) -> Field:
    if isinstance(node, ast.Attribute):
        return Field(FieldKind.ATTRIBUTE, scope_of(node).mangle(node.attr))
    return Field(FieldKind.ITEM, constant(node.slice))
