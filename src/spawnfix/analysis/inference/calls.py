"""Backward evaluation of calls: who is called."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from spawnfix.analysis.inference.values import (
    CallContext,
    Callee,
    ClassValue,
    FieldsTarget,
    FunctionValue,
    Instance,
    Library,
    LibraryTarget,
    Partial,
    Super,
    Target,
    Value,
)
from spawnfix.models.schema import Boundary, Caller, Carrier, Parameter
from spawnfix.syntax.nodes import scope_of

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference

MAX_FRAME_DEPTH = 4


def argument_node(call: ast.Call, parameter: Parameter, shift: int = 0) -> ast.expr | None:
    """The argument that is plainly written for this parameter."""
    for keyword in call.keywords:
        if keyword.arg == parameter.name:
            return keyword.value
    place = -1 if parameter.position is None else parameter.position - shift
    if 0 <= place < len(call.args) and not any(isinstance(node, ast.Starred) for node in call.args[: place + 1]):
        return call.args[place]
    return None


def real_call(call: ast.AST) -> ast.Call | None:
    """For a call that a library makes on the program's behalf, the call of that library."""
    return getattr(call, "_real", None)


def implied_by(call: ast.AST) -> Caller:
    """The row that describes such a call."""
    row: Caller = vars(call)["_row"]
    return row


class Calls:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._contexts: dict[tuple[ast.AST | None, Target, CallContext | None], CallContext] = {}
        self._callees: dict[tuple[ast.Call, CallContext | None], list[Callee]] = {}
        self._implied: dict[tuple[ast.Call, int], ast.Call | None] = {}
        paths = (path for kind in (Boundary, Carrier) for row in inference.catalog.all(kind) for path in row.call)
        self._telling_names = {path[2:] for path in paths if path.startswith("*.")}
        """Methods that a model knows by their name alone, whatever the receiver is."""

    def context(self, call: ast.AST | None, target: Target, outer: CallContext | None) -> CallContext:
        if outer and outer.depth >= MAX_FRAME_DEPTH:
            outer = None
        if target.closure and target.closure.closure and target.closure.closure.closure:
            target = target._replace(closure=None)
        key = (call, target, outer)
        if key not in self._contexts:
            self._contexts[key] = CallContext(call, target, outer)
        return self._contexts[key]

    def callees(self, call: ast.Call, context: CallContext | None = None) -> list[Callee]:
        key = (call, context)
        if key not in self._callees:
            found = self._initializers(call, context)
            values = self._inference.values(call.func, context)
            others = [value for value in values if not (found and isinstance(value, Library))]
            found += (callee for value in others for callee in self.as_callees(value, call, context))
            if not values and not found:
                return []  # in the middle of a cycle, so not the final answer
            if not found and isinstance(call.func, ast.Attribute) and call.func.attr in self._telling_names:
                found.append(LibraryTarget(Library("?." + call.func.attr)))
            self._callees[key] = list(dict.fromkeys(found))
        return self._callees[key]

    def paths(self, call: ast.Call, context: CallContext | None = None) -> list[str]:
        return [callee.callee.path for callee in self.callees(call, context) if isinstance(callee, LibraryTarget)]

    def _initializers(self, call: ast.Call, context: CallContext | None) -> list[Callee]:
        """`super().__init__(...)` and `Base.__init__(self, ...)`, where the base is a library's."""
        if not (isinstance(call.func, ast.Attribute) and call.func.attr == "__init__"):
            return []
        found: list[Callee] = []
        for owner in self._inference.values(call.func.value, context):
            if isinstance(owner, Super) and isinstance(owner.receiver, Instance):
                classes = self._inference.classes
                bases = classes.leading_library_bases(owner.cls)
                if not classes.member(owner.receiver.cls, "__init__", owner.cls):
                    bases = classes.library_bases(owner.cls) or classes.library_bases(owner.receiver.cls)
                found += [LibraryTarget(Library(base), 0, owner.receiver) for base in bases]
            elif isinstance(owner, Library) and call.args:
                selves = self._inference.values(call.args[0], context)
                found += [LibraryTarget(owner, -1, value) for value in selves if isinstance(value, Instance)]
        return found

    def as_callees(self, value: Value, call: ast.Call, context: CallContext | None, shift: int = 0) -> Iterator[Callee]:
        classes = self._inference.classes
        if isinstance(value, FunctionValue):
            yield Target(value.scope, value.receiver, shift + bool(value.receiver), value.closure)
        elif isinstance(value, Library):
            yield LibraryTarget(value, shift)
        elif isinstance(value, ClassValue):
            instance = Instance(value.scope, call, context)
            fields = None if "__init__" in value.scope.variables else classes.record_fields(value.scope)
            if fields is None and (initializer := classes.method(value.scope, "__init__")):
                yield Target(initializer, instance, shift + 1)
            elif fields is None and (bases := classes.library_bases(value.scope)):
                yield from (LibraryTarget(Library(base), shift, instance) for base in bases)
            else:
                yield FieldsTarget(instance, (fields or ())[shift:])
        elif isinstance(value, Instance) and (method := classes.method(value.cls, "__call__")):
            yield Target(method, value, shift + 1)
        elif isinstance(value, Partial) and shift < 16:
            for inner in self._inference.values(value.node.args[0], value.context):
                if not isinstance(inner, Partial) or inner.node is not value.node:
                    yield from self._through_partial(inner, value, call, context, shift)

    def _through_partial(
        self, inner: Value, partial: Partial, call: ast.Call, context: CallContext | None, shift: int
    ) -> Iterator[Callee]:
        if isinstance(inner, Partial):  # one level of nesting is followed, which also ends cycles
            shift += len(inner.node.args) - 1
            options = [
                v for v in self._inference.values(inner.node.args[0], inner.context) if not isinstance(v, Partial)
            ]
        else:
            options = [inner]
        for option in options:
            yield from self.as_callees(option, call, context, shift + len(partial.node.args) - 1)

    def implied(self, call: ast.Call, row: Caller, shift: int = 0) -> ast.Call | None:
        """The call that a library makes of its argument: `f(*a)` for `Process(target=f, args=a)`."""
        key = (call, id(row))
        if key not in self._implied:
            function = row.function and argument_node(call, row.function, shift)
            made: Any = function and ast.copy_location(ast.Call(function, *_passed_on(call, row, shift)), call)
            if made:
                made._parent, made._scope, made._real, made._row = call, scope_of(call), call, row
            self._implied[key] = made or None
        return self._implied[key]


def _passed_on(call: ast.Call, row: Caller, shift: int) -> tuple[list[ast.expr], list[ast.keyword]]:
    if row.args and row.args.name == "*":
        return call.args[max((row.args.position or 0) - shift, 0) :], call.keywords
    arguments: list[ast.expr] = []
    for parameter in (row.args, row.items):
        if parameter and (node := argument_node(call, parameter, shift)):
            spread: Any = ast.Starred(node, ast.Load())
            if parameter is row.items:
                spread._each = True
            arguments.append(spread)
    options = row.kwargs and argument_node(call, row.kwargs, shift)
    return arguments, [ast.keyword(None, options)] if options else []
