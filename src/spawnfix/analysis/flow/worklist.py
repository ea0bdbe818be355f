"""The order of a search's steps. It decides what a search that is cut short has seen."""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Callable
from typing import Any

from spawnfix.analysis.flow.objects import State

Work = Callable[[State, Any], None]


class Worklist:
    """The object's own steps come first, then those of its holders, then those of theirs."""

    def __init__(self) -> None:
        self._steps: list[tuple[int, int, Work, State, Any]] = []
        self._order = itertools.count()
        self.depth = 0
        """That of the object whose step is being taken."""

    def __len__(self) -> int:
        return len(self._steps)

    def add(self, work: Work, state: State, argument: Any) -> None:
        heapq.heappush(self._steps, (state.obj.depth, next(self._order), work, state, argument))

    def take_step(self) -> None:
        self.depth, _, work, state, argument = heapq.heappop(self._steps)
        work(state, argument)
