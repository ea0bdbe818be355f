"""Backward evaluation of what a call passes, and of what a parameter is given."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis.calls import argument_node
from spawnfix.analysis.nodes import Definition, constant, defaults, parent, positional, scope_of
from spawnfix.analysis.outline import last_name
from spawnfix.analysis.scopes import Scope
from spawnfix.analysis.values import (
    ClassValue,
    Container,
    Frame,
    Instance,
    Library,
    Unknown,
    Value,
)
from spawnfix.models.rows import Parameter

if TYPE_CHECKING:
    from spawnfix.analysis.evaluation import Evaluator

MAX_CALLERS = 16
MAX_CALLER_HOPS = 5
MAX_CALLER_STEPS = 800
"""What one parameter's search through callers, and their callers, may cost."""


class Arguments:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._hops = self._deadline = 0

    def of(self, call: ast.Call, parameter: Parameter, frame: Frame | None, shift: int = 0) -> list[Value]:
        place = None if parameter.position is None else parameter.position - shift
        return self.given(call, parameter.name, place, frame)

    def given(self, call: ast.Call, name: str, place: int | None, frame: Frame | None) -> list[Value]:
        """What a call passes for one parameter, through `*` and `**` too; empty if it surely passes nothing."""
        if node := argument_node(call, Parameter(name, place)):
            return list(self._evaluator.values(node, frame))
        items = self._evaluator.items
        found: list[Value] = []
        for keyword in call.keywords:
            if keyword.arg is None:
                found += items.at(keyword.value, name, frame)
        if found:
            return found
        for before, node in enumerate(call.args):
            if isinstance(node, ast.Starred) and place is not None and place >= before:
                index = None if node is not call.args[-1] or hasattr(node, "_each") else place - before
                found += list(items.at(node.value, index, frame)) or [Unknown(node.value, frame)]
        spreads = (keyword for keyword in call.keywords if keyword.arg is None)
        return found + [Unknown(keyword, frame) for keyword in spreads if not items.are_known(keyword.value, frame)]

    def parameter(self, parameter: ast.arg, frame: Frame | None) -> Iterator[Value]:
        function = scope_of(parameter)
        given = function.function.args
        if parameter is given.vararg or parameter is given.kwarg:
            yield Container(parameter, frame)
        elif parameter is function.receiver and function.owner and not (frame and frame.receiver):
            yield from self._any_receiver(function, function.owner)
        elif frame and (passed := list(self._passed(parameter, frame))):
            yield from passed
            if all(isinstance(value, Unknown) for value in passed):
                yield from self.annotated(parameter.annotation)
        else:
            yield from self._from_any_caller(parameter, function)

    def _any_receiver(self, method: Scope, cls: Scope) -> Iterator[Value]:
        if not method.takes_class:
            yield Instance(cls)
        else:
            below = self._evaluator.classes.descendants(cls) if method.name == "__init_subclass__" else []
            yield from map(ClassValue, below or [cls])

    def _from_any_caller(self, parameter: ast.arg, function: Scope) -> Iterator[Value]:
        declared = list(self.annotated(parameter.annotation))
        if any(isinstance(value, Instance) for value in declared):
            yield from declared
            return
        meter = self._evaluator.program.meter
        if not self._hops:
            self._deadline = meter.steps + MAX_CALLER_STEPS
        may_look = self._hops < MAX_CALLER_HOPS and meter.steps < self._deadline
        self._hops += 1
        try:
            frames = self._evaluator.references.some_frames(function) if may_look else []
            decorated = [frame for frame in frames if isinstance(frame.call and parent(frame.call), Definition)]
            found = [value for frame in decorated or frames[:MAX_CALLERS] for value in self._passed(parameter, frame)]
        finally:
            self._hops -= 1
        if len(declared) == 1 or not frames:  # Which of a union's types it is, the callers tell better.
            yield from declared
        yield from found
        if not frames or len(frames) > MAX_CALLERS:
            yield Unknown(parameter, None)
            if default := defaults(function.function).get(parameter):
                yield from self._evaluator.values(default)

    def _passed(self, parameter: ast.arg, frame: Frame) -> Iterator[Value]:
        function = frame.function.function
        named = positional(function)
        place = named.index(parameter) if parameter in named else None
        if place == 0 and frame.receiver:
            yield frame.receiver
        elif isinstance(frame.call, ast.Call) and (place is None or place >= frame.shift):
            found = self.given(frame.call, parameter.arg, None if place is None else place - frame.shift, frame.outer)
            for value in found:
                spread = isinstance(value, Unknown) and isinstance(value.node, ast.keyword)
                yield Unknown(parameter, frame) if spread else value
            default = defaults(function).get(parameter)
            if default and not argument_node(frame.call, Parameter(parameter.arg, place), frame.shift):
                yield from self._evaluator.values(default)

    def annotated(self, annotation: ast.expr | None) -> Iterator[Value]:
        """The instances that a type annotation promises."""
        if isinstance(annotation, ast.BinOp):
            yield from (*self.annotated(annotation.left), *self.annotated(annotation.right))
        elif isinstance(annotation, ast.Subscript) and last_name(annotation) in ("Optional", "Union"):
            for option in getattr(annotation.slice, "elts", [annotation.slice]):
                yield from self.annotated(option)
        elif annotation is not None:
            text = constant(annotation)
            if isinstance(text, str):
                named = self._evaluator.variable(scope_of(annotation).resolve(text)) if text.isidentifier() else ()
            else:
                named = iter(
                    self._evaluator.values(annotation.value if isinstance(annotation, ast.Subscript) else annotation)
                )
            for value in named:
                if isinstance(value, ClassValue):
                    yield Instance(value.scope)
                elif isinstance(value, Library) and not value.path.startswith(("builtins.", "typing", "collections.")):
                    yield Library(self._evaluator.catalog.canonical(value.path + "()"))
