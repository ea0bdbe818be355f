"""Which of the launches that `check` knows of have run."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable, Sequence

from spawnfix.engine.inventory import KnownLaunch
from spawnfix.results import Location
from spawnfix.runtime.frames import Frame
from spawnfix.runtime.run.installed import is_installed
from spawnfix.runtime.run.locate import real
from spawnfix.runtime.run.observations import Worker


def by_launch(workers: Iterable[Worker]) -> Counter[Location]:
    """How many come from each of the user's own lines."""
    counts: Counter[Location] = Counter()
    for frames, count in Counter((*worker.made_at, *worker.launch) for worker in workers).items():
        places = _places(frames)
        for place in ([place for place in places if not is_installed(place.path)] or places)[:1]:
            counts[place] += count
    return counts


def launches_of(workers: Iterable[Worker], known: Sequence[KnownLaunch]) -> set[KnownLaunch]:
    """Several loaders may start at one `for`, so the line that made one counts before the line that started it."""
    ran: set[KnownLaunch] = set()
    for made_at, launch in {(worker.made_at, worker.launch) for worker in workers}:
        makers, starters = _places(made_at), _places(launch)
        made = {each for each in known if any(map(each.call.holds, [*makers, *starters]))}
        ran |= made or {each for each in known if each.is_started_at(starters)}
    return ran


def _places(frames: Iterable[Frame]) -> list[Location]:
    return [Location(real(frame.file), frame.line) for frame in frames]
