"""What the forward flow learns about one object: where it goes, what keeps it, and who looks at it."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import NamedTuple

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.inference.values import CallContext, Field, Instance, Value
from spawnfix.models.schema import Slot
from spawnfix.syntax.scopes import Scope, Variable


class Verb(Enum):
    PASSED = "passed to"
    KEPT = "kept by"
    STORED = "stored in"
    RETURNED = "returned by"
    CAPTURED = "captured by"
    BOUND = "kept by the bound method"
    RAISED = "raised by"
    PICKLED = "pickled by"
    SENT_BACK = "pickled on its way back to"
    MAYBE_KEPT = "may be kept by"
    """By a callee that is out of sight, and named as if it made a dataset."""
    MAYBE_PICKED = "may be passed to"
    """To a definition that a computed name may pick."""
    MAYBE_PICKLED = "may be pickled by"
    """By a callee that is out of sight, and is given a number of workers."""

    @property
    def is_guess(self) -> bool:
        return self in (Verb.MAYBE_KEPT, Verb.MAYBE_PICKED, Verb.MAYBE_PICKLED)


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
    UNMODELLED = "unmodelled"
    """The standard library gets it, in a call that has no row. That may inspect it, but starts no workers."""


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


class View(Enum):
    """Which of the objects that belong to one node is meant."""

    MADE = auto()
    """What an expression or a definition evaluates to, or what a parameter is given."""
    INSTANCE = auto()
    """The instance of a project's class that a call makes."""
    ANY_INSTANCE = auto()
    """Every instance of a class and its subclasses."""
    ALIKE_INSTANCES = auto()
    """The same, without the subclasses that pickle by another hook."""
    NAMED = auto()
    """An importable definition, from its name on."""
    UNDECORATED = auto()
    """A definition as its decorators and class methods get it, which is how it comes into a registry."""
    METHOD = auto()
    """A method of one abstract instance. It joins what the method returns to that instance's calls."""
    VARIABLE = auto()
    """Whatever a variable holds, where inference cannot tell."""
    GENERATOR = auto()
    PAIR = auto()
    """A tuple that `zip` or the like yields."""
    PART = auto()
    """An item of a library's result that keeps the call's arguments."""
    YIELDED = auto()
    """The items of the iterator that a library's call gives."""
    SEPARATE = auto()
    """As `MADE`, but kept apart from what the flow itself makes at the node."""


class Origin(NamedTuple):
    """The object that a search starts from."""

    node: ast.AST
    view: View = View.MADE
    cls: Scope | None = None
    """For `View.INSTANCE`."""
    makes_instances: Instantiation | None = None
    has_parts: bool = False
    has_rows: bool = False
    """It is an array, and what a loop takes of it may be a view."""
    has_slices: bool = False
    """A slice of it is of its own kind, as one of a `memoryview` is."""
    starts: tuple[ast.AST, ...] = ()
    """Where it is first seen, if not at `node`."""


def origin_of(value: Value) -> Origin | None:
    node = getattr(value, "node", None)
    return node and (Origin(node, View.INSTANCE, value.cls) if isinstance(value, Instance) else Origin(node))


class RoleKind(Enum):
    DATASET = "dataset"
    TRANSFORM = "transform"
    PROCESS = "process"


class Role(NamedTuple):
    """What an object is made for: it is a dataset, a transform or a process."""

    kind: RoleKind
    guess: str = ""
    """The name that suggests it, unless a model says so."""


@dataclass(eq=False, slots=True)
class AbstractObject:
    """The objects made at one node in one context."""

    node: ast.AST
    context: CallContext | None
    view: View
    cls: Scope | None = None
    """For instances of a project's class."""
    depth: int = 0
    """How many holders within holders lie between it and the object that the search is about."""
    role: Role | None = None
    makes_instances: Instantiation | None = None
    """For a class: an instance cannot be pickled without it."""
    has_parts: bool = False
    """What it yields by name cannot be pickled either, as with an HDF5 file."""
    is_regrouped: bool = False
    """It is an array or the like, which has its items at any depth and gives them out in many ways."""
    incomplete: bool = False
    """The search was cut short, so it may have more uses and holders than are known."""
    seen: dict[tuple[ast.AST, CallContext | None], None] = field(default_factory=dict)
    variables: dict[Variable, None] = field(default_factory=dict)
    """Those that may point to it."""
    uses: dict[Use, None] = field(default_factory=dict)
    sinks: list[Sink] = field(default_factory=list)
    holders: list[HeapEdge] = field(default_factory=list)
    contents: dict[tuple[AbstractObject, Field, ast.AST], HeapEdge] = field(default_factory=dict)
    """What it keeps of the objects in this search."""
    calls: list[tuple[ast.Call, CallContext | None]] = field(default_factory=list)
    results: list[State] = field(default_factory=list)
    """What a call of this object yields."""
    readers: list[tuple[Field, State, Reader]] = field(default_factory=list)
    result_readers: list[Callable[[State], None]] = field(default_factory=list)

    @property
    def is_any_instance(self) -> bool:
        return self.view in (View.ANY_INSTANCE, View.ALIKE_INSTANCES)

    @property
    def is_foreign(self) -> bool:
        """Whether it stands for objects that were made somewhere else, and so may be known there."""
        was_looked_up = isinstance(self.node, ast.Attribute | ast.Subscript | ast.Name)
        return was_looked_up or self.is_any_instance or self.view in (View.VARIABLE, View.NAMED, View.GENERATOR)

    def has_role(self, kind: RoleKind) -> bool:
        return self.role is not None and self.role.kind is kind

    def use(self, kind: UseKind, node: ast.AST, deep: bool = False) -> None:
        self.uses[Use(kind, node, deep)] = None

    def used(self, *kinds: UseKind) -> list[ast.AST]:
        return [use.node for use in self.uses if use.kind in kinds]
