"""The frames of a traceback, and the project's files that they stand for."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

_STDLIB = re.compile(
    r"(?:^|/)lib(?:64)?/(?:python[\d.]*t?/|multiprocessing/|concurrent/|(?:runpy|pickle|threading)\.py)"
)


class Frame(NamedTuple):
    file: str
    line: int
    source: str = ""


def same_file(foreign: str, paths: Iterable[Path]) -> list[Path]:
    """The paths that best match one from another machine: those that end like it for the most folders."""
    name = re.sub(r"[\\/]+", "/", foreign).lower()
    _, installed, inside = name.rpartition("-packages/")
    if not installed and _STDLIB.search(name):
        return []
    parts = [without_emphasis(part) for part in reversed(name.split("/"))]
    scores = {}
    for path in paths:
        pairs = zip(parts, reversed(path.parts), strict=False)
        agree = [theirs == without_emphasis(ours.lower()) for theirs, ours in pairs]
        scores[path] = [*agree, False].index(False)
    # torch/utils/data/dataset.py is not the project's data/dataset.py.
    best = max([inside.count("/") + 1 if installed else 1, *scores.values()])
    return [path for path, score in scores.items() if score == best]


def without_emphasis(name: str) -> str:
    """Markdown shows `__init__` as a bold `init`, which is pasted as `init` or `**init**`."""
    return ".".join(part.strip("_*") for part in name.split("."))
