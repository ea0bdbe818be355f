"""Backward evaluation of `x.name`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    Constant,
    Container,
    FunctionValue,
    Instance,
    Library,
    ModuleValue,
    Super,
    Target,
    Unknown,
    Value,
)
from spawnfix.models.schema import Carrier
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import decorator_names, is_store, parent, scope_of, walk
from spawnfix.syntax.scopes import Scope, Variable

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference


class Attributes:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._classes = inference.classes

    def of(self, owners: Iterable[Value], name: str, place: ast.AST) -> Iterator[Value]:
        for owner in owners:
            if not isinstance(owner, (Unknown, Constant)):
                yield from self._inference.ask(place, self._look_up, owner, name)

    def parts_of(self, whole: Value) -> Iterator[Value]:
        """What a container or an instance keeps directly."""
        if isinstance(whole, Container):
            yield from self._inference.items.of([whole], None)
            keys = filter(None, whole.node.keys) if isinstance(whole.node, ast.Dict) else ()
            yield from (value for key in keys for value in self._inference.values(key))
        elif isinstance(whole, Instance):
            nodes = (node for cls in self._classes.lineage(whole.cls) for node in walk(cls.node))
            names = {node.attr for node in nodes if isinstance(node, ast.Attribute) and is_store(node)}
            for name in sorted({*names, *(self._classes.record_fields(whole.cls) or ())}):
                yield from self.of([whole], name, whole.cls.node)

    def table_owner(self, node: ast.AST) -> ast.expr | None:
        """The `x` of `x.__dict__` or `vars(x)`."""
        if isinstance(node, ast.Call) and self._inference.calls.paths(node) == ["builtins.vars"]:
            return next(iter(node.args), None)
        return node.value if isinstance(node, ast.Attribute) and node.attr == "__dict__" else None

    def _look_up(self, owner: Value, name: str) -> Iterable[Value]:
        if isinstance(owner, Library):
            return self._of_library(owner, name)
        if isinstance(owner, ModuleValue):
            return self._of_module(owner, name)
        if isinstance(owner, Instance):
            return [ClassValue(owner.cls)] if name == "__class__" else self._of_instance(owner, name)
        if isinstance(owner, ClassValue):
            return self._of_class(owner, name)
        if isinstance(owner, Super):
            receiver = owner.receiver
            member = self._classes.member(
                receiver.cls if isinstance(receiver, Instance) else owner.cls, name, owner.cls
            )
            return self._bind(member, receiver) if member else self._inherited(owner.cls, "()." + name)
        return ()

    def _of_library(self, owner: Library, name: str) -> Iterator[Value]:
        catalog = self._inference.catalog
        if owner.node and owner.path.endswith("()"):
            for row in catalog.rows(Carrier, owner.path[:-2]):
                for kept in row.keeps:
                    if name == kept.name and (given := self._inference.arguments.of(owner.node, kept, owner.context)):
                        yield from given
                        return
        yield Library(catalog.canonical(f"{owner.path}.{name}"), owner.node, owner.context, owner.start)

    def _of_module(self, owner: ModuleValue, name: str) -> Iterator[Value]:
        module = self._inference.imports.module_at(owner.stem)
        variable = module and self._inference.exporter(module, name)
        below = self._inference.imports.submodule(owner.stem, name)
        if below and (not variable or all(isinstance(binding, ast.alias) for binding in variable.bindings)):
            yield ModuleValue(below)
        if variable:
            yield from self._inference.variable(variable)

    def _of_class(self, cls: ClassValue, name: str) -> Iterator[Value]:
        if not (member := self._classes.member(cls.scope, name)):
            yield from self._inherited(cls.scope, "." + name)
            return
        yield from (found := list(self._bind(member, cls)))
        # `instance = None` stands in for what a class method puts there.
        for store in self._classes.stores(member.scope, name) if found == [Constant(None)] else ():
            if scope_of(store).enclosing_function.takes_class:
                yield from self._inference.assigned(store, None)

    def _of_instance(self, instance: Instance, name: str) -> Iterator[Value]:
        exact = instance.node is not None
        below = [] if exact else self._classes.descendants(instance.cls)
        members = (
            self._classes.members_below(instance.cls, name) if below else [self._classes.member(instance.cls, name)]
        )
        found: list[Value] = []
        subclasses = set(below)
        for member in filter(None, members):
            overrides = member.scope in subclasses
            found += self._bind(member, Instance(member.scope) if overrides else instance)
        setting = set(self._inference.program.mentioning(Mention.SET.of(name)) if below else ())
        for cls in self._classes.lineage(instance.cls) + [cls for cls in below if cls.module in setting]:
            for store in self._classes.stores(cls, name):
                if isinstance(store.ctx, ast.Store):
                    found += self._inference.assigned(store, self._context_of(store, instance))
        fields = self._classes.record_fields(instance.cls) if exact else None
        if fields and name in fields and instance.node:
            found += self._inference.arguments.given(instance.node, name, fields.index(name), instance.context)
        if all(isinstance(value, Constant) for value in found):
            found += self._declared(instance.cls, name)
            found += self._set_from_outside(instance.cls, name)
        yield from found or self._inherited(instance.cls, "()." + name)

    def _context_of(self, store: ast.Attribute, instance: Instance) -> CallContext | None:
        """The call in which this very instance was given the value, if that is a part of its construction."""
        method = scope_of(store).enclosing_function
        contexts = self._inference.calls.initializer_contexts(instance) if method.name == "__init__" else ()
        return next((context for context in contexts if context.function is method), None)

    def _declared(self, cls: Scope, name: str) -> Iterator[Value]:
        for member in self._classes.lineage(cls):
            for statement in getattr(member.node, "body", ()):
                if isinstance(statement, ast.AnnAssign) and getattr(statement.target, "id", None) == name:
                    yield from self._inference.arguments.annotated(statement.annotation)

    def _set_from_outside(self, cls: Scope, name: str) -> Iterator[Value]:
        below = self._inference.below
        for store in below.outside_stores((cls, name)) if below else ():
            yield from self._inference.assigned(store, None)

    def _inherited(self, cls: Scope, suffix: str) -> list[Value]:
        return [Library(self._inference.catalog.resolve(base + suffix)) for base in self._classes.library_bases(cls)]

    def _bind(self, member: Variable, receiver: Value) -> Iterator[Value]:
        for value in self._inference.variable(member):
            if not isinstance(value, FunctionValue) or value.receiver or _is_static(value.scope):
                yield value
            elif value.scope.takes_class:
                cls = ClassValue(receiver.cls) if isinstance(receiver, Instance) else receiver
                yield FunctionValue(value.scope, value.closure, cls)
            elif isinstance(receiver, ClassValue):
                yield value
            elif value.scope.is_property:
                yield from self._inference.returns.returned(None, Target(value.scope, receiver, 1), None)
            elif "setter" not in decorator_names(value.scope.node):
                yield FunctionValue(value.scope, value.closure, receiver)


def _is_static(function: Scope) -> bool:
    wrapper = getattr(parent(function.node), "func", None)
    return "staticmethod" in (*decorator_names(function.node), getattr(wrapper, "id", None))
