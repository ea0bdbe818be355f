"""What the forward flow learns about one object: where it goes, what keeps it, and who looks at it."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any, Literal, NamedTuple

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.inference.values import CallContext, Field
from spawnfix.models.schema import Slot
from spawnfix.syntax.scopes import Scope

Verb = Literal["passed to", "kept by", "stored in", "returned by", "captured by", "bound by", "raised by", "pickled by"]


class Hop(NamedTuple):
    verb: Verb
    node: ast.AST
    slot: Slot = None


class Route(NamedTuple):
    """Hops as a tree that shares its beginnings with other routes. None is the empty route."""

    before: Route | None
    after: Route | Hop | None


def hops(route: Route | None) -> Iterator[Hop]:
    pending: list[Route | Hop | None] = [route]
    while pending:
        part = pending.pop()
        if isinstance(part, Route):
            pending += (part.after, part.before)
        elif part:
            yield part


class UseKind(Enum):
    # What a consumer row can ask for, under the row's own word.
    NAME = "name"
    SIGNATURE = "signature"
    STATELESS = "stateless"
    FUNCTION = "function"
    UNCHANGED = "unchanged"
    CLASS = "class"
    COPY = "copy"
    WRAPS = "wraps"
    # How the code treats the object.
    DOC = "doc"
    QUALNAME = "qualname"
    ATTRIBUTE_READ = "attribute_read"
    ATTRIBUTE_SET = "attribute_set"
    COMPARED = "compared"
    INSTANCE_TEST = "instance_test"
    BOUND = "bound"
    REPLACES = "replaces"
    ITERATED = "iterated"
    ENTERED = "entered"
    # How it gets out of sight.
    RETURNED = "returned"
    STORED = "stored"
    UNKNOWN = "unknown"


class Instantiation(Enum):
    """How a class gives its instances."""

    BY_CALL = auto()
    BY_ATTRIBUTE = auto()
    """As an enum does."""


class Use(NamedTuple):
    kind: UseKind
    node: ast.AST
    deep: bool = False


class Sink(NamedTuple):
    site: Site
    route: Route | None
    only: Field | None = None
    """Set where just this part of the object is pickled."""


class HeapEdge(NamedTuple):
    value: AbstractObject
    holder: AbstractObject
    key: Field
    node: ast.AST
    route: Route | None
    by_reference: bool
    """The holder is a class or a top-level function: it is pickled by name, without its contents."""


class State(NamedTuple):
    """An object on its way: in which call it is, and how it got there."""

    obj: AbstractObject
    context: CallContext | None
    route: Route | None

    def via(self, verb: Verb, node: ast.AST, slot: Slot = None) -> State:
        return State(self.obj, self.context, Route(self.route, Hop(verb, node, slot)))

    def within(self, context: CallContext | None) -> State:
        return State(self.obj, context, self.route)


Reader = Callable[[State, Field], None]


@dataclass(eq=False, slots=True)
class AbstractObject:
    """The objects made at one node in one frame. `view` tells apart several traces of one node."""

    node: ast.AST
    context: CallContext | None
    view: str
    cls: Scope | None = None
    """For instances of a project's class."""
    role: str = ""
    makes_instances: Instantiation | None = None
    """For a class: an instance cannot be pickled without it."""
    has_parts: bool = False
    """What it yields by name cannot be pickled either, as with an HDF5 file."""
    seen: set[tuple[ast.AST, CallContext | None]] = field(default_factory=set)
    pending: deque[tuple[Callable[[Any, Any], None], Any, Any]] = field(default_factory=deque)
    """The steps not taken yet, each as a function and its two arguments."""
    sources: list[AbstractObject] = field(default_factory=list)
    """The functions and classes whose calls yield this object."""
    incomplete: bool = False
    """It was followed only part of the way, so it may have more uses and holders than are known."""
    uses: dict[Use, None] = field(default_factory=dict)
    sinks: list[Sink] = field(default_factory=list)
    holders: list[HeapEdge] = field(default_factory=list)
    contents: dict[tuple[AbstractObject, Field, ast.AST], HeapEdge] = field(default_factory=dict)
    readers: list[tuple[Field, State, Reader]] = field(default_factory=list)
    calls: list[tuple[ast.Call, CallContext | None]] = field(default_factory=list)
    results: list[State] = field(default_factory=list)
    """What a call of this object yields."""

    @property
    def is_foreign(self) -> bool:
        """Whether it stands for objects that were made somewhere else, and so may be known there."""
        was_looked_up = isinstance(self.node, ast.Attribute | ast.Subscript | ast.Name)
        return was_looked_up or self.view in ("any instance", "variable", "named", "yielded")

    def use(self, kind: UseKind, node: ast.AST, deep: bool = False) -> None:
        self.uses[Use(kind, node, deep)] = None

    def used(self, *kinds: UseKind) -> list[ast.AST]:
        return [use.node for use in self.uses if use.kind in kinds]
