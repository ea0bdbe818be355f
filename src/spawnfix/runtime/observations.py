"""What the probes have reported, summed up."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from typing import Any

from spawnfix.runtime.pasted import Frame

Event = dict[str, Any]


@dataclass(frozen=True)
class Failure:
    stage: str
    """dump, crash (of plain pickle), receive, or for a worker's death: main, load, initializer or exit."""
    error: str
    frames: tuple[Frame, ...]
    """Innermost first, without the standard library."""
    launch: tuple[Frame, ...]
    """The frames that started the worker, or the latest worker if the failure is in the parent."""
    main: str
    culprits: tuple[Event, ...] = field(default=(), compare=False)

    @property
    def is_death(self) -> bool:
        return self.stage in ("main", "load", "initializer", "exit")


@dataclass
class Observations:
    is_probed: bool = False
    started: int = 0
    """Workers that were spawned, loaded their work and lived through their initializer."""
    forked: int = 0
    failures: list[Failure] = field(default_factory=list)
    is_pool_broken: bool = False
    _running_pids: set[int] = field(default_factory=set)
    _launches: dict[str, Event] = field(default_factory=dict)
    _last_launch: Event = field(default_factory=dict)

    @property
    def has_death(self) -> bool:
        return any(failure.is_death for failure in self.failures)

    def record(self, event: Event) -> None:
        self.is_probed = True
        match event["kind"]:
            case "launch":
                self._launches[event["worker"]] = event
                if event["frames"] or not self._last_launch:
                    self._last_launch = event
                else:  # a Pool replaces workers from a thread of its own
                    event["frames"] = self._last_launch["frames"]
            case "started" if event["forked"]:
                self.forked += 1
                self._running_pids.add(event["pid"])
            case "started":
                self.started += 1
                self._running_pids.add(event["pid"])
            case "died":
                self.started -= event["stage"] == "initializer" and self.started > 0
                self._fail(event, event["stage"], self._launch_of(event["process"]).get("in_pool", False))
            case "unloadable":
                self._fail(event, "receive", event["in_pool"])
            case "failure":
                self._fail(event, "dump")
            case "crash":
                self._fail(event, "crash")
            case "replaced" if self._went_silently(event):
                error = f"exit status {event['status']}, with no Python error"
                self._fail(event | {"process": event["worker"], "error": error}, "exit", True)

    def _went_silently(self, event: Event) -> bool:
        is_known = event["worker_pid"] in self._running_pids or self.has_death
        return not is_known and event["status"] != -signal.SIGTERM

    def _launch_of(self, process: str) -> Event:
        return self._launches.get(process, self._last_launch)

    def _fail(self, event: Event, stage: str, breaks_pool: bool = False) -> None:
        launch = self._launch_of(event["process"])
        frames, launch_frames = (tuple(Frame(*each) for each in it.get("frames", ())) for it in (event, launch))
        # A worker whose main module has failed no longer knows which it was.
        main = event.get("main") or launch.get("main", "")
        self.failures.append(
            Failure(stage, event["error"], frames, launch_frames, main, tuple(event.get("culprits", ())))
        )
        self.is_pool_broken |= breaks_pool
