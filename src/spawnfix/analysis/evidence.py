"""How sure an answer is: shown, guessed, or cut short."""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable, Iterator
from contextlib import contextmanager
from enum import Enum, auto
from typing import Generic, NamedTuple, TypeVar

from spawnfix.analysis.limits import Limit
from spawnfix.results import Location
from spawnfix.syntax.nodes import module_of

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


class Evidence(Enum):
    SHOWN = auto()
    """By a route that was followed, or by a stated convention."""
    GUESSED = auto()
    """From a name."""


class GapKind(Enum):
    CUT_SHORT = auto()
    """A search reached one of the `limits`."""
    UNREAD = auto()
    """A file that bears on the answer could not be read, or was left out."""
    PASSED_OVER = auto()
    """A launch or a pickling hook was not looked into."""


class Gap(NamedTuple):
    """Something that the analysis did not look at, so that "none found" does not mean "none"."""

    kind: GapKind
    text: str
    """A clause that says what was left out. Gaps with the same kind and text make one note."""
    place: ast.AST | Location

    @property
    def is_of_importer(self) -> bool:
        """Whether it is about an unread file that may import one of the project's."""
        return self.kind is GapKind.UNREAD and isinstance(self.place, Location)

    @property
    def location(self) -> Location:
        return self.place if isinstance(self.place, Location) else module_of(self.place).locate(self.place)


Gaps = dict[Gap, None]
"""An ordered set."""


class Abandoned(BaseException):
    """The answer is no longer wanted. The analysis may be half way through a question, and cannot be used again."""


class Ledger:
    """Takes note of the gaps in the answers that are being worked out. A caller cannot forget to pass them on."""

    def __init__(self) -> None:
        self._open: list[Gaps] = [{}]
        self.should_stop: Callable[[], bool] | None = None
        """Asked before each piece of work."""

    def add(self, *gaps: Gap) -> None:
        for gap in gaps:
            self._open[-1][gap] = None

    @property
    def is_cut_short(self) -> bool:
        """Of the answer that is being worked out."""
        return any(gap.kind is GapKind.CUT_SHORT for gap in self._open[-1])

    def exceeds(self, limit: Limit, count: int, place: ast.AST) -> bool:
        """True, and a gap, if the count is over the limit."""
        if count > limit.most:
            self.add(Gap(GapKind.CUT_SHORT, str(limit), place))
        return count > limit.most

    def capped(self, limit: Limit, items: Iterable[V], place: ast.AST) -> list[V]:
        found = list(items)
        return found[: limit.most] if self.exceeds(limit, len(found), place) else found

    def begin(self) -> Gaps:
        """With `end`, `collecting` for a hot loop."""
        if self.should_stop and self.should_stop():
            raise Abandoned
        gaps: Gaps = {}
        self._open.append(gaps)
        return gaps

    def end(self) -> None:
        self._open.pop()

    @contextmanager
    def collecting(self) -> Iterator[Gaps]:
        """The gaps of all that is asked in the block. They go no further unless the caller adds them."""
        gaps = self.begin()
        try:
            yield gaps
        finally:
            self.end()


class Answers(Generic[K, V]):
    """A memo that keeps each answer with its gaps, and reports those to every asker."""

    def __init__(self, ledger: Ledger, work: Callable[[K], V]) -> None:
        self._ledger = ledger
        self._work = work
        self._known: dict[K, tuple[V, Gaps]] = {}

    def __call__(self, question: K) -> V:
        if question not in self._known:
            gaps = self._ledger.begin()
            try:
                self._known[question] = self._work(question), gaps
            finally:
                self._ledger.end()
        answer, gaps = self._known[question]
        if gaps:
            self._ledger.add(*gaps)
        return answer
