"""Standard streams: colour on a terminal, exact bytes in a pipe, and no traceback when the reader has left."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, TextIO

from spawnfix.results import SpawnfixError

if TYPE_CHECKING:
    from rich.console import Console

    from spawnfix.report.spans import Span


def prepare() -> None:
    """Make sure that the three streams exist, and that any text can be written."""
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:
            setattr(sys, name, open(os.devnull, mode, encoding="utf-8"))  # noqa: SIM115 - lives as long as the process
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A Windows pipe defaults to the ANSI code page, which cannot spell every path; editors and CI read UTF-8.
            is_settled = stream.isatty() or bool(os.environ.get("PYTHONIOENCODING"))
            stream.reconfigure(encoding=stream.encoding if is_settled else "utf-8", errors="backslashreplace")


def is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def has_colour(stream: TextIO) -> bool:
    return is_terminal(stream) and not os.environ.get("NO_COLOR")


def console(stream: TextIO) -> Console:
    from rich.console import Console

    return Console(file=stream, color_system="auto" if has_colour(stream) else None, highlight=False, markup=False)


def show(spans: Iterable[Span], stream: TextIO) -> None:
    """Write text, in colour where the stream takes it."""
    with _writing(stream):
        if has_colour(stream):
            from rich.segment import Segment, Segments
            from rich.style import Style

            segments = Segments(Segment(text, Style.parse(style) if style else None) for text, style in spans)
            console(stream).print(segments, crop=False)
        else:
            stream.write("".join(text for text, _ in spans))


def say(text: str, stream: TextIO) -> None:
    with _writing(stream):
        stream.write(text)


def complain(message: str) -> None:
    with suppress(SpawnfixError):
        show([("error:", "bold red"), (f" {message}\n", "")], sys.stderr)


def write_bytes(data: bytes) -> None:
    """Write to stdout with no change of encoding or line ends."""
    with _writing(sys.stdout):
        sys.stdout.buffer.write(data)


@contextmanager
def _writing(stream: TextIO) -> Iterator[None]:
    try:
        yield
        stream.flush()
    except OSError as error:
        # What is still buffered would fail again, with a traceback, when Python exits.
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), stream.fileno())
        reader_has_left = error.errno in (errno.EPIPE, errno.EINVAL)  # the second is how Windows says it
        if not reader_has_left:
            raise SpawnfixError(f"cannot write the output: {error.strerror}") from error
