"""The rows of a library model. Each class is one kind of TOML table; each field is one of its keys.

A row names its API by access path: `multiprocessing.Pool().map` is the `map` attribute of what `Pool` returns.
`*` in a path matches any text, dots included. A method that a project's class inherits from a library class `B` has
the path `B().method`, and `super().__init__` has the path `B`.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from enum import Enum
from typing import Literal, NamedTuple, NewType

from spawnfix.rules.kinds import ValueKind

Slot = int | str | None
"""How an argument is passed: by position, by keyword, or at an unknown position (behind a `*`)."""

Scalar = str | int | bool


class Parameter(NamedTuple):
    """`name@position`, `name` if keyword-only, `*@position` for every argument from there on, or `*` for all.

    Positions count from 0 and leave out `self`. The name `self` is the receiver and `type` its class.
    """

    name: str
    position: int | None = None

    def takes(self, slot: Slot) -> bool:
        if self.name == "*":
            return not isinstance(slot, int) or slot >= (self.position or 0)
        return slot is not None and slot in (self.name, self.position)


@dataclass(frozen=True)
class Row:
    call: tuple[str, ...]


class Serializer(Enum):
    PICKLE = "pickle"
    CLOUDPICKLE = "cloudpickle"
    """Or dill. They take code and most values, but no lock or connection."""
    INTERPRETERS = "interpreters"
    """A function that needs nothing but its own code is shared as it is."""
    NUMPY = "numpy"
    """A buffer becomes an array."""


@dataclass(frozen=True)
class Boundary(Row):
    """A call that pickles arguments. A row that pickles nothing hides a wider pattern."""

    pickles: tuple[Parameter, ...] = ()
    items: tuple[Parameter, ...] = ()
    """Iterables whose items are pickled while they themselves stay."""
    when: Literal["spawn", "always"] = "spawn"
    """`spawn` rows are silenced by a fork context."""
    to: Literal["process", "file"] = "process"
    serializer: Serializer = Serializer.PICKLE
    starts: Literal["never", "call", "start", "iteration"] = "never"
    """When processes start: in this call, in the result's `start()`, or when the result is iterated."""
    lazy: bool = False
    """For a pool: no process starts before the first task."""
    recycles: Parameter | None = None
    """For a pool: the number of tasks after which a new worker takes the place of an old one."""
    sent_by: str = ""
    """A method that does the pickling later; the row is off if the project never calls one of this name."""
    waits: bool = False
    """The call is done with its arguments when it returns."""
    workers: Parameter | None = None
    """The number of workers; nothing is pickled where it is known to be one of `serial`."""
    settings: Parameter | None = None
    """Set where `workers` and `context` are keys of this argument, or parameters of the call that made it."""
    trusts_unknown_settings: bool = False
    """Settings that cannot be worked out count as having no workers."""
    serial: tuple[int, ...] = (0,)
    default_workers: int = 0
    context: Parameter | None = None
    """A start method or a multiprocessing context."""
    default_context: bool = True
    """False where the call spawns whatever the default start method is."""
    only_if: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)
    """Arguments that must be given with one of these values: literals (`*` allowed in text), or access paths."""
    unless: tuple[Parameter, ...] = ()
    """Arguments whose presence turns the row off."""
    except_if: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)
    """Arguments that turn the row off where they can have none but these values."""
    given: tuple[Parameter, ...] = ()
    """Arguments of which one must be present."""
    within: tuple[str, ...] = ()
    """The row is on only in the `with` block of one of these calls, and `only_if` is about that call."""
    runs: tuple[Parameter, ...] = ()
    """Callables and datasets whose code runs in the worker."""
    returns: bool = False
    """What the first of `runs` returns is pickled on the way back."""
    sends_back: Parameter | None = None
    """For a loader: the function whose results are pickled on the way back."""
    initializer: tuple[Parameter, ...] = ()
    """For a pool: its initializer and that one's arguments."""
    worker_init: Parameter | None = None
    """For a loader: the function that each worker first calls with its number."""


@dataclass(frozen=True)
class Runner(Row):
    """A call that iterates the loaders that it is given or that its receiver is or keeps, and so starts workers."""

    hooks: tuple[str, ...] = ()
    """Methods of its arguments. It iterates the loaders that these return."""


@dataclass(frozen=True)
class Dispatcher(Row):
    """A call that runs the functions which its library has been handed, as an event loop does."""

    hooks: tuple[str, ...] = ()
    """It runs no other functions than the methods of these names, in subclasses of the library's classes."""
    repeats: bool = True
    """False if it runs just one, which it is given itself or which its receiver has."""


@dataclass(frozen=True)
class Caller(Row):
    """A call that calls one of its arguments with others, in this process or another."""

    function: Parameter | None = None
    args: Parameter | None = None
    """A sequence of positional arguments, or `*@position` for the rest of the call's own."""
    kwargs: Parameter | None = None
    items: Parameter | None = None
    """An iterable whose items are passed one by one."""
    result: Literal["", "result", "items", "calls"] = ""
    """What the function's results become: the call's own result, that one's items, or what calling it returns."""
    lazy: bool = False
    """It makes that call only once its result is used, as a thread does when it is started."""


@dataclass(frozen=True)
class Carrier(Row):
    """A call that keeps arguments, or with no `keeps` drops them.

    Without a row, a capitalised callee keeps all of its arguments and any other drops them.
    """

    keeps: tuple[Parameter, ...] = ()
    into: Literal["result", "self", "items", "self items"] = "result"
    """What keeps them: the result, the receiver, each item of the result, or the receiver as its items."""
    returns: Parameter | None = None
    """The argument that the result is, or stands in for; with `*` a tuple of them all, unless there is one."""
    regroups: Parameter | None = None
    """A collection whose items the result has too, at whatever depth, as a list of its chunks does."""
    picks: Parameter | None = None
    """A collection of which the result is one item."""
    role: Literal["", "dataset", "transform", "process"] = ""
    """The result, like an instance of a subclass, is made to be sent to workers."""
    parts: bool = False
    """The keeper's parts by name, such as a dataset's splits, keep them too."""
    given: tuple[Parameter, ...] = ()
    becomes: str = ""
    """The access path of the result where one of the arguments in `given` is true."""


@dataclass(frozen=True)
class Consumer(Row):
    """A call that can tell a function from a callable object, or a class from a stand-in."""

    reads: tuple[Parameter, ...] = ()
    needs: Literal["name", "signature", "stateless", "function", "unchanged", "class", "copy", "wraps"] = "function"
    """name: reads `__name__`. signature: reads the parameters. stateless: saves a callable object's attributes.
    function: takes real functions only. unchanged: notices any rewrite. class: takes real classes only.
    copy: copies deeply. wraps: copies the metadata and `__dict__`."""
    deep: bool = False
    """It looks at whatever the argument holds, too."""
    frame_except: Parameter | None = None
    """Set where it reads the arguments of the `__init__` that calls it: all but those that this one names."""


@dataclass(frozen=True)
class Unpicklable(Row):
    """A call whose result can never be pickled, or with `called = false` the named object itself."""

    what: str = "this value"
    kind: ValueKind = ValueKind.OTHER
    """Chooses the reason and the remedy."""
    called: bool = True
    to: Literal["any", "file", "task"] = "any"
    """`file`: it travels between processes. `task`: it travels only while a process starts."""
    items: bool = False
    """Its items cannot be pickled either."""
    yields: bool = False
    """It is an iterator, and the row is about what that yields."""
    unless_none: tuple[Parameter, ...] = ()
    """The row is off where one of these is given as None."""
    if_set: tuple[Parameter, ...] = ()
    """The row is on only where one of these is given, as something other than None, False or a string literal."""
    since: str = ""
    """The Python version from which it fails. Such a value is reported, but holds back no other fix."""


class How(Enum):
    """How a worker comes by a value that cannot be pickled."""

    NEW = "new"
    """It makes the same call. Fork gives it a private copy too."""
    OPEN = "open"
    """It opens the same file."""
    CONNECT = "connect"
    """It connects again, which is always an unsafe fix."""
    PART = "part"
    """It calls the same method of its own new receiver, as for a transaction or a cursor."""
    OMIT = "omit"
    """It does without."""
    LOOK_UP = "look-up"
    """The path names an object of which each process has its own."""
    IMPORT = "import"
    COPY = "copy"
    """The path names a mapping, and a dict of its items is sent."""


Accessor = NewType("Accessor", str)
"""What follows `value.` in an expression, such as `file.filename` or `path()`."""


@dataclass(frozen=True)
class Recipe(Row):
    """The fix for an `Unpicklable` of the same path."""

    how: How = How.NEW
    only_if: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)
    """Arguments that must be given, with one of these values. `*` is allowed in text."""
    if_given: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)
    """The same, for arguments that may be left out."""
    unless: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)
    looks: tuple[str, ...] = ()
    """The attributes whose use leaves its state as it is."""
    held_between: tuple[str, ...] = ()
    """Two methods, of which the second undoes the first."""
    closes: tuple[str, ...] = ("close",)
    path: Parameter | None = None
    path_is: Accessor | None = None
    """Gets that path from the open handle."""
    item_path_is: Accessor | None = None
    item_key_is: Accessor | None = None
    """With `item_path_is`: gets from one of the handle's items the file and the key by which it is found again."""
    has_position: bool = False
    """It has `tell()` and `seek()`."""
    once: bool = False
    """A process cannot open the same file twice."""
    replaced_by: tuple[str, ...] = ()
    """The calls that put another object in the named one's place."""

    def __post_init__(self) -> None:
        if self.how is How.OPEN and not self.path:
            raise ValueError("'path' is missing")
        if len(self.held_between) not in (0, 2):
            raise ValueError("'held_between' must name two methods")
        if bool(self.item_path_is) != bool(self.item_key_is):
            raise ValueError("'item_path_is' and 'item_key_is' go together")


@dataclass(frozen=True)
class Base(Row):
    """How the instances of a library's class are pickled, so that a subclass can be given hooks."""

    hooks: Literal["none", "setstate", "closed", "own"] = "none"
    """none: by their `__dict__`. setstate: the same, with a `__setstate__` that has to run. own: in another way.

    closed: by hooks that pass on only the base's own attributes.
    """
    is_dict: bool = False
    """It extends `dict`, and keeps all of its state in its items and its `__dict__`."""
    is_bare: bool = False
    """Its own code reads no attribute that a subclass adds."""
    events: tuple[str, ...] = ()
    """For an `Unpicklable`: all that stands in the way is these attributes, each a thread event that can be new."""
    sockets: tuple[str, ...] = ()
    """With `events`: the attributes that hold a socket, which multiprocessing passes on without its options."""
    needs: tuple[str, ...] = ()
    """A process has to make one of these calls before it defines a subclass."""


class Does(Enum):
    """What a call does besides returning. Only the first three kinds may run again in a worker."""

    PURE = "pure"
    """Nothing, and the same arguments give the same result."""
    CONSTANT = "constant"
    """The path names an object that never changes, not a call."""
    READS = "reads"
    """It is pure, but for the part `of` the process that spawn passes on: argv, environment, folder or path."""
    SETS = "sets"
    """It changes that part, or with `system` what the system allows the process."""
    ONCE = "once"
    """It cannot be repeated with the same result. It leaves its arguments and its library as they are."""
    LOCAL = "local"
    """It may change its arguments, but sets no state in its library."""
    VARIES = "varies"
    """Its result differs from process to process."""
    SHARED = "shared"
    """Its result is for several processes to share."""
    PROBES = "probes"
    """It asks whether a file is there."""
    ENSURES = "ensures"
    """It makes a folder."""
    WRITES = "writes"
    """It overwrites, adds or deletes files."""
    COSTLY = "costly"
    """It claims a device or a service."""
    SETUP = "setup"
    """It sets state that spawn does not pass on, and is harmless to repeat."""
    LOGGING = "logging"
    LOGS = "logs"
    SEED = "seed"
    DRAWS = "draws"


@dataclass(frozen=True)
class Effect(Row):
    """What a call does. Without a row it may read, change or do anything.

    A row with `given`, `unless` or `only_if` hides the path's other rows where it applies.
    """

    does: Does = Does.ONCE
    of: str = ""
    """The random generator, the part of the process, or the subject of a setting."""
    touches: Literal["arguments", "system", "files", "process", "anything"] = "anything"
    """For `once` and `local`: nothing but its arguments; or it also asks what is installed and set in the environment,
    reads files, or deals with its own process and the moment."""
    changes: tuple[Parameter, ...] = ()
    """The arguments that it changes in place."""
    removes: tuple[Parameter, ...] = ()
    """The paths that afterwards lead to another file, or to none."""
    gives: Literal["copy", "part", "new", "number"] = "copy"
    """The result may hold parts of the arguments, is one, shares nothing with them, or is a number if they are."""
    result: str = ""
    """The access path of the result, if other rows know it by another."""
    items: str = ""
    """The access path of the result's items."""
    defers: bool = False
    """It keeps the functions that it is given, and does not call them."""
    unordered: bool = False
    """The order of an argument's items does not matter to it."""
    state: tuple[str, ...] = ()
    """For a seed: the functions beside it that get and set the generator's state."""
    state_from_list: str = ""
    """For a state that a pickling hook has to send as its `tolist()`: the function beside it that makes it again."""
    keys: tuple[str, ...] = ()
    """The variables of the environment that it reads, where its first argument does not name one. `*` is any."""
    arrives: Literal["", "view", "map", "descriptor", "proxy"] = ""
    """Its result pickles, but as a private copy of its shared argument or of a mapped file, or as a mere number."""
    given: tuple[Parameter, ...] = ()
    """The row applies if one of these is given, and is not None."""
    unless: tuple[Parameter, ...] = ()
    only_if: dict[Parameter, tuple[Scalar, ...]] = field(default_factory=dict)

    @property
    def changes_files(self) -> bool:
        return self.does in (Does.WRITES, Does.ENSURES) or self.of in ("appends", "creates")

    @property
    def makes_text(self) -> bool:
        return self.of == "output" or self.result == "builtins.str()"

    @property
    def is_shared_memory(self) -> bool:
        """Whether it makes what processes share, or something of which a copy would arrive altered, such as a view."""
        return self.does is Does.SHARED or bool(self.arrives)

    @property
    def is_cosmetic(self) -> bool:
        """Whether it is a setting on which no result depends."""
        return self.of in ("speed", "messages", "format", "records")
