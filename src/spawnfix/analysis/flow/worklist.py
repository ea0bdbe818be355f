"""Decides which of the flow's work is done: what one object needs, nearest first, within a budget.

Each object queues its own steps. An object needs its own, those of all that holds it (it may be read back out), and
those of the functions that return it. Most objects need a few dozen steps. The few that a framework passes
everywhere would need millions.
"""

from __future__ import annotations

from spawnfix.analysis.flow.objects import AbstractObject
from spawnfix.analysis.program import Meter

FIRST_STEPS = 250
STEPS_ON_REQUEST = 3000
_TURN = 12
"""The steps that one object takes before the next has its turn."""


class Worklist:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._requested: dict[AbstractObject, None] = {}
        self._is_working = False

    @property
    def spent(self) -> int:
        return self._meter.steps

    def request(self, obj: AbstractObject) -> None:
        if not self._is_working:
            self._requested[obj] = None

    def forget_requests(self) -> None:
        self._requested.clear()

    def solve(self) -> None:
        """Follow the objects that were asked for since the last time."""
        requested, self._requested = self._requested, {}
        for obj in requested:
            self.follow(obj)

    def follow(self, root: AbstractObject, steps: int = STEPS_ON_REQUEST) -> AbstractObject:
        """Leaves `root.incomplete` set if the steps run out. A later call goes on from there."""
        was_working, self._is_working = self._is_working, True
        root.incomplete = True
        try:
            root.incomplete = not self._work(root, self.spent + steps)
        finally:
            self._is_working = was_working
        return root

    def _work(self, root: AbstractObject, limit: int) -> bool:
        needed = [root]
        linked = {root: (0, 0)}
        is_done = False
        while not is_done:
            is_done = True
            for obj in needed:
                pending = obj.pending
                for _ in range(_TURN):
                    if not pending:
                        break
                    is_done = False
                    self._meter.steps += 1
                    work, first, second = pending.popleft()
                    work(first, second)
                holders, sources = linked[obj]
                if holders != len(obj.holders) or sources != len(obj.sources):
                    is_done = False
                    linked[obj] = len(obj.holders), len(obj.sources)
                    for other in [edge.holder for edge in obj.holders[holders:]] + obj.sources[sources:]:
                        if other not in linked:
                            self._meter.steps += 1
                            linked[other] = (0, 0)
                            needed.append(other)
                if self._meter.steps > limit:
                    return False
        return True
