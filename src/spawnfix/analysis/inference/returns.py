"""Backward evaluation of what a call returns."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.classes import enclosing_method, receiver_class
from spawnfix.analysis.inference.containers import GETTERS, MAPPINGS, SEQUENCES
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    Constant,
    Container,
    FunctionValue,
    Instance,
    Library,
    LibraryTarget,
    ModuleValue,
    Partial,
    PickedByName,
    StartMethod,
    Super,
    Target,
    Unknown,
    Value,
)
from spawnfix.models.schema import Carrier, Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import constant, given_to, module_of, walk

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference


ANY_MODULE = ("importlib.import_module()", "builtins.__import__()", "sys.modules")


class Returns:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def of(self, call: ast.Call, context: CallContext | None) -> Iterator[Value]:
        values = self._inference.values
        if isinstance(call.func, ast.Attribute) and call.func.attr in (*GETTERS, "copy"):
            wholes = [whole for whole in values(call.func.value, context) if isinstance(whole, Container)]
            if call.func.attr == "copy":
                yield from wholes
            else:
                yield from self._inference.items.of(wholes, constant(call.args[0]) if call.args else None)
                if len(call.args) == 2:
                    yield from values(call.args[1], context)
                    yield Unknown(call, context)
        if last_name(call.func) == "__new__" and call.args:
            yield from (Instance(cls.scope) for cls in values(call.args[0], context) if isinstance(cls, ClassValue))
        for callee in self._inference.calls.callees(call, context):
            if isinstance(callee, Target):
                made = isinstance(callee.receiver, Instance) and callee.receiver.node is call
                yield from [callee.receiver] if made and callee.receiver else self.returned(call, callee, context)
            elif callee.instance:
                yield callee.instance
            elif isinstance(callee, LibraryTarget):
                yield from self._library_results(call, callee, context)

    def returned(self, call: ast.AST | None, target: Target, outer: CallContext | None) -> Iterator[Value]:
        function = target.function
        if function.is_generator:
            return
        # To tell apart the levels of a recursion would multiply the values and add nothing.
        inner = None if outer and outer.is_within(function) else self._inference.calls.context(call, target, outer)
        for node in function.returns:
            yield from (found := self._inference.values(node, inner))
            if any(isinstance(value, Unknown) for value in found):
                yield from self._inference.arguments.annotated(getattr(function.node, "returns", None))

    def entered(self, manager: ast.expr, context: CallContext | None) -> Iterator[Value]:
        """What `with manager as x` binds: as a rule the manager itself, or what a generator yields."""
        yield from self._inference.values(manager, context)
        for callee in self._inference.calls.callees(manager, context) if isinstance(manager, ast.Call) else ():
            if isinstance(callee, Target) and callee.function.is_generator:
                for node in walk(callee.function.node):
                    if isinstance(node, ast.Yield) and node.value:
                        yield from self._inference.values(
                            node.value, self._inference.calls.context(manager, callee, context)
                        )

    def _library_results(self, call: ast.Call, target: LibraryTarget, context: CallContext | None) -> Iterable[Value]:
        callee, catalog, values = target.callee, self._inference.catalog, self._inference.values
        if callee.path in MAPPINGS or callee.path in SEQUENCES:
            return [Container(call, context)]
        if callee.path == "builtins.super":
            return self._super(call, context)
        if callee.path == "functools.partial" and call.args:
            return [Partial(call, context)]
        if callee.path == "builtins.getattr" and len(call.args) > 1:
            return self._getattr(call, context)
        if callee.path == "builtins.eval":
            return [PickedByName(call, context)]
        if callee.path == "importlib.import_module" and given_to(call):
            name = constant(given_to(call)[0])
            if isinstance(name, str) and (stem := self._inference.imports.find(name, module_of(call))):
                return [ModuleValue(stem)]
            if plugins := self._inference.imports.plugins(call):
                modules = (ModuleValue(self._inference.imports.stem(plugin)) for plugin in plugins)
                return [*modules, Library(callee.path + "()", call, context)]
        if callee.path == "builtins.type" and len(call.args) == 1:
            subjects = values(call.args[0], context) if receiver_class(call.args[0]) else ()
            return [ClassValue(value.cls) for value in subjects if isinstance(value, Instance)]
        for row in catalog.rows(Carrier, callee.path):
            if row.becomes and any(constant(argument_node(call, flag, target.shift)) for flag in row.given):
                return [Library(row.becomes, call, context)]
            if row.returns and row.returns.name == "self" and isinstance(call.func, ast.Attribute):
                return values(call.func.value, context)
            if row.returns and (given := argument_node(call, row.returns, target.shift)):
                # In `lru_cache(2)` the argument is an option, and the result is the decorator.
                is_maker = any(other.returns for other in catalog.rows(Carrier, callee.path + "()"))
                if not is_maker or not all(isinstance(value, (Constant, Unknown)) for value in values(given, context)):
                    return values(given, context)
        start = callee.start
        if last_name(call.func) == "get_context" and (call.args or call.keywords):
            methods = self._inference.arguments.of(call, Parameter("method", 0), context)
            start = StartMethod(call, methods == [Constant("fork")])
        return [Library(catalog.canonical(callee.path + "()"), call, context, start)]

    def _super(self, call: ast.Call, context: CallContext | None) -> Iterator[Value]:
        method = enclosing_method(call)
        if method and method.owner and method.receiver:
            for receiver in self._inference.assigned(
                method.receiver, context if context and context.function is method else None
            ):
                yield Super(method.owner, receiver)

    def _getattr(self, call: ast.Call, context: CallContext | None) -> Iterator[Value]:
        inference = self._inference
        owners = inference.values(call.args[0], context)
        for default in call.args[2:]:
            yield from (*inference.values(default, context), Unknown(call, context))
        if isinstance(name := constant(call.args[1]), str):
            yield from inference.attributes.of(owners, name, call)
            return
        for owner in owners:  # A name from a configuration file may pick anything that a module offers.
            if isinstance(owner, Library) and owner.path in ANY_MODULE:
                yield PickedByName(call, context)
            elif isinstance(owner, Library) and not owner.node:
                yield replace(owner, path=owner.path + ".Any")
            elif isinstance(owner, ModuleValue) and (module := inference.imports.module_at(owner.stem)):
                names = [variable.name for variable in module.bound_globals()]
                offered = (value for name in names for value in inference.attributes.of([owner], name, call))
                yield from (value for value in offered if isinstance(value, (ClassValue, FunctionValue)))
