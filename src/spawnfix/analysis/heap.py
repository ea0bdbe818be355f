"""The objects that the flow follows, and which of them keeps which.

An object is traced only once something of interest is stored in it. A read of a holder and a store into it may be
met in either order, so each is remembered for the other.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.classes import methods
from spawnfix.analysis.nodes import (
    Definition,
    constant,
    decorations,
    is_store,
    own_scope,
    positional,
    scope_of,
    variable_of,
)
from spawnfix.analysis.roles import role_of
from spawnfix.analysis.scopes import Scope
from spawnfix.analysis.traces import Hop, Reader, Route, Sink, State, Stored, Trace
from spawnfix.analysis.values import (
    ClassValue,
    Constant,
    Container,
    Frame,
    FunctionValue,
    Instance,
    Key,
    Library,
    ModuleValue,
    Partial,
    Target,
    Unknown,
    Value,
    frame_for,
)

if TYPE_CHECKING:
    from spawnfix.analysis.flow import Flow


class Heap:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._evaluator = flow.evaluator
        self._traces: dict[tuple[ast.AST, Frame | None, str], Trace] = {}

    def trace(self, node: ast.AST, frame: Frame | None, view: str, seed: Callable[[State], None]) -> Trace:
        key = (node, frame, view)
        if key not in self._traces:
            trace = self._traces[key] = Trace(node, frame, view)
            seed(State(trace, frame, None))
        self._flow.agenda.request(self._traces[key])
        return self._traces[key]

    def made_at(self, node: ast.AST, frame: Frame | None = None, view: str = "") -> Trace:
        """What an expression or definition evaluates to, or what a parameter or other target is given."""
        if isinstance(node, ast.arg) or is_store(node):
            return self.trace(node, frame, view, lambda state: self._flow.assign(state, node))
        return self.trace(node, frame, view, lambda state: self._flow.reach(state, node))

    def definition(self, scope: Scope, frame: Frame | None = None) -> Trace:
        """A function or class. One with an importable name is followed from that name, past its decorators."""
        node = scope.node
        if isinstance(node, Definition) and (scope_of(node).home.kind == "module" or scope.owner):
            return self.trace(node, None, "named", lambda state: self._flow.bind(state, variable_of(node), node))
        return self.made_at(node, frame_for(scope_of(node), frame))

    def any_instance(self, cls: Scope) -> Trace:
        classes = self._evaluator.classes

        def seed(state: State) -> None:
            self._describe(state.trace, cls)
            for method in self._instance_methods(classes.family(cls)):
                self._flow.enter_receiver(state, method)
            for member in (cls, *classes.descendants(cls)):
                self.yielded_by(self.definition(member), state)
                self.yielded_by(self._class_object(member), state)

        return self.trace(cls.node, None, "any instance", seed)

    def _class_object(self, cls: Scope) -> Trace:
        """A class as its decorators and class methods get it, which is how it comes into a registry."""

        def seed(state: State) -> None:
            self._hand_to_decorators(state)
            for member in self._evaluator.classes.lineage(cls):
                for method in methods(member):
                    if method.takes_class and method.receiver:
                        frame = self._evaluator.calls.frame(None, Target(method, ClassValue(cls), 1), None)
                        self._flow.enter_receiver(state.within(frame if method.name[0] == "_" else None), method)

        return self.trace(cls.node, None, "class object", seed)

    def as_decorated(self, function: Scope) -> Trace:
        """A function as its decorators get it, which is how it comes into a registry."""
        return self.trace(function.node, None, "decorated", self._hand_to_decorators)

    def _hand_to_decorators(self, state: State) -> None:
        for call in decorations(state.trace.node):
            if any(isinstance(callee, Target) for callee in self._evaluator.calls.callees(call)):
                self._flow.calls.argument(state, call, 0)

    def _seen_as_self(self, cls: Scope) -> Trace:
        """Instances as their own methods see them when unseen code, such as a framework, calls those."""

        def seed(state: State) -> None:
            state.trace.cls = cls
            for method in self._instance_methods(self._evaluator.classes.lineage(cls)):
                frame = self._evaluator.calls.frame(None, Target(method, Instance(cls), 1), None)
                self._flow.enter_receiver(state.within(frame), method)

        return self.trace(cls.node, None, "self", seed)

    @staticmethod
    def _instance_methods(classes: list[Scope]) -> list[Scope]:
        return [method for cls in classes for method in methods(cls) if method.receiver and not method.takes_class]

    def _describe(self, trace: Trace, cls: Scope) -> None:
        if trace.cls is not cls:
            trace.cls, trace.role = cls, role_of(cls, self._evaluator)
            for site in self._flow.sites.sending_instances(cls):
                trace.sinks.append(Sink(site, Route(None, Hop("pickled by", site.call))))

    def of_value(self, value: Value) -> Iterator[Trace]:
        if isinstance(value, Instance):
            if value.node:
                made = self.made_at(value.node, value.frame, value.cls.name)
                self._describe(made, value.cls)
                yield made
                yield self._seen_as_self(value.cls)
            else:
                yield self.any_instance(value.cls)
        elif isinstance(value, (Container, Partial, Library)) and value.node:
            yield self.made_at(value.node, value.frame)
        elif isinstance(value, Unknown) and not isinstance(value.node, ast.keyword | ast.alias):
            yield self._unknown(value.node, value.frame)

    def _unknown(self, node: ast.AST, frame: Frame | None) -> Trace:
        if isinstance(node, ast.Name) and not is_store(node):
            variable = variable_of(node)
            first = variable.bindings[0] if variable.bindings else node
            return self.trace(first, frame, "variable", lambda state: self._flow.bind(state, variable, None))
        is_new = (node, frame, "") not in self._traces
        trace = self.made_at(node, frame)
        if is_new and isinstance(node, (ast.Attribute, ast.Subscript)) and not is_store(node):
            self.store_into(State(trace, frame, None), node.value, key_of(node), node)
        return trace

    def store_into(self, state: State, owner: ast.expr, key: Key, node: ast.AST) -> None:
        """Store in whatever the expression `owner` may be."""
        owners = self._evaluator.values(owner, state.frame)
        placed = False
        for value in owners:
            if isinstance(value, ClassValue):
                self.store_on_class(state, value.scope, key, node)
            elif isinstance(value, FunctionValue):
                self.store(state, self.definition(value.scope, value.closure), key, node, by_reference=True)
            elif isinstance(value, ModuleValue):
                module = self._evaluator.program.module_at(value.stem)
                if module and isinstance(key.name, str):
                    self._flow.bind(state, module.global_variable(key.name), None)
            elif isinstance(value, Constant) or (isinstance(value, Library) and not value.node):
                continue
            for holder in self.of_value(value):
                self.store(state, holder, key, node)
            self._intercept(state, value, key, node)
            placed = True
        if not placed:
            self.store(state, self._unknown(owner, state.frame), key, node)

    def _intercept(self, state: State, owner: Value, key: Key, node: ast.AST) -> None:
        """A store that does more: it runs a property's setter, or gives a boundary something to pickle."""
        for site in self._flow.sites.receiving(owner, key):
            label = key.name if key.kind == "attribute" else None
            state.trace.sinks.append(Sink(site, state.via("pickled by", site.call, label).route))
        if isinstance(owner, Instance) and key.kind == "attribute":
            setter = self._evaluator.classes.setter(owner.cls, str(key.name))
            for parameter in positional(setter.function)[1:] if setter else ():
                frame = self._evaluator.calls.frame(None, Target(scope_of(parameter), owner, 1), None)
                self._flow.bind(state.within(frame), variable_of(parameter), parameter)

    def store_on_class(self, state: State, cls: Scope, key: Key, node: ast.AST) -> None:
        if key.kind != "item":
            state.trace.use("bound", node)
        if isinstance(key.name, str) and key.kind == "attribute":
            self.store(state, self.definition(cls), key, node, by_reference=True)
            self.store(state, self.any_instance(cls), key, node, by_reference=True)

    def store(self, state: State, holder: Trace, key: Key, node: ast.AST, by_reference: bool = False) -> None:
        identity = (state.trace, key, node)
        if holder is state.trace or identity in holder.contents:
            return
        stored = holder.contents[identity] = Stored(state.trace, holder, key, node, state.route, by_reference)
        state.trace.holders.append(stored)
        for wanted, at, reader in list(holder.readers):
            if wanted.matches(key):
                self._deliver(stored, at, reader)

    def read(self, at: State, key: Key, reader: Reader) -> None:
        """Hand `reader` everything that the object in `at` keeps under this key, now or later."""
        at.trace.readers.append((key, at, reader))
        for stored in list(at.trace.contents.values()):
            if key.matches(stored.key):
                self._deliver(stored, at, reader)

    @staticmethod
    def _deliver(stored: Stored, at: State, reader: Reader) -> None:
        stored.value.pending.append((reader, State(stored.value, at.frame, Route(stored.route, at.route)), stored.key))

    def yielded_by(self, source: Trace, state: State) -> None:
        """Each call of `source`, now or later, evaluates to the object."""
        state.trace.sources.append(source)
        source.results.append(state)
        for call, frame in source.calls:
            self._flow.reach(state.within(frame), call)

    def local_class(self, node: ast.ClassDef) -> Trace:
        """A class that crosses whenever one of its instances does."""
        trace = self.made_at(node)
        self.store(State(trace, None, None), self.any_instance(own_scope(node)), Key("attribute", "__class__"), node)
        return trace


def key_of(node: ast.Attribute | ast.Subscript) -> Key:
    if isinstance(node, ast.Attribute):
        return Key("attribute", scope_of(node).mangle(node.attr))
    return Key("item", constant(node.slice))
