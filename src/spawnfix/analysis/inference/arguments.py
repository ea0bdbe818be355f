"""Backward evaluation of what a call passes, and of what a parameter is given."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from spawnfix.analysis import limits
from spawnfix.analysis.inference.calls import EachItem, argument_node
from spawnfix.analysis.inference.fixtures import provided_to
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    Container,
    Instance,
    Library,
    Unknown,
    Value,
)
from spawnfix.models.schema import Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Definition, constant, defaults, parent, positional, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference


class Arguments:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def of(self, call: ast.Call, parameter: Parameter, context: CallContext | None, shift: int = 0) -> list[Value]:
        place = None if parameter.position is None else parameter.position - shift
        return self.given(call, parameter.name, place, context)

    def given(self, call: ast.Call, name: str, place: int | None, context: CallContext | None) -> list[Value]:
        """What a call passes for one parameter, through `*` and `**` too; empty if it surely passes nothing."""
        if node := argument_node(call, Parameter(name, place)):
            return list(self._inference.values(node, context))
        items = self._inference.items
        found: list[Value] = []
        for keyword in call.keywords:
            if keyword.arg is None:
                found += items.at(keyword.value, name, context)
        if found:
            return found
        for before, node in enumerate(call.args):
            if isinstance(node, ast.Starred) and place is not None and place >= before:
                index = None if node is not call.args[-1] or isinstance(node, EachItem) else place - before
                found += list(items.at(node.value, index, context)) or [Unknown(node.value, context)]
        spreads = (keyword for keyword in call.keywords if keyword.arg is None)
        return found + [Unknown(keyword, context) for keyword in spreads if not items.are_known(keyword.value, context)]

    def parameter(self, parameter: ast.arg, context: CallContext | None) -> Iterator[Value]:
        function = scope_of(parameter)
        given = function.function.args
        if parameter is given.vararg or parameter is given.kwarg:
            yield Container(parameter, context)
        elif parameter is function.receiver and function.owner and not (context and context.receiver):
            passed = list(self._passed(parameter, context)) if context else []  # as in `Base.__init__(self)`
            known = [value for value in passed if isinstance(value, Instance)]
            yield from known or self._any_receiver(function, function.owner)
        elif context and (passed := list(self._passed(parameter, context))):
            yield from passed
            if parameter.annotation and all(isinstance(value, Unknown) for value in passed):
                yield from self.annotated(parameter.annotation)
        else:
            yield from self._from_any_caller(parameter, function)

    def _any_receiver(self, method: Scope, cls: Scope) -> Iterator[Value]:
        if method.name == "__init__" and (made := self._inference.classes.made_by_metaclass(cls)):
            yield from map(ClassValue, made)
        elif not method.takes_class:
            yield Instance(cls)
        else:
            below = self._inference.classes.descendants(cls) if method.name == "__init_subclass__" else []
            yield from map(ClassValue, below or [cls])

    def callers(self, function: Scope) -> list[CallContext]:
        """None for a function that has too many. The index tells that without parsing, if many files import it."""
        below, exceeds = self._inference.below, self._inference.ledger.exceeds
        named = function.owner.node if function.owner and function.name == "__init__" else function.node
        is_global = isinstance(named, Definition) and variable_of(named).is_global
        files = below.files_naming(variable_of(named)) if below and is_global else ()
        if not below or exceeds(limits.CALLING_FILES, len(files), named):
            return []
        contexts = below.contexts(function)
        return [] if exceeds(limits.CALLERS, len(contexts), function.node) else contexts

    def _from_any_caller(self, parameter: ast.arg, function: Scope) -> Iterator[Value]:
        declared = list(self.annotated(parameter.annotation))
        if any(isinstance(value, Instance) for value in declared):
            yield from declared
            return
        contexts = self.callers(function)
        decorated = [context for context in contexts if isinstance(context.call and parent(context.call), Definition)]
        if len(declared) == 1 or not contexts:  # For `x: A | B`, the callers show which of the two it is.
            yield from declared
        for context in decorated or contexts:
            yield from self._passed(parameter, context)
        if not contexts:
            yield from (Unknown(parameter, None), *provided_to(self._inference, parameter))
            if default := defaults(function.function).get(parameter):
                yield from self._inference.values(default)

    def _passed(self, parameter: ast.arg, context: CallContext) -> Iterator[Value]:
        function = context.function.function
        named = positional(function)
        place = named.index(parameter) if parameter in named else None
        if place == 0 and context.receiver:
            yield context.receiver
        elif isinstance(context.call, ast.Call) and (place is None or place >= context.shift):
            found = self.given(
                context.call, parameter.arg, None if place is None else place - context.shift, context.outer
            )
            for value in found:
                spread = isinstance(value, Unknown) and isinstance(value.node, ast.keyword)
                yield Unknown(parameter, context) if spread else value
            default = defaults(function).get(parameter)
            if default and not argument_node(context.call, Parameter(parameter.arg, place), context.shift):
                yield from self._inference.values(default)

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
                named = self._inference.variable(scope_of(annotation).resolve(text)) if text.isidentifier() else ()
            else:
                generic = annotation.value if isinstance(annotation, ast.Subscript) else annotation
                named = self._inference.values(generic)
            for value in named:
                if isinstance(value, ClassValue):
                    yield Instance(value.scope)
                elif isinstance(value, Library) and not value.path.startswith(("builtins.", "typing", "collections.")):
                    yield Library(self._inference.catalog.canonical(value.path + "()"))
