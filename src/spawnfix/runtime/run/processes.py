"""Keeps track of every process that the command starts, so that none outlives `spawnfix run`.

A process group would be simpler, but a program outside the terminal's group can neither read it nor get its Ctrl-C.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import sys
import time
from pathlib import Path

import psutil

GRACE_SECONDS = 2.0
_PR_SET_CHILD_SUBREAPER = 36
_CLOCK_SLACK = 2.0
"""Linux derives a process's birth from the boot time, which it gives in whole seconds."""


class Family:
    def __init__(self) -> None:
        """Make it before the command starts."""
        # psutil knows a process by its id and its birth, so an id that has been reused is never signalled.
        self._members: set[psutil.Process] = set()
        self._strangers = set(psutil.Process().children(recursive=True))  # such as the tee in `> >(tee log)`
        self.head = 0
        """The command's own process, whose exit status is for its Popen to collect."""
        if sys.platform == "linux":  # orphans then become our children, where elsewhere they are lost from sight
            ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, *map(ctypes.c_ulong, (1, 0, 0, 0)))

    def add(self, pid: int, alive_at: float) -> None:
        with contextlib.suppress(psutil.Error):
            process = psutil.Process(pid)
            if process.create_time() <= alive_at + _CLOCK_SLACK:
                self._members.add(process)

    def refresh(self) -> None:
        """Take in new descendants, while their parents still live to show whose they are."""
        for child in set(psutil.Process().children()) - self._strangers:
            self._members.add(child)
            if sys.platform == "linux" and child.pid != self.head:
                with contextlib.suppress(ChildProcessError):
                    os.waitpid(child.pid, os.WNOHANG)
        living: set[psutil.Process] = set()
        for member in sorted(filter(_is_alive, self._members), key=lambda process: process.create_time()):
            if member not in living:
                living.add(member)
                with contextlib.suppress(psutil.Error):
                    living.update(filter(_is_alive, member.children(recursive=True)))
        self._members = living

    def pythons_without(self, folder: str) -> set[int]:
        """The members that are Python, and whose environment does not name this folder."""
        found = set()
        for member in self._members:
            with contextlib.suppress(psutil.Error, OSError):
                environment = member.environ() if member.name().lower().startswith("python") else {}
                if environment and folder not in environment.get("PYTHONPATH", ""):
                    found.add(member.pid)
        return found

    def end(self) -> None:
        """Ask first, so that multiprocessing's resource tracker, which ignores that, can free shared memory."""
        for action in (psutil.Process.terminate, psutil.Process.kill):
            self.refresh()
            # Oldest first: a Pool's owner must go before its workers, or it replaces them.
            for member in sorted(self._members, key=lambda process: (process.create_time(), process.pid)):
                with contextlib.suppress(psutil.Error):
                    action(member)
            deadline = time.monotonic() + GRACE_SECONDS
            while any(map(_is_alive, self._members)) and time.monotonic() < deadline:
                time.sleep(0.01)


def uncollected_status(pid: int) -> int | None:
    """How a process has ended whose parent has not asked yet. Only Linux tells."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
        return os.waitstatus_to_exitcode(int(fields[49])) if fields[0] == "Z" else None
    except (OSError, IndexError, ValueError):
        return None


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.AccessDenied)
