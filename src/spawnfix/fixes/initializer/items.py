"""The things that a worker can be handed."""

from __future__ import annotations

import ast
from dataclasses import dataclass
from enum import Enum, auto


class UpdateMode(Enum):
    """How a worker takes a value in. Its own object is filled in place where other names share it."""

    REBIND = auto()
    UPDATE = auto()
    SLICE = auto()
    ATTRIBUTES = auto()
    ITEMS_AND_ATTRIBUTES = auto()


@dataclass(frozen=True)
class Copied:
    """A global, or an attribute of a class."""

    target: str
    """`name`, `module.name` or `Class.name`, as the file with the new code spells it."""
    mode: UpdateMode = UpdateMode.REBIND
    new_import: str = ""
    """The statement that the file needs to say `target`."""
    is_optional: bool = False
    """It may have no value at the launch."""
    options: tuple[str, ...] = ()
    """For a parsed command line that cannot be sent whole: the options that are."""


@dataclass(frozen=True)
class GeneratorState:
    """Or other state that one function gets and another sets."""

    name: str
    getter: str
    setter: str
    from_list: str = ""
    """Set if pickling hooks have to send it as a list: the function that makes it again."""


@dataclass(frozen=True)
class SetUp:
    """A statement that the worker runs again."""

    statement: ast.stmt
    arguments: tuple[str, ...]
    """The variables of the launching function that it reads."""
    test: ast.expr | None = None
    """Of the `if` in which it stands among other work."""
    binds: str = ""
    """The global to which it assigns."""


@dataclass(frozen=True)
class ConsoleLogging:
    name: str = "logging_state"


Item = Copied | GeneratorState | SetUp | ConsoleLogging
