"""Answers questions that depend on each other, with the same result whatever was asked before.

An answer is *exact* if working it out met no cycle and no limit. It is then a function of the code alone, and any
later question may use it at no cost. Any other answer depends on where the cycle was entered or the budget ran out, so
it serves only the outermost question that needed it.
"""

from __future__ import annotations

import ast
from collections.abc import Callable, Hashable, Iterable
from typing import Any, NamedTuple, TypeVar

from spawnfix.analysis import limits
from spawnfix.analysis.evidence import Gap, Ledger

T = TypeVar("T")


class _Answer(NamedTuple):
    items: tuple[Any, ...]
    height: int
    """How many levels of questions lay below it. It is reused only where those would have fitted."""
    gap: Gap | None


_IN_PROGRESS = _Answer((), 0, None)


class Solver:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._exact: dict[Hashable, _Answer] = {}
        self._outermost: dict[Hashable, _Answer] = {}
        self._provisional: dict[Hashable, _Answer] = {}
        self._depth = self._height = self._steps = 0
        self._is_exact = True
        self._is_spent = False

    def ask(self, place: ast.AST, work: Callable[..., Iterable[T]], *question: Hashable) -> tuple[T, ...]:
        """The distinct items of `work(*question)`; none in the middle of a cycle, or once the budget is spent."""
        key = (work, question)
        answer = None if self._is_spent else self._exact.get(key)
        if answer and self._depth + answer.height <= limits.INFERENCE_DEPTH.most:
            self._height = max(self._height, answer.height)
        elif not self._depth:
            answer = self._outermost.get(key) or self._answer_outermost(key, place, work, question)
        elif answer := self._provisional.get(key):
            self._is_exact = False
        elif self._is_spent or self._ledger.exceeds(limits.INFERENCE_DEPTH, self._depth + 1, place):
            self._is_spent, self._is_exact = True, False
            return ()
        else:
            answer = self._answer(key, place, work, question)
        if answer.gap:
            self._ledger.add(answer.gap)
        return answer.items

    def _answer_outermost(
        self, key: Hashable, place: ast.AST, work: Callable[..., Iterable[T]], question: tuple[Hashable, ...]
    ) -> _Answer:
        try:
            answer = self._answer(key, place, work, question)
        finally:
            self._provisional.clear()
            self._steps, self._is_spent = 0, False
        if key not in self._exact:
            self._outermost[key] = answer
        return answer

    def _answer(
        self, key: Hashable, place: ast.AST, work: Callable[..., Iterable[T]], question: tuple[Hashable, ...]
    ) -> _Answer:
        was_exact, height = self._is_exact, self._height
        self._provisional[key] = _IN_PROGRESS
        self._depth, self._height, self._is_exact = self._depth + 1, 0, True
        gaps = self._ledger.begin()
        try:
            items = tuple(dict.fromkeys(work(*question)))
            if not self._is_exact and not self._is_spent:
                self._steps += 1
                self._is_spent = self._ledger.exceeds(limits.CIRCULAR_STEPS, self._steps, place)
        finally:
            self._ledger.end()
            self._depth -= 1
        answer = _Answer(items, self._height + 1, next(iter(gaps), None))
        if self._is_exact:
            self._exact[key] = answer
            del self._provisional[key]
        else:
            self._provisional[key] = answer
        self._is_exact, self._height = was_exact and self._is_exact, max(height, answer.height)
        return answer
