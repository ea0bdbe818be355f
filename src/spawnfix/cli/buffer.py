"""An editor's unsaved text, which comes in on stdin."""

from __future__ import annotations

import sys
from collections.abc import Sequence
from itertools import pairwise

from spawnfix.cli import streams


class _Buffer:
    """Reads stdin once and answers once, so that a failure at any point can still return the text."""

    def __init__(self) -> None:
        self._data = bytearray()
        self._is_complete = False
        self._is_answered = False

    def read(self) -> bytes:
        while not self._is_complete:  # piece by piece, so that an interrupt loses nothing
            piece = sys.stdin.buffer.read1()  # type: ignore[union-attr]
            self._data += piece
            self._is_complete = not piece
        return bytes(self._data)

    def answer(self, data: bytes) -> None:
        self._is_answered = True
        streams.write_bytes(data)

    def hand_back(self) -> None:
        """Answer with the text as it came, unless there is an answer already or a person would have to type it."""
        if not self._is_answered and (self._is_complete or not sys.stdin.isatty()):
            self.answer(self.read())


BUFFER = _Buffer()


def is_awaited(arguments: Sequence[str]) -> bool:
    """Whether an editor will put our stdout in place of its buffer. This must be known even if parsing fails."""
    names_stdin = any(word == "-" and before != "--traceback" for before, word in pairwise(arguments))
    prints_something_else = {"--dry-run", "--diff", "--help", "-h"}.intersection(arguments)
    return names_stdin and arguments[0] == "apply" and not prints_something_else
