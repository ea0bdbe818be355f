"""What the probes have reported, summed up."""

from __future__ import annotations

import signal
from dataclasses import dataclass, field
from enum import Enum
from typing import Any

from spawnfix.runtime.frames import Frame

Event = dict[str, Any]

_CRASH_SIGNALS = {
    -getattr(signal, name, signal.SIGSEGV) for name in ("SIGABRT", "SIGBUS", "SIGFPE", "SIGILL", "SIGSEGV")
}
_WINDOWS_ERRORS = 0xC0000000
_WINDOWS_CTRL_C = 0xC000013A


class EventKind(Enum):
    """The probe runs on older Pythons and imports next to nothing, so it writes the values of these enums as text."""

    PYTHON = "python"
    LEAVING = "leaving"
    GAP = "gap"
    PIN = "pin"
    LAUNCH = "launch"
    STARTED = "started"
    EXIT = "exit"
    DIED = "died"
    UNLOADABLE = "unloadable"
    FAILURE = "failure"
    CRASH = "crash"
    READ = "read"
    RETRACTED = "retracted"
    COPIED = "copied"
    LOGGED = "logged"
    REPEATED = "repeated"
    SETTING = "setting"


class CulpritKind(Enum):
    VALUE = "value"
    FUNCTION = "function"
    METHOD = "method"
    CLASS = "class"


class StateKind(Enum):
    """Of a difference that a worker has read."""

    GLOBAL = "global"
    PATCH = "patch"
    SHARED = "shared"
    """Something for processes to share, which each worker has made for itself."""
    DRAWN = "drawn"
    SEED = "seed"
    SENTINEL = "sentinel"


class Effect(Enum):
    """Of what a worker repeats on import."""

    WRITES = "writes"
    APPENDS = "appends"
    STORES = "stores"
    MAKES = "makes"
    REMOVES = "removes"
    RUNS = "runs"


class Gap(Enum):
    """Why a check was left out."""

    AUDIT_HOOKS = "audit hooks"
    TRACER = "tracer"
    EVENTS = "events"
    FAULT = "fault"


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
    """Before it had started, with no Python error."""
    WORK = "work"


@dataclass(eq=False)
class Worker:
    launch: tuple[Frame, ...] = ()
    """The frames that started it, innermost first."""
    made_at: tuple[Frame, ...] = ()
    """The frames that made its process, executor or loader."""
    main: str = ""
    runner: str = ""
    """The module of the function that it runs."""
    has_probe: bool = True
    pid: int = 0
    """Known once it has loaded its work."""
    is_forked: bool = False
    has_ended: bool = False
    is_noticed: bool = False
    """Whether the program has asked how it ended, and was told that it failed."""

    @property
    def is_in_pool(self) -> bool:
        return self.runner == "multiprocessing.pool"


@dataclass(frozen=True)
class Failure:
    stage: Stage
    error: str
    frames: tuple[Frame, ...]
    """Innermost first, without the standard library."""
    worker: Worker
    """The latest one, if the failure is in the parent."""
    main: str
    causes: tuple[str, ...] = ()
    culprits: tuple[Event, ...] = field(default=(), compare=False)
    may_be_expected: bool = False
    """Whether a program could count on a worker's dying in this way."""

    @property
    def is_death(self) -> bool:
        return self.stage not in (Stage.DUMP, Stage.CRASH, Stage.RECEIVE)


@dataclass(frozen=True)
class Sighting:
    """Something that raises no error, and that a forked worker would not have met."""

    kind: EventKind
    event: Event
    worker: Worker

    @property
    def frames(self) -> tuple[Frame, ...]:
        return _frames(self.event)


@dataclass
class Observations:
    probed: set[int] = field(default_factory=set)
    """The ids of the Python processes that had the probe."""
    unprobed: set[int] = field(default_factory=set)
    """Those that were seen to run without it."""
    gaps: dict[Gap, str] = field(default_factory=dict)
    pins: list[tuple[Frame, ...]] = field(default_factory=list)
    """With `--unpin-fork`, the calls that asked for fork."""
    is_pool_broken: bool = False
    has_ended_badly: bool = False
    """Whether the program's exit status is known, and is not 0."""
    _workers: dict[str, Worker] = field(default_factory=dict)
    _latest: Worker = field(default_factory=Worker)
    _failures: list[Failure] = field(default_factory=list)
    _sightings: dict[object, Sighting] = field(default_factory=dict)
    _parents: set[int] = field(default_factory=set)
    _leaving: set[int] = field(default_factory=set)

    @property
    def workers(self) -> list[Worker]:
        return list(self._workers.values())

    @property
    def failures(self) -> list[Failure]:
        """Without the deaths that the program has looked at and lived with."""
        return [
            each
            for each in self._failures
            if self.has_ended_badly or not (each.may_be_expected and each.worker.is_noticed)
        ]

    @property
    def sightings(self) -> list[Sighting]:
        """One worker cannot tell its own change to a database from another's, but a real one is seen by all."""
        found = list(self._sightings.values())
        stores = [
            each for each in found if each.kind is EventKind.REPEATED and Effect(each.event["effect"]) is Effect.STORES
        ]
        return [each for each in found if each not in stores] + (stores if len(stores) >= len(self.spawned) else [])

    @property
    def spawned(self) -> list[Worker]:
        """Those that loaded their work in a new interpreter."""
        return [worker for worker in self._workers.values() if worker.pid and not worker.is_forked]

    @property
    def deaths(self) -> list[Failure]:
        return [failure for failure in self.failures if failure.is_death]

    @property
    def is_doomed(self) -> bool:
        return any(not death.may_be_expected for death in self.deaths)

    @property
    def losses(self) -> int:
        """How many things have happened for which a program may wait in vain."""
        reads = (each.event for each in self._sightings.values() if each.kind is EventKind.READ)
        kinds = (StateKind(event["difference"]) for event in reads)
        return len(self.failures) + sum(kind in (StateKind.SHARED, StateKind.SENTINEL) for kind in kinds)

    @property
    def is_leaving(self) -> bool:
        """Whether the main script has ended, in each process that launches or sends."""
        return bool(self._parents) and self._parents <= self._leaving

    def record(self, event: Event) -> None:
        kind, name = EventKind(event["kind"]), event.get("worker") or event["sender"]
        worker = self._workers.get(name, self._latest)
        if not event["sender"] and kind in (EventKind.LAUNCH, EventKind.FAILURE):
            self._parents.add(event["pid"])
        match kind:
            case EventKind.PYTHON:
                self.probed.add(event["pid"])
            case EventKind.LEAVING:
                self._leaving.add(event["pid"])
            case EventKind.GAP:
                self.gaps.setdefault(Gap(event["gap"]), event["detail"])
            case EventKind.PIN:
                self.pins.append(_frames(event))
            case EventKind.LAUNCH:
                self._launch(event)
            case EventKind.STARTED if name in self._workers:
                worker.pid, worker.is_forked = event["pid"], event["forked"]
            case EventKind.EXIT if name in self._workers:
                worker.is_noticed |= event["is_noticed"]
                self.record_exit(worker, event["status"])
            case EventKind.DIED if worker.is_in_pool or not worker.is_forked:
                stage = Stage(event["stage"])
                self.is_pool_broken |= worker.is_in_pool
                self._fail(event, stage, worker, stage is Stage.WORK and not event["lacks_something"])
            case EventKind.UNLOADABLE:
                self.is_pool_broken |= event["in_pool"]
                self._fail(event, Stage.RECEIVE, worker)
            case EventKind.FAILURE | EventKind.CRASH:
                self._fail(event, Stage.DUMP if kind is EventKind.FAILURE else Stage.CRASH, worker)
            case EventKind.RETRACTED:
                self._sightings.pop(event["name"], None)
            case EventKind.READ | EventKind.COPIED | EventKind.LOGGED | EventKind.REPEATED | EventKind.SETTING:
                self._sightings[event.get("name") or object()] = Sighting(kind, event, worker)

    def record_exit(self, worker: Worker, status: int) -> None:
        """A worker that has started may choose its status, and the program may end any by a signal."""
        is_new, worker.has_ended = not worker.has_ended, True
        if not is_new or worker.is_forked or any(death.worker is worker for death in self._failures if death.is_death):
            return
        is_crash = status in _CRASH_SIGNALS or (status >= _WINDOWS_ERRORS and status != _WINDOWS_CTRL_C)
        how = signal.Signals(-status).name if is_crash and status < 0 else f"exit status {status}"
        event = {"error": f"{how}, with no Python error"}
        if worker.pid and is_crash:
            worker.is_noticed |= worker.runner == "concurrent.futures.process"  # which raises BrokenProcessPool
            self._fail(event, Stage.WORK, worker, may_be_expected=True)
        elif not worker.pid and worker.has_probe and (is_crash or status >= 0):
            self.is_pool_broken |= worker.is_in_pool
            self._fail(event, Stage.EXIT, worker)

    def _launch(self, event: Event) -> None:
        # A pool replaces its workers from a thread of its own.
        earlier = (each for each in reversed(self._workers.values()) if each.runner == event["runner"])
        like = Worker(_frames(event), _frames(event, "made_at")) if event["frames"] else next(earlier, self._latest)
        self._latest = Worker(like.launch, like.made_at, event["main"], event["runner"], event["has_probe"])
        self._workers[event["worker"]] = self._latest

    def _fail(self, event: Event, stage: Stage, worker: Worker, may_be_expected: bool = False) -> None:
        main = event.get("main") or worker.main  # A worker whose main module has failed no longer knows which it was.
        causes, culprits = tuple(event.get("causes", ())), tuple(event.get("culprits", ()))
        self._failures.append(
            Failure(stage, event["error"], _frames(event), worker, main, causes, culprits, may_be_expected)
        )


def _frames(event: Event, key: str = "frames") -> tuple[Frame, ...]:
    return tuple(Frame(*each) for each in event.get(key, ()))
