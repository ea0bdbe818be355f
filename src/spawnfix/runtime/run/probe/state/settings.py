"""Settings of the interpreter that no line reads, and whose effect shows afterwards."""

import sys

from .. import events

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_RECURSION = "sys.setrecursionlimit"
_DECIMAL = "decimal.getcontext"


def current() -> "dict[str, Any]":
    found: dict[str, Any] = {_RECURSION: sys.getrecursionlimit()}
    if "decimal" in sys.modules:
        context = sys.modules["decimal"].getcontext()
        found[_DECIMAL] = f"{context.prec} digits, {context.rounding}"
    return found


class Settings:
    def __init__(self, theirs: "dict[str, Any]") -> None:
        self._theirs = theirs
        self._first = {_DECIMAL: "28 digits, ROUND_HALF_EVEN", **current()}

    def at_error(self, error: BaseException) -> None:
        if isinstance(error, RecursionError) and sys.getrecursionlimit() < self._theirs[_RECURSION]:
            self._report(_RECURSION, events.raised_at(error)[:1])

    def after_work(self) -> None:
        decimal = sys.modules.get("decimal")
        if _DECIMAL in self._theirs and decimal and decimal.getcontext().flags[decimal.Inexact]:
            self._report(_DECIMAL, [])

    def _report(self, function: str, frames: "list[events.Frame]") -> None:
        ours = current()[function]
        if ours == self._first[function] != self._theirs[function]:
            events.emit("setting", function=function, theirs=self._theirs[function], ours=ours, frames=frames)
            self._theirs[function] = ours
