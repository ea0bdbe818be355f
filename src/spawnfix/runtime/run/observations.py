"""What the probes have reported, summed up."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from spawnfix.runtime.frames import Frame

Event = dict[str, Any]


class EventKind(Enum):
    """The probe runs on older Pythons and imports next to nothing, so it writes the values of these enums as text."""

    PYTHON = "python"
    LAUNCH = "launch"
    STARTED = "started"
    DIED = "died"
    UNLOADABLE = "unloadable"
    FAILURE = "failure"
    CRASH = "crash"
    REPLACED = "replaced"


class CulpritKind(Enum):
    VALUE = "value"
    FUNCTION = "function"
    METHOD = "method"
    CLASS = "class"


class Stage(Enum):
    """Where something failed."""

    DUMP = "dump"
    """While multiprocessing pickled it."""
    CRASH = "crash"
    """In plain pickle, with an error that nothing caught."""
    RECEIVE = "receive"
    MAIN = "main"
    """While a worker ran the main script again. In this stage and those below, the worker dies."""
    LOAD = "load"
    INITIALIZER = "initializer"
    EXIT = "exit"
    """With no Python error."""


@dataclass(frozen=True)
class Failure:
    stage: Stage
    error: str
    frames: tuple[Frame, ...]
    """Innermost first, without the standard library."""
    launch: tuple[Frame, ...]
    """The frames that started the worker, or the latest worker if the failure is in the parent."""
    main: str
    culprits: tuple[Event, ...] = field(default=(), compare=False)

    @property
    def is_death(self) -> bool:
        return self.stage in (Stage.MAIN, Stage.LOAD, Stage.INITIALIZER, Stage.EXIT)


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
        match EventKind(event["kind"]):
            case EventKind.LAUNCH:
                self._launches[event["worker"]] = event
                if event["frames"] or not self._last_launch:
                    self._last_launch = event
                else:  # a Pool replaces workers from a thread of its own
                    event["frames"] = self._last_launch["frames"]
            case EventKind.STARTED if event["forked"]:
                self.forked += 1
                self._running_pids.add(event["pid"])
            case EventKind.STARTED:
                self.started += 1
                self._running_pids.add(event["pid"])
            case EventKind.DIED:
                stage = Stage(event["stage"])
                self.started -= stage is Stage.INITIALIZER and self.started > 0
                self._fail(event, stage, self._launch_of(event["process"]).get("in_pool", False))
            case EventKind.UNLOADABLE:
                self._fail(event, Stage.RECEIVE, event["in_pool"])
            case EventKind.FAILURE:
                self._fail(event, Stage.DUMP)
            case EventKind.CRASH:
                self._fail(event, Stage.CRASH)
            case EventKind.REPLACED if self._went_silently(event):
                error = f"exit status {event['status']}, with no Python error"
                self._fail(event | {"process": event["worker"], "error": error}, Stage.EXIT, True)

    def _went_silently(self, event: Event) -> bool:
        is_known = event["worker_pid"] in self._running_pids or self.has_death
        return not is_known and event["status"] != -signal.SIGTERM

    def _launch_of(self, process: str) -> Event:
        return self._launches.get(process, self._last_launch)

    def _fail(self, event: Event, stage: Stage, breaks_pool: bool = False) -> None:
        launch = self._launch_of(event["process"])
        frames, launch_frames = (tuple(Frame(*each) for each in it.get("frames", ())) for it in (event, launch))
        # A worker whose main module has failed no longer knows which it was.
        main = event.get("main") or launch.get("main", "")
        self.failures.append(
            Failure(stage, event["error"], frames, launch_frames, main, tuple(event.get("culprits", ())))
        )
        self.is_pool_broken |= breaks_pool
