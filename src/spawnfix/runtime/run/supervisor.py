"""Runs the user's command with the probe in it, and stops it when it cannot end by itself."""

from __future__ import annotations

import ast
import contextlib
import multiprocessing
import os
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from importlib import resources
from pathlib import Path

from spawnfix.results import SpawnfixError
from spawnfix.runtime.run.observations import Observations
from spawnfix.runtime.run.processes import Family

POLL_SECONDS = 0.05
CENSUS_SECONDS = 2.0
POOL_PATIENCE = 0.5
"""Seconds for the worker of a broken Pool to finish printing its traceback."""
PATIENCE = 6.0
"""Seconds for a program to notice another worker's death by itself. A DataLoader looks every five."""

# The probe's bytecode is kept whatever the settings, in our own folder, or each worker would compile it again.
_SITECUSTOMIZE = """\
import sys
setting, sys.dont_write_bytecode = sys.dont_write_bytecode, False
from _spawnfix_probe import startup
sys.dont_write_bytecode = setting
startup.install({!r})
"""


class Ending(Enum):
    EXITED = auto()
    TIMED_OUT = auto()
    STUCK = auto()
    INTERRUPTED = auto()


@dataclass(frozen=True)
class Outcome:
    ending: Ending
    status: int
    """As a shell gives it: 128 plus the signal's number for a death by signal."""
    observations: Observations


def supervise(
    command: Sequence[str], start_method: str, timeout: float | None, still_running: Callable[[Observations], None]
) -> Outcome:
    """`still_running` is called when the program has outlived a new failure, as it does when it waits for ever."""
    if start_method not in multiprocessing.get_all_start_methods():
        raise SpawnfixError(f"--start-method {start_method} does not exist on this platform")
    with (
        tempfile.TemporaryDirectory(prefix="spawnfix-", ignore_cleanup_errors=True) as name,
        _caught_signals() as caught,
    ):
        home = Path(name)
        _install_probe(home, start_method)
        family = Family()
        watch = _Watch(_launch(command, home), family, home / "events", caught)
        try:
            ending = watch.wait(timeout, still_running)
        finally:
            watch.end_everything()
    status = watch.child.wait()
    if ending is Ending.INTERRUPTED:
        status = -caught[-1]
    return Outcome(ending, status if status >= 0 else 128 - status, watch.observations)


def _install_probe(home: Path, start_method: str) -> None:
    (home / "events").mkdir()
    (home / "_spawnfix_probe").mkdir()
    for file in resources.files("spawnfix.runtime.run.probe").iterdir():
        if file.name.endswith(".py"):
            (home / "_spawnfix_probe" / file.name).write_bytes(file.read_bytes())
    (home / "sitecustomize.py").write_text(_SITECUSTOMIZE.format(start_method))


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


@contextlib.contextmanager
def _caught_signals() -> Iterator[list[int]]:
    """Handlers rather than SIG_IGN, which the command would inherit. What is ignored already (nohup) stays so."""
    caught: list[int] = []
    numbers = [getattr(signal, name, None) for name in ("SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK")]
    previous = {
        number: signal.signal(number, lambda received, _: caught.append(received))
        for number in filter(None, numbers)
        if signal.getsignal(number) is not signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class _Watch:
    def __init__(self, child: subprocess.Popen[bytes], family: Family, folder: Path, caught: list[int]) -> None:
        self.child = child
        self.observations = Observations()
        self._folder = folder
        self._caught = caught
        self._family = family
        family.head = child.pid

    def wait(self, timeout: float | None, still_running: Callable[[Observations], None]) -> Ending:
        began = time.monotonic()
        census_at, failed_at, doomed_at = began, None, None
        failures = signals = 0
        while not self._has_exited():
            now = time.monotonic()
            self._read_events()
            seen = self.observations
            if now >= census_at:
                self._family.refresh()
                census_at = now + CENSUS_SECONDS
            if len(self._caught) > signals:
                signals = len(self._caught)
                if not self._pass_on(self._caught[-1]):
                    return Ending.INTERRUPTED
            if len(seen.failures) > failures:
                failures, failed_at = len(seen.failures), failed_at or now
                if seen.is_pool_broken or seen.has_death:
                    limit = now + (POOL_PATIENCE if seen.is_pool_broken else PATIENCE)
                    doomed_at = min(doomed_at or limit, limit)
            if doomed_at is not None and now >= doomed_at:
                return Ending.STUCK
            if timeout is not None and now - began >= timeout:
                return Ending.TIMED_OUT
            if doomed_at is None and failed_at is not None and now - failed_at >= PATIENCE / 2:
                failed_at = None
                still_running(seen)
        return Ending.EXITED

    def end_everything(self) -> None:
        self._read_events()
        known = len(self.observations.failures)
        was_running = self.child.poll() is None
        if was_running:
            (self._folder.parent / "stopping").touch()
        self._family.end()
        while self._read_events():  # a worker that was born as its parent was ended
            self._family.end()
        if was_running:
            del self.observations.failures[known:]  # those are of our own making

    def _has_exited(self) -> bool:
        time.sleep(POLL_SECONDS)  # Popen.wait would wake several times as often
        return self.child.poll() is not None

    def _pass_on(self, number: int) -> bool:
        """Leaves a signal to the program, and says whether to go on waiting for it."""
        if os.name == "nt" or (number == signal.SIGINT and _is_in_foreground()):
            return True  # the terminal has sent it to the program too
        # Whoever sent it may have signalled the whole group, and one KeyboardInterrupt is enough.
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(POOL_PATIENCE)
        self.child.send_signal(number)
        if number == signal.SIGINT:
            return True
        with contextlib.suppress(subprocess.TimeoutExpired):
            self.child.wait(PATIENCE)
        return self.child.poll() is not None

    def _read_events(self) -> bool:
        events = []
        # A listing may miss a file that appears during it. The second catches whatever preceded anything in the first.
        for _ in range(2):
            for name in os.listdir(self._folder):
                if name.endswith(".event"):
                    with contextlib.suppress(PermissionError):  # a virus scanner has it open; next time, then
                        text = (self._folder / name).read_text()
                        (self._folder / name).unlink()
                        events.append(ast.literal_eval(text))
        for event in sorted(events, key=lambda event: event["time"]):
            if event["kind"] in ("python", "started"):
                self._family.add(event["pid"], event["time"])
            # Ctrl-C kills workers that are still starting, which says nothing about the program.
            if not (self._caught and event["kind"] in ("died", "replaced")):
                self.observations.record(event)
        return bool(events)


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
