"""What the user asked `spawnfix run` to do."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

MAX_RUNS = 10
"""With `--until-clean`. Each run uncovers what the failures of the last one hid."""


@dataclass(frozen=True)
class Options:
    command: Sequence[str]
    start_method: str
    timeout: float | None
    fix: bool
    until_clean: bool
    unsafe_fixes: bool | None
    """None leaves the choice to the project's settings, as it does for `unpin_fork`."""
    unpin_fork: bool | None
    require_workers: bool
    paths: Sequence[Path]
