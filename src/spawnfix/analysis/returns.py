"""Backward evaluation of what a call returns."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from spawnfix.analysis.calls import argument_node
from spawnfix.analysis.classes import enclosing_method, receiver_class
from spawnfix.analysis.containers import GETTERS, MAPPINGS, SEQUENCES
from spawnfix.analysis.nodes import constant
from spawnfix.analysis.outline import last_name
from spawnfix.analysis.values import (
    ClassValue,
    Constant,
    Container,
    Frame,
    FunctionValue,
    Instance,
    Library,
    LibraryTarget,
    ModuleValue,
    Partial,
    Super,
    Target,
    Unknown,
    Value,
)
from spawnfix.models.rows import Carrier, Parameter

if TYPE_CHECKING:
    from spawnfix.analysis.evaluation import Evaluator


class Returns:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator

    def of(self, call: ast.Call, frame: Frame | None) -> Iterator[Value]:
        values = self._evaluator.values
        if isinstance(call.func, ast.Attribute) and call.func.attr in (*GETTERS, "copy"):
            wholes = [whole for whole in values(call.func.value, frame) if isinstance(whole, Container)]
            if call.func.attr == "copy":
                yield from wholes
            else:
                yield from self._evaluator.items.of(wholes, constant(call.args[0]) if call.args else None)
                if len(call.args) == 2:
                    yield from values(call.args[1], frame)
                    yield Unknown(call, frame)
        for callee in self._evaluator.calls.callees(call, frame):
            if isinstance(callee, Target):
                made = isinstance(callee.receiver, Instance) and callee.receiver.node is call
                yield from [callee.receiver] if made and callee.receiver else self.returned(call, callee, frame)
            elif callee.instance:
                yield callee.instance
            elif isinstance(callee, LibraryTarget):
                yield from self._library_results(call, callee, frame)

    def returned(self, call: ast.AST | None, target: Target, outer: Frame | None) -> Iterator[Value]:
        function = target.function.module.open(target.function)
        if function.is_generator:
            return
        inner = self._evaluator.calls.frame(call, target, outer)
        for node in function.returns:
            for value in self._evaluator.values(node, inner):
                yield value
                if isinstance(value, Unknown):
                    yield from self._evaluator.arguments.annotated(getattr(function.node, "returns", None))

    def entered(self, manager: ast.expr, frame: Frame | None) -> Iterator[Value]:
        """What `with manager as x` binds: as a rule the manager itself, or what a generator yields."""
        yield from self._evaluator.values(manager, frame)
        for callee in self._evaluator.calls.callees(manager, frame) if isinstance(manager, ast.Call) else ():
            if isinstance(callee, Target) and callee.function.module.open(callee.function).is_generator:
                for node in ast.walk(callee.function.node):
                    if isinstance(node, ast.Yield) and node.value:
                        yield from self._evaluator.values(
                            node.value, self._evaluator.calls.frame(manager, callee, frame)
                        )

    def _library_results(self, call: ast.Call, target: LibraryTarget, frame: Frame | None) -> Iterable[Value]:
        callee, catalog, values = target.callee, self._evaluator.catalog, self._evaluator.values
        if callee.path in MAPPINGS or callee.path in SEQUENCES:
            return [Container(call, frame)]
        if callee.path == "builtins.super":
            return self._super(call, frame)
        if callee.path == "functools.partial" and call.args:
            return [Partial(call, frame)]
        if callee.path == "builtins.getattr" and len(call.args) > 1:
            return self._getattr(call, frame)
        if callee.path == "builtins.type" and len(call.args) == 1:
            subjects = values(call.args[0], frame) if receiver_class(call.args[0]) else ()
            return [ClassValue(value.cls) for value in subjects if isinstance(value, Instance)]
        for row in catalog.rows(Carrier, callee.path):
            if row.becomes and any(constant(argument_node(call, flag, target.shift)) for flag in row.given):
                return [Library(row.becomes, call, frame)]
            if row.returns and row.returns.name == "self" and isinstance(call.func, ast.Attribute):
                return values(call.func.value, frame)
            if row.returns and (given := argument_node(call, row.returns, target.shift)):
                return values(given, frame)
        forked = callee.forked
        if last_name(call.func) == "get_context" and (call.args or call.keywords):
            forked = self._evaluator.arguments.of(call, Parameter("method", 0), frame) == [Constant("fork")]
        return [Library(catalog.canonical(callee.path + "()"), call, frame, forked)]

    def _super(self, call: ast.Call, frame: Frame | None) -> Iterator[Value]:
        method = enclosing_method(call)
        if method and method.owner and method.receiver:
            for receiver in self._evaluator.assigned(
                method.receiver, frame if frame and frame.function is method else None
            ):
                yield Super(method.owner, receiver)

    def _getattr(self, call: ast.Call, frame: Frame | None) -> Iterator[Value]:
        evaluator = self._evaluator
        owners = evaluator.values(call.args[0], frame)
        for default in call.args[2:]:
            yield from (*evaluator.values(default, frame), Unknown(call, frame))
        if isinstance(name := constant(call.args[1]), str):
            yield from evaluator.attributes.of(owners, name)
            return
        for owner in owners:  # A name from a configuration file may pick anything that a module offers.
            if isinstance(owner, Library) and not owner.node:
                yield replace(owner, path=owner.path + ".Any")
            elif isinstance(owner, ModuleValue) and (module := evaluator.program.module_at(owner.stem)):
                names = [name for name, variable in module.scope.variables.items() if variable.bindings]
                offered = (value for name in names for value in evaluator.attributes.of([owner], name))
                yield from (value for value in offered if isinstance(value, (ClassValue, FunctionValue)))
