"""A progress bar that appears only on a terminal, and only when the run is long."""

from __future__ import annotations

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from spawnfix.cli import streams

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE = 0.5  # seconds
_MANY_FILES = 300  # from the cache they are read at once, but their analysis is still worth a spinner


@contextmanager
def progress_bar(quiet: bool) -> Iterator[Callable[[int, int], None] | None]:
    """Yield a function that takes the numbers of files read and to be read. The bar is erased on leaving."""
    if quiet or not streams.is_terminal(sys.stderr):
        yield None
        return

    started = time.monotonic()
    bar: Progress | None = None

    def advance(done: int, total: int) -> None:
        nonlocal bar
        if bar is None:
            if not done or (total < _MANY_FILES and time.monotonic() - started < _PATIENCE):
                return
            bar = _new_bar(total)
            bar.start()
        stage = "Reading" if done < total else "Analysing"
        bar.update(bar.task_ids[0], description=stage, completed=done, total=total)

    try:
        yield advance
    finally:
        if bar is not None:
            bar.stop()


def _new_bar(total: int) -> Progress:
    from rich.progress import BarColumn, MofNCompleteColumn, Progress, RenderableColumn
    from rich.spinner import Spinner

    bar = Progress(
        RenderableColumn(Spinner("line")),  # SpinnerColumn would stop with the bar, while the analysis goes on
        "{task.description}",
        BarColumn(),
        MofNCompleteColumn(),
        "files",
        console=streams.console(sys.stderr),
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    bar.add_task("Reading", total=total)
    return bar
