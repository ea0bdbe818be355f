"""The largest files that are read. Parsing takes about a hundred times a file's size in memory."""

from __future__ import annotations

from spawnfix.project.text import Unreadable

MEGABYTE = 1_000_000
MAX_CODE_BYTES = 5 * MEGABYTE
MAX_NOTEBOOK_BYTES = 200 * MEGABYTE


def check_size(size: int, notebook: bool) -> None:
    what, limit = ("notebook", MAX_NOTEBOOK_BYTES) if notebook else ("code", MAX_CODE_BYTES)
    if size > limit:
        raise Unreadable("SF903", f"{what} is {size / MEGABYTE:.1f} MB, over the limit of {limit // MEGABYTE} MB")
