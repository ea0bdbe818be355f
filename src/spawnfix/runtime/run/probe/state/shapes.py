"""A value's shape: a bounded copy in plain data, which another process can load and compare."""

import os
import time
import types

from .. import events
from . import libraries
from .values import ABSENT, SCALARS, class_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    # The type's name, the summary, the parts' shapes (None for a scalar), and whether those are all.
    Shape = tuple[str, Any, dict[Any, Any] | None, bool]

MAX_NODES = 3000
"""For one global. What is left out equals anything."""
MAX_DEPTH = 10
MAX_TEXT = 400
MAX_CLOCK_OFFSET = 100_000
"""Seconds. A deadline or a local time lies this near to the clock."""

NOTHING: "Shape" = ("", None, None, True)


def shape_of(value: "Any", nodes: int = MAX_NODES, depth: int = 0) -> "Shape":
    kind = type(value)
    if kind in SCALARS:
        if (kind is str or kind is bytes) and len(value) > MAX_TEXT:
            value = f"{value[:60]!s}... {len(value)} {libraries.checksum(value)}"
        elif value != value or (kind is int and value.bit_length() > 256):
            value = "nan" if kind is not int else hash(value)
        return kind.__name__, value, None, True
    if value is ABSENT:
        return NOTHING
    cls = class_of(value)
    if depth and issubclass(kind, type):  # A class is opened where its module names it.
        return cls.name, value.__qualname__, {}, False
    try:
        summary, parts, is_whole = cls.open(value)
    except Exception:  # Another thread is changing it, or a library's version has other insides.
        return cls.name, None, {}, False
    if len(parts) > nodes or depth > MAX_DEPTH:
        parts, is_whole = dict(list(parts.items())[: nodes if depth <= MAX_DEPTH else 0]), False
    nested = sum(type(part) not in SCALARS and type(part) is not types.FunctionType for part in parts.values())
    share = (nodes - len(parts)) // (nested or 1)
    return cls.name, summary, {step: shape_of(part, share, depth + 1) for step, part in parts.items()}, is_whole


def is_empty(shape: "Shape") -> bool:
    """Whether it stands for something that is yet to be made, as in a cache or a lazy singleton."""
    kind, summary, parts, _ = shape
    return (parts is None and kind not in ("int", "float") and not summary) or (parts is not None and summary == 0)


class Parent:
    """Tells whether a scalar of the parent's means the same as one of this worker's."""

    def __init__(self, pid: int, began: float) -> None:
        self._pid = pid
        self._began = began

    def agrees(self, theirs: "Any", ours: "Any") -> bool:
        if theirs == ours or (theirs == self._pid and ours in (os.getpid(), os.getppid())):  # or its fork server's
            return True
        if type(theirs) is str and type(ours) is str:
            # A worker knows its script by the absolute path, and the parent by the one that was typed.
            is_same_path = os.path.isabs(ours) and events.absolute(theirs or ".") == os.path.normpath(ours)
            return is_same_path or theirs == ours.replace("__mp_main__", "__main__")
        return type(theirs) in (int, float) and type(ours) is type(theirs) and self._are_clocks(theirs, ours)

    def _are_clocks(self, theirs: float, ours: float) -> bool:
        now = time.time()
        age = now - self._began + 2
        for unit in (1, 1e3, 1e9):
            if abs(ours / unit - now) < MAX_CLOCK_OFFSET and 0 <= (ours - theirs) / unit < age:
                return True
        # These clocks start anywhere, even near 0, where only its many digits tell a reading from a setting.
        unit = 1e9 if type(ours) is int else 1
        readings = (clock() for clock in (time.monotonic, time.perf_counter))
        has_digits = round(ours / unit, 2) != ours / unit and ours / unit > 1
        return has_digits and any(now - age < theirs / unit <= ours / unit <= now for now in readings)
