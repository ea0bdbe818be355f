"""An editor's unsaved text, which comes in on stdin."""

from __future__ import annotations

import sys

from spawnfix.cli import streams


class Buffer:
    """Reads stdin once and answers once, so that a failure at any point can still return the text."""

    def __init__(self) -> None:
        self._data: bytes | None = None
        self._answered = False

    def read(self) -> bytes:
        if self._data is None:
            self._data = sys.stdin.buffer.read()
        return self._data

    def answer(self, data: bytes) -> None:
        self._answered = True
        streams.write_bytes(data)

    def hand_back(self) -> None:
        """Answer with the text as it came, unless there is an answer already or a person would have to type it."""
        if not self._answered and (self._data is not None or not sys.stdin.isatty()):
            self.answer(self.read())
