"""Backward evaluation of calls: who is called, with what, and what comes back."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from spawnfix.analysis.classes import enclosing_method
from spawnfix.analysis.containers import GETTERS, MAPPINGS, SEQUENCES
from spawnfix.analysis.nodes import Definition, constant, defaults, parent, positional, scope_of
from spawnfix.analysis.outline import last_name
from spawnfix.analysis.scopes import Scope
from spawnfix.analysis.values import (
    Callee,
    ClassValue,
    Constant,
    Container,
    FieldsTarget,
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
from spawnfix.models.rows import Caller, Carrier, Parameter

if TYPE_CHECKING:
    from spawnfix.analysis.evaluation import Evaluator

MAX_FRAME_DEPTH = 4
MAX_CALLERS = 16
MAX_CALLER_HOPS = 5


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


class Calls:
    def __init__(self, evaluator: Evaluator) -> None:
        self._evaluator = evaluator
        self._frames: dict[tuple[ast.AST | None, Target, Frame | None], Frame] = {}
        self._callees: dict[tuple[ast.Call, Frame | None], list[Callee]] = {}
        self._implied: dict[tuple[ast.Call, int], ast.Call | None] = {}
        self._hops = 0

    def frame(self, call: ast.AST | None, target: Target, outer: Frame | None) -> Frame:
        if outer and outer.depth >= MAX_FRAME_DEPTH:
            outer = None
        if target.closure and target.closure.closure and target.closure.closure.closure:
            target = target._replace(closure=None)
        key = (call, target, outer)
        if key not in self._frames:
            self._frames[key] = Frame(call, target, outer)
        return self._frames[key]

    def callees(self, call: ast.Call, frame: Frame | None = None) -> list[Callee]:
        key = (call, frame)
        if key not in self._callees:
            found = self._initializers(call, frame)
            values = self._evaluator.values(call.func, frame) if not found else ()
            found += (callee for value in values for callee in self.as_callees(value, call, frame))
            if not values and not found:
                return []  # in the middle of a cycle, so not the final answer
            self._callees[key] = list(dict.fromkeys(found))
        return self._callees[key]

    def paths(self, call: ast.Call, frame: Frame | None = None) -> list[str]:
        return [callee.callee.path for callee in self.callees(call, frame) if isinstance(callee, LibraryTarget)]

    def _initializers(self, call: ast.Call, frame: Frame | None) -> list[Callee]:
        """`super().__init__(...)` and `Base.__init__(self, ...)`, where the base is a library's."""
        if not (isinstance(call.func, ast.Attribute) and call.func.attr == "__init__"):
            return []
        found: list[Callee] = []
        for owner in self._evaluator.values(call.func.value, frame):
            if isinstance(owner, Super) and isinstance(owner.receiver, Instance):
                classes = self._evaluator.classes
                if not classes.member(owner.receiver.cls, "__init__", owner.cls):
                    bases = classes.library_bases(owner.cls) or classes.library_bases(owner.receiver.cls)
                    found += [LibraryTarget(Library(base), 0, owner.receiver) for base in bases]
            elif isinstance(owner, Library) and call.args:
                selves = self._evaluator.values(call.args[0], frame)
                found += [LibraryTarget(owner, -1, value) for value in selves if isinstance(value, Instance)]
        return found

    def as_callees(self, value: Value, call: ast.Call, frame: Frame | None, shift: int = 0) -> Iterator[Callee]:
        classes = self._evaluator.classes
        if isinstance(value, FunctionValue):
            yield Target(value.scope, value.receiver, shift + bool(value.receiver), value.closure)
        elif isinstance(value, Library):
            yield LibraryTarget(value, shift)
        elif isinstance(value, ClassValue):
            instance = Instance(value.scope, call, frame)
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
            for inner in self._evaluator.values(value.node.args[0], value.frame):
                if not isinstance(inner, Partial) or inner.node is not value.node:
                    yield from self._through_partial(inner, value, call, frame, shift)

    def _through_partial(
        self, inner: Value, partial: Partial, call: ast.Call, frame: Frame | None, shift: int
    ) -> Iterator[Callee]:
        if isinstance(inner, Partial):  # one level of nesting is followed, which also ends cycles
            shift += len(inner.node.args) - 1
            options = [v for v in self._evaluator.values(inner.node.args[0], inner.frame) if not isinstance(v, Partial)]
        else:
            options = [inner]
        for option in options:
            yield from self.as_callees(option, call, frame, shift + len(partial.node.args) - 1)

    def implied(self, call: ast.Call, row: Caller, shift: int = 0) -> ast.Call | None:
        """The call that a library makes of its argument: `f(*a)` for `Process(target=f, args=a)`."""
        key = (call, id(row))
        if key not in self._implied:
            function = row.function and argument_node(call, row.function, shift)
            made: Any = function and ast.copy_location(ast.Call(function, *_passed_on(call, row, shift)), call)
            if made:
                made._parent, made._scope, made._real = call, scope_of(call), call
            self._implied[key] = made or None
        return self._implied[key]

    def results(self, call: ast.Call, frame: Frame | None) -> Iterator[Value]:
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
        for callee in self.callees(call, frame):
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
        inner = self.frame(call, target, outer)
        for node in function.returns:
            for value in self._evaluator.values(node, inner):
                yield value
                if isinstance(value, Unknown):
                    yield from self.annotated(getattr(function.node, "returns", None))

    def entered(self, manager: ast.expr, frame: Frame | None) -> Iterator[Value]:
        """What `with manager as x` binds: as a rule the manager itself, or what a generator yields."""
        yield from self._evaluator.values(manager, frame)
        for callee in self.callees(manager, frame) if isinstance(manager, ast.Call) else ():
            if isinstance(callee, Target) and callee.function.module.open(callee.function).is_generator:
                for node in ast.walk(callee.function.node):
                    if isinstance(node, ast.Yield) and node.value:
                        yield from self._evaluator.values(node.value, self.frame(manager, callee, frame))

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
            return [ClassValue(value.cls) for value in values(call.args[0], frame) if isinstance(value, Instance)]
        for row in catalog.rows(Carrier, callee.path):
            if row.returns and row.returns.name == "self" and isinstance(call.func, ast.Attribute):
                return values(call.func.value, frame)
            if row.returns and (given := argument_node(call, row.returns, target.shift)):
                return values(given, frame)
        forked = callee.forked
        if last_name(call.func) == "get_context" and (call.args or call.keywords):
            forked = self.argument(call, Parameter("method", 0), frame) == [Constant("fork")]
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

    def argument(self, call: ast.Call, parameter: Parameter, frame: Frame | None, shift: int = 0) -> list[Value]:
        place = None if parameter.position is None else parameter.position - shift
        return self.given(call, parameter.name, place, frame)

    def given(self, call: ast.Call, name: str, place: int | None, frame: Frame | None) -> list[Value]:
        """What a call passes for one parameter, through `*` and `**` too; empty if it surely passes nothing."""
        if node := argument_node(call, Parameter(name, place)):
            return list(self._evaluator.values(node, frame))
        found: list[Value] = []
        for before, node in enumerate(call.args):
            if isinstance(node, ast.Starred) and place is not None and place >= before:
                index = None if node is not call.args[-1] or hasattr(node, "_each") else place - before
                found += list(self._evaluator.items.at(node.value, index, frame)) or [Unknown(node.value, frame)]
        for keyword in call.keywords:
            if keyword.arg is None:
                found += list(self._evaluator.items.at(keyword.value, name, frame)) or [Unknown(keyword, frame)]
        return found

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
        yield from declared
        if any(isinstance(value, Instance) for value in declared):
            return
        frames = self._evaluator.references.frames(function) if self._hops < MAX_CALLER_HOPS else []
        self._hops += 1
        try:
            decorated = [frame for frame in frames if isinstance(frame.call and parent(frame.call), Definition)]
            found = [value for frame in decorated or frames[:MAX_CALLERS] for value in self._passed(parameter, frame)]
        finally:
            self._hops -= 1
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
