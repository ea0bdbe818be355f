"""What an expression may evaluate to, as far as the analysis can tell.

Values are never changed. They are not frozen only because that makes them several times slower to build.
"""

from __future__ import annotations

import ast
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import NamedTuple

from spawnfix.syntax.scopes import Scope


class CallContext:
    """One call of a function, so that a value returns to the caller it came from. Contexts are interned."""

    __slots__ = ("call", "closure", "depth", "function", "outer", "receiver", "shift")

    def __init__(self, call: ast.AST | None, target: Target, outer: CallContext | None) -> None:
        self.call = call
        """None for a call from unseen code, whose result goes nowhere."""
        self.function, self.receiver, self.shift, self.closure = target
        self.outer = outer
        made_in = self.receiver.context if isinstance(self.receiver, Instance) else None
        self.depth: int = 1 + max((other.depth for other in (outer, self.closure, made_in) if other), default=0)

    def is_within(self, function: Scope) -> bool:
        return self.function is function or (self.outer is not None and self.outer.is_within(function))


def context_for(scope: Scope, context: CallContext | None) -> CallContext | None:
    """The context of this scope, seen from a context of the same or of an inner function."""
    while context and context.function is not scope.enclosing_function:
        context = context.closure
    return context


@dataclass(unsafe_hash=True, slots=True)
class ModuleValue:
    stem: str


@dataclass(unsafe_hash=True, slots=True)
class FunctionValue:
    scope: Scope
    closure: CallContext | None = None
    receiver: Value | None = None
    """Set for a bound method."""


@dataclass(unsafe_hash=True, slots=True)
class ClassValue:
    scope: Scope


@dataclass(unsafe_hash=True, slots=True)
class Instance:
    """An instance of a project's class made at `node`, or without one any instance of it or of a subclass."""

    cls: Scope
    node: ast.Call | None = None
    context: CallContext | None = None


@dataclass(unsafe_hash=True, slots=True)
class Super:
    cls: Scope
    receiver: Value


class StartMethod(NamedTuple):
    chosen_by: ast.Call
    is_fork: bool


@dataclass(unsafe_hash=True, slots=True)
class Library:
    """Something of a library's, by access path. `node` is the last call on that path."""

    path: str
    node: ast.Call | None = None
    context: CallContext | None = None
    start: StartMethod | None = None
    """Set where it comes from a multiprocessing context other than the default one."""


@dataclass(unsafe_hash=True, slots=True)
class Partial:
    node: ast.Call
    context: CallContext | None


@dataclass(unsafe_hash=True, slots=True)
class Container:
    """A display, a comprehension, a call that builds a container, or a `*args` or `**kwargs` parameter."""

    node: ast.AST
    context: CallContext | None


@dataclass(unsafe_hash=True, slots=True)
class Constant:
    value: object


@dataclass(unsafe_hash=True, slots=True)
class Unknown:
    """Whatever `node` yields: an expression, or the binding of a variable."""

    node: ast.AST
    context: CallContext | None


class PickedByName(Unknown):
    """What a computed name finds, as in `getattr(import_module(a), b)`, `globals()[a]` or `eval(a)`."""

    __slots__ = ()


Value = ModuleValue | FunctionValue | ClassValue | Instance | Super | Library | Partial | Container | Constant | Unknown
Values = tuple[Value, ...]


def in_any_context(value: Value) -> Value:
    """The objects that are made at the same place, in whichever call."""
    if isinstance(value, Library):
        return Library(value.path, value.node, None, value.start) if value.context else value
    if isinstance(value, Instance):
        return Instance(value.cls, value.node) if value.context else value
    if isinstance(value, (Partial, Container)):
        return replace(value, context=None) if value.context else value
    if isinstance(value, FunctionValue):
        return FunctionValue(value.scope, None, value.receiver and in_any_context(value.receiver))
    return value


class Target(NamedTuple):
    """A project's function as a callee. `shift` counts the parameters that come before the call's own arguments."""

    function: Scope
    receiver: Value | None = None
    shift: int = 0
    closure: CallContext | None = None


class LibraryTarget(NamedTuple):
    callee: Library
    shift: int = 0
    instance: Instance | None = None
    """Set where the callee is the `__init__` that this instance inherits."""


class FieldsTarget(NamedTuple):
    """A constructor that only stores its arguments, as a dataclass's does."""

    instance: Instance
    fields: tuple[str, ...]


Callee = Target | LibraryTarget | FieldsTarget


class FieldKind(Enum):
    ATTRIBUTE = auto()
    ITEM = auto()
    KEY = auto()
    INSIDE = auto()
    """Out of the program's reach, as a closure's cell is."""


class Field(NamedTuple):
    """Where an object keeps another. A name of None is unknown, and matches any."""

    kind: FieldKind
    name: str | int | None = None

    def matches(self, other: Field) -> bool:
        return self.kind == other.kind and (self.name is None or other.name is None or self.name == other.name)


ANY_ITEM = Field(FieldKind.ITEM)
CLASS = Field(FieldKind.ATTRIBUTE, "__class__")
BASE = Field(FieldKind.INSIDE, "base")
CAPTURE = Field(FieldKind.INSIDE, "capture")
STATE = Field(FieldKind.INSIDE, "state")
"""What a `__getstate__` returns, and has not taken from its object."""
INSIDE = Field(FieldKind.INSIDE)
GUESSED = Field(FieldKind.INSIDE, "guessed")
"""In the result of a call that is out of sight. That counts only if a loader takes the result."""


def attribute_field(name: object) -> Field:
    return Field(FieldKind.ATTRIBUTE, name) if name and isinstance(name, str) else INSIDE
