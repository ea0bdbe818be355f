"""The values that spawnfix hands to its callers."""

from __future__ import annotations

from dataclasses import dataclass, field
from pathlib import Path


class SpawnfixError(Exception):
    """Wrong usage, wrong configuration or a failed write. The message names the file and the cause."""


@dataclass(frozen=True)
class Location:
    """A place in a file. Lines, columns (in characters) and cells count from 1; column 0 means the whole line.

    In a notebook, `cell` counts cells of every kind and `line` is the line within that cell.
    """

    path: Path
    line: int
    column: int = 0
    cell: int | None = None


@dataclass(frozen=True)
class Step:
    """One hop on the way from a culprit to the call that pickles it, or a launch."""

    location: Location
    text: str


@dataclass(frozen=True)
class Finding:
    """Something that stops a spawned worker, or a file that could not be read."""

    code: str
    message: str
    location: Location
    route: tuple[Step, ...] = ()
    fixable: bool = False
    """Whether `apply`, with the same options, makes a fix."""
    reason: str = ""
    """Why it is not fixed automatically."""
    remedy: str = ""
    """The edit that a person should make."""
    assumes: str = ""
    """For an unsafe fix, what must hold for it to keep behaviour: one clause a line."""
    length: int = field(default=0, compare=False)
    """How many characters of its line it covers; 0 if that is not known."""
    anchor: str = field(default="", compare=False)
    """The code that it stands on, after the definitions around that. It stays the same when lines move."""
    launches: tuple[Step, ...] = field(default=(), compare=False)
    """The calls that make the processes, pools or loaders which it is known to concern."""


@dataclass(frozen=True)
class Note:
    """Something that was not looked at, so that there may be findings beyond those that are reported."""

    kind: str
    """`cut-short`, `unread` or `passed-over`."""
    text: str
    locations: tuple[Location, ...]


@dataclass(frozen=True)
class Change:
    """A file's old and new bytes. `before` is None for a new file."""

    path: Path
    before: bytes | None
    after: bytes


@dataclass(frozen=True)
class Result:
    """What `apply` did. `fixed` has places in the old files, `remaining` in the new ones."""

    fixed: tuple[Finding, ...] = ()
    remaining: tuple[Finding, ...] = ()
    changes: tuple[Change, ...] = ()
    notes: tuple[Note, ...] = ()
    baselined: int = 0
    """How many more findings there are, which the baseline accepts."""
    cleared: tuple[Step, ...] = ()
    """Launches that the fixes were for, and in whose way nothing is found now. Empty if only targets were looked at."""
