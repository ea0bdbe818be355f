"""Decides which of the flow's work is done: what one object needs, nearest first, within a budget.

Each trace queues its own steps. An object needs its own, those of all that holds it (it may be read back out), and
those of the functions that return it. Most objects need a few dozen steps. The few that a framework passes
everywhere would need millions.
"""

from __future__ import annotations

from spawnfix.analysis.modules import Meter
from spawnfix.analysis.traces import Trace

FIRST_STEPS = 250
STEPS_ON_REQUEST = 3000
_TURN = 12
"""The steps that one trace takes before the next has its turn."""


class Agenda:
    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self._requested: dict[Trace, None] = {}
        self._is_working = False

    @property
    def spent(self) -> int:
        return self._meter.steps

    def request(self, trace: Trace) -> None:
        if not self._is_working:
            self._requested[trace] = None

    def forget_requests(self) -> None:
        self._requested.clear()

    def settle(self) -> None:
        """Follow the traces that were asked for since the last time."""
        requested, self._requested = self._requested, {}
        for trace in requested:
            self.follow(trace)

    def follow(self, root: Trace, steps: int = STEPS_ON_REQUEST) -> Trace:
        """Leaves `root.incomplete` set if the steps run out. A later call goes on from there."""
        was_working, self._is_working = self._is_working, True
        root.incomplete = True
        try:
            root.incomplete = not self._work(root, self.spent + steps)
        finally:
            self._is_working = was_working
        return root

    def _work(self, root: Trace, limit: int) -> bool:
        needed = [root]
        linked = {root: (0, 0)}
        is_done = False
        while not is_done:
            is_done = True
            for trace in needed:
                pending = trace.pending
                for _ in range(_TURN):
                    if not pending:
                        break
                    is_done = False
                    self._meter.steps += 1
                    work, first, second = pending.popleft()
                    work(first, second)
                holders, sources = linked[trace]
                if holders != len(trace.holders) or sources != len(trace.sources):
                    is_done = False
                    linked[trace] = len(trace.holders), len(trace.sources)
                    for other in [stored.holder for stored in trace.holders[holders:]] + trace.sources[sources:]:
                        if other not in linked:
                            self._meter.steps += 1
                            linked[other] = (0, 0)
                            needed.append(other)
                if self._meter.steps > limit:
                    return False
        return True
