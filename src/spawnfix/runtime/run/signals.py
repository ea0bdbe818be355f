"""Passes the signals that `spawnfix run` gets on to the program, which decides by itself when to end."""

from __future__ import annotations

import contextlib
import os
import signal
import subprocess
from types import FrameType
from typing import Any

ECHO_SECONDS = 0.5
"""How long a request to stop is held back. Its sender may have signalled the whole group, and once is enough."""


def _named(*names: str) -> set[int]:
    return {number for name in names if (number := getattr(signal, "SIG" + name, None))}


_STOPPING = _named("INT", "TERM", "HUP", "QUIT", "BREAK")
_FROM_TERMINAL = _named("INT", "QUIT", "WINCH")
_OWN = _named("KILL", "STOP", "TSTP", "TTIN", "TTOU", "CONT", "CHLD", "PIPE", "XFSZ")
_OWN |= _named("SEGV", "BUS", "FPE", "ILL", "TRAP", "SYS")
"""These cannot be caught, belong to the shell's job control, or are about this very process."""


class Relay:
    """Handlers rather than SIG_IGN, which the command would inherit. What is ignored already (nohup) stays so."""

    def __init__(self) -> None:
        self.asks_to_stop = False
        self._caught: list[int] = []
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> Relay:
        for number in signal.valid_signals() - _OWN:
            if signal.getsignal(number) is not signal.SIG_IGN:
                with contextlib.suppress(OSError, ValueError):  # The system keeps a few for itself.
                    self._previous[number] = signal.signal(number, self._catch)
        return self

    def __exit__(self, *_: object) -> None:
        for number, handler in self._previous.items():
            signal.signal(number, handler or signal.SIG_DFL)

    def pass_on(self, child: subprocess.Popen[bytes]) -> None:
        while self._caught:
            number = self._caught.pop(0)
            if os.name == "nt" or (number in _FROM_TERMINAL and _is_in_foreground()):
                continue  # The terminal has sent it to the program too.
            with contextlib.suppress(subprocess.TimeoutExpired):
                child.wait(ECHO_SECONDS if number in _STOPPING else 0)
            child.send_signal(number)

    def _catch(self, number: int, _: FrameType | None) -> None:
        self._caught.append(number)
        self.asks_to_stop |= number in _STOPPING


def _is_in_foreground() -> bool:
    try:
        with open("/dev/tty", "rb", buffering=0) as terminal:
            return os.tcgetpgrp(terminal.fileno()) == os.getpgrp()
    except OSError:
        return False
