"""What the forward flow learns about one object: where it goes, what keeps it, and who looks at it."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from spawnfix.analysis.scopes import Scope
from spawnfix.analysis.sites import Site
from spawnfix.analysis.values import Frame, Key
from spawnfix.models.rows import Slot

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


UseKind = Literal[
    # What a consumer row can ask for.
    "name", "signature", "stateless", "function", "unchanged", "class", "copy", "wraps",
    # How the code treats the object.
    "doc", "qualname", "attribute read", "attribute set", "compared", "instance test", "bound", "replaces",
    "iterated", "entered",
    # How it gets out of sight.
    "returned", "stored", "unknown",
]  # fmt: skip


class Use(NamedTuple):
    kind: UseKind
    node: ast.AST
    deep: bool = False


class Sink(NamedTuple):
    site: Site
    route: Route | None
    only: Key | None = None
    """Set where just this part of the object is pickled."""


class Stored(NamedTuple):
    value: Trace
    holder: Trace
    key: Key
    node: ast.AST
    route: Route | None
    by_reference: bool
    """The holder is a class or a top-level function: it is pickled by name, without its contents."""


class State(NamedTuple):
    """An object on its way: in which call it is, and how it got there."""

    trace: Trace
    frame: Frame | None
    route: Route | None

    def via(self, verb: Verb, node: ast.AST, slot: Slot = None) -> State:
        return State(self.trace, self.frame, Route(self.route, Hop(verb, node, slot)))

    def within(self, frame: Frame | None) -> State:
        return State(self.trace, frame, self.route)


Reader = Callable[[State, Key], None]


@dataclass(eq=False, slots=True)
class Trace:
    """The objects made at one node in one frame. `view` tells apart several traces of one node."""

    node: ast.AST
    frame: Frame | None
    view: str
    cls: Scope | None = None
    """For instances of a project's class."""
    role: str = ""
    makes_instances: Literal["", "by call", "by attribute"] = ""
    """For a class: an instance cannot be pickled without it."""
    has_parts: bool = False
    """What it yields by name cannot be pickled either, as with an HDF5 file."""
    seen: set[tuple[ast.AST, Frame | None]] = field(default_factory=set)
    pending: deque[tuple[Callable[[Any, Any], None], Any, Any]] = field(default_factory=deque)
    """The steps not taken yet, each as a function and its two arguments."""
    sources: list[Trace] = field(default_factory=list)
    """The functions and classes whose calls yield this object."""
    incomplete: bool = False
    """It was followed only part of the way, so it may have more uses and holders than are known."""
    uses: dict[Use, None] = field(default_factory=dict)
    sinks: list[Sink] = field(default_factory=list)
    holders: list[Stored] = field(default_factory=list)
    contents: dict[tuple[Trace, Key, ast.AST], Stored] = field(default_factory=dict)
    readers: list[tuple[Key, State, Reader]] = field(default_factory=list)
    calls: list[tuple[ast.Call, Frame | None]] = field(default_factory=list)
    results: list[State] = field(default_factory=list)
    """What a call of this object yields."""

    def use(self, kind: UseKind, node: ast.AST, deep: bool = False) -> None:
        self.uses[Use(kind, node, deep)] = None

    def used(self, *kinds: UseKind) -> list[ast.AST]:
        return [use.node for use in self.uses if use.kind in kinds]
