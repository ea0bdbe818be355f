"""Answers questions that depend on each other, with the same result whatever was asked before.

An answer is *exact* if working it out met no cycle and no limit. It is then a function of the code alone, and any
later question may use it at no cost. Any other answer depends on where the cycle was entered or the budget ran out, so
it serves only the outermost question that needed it.

Many questions lead into one large cycle by the same door, though. If the work behind a question used no provisional
answer from before it began, it would take the same course again wherever none of its own questions has one yet. There
it is *replayed*, with all that it left behind and all that it cost.
"""

from __future__ import annotations

import ast
import itertools
import sys
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple, TypeVar

from spawnfix.analysis import limits
from spawnfix.analysis.evidence import Gap, Ledger

T = TypeVar("T")

_DEPTH = limits.INFERENCE_DEPTH
_NONE = sys.maxsize


@dataclass(slots=True)
class _Answer:
    items: tuple[Any, ...]
    height: int
    """How many levels of questions lay below it. It is reused only where those would have fitted."""
    gap: Gap | None


_IN_PROGRESS = _Answer((), 0, None)


class _Question:
    """All that is known of one question, so that it is looked up by its values only once."""

    __slots__ = ("course", "exact")

    def __init__(self) -> None:
        self.exact: _Answer | None = None
        self.course: _Course | None = None


class _Course(NamedTuple):
    """The work behind an answer that is not exact. It is a stretch of an outermost question's lists."""

    questions: list[_Question]
    answers: list[_Answer]
    start: int
    end: int
    refused: list[_Question]
    """Those that came once the budget was spent. They too would have used a provisional answer."""
    refused_end: int
    steps_before: int
    steps: int
    depth: int
    is_spent: bool


class Solver:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[Hashable, dict[Hashable, _Question]] = defaultdict(lambda: defaultdict(_Question))
        self._questions: list[_Question] = []
        self._answers: list[_Answer] = []
        """The provisional ones, in the order in which their questions were asked."""
        self._numbers: dict[_Question, int] = {}
        """Each question's place in those lists."""
        self._refused: list[_Question] = []
        self._depth = self._height = self._steps = 0
        self._earliest = _NONE
        """The first of the provisional answers that the current question has used."""
        self._is_spent = False

    def ask(self, place: ast.AST, work: Callable[..., Iterable[T]], *question: Hashable) -> tuple[T, ...]:
        """The distinct items of `work(*question)`; none in the middle of a cycle, or once the budget is spent.

        If `work` returns a tuple, its items must be distinct already. To hash them again at each level is slow.
        """
        known = self._known[work][question]
        answer = known.exact
        if answer and not self._is_spent and self._depth + answer.height <= _DEPTH.most:
            if answer.height > self._height:
                self._height = answer.height
        elif not self._depth:
            answer = self._answer_outermost(known, place, work, question)
        elif (number := self._numbers.get(known)) is not None:
            answer, self._earliest = self._answers[number], min(self._earliest, number)
        elif self._is_spent or (self._depth >= _DEPTH.most and self._ledger.exceeds(_DEPTH, self._depth + 1, place)):
            self._is_spent = True
            self._refused.append(known)
            return ()
        elif known.course and self._would_repeat(known.course):
            answer = self._replay(known.course)
        else:
            answer = self._answer(known, place, work, question)
        if answer.gap:
            self._ledger.add(answer.gap)
        return answer.items

    def _answer_outermost(
        self, known: _Question, place: ast.AST, work: Callable[..., Iterable[T]], question: tuple[Hashable, ...]
    ) -> _Answer:
        if known.course and (not known.course.depth or self._would_repeat(known.course)):
            return known.course.answers[known.course.start]
        try:
            return self._answer(known, place, work, question)
        finally:
            if self._questions:
                self._questions, self._answers, self._numbers, self._refused = [], [], {}, []
            self._steps, self._earliest, self._is_spent = 0, _NONE, False

    def _answer(
        self, known: _Question, place: ast.AST, work: Callable[..., Iterable[T]], question: tuple[Hashable, ...]
    ) -> _Answer:
        questions, answers, ledger = self._questions, self._answers, self._ledger
        number, earliest, height, steps = len(questions), self._earliest, self._height, self._steps
        self._numbers[known] = number
        questions.append(known)
        answers.append(_IN_PROGRESS)
        self._depth, self._height, self._earliest = self._depth + 1, 0, _NONE
        gaps = ledger.begin()
        try:
            items = work(*question)
            if type(items) is not tuple and len(items := tuple(items)) > 1:
                items = tuple(dict.fromkeys(items))
            is_exact = self._earliest == _NONE and len(questions) == number + 1 and not self._is_spent
            if not is_exact and not self._is_spent:
                self._steps += 1
                self._is_spent = ledger.exceeds(limits.CIRCULAR_STEPS, self._steps, place)
        finally:
            ledger.end()
            self._depth -= 1
        answer = _Answer(items, self._height + 1, next(iter(gaps)) if gaps else None)
        if is_exact:
            known.exact = answer
            del self._numbers[known], questions[-1], answers[-1]
        else:
            answers[number] = answer
            if self._earliest >= number and not (known.course and not known.course.depth):
                stretch = questions, answers, number, len(questions), self._refused, len(self._refused)
                known.course = _Course(*stretch, steps, self._steps - steps, self._depth, self._is_spent)
        if earliest < self._earliest:
            self._earliest = earliest
        self._height = height if height > answer.height else answer.height
        return answer

    def _would_repeat(self, course: _Course) -> bool:
        height = course.answers[course.start].height
        if not course.is_spent:
            fits = self._steps + course.steps <= limits.CIRCULAR_STEPS.most
        else:
            fits = self._steps == course.steps_before
        # One that came near the limit on depth may have been stopped by it.
        is_deep = max(self._depth, course.depth) + height >= _DEPTH.most
        if not fits or (is_deep and self._depth != course.depth):
            return False
        asked = course.questions[course.start : course.end] + course.refused[: course.refused_end]
        return self._numbers.keys().isdisjoint(asked)

    def _replay(self, course: _Course) -> _Answer:
        questions, answer = course.questions[course.start : course.end], course.answers[course.start]
        self._numbers.update(zip(questions, itertools.count(len(self._questions))))
        self._questions += questions
        self._answers += course.answers[course.start : course.end]
        self._refused += course.refused[: course.refused_end]
        self._steps += course.steps
        self._height, self._is_spent = max(self._height, answer.height), course.is_spent
        return answer
