"""Runs the user's command with the probe in it, and stops it when it cannot end by itself."""

from __future__ import annotations

import ast
import contextlib
import multiprocessing
import os
import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from pathlib import Path

from spawnfix.results import SpawnfixError
from spawnfix.runtime.run.observations import EventKind, Observations
from spawnfix.runtime.run.options import Options
from spawnfix.runtime.run.processes import Family, uncollected_status
from spawnfix.runtime.run.signals import Relay

POLL_SECONDS = 0.05
CENSUS_SECONDS = 2.0
POOL_PATIENCE = 0.5
"""Seconds for the worker of a broken Pool to finish printing its traceback."""
PATIENCE = 6.0
"""Seconds for a program to notice another worker's death by itself. A DataLoader looks every five."""

_DEATHS = (EventKind.DIED, EventKind.EXIT)
_FAILURES = (*_DEATHS, EventKind.UNLOADABLE, EventKind.FAILURE, EventKind.CRASH)

# The probe's bytecode is kept whatever the settings, in our own folder, or each worker would compile it again.
_SITECUSTOMIZE = """\
import sys
setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
from _spawnfix_probe import startup
sys.dont_write_bytecode = setting
startup.install({!r}, {!r})
"""


class Ending(Enum):
    EXITED = auto()
    TIMED_OUT = auto()
    STUCK = auto()


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    status: int
    """As a shell gives it: 128 plus the signal's number for a death by signal."""
    observations: Observations
    was_interrupted: bool


def supervise(options: Options, still_running: Callable[[Observations], None]) -> Outcome:
    """`still_running` is called when the program has outlived a new failure, as it does when it waits for ever."""
    if options.start_method not in multiprocessing.get_all_start_methods():
        raise SpawnfixError(f"--start-method {options.start_method} does not exist on this platform")
    with tempfile.TemporaryDirectory(prefix="spawnfix-", ignore_cleanup_errors=True) as name, Relay() as relay:
        home = Path(name)
        _install_probe(home, options)
        family = Family()
        watch = _Watch(_launch(options.command, home), family, home, relay)
        try:
            ending = watch.wait(options, still_running)
        finally:
            watch.end_everything()
    status = watch.child.wait()
    watch.observations.has_ended_badly = ending is Ending.EXITED and status != 0 and not relay.asks_to_stop
    return Outcome(ending, status if status >= 0 else 128 - status, watch.observations, relay.asks_to_stop)


def _install_probe(home: Path, options: Options) -> None:
    (home / "events").mkdir()
    copy = shutil.copytree(Path(__file__).with_name("probe"), home / "_spawnfix_probe")
    for folder, _, _ in os.walk(copy):
        os.chmod(folder, 0o700)  # An installation may be read-only.
    (home / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(options.start_method, options.unpin_fork is True))


def _launch(command: Sequence[str], home: Path) -> subprocess.Popen[bytes]:
    # Left to itself, Windows would look beside spawnfix's own python.exe before it looks at PATH.
    program = shutil.which(command[0])
    if program is None and command[0].endswith(".py"):
        raise SpawnfixError(f"{command[0]}: not a command; name the interpreter too, as in: python {command[0]}")
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(filter(None, [str(home), os.environ.get("PYTHONPATH")]))}
    try:
        return subprocess.Popen([program or command[0], *command[1:]], env=environment, close_fds=False)
    except (OSError, ValueError) as error:
        raise SpawnfixError(f"{command[0]}: cannot be run: {getattr(error, 'strerror', error)}") from None


class _Watch:
    def __init__(self, child: subprocess.Popen[bytes], family: Family, home: Path, relay: Relay) -> None:
        self.child = child
        self.observations = Observations()
        self._home = home
        self._relay = relay
        self._family = family
        family.head = child.pid

    def wait(self, options: Options, still_running: Callable[[Observations], None]) -> Ending:
        began = time.monotonic()
        census_at, lost_at, doomed_at = began, None, None
        seen, losses = self.observations, 0
        while not self._has_exited():
            now = time.monotonic()
            has_news = self._read_events()
            if now >= census_at:
                has_news = True
                self._take_census()
                census_at = now + CENSUS_SECONDS
            self._relay.pass_on(self.child)
            if has_news:
                lost_at = (lost_at or now) if seen.losses > losses else lost_at if seen.losses else None
                losses = seen.losses
                if seen.is_pool_broken or seen.is_doomed:
                    limit = now + (POOL_PATIENCE if seen.is_pool_broken else PATIENCE)
                    doomed_at = min(doomed_at or limit, limit)
            if doomed_at is not None and now >= doomed_at:
                return Ending.STUCK
            if options.timeout is not None and now - began >= options.timeout:
                return Ending.TIMED_OUT
            if doomed_at is None and lost_at is not None and now - lost_at >= PATIENCE / 2:
                lost_at = None
                if options.until_clean and any(not failure.may_be_expected for failure in seen.failures):
                    doomed_at = now + PATIENCE / 2
                elif not (seen.is_leaving or self._relay.asks_to_stop):
                    still_running(seen)
        return Ending.EXITED

    def end_everything(self) -> None:
        self._read_events()
        was_running = self.child.poll() is None
        if was_running:
            (self._home / "stopping").touch()
        self._family.end()
        while self._read_events(was_running):  # a worker that was born as its parent was ended
            self._family.end()

    def _has_exited(self) -> bool:
        time.sleep(POLL_SECONDS)  # Popen.wait would wake several times as often
        return self.child.poll() is not None

    def _take_census(self) -> None:
        self._family.refresh()
        self.observations.unprobed |= self._family.pythons_without(self._home.name)
        for worker in self.observations.spawned:
            if not worker.has_ended and (status := uncollected_status(worker.pid)) is not None:
                self.observations.record_exit(worker, status)

    def _read_events(self, was_stopped: bool = False) -> bool:
        events, folder = [], self._home / "events"
        # A listing may miss a file that appears during it. The second catches whatever preceded anything in the first.
        for _ in range(2):
            for name in os.listdir(folder):
                if name.endswith(".event"):
                    with contextlib.suppress(PermissionError):  # a virus scanner has it open; next time, then
                        text = (folder / name).read_text()
                        (folder / name).unlink()
                        events.append(ast.literal_eval(text))
        # What fails because the user or spawnfix stops the program says nothing about the program.
        ignored = _FAILURES if was_stopped else _DEATHS if self._relay.asks_to_stop else ()
        for event in sorted(events, key=lambda event: event["time"]):
            kind = EventKind(event["kind"])
            if kind in (EventKind.PYTHON, EventKind.STARTED):
                self._family.add(event["pid"], event["time"])
            if kind not in ignored:
                self.observations.record(event)
        return bool(events)
