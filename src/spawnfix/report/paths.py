"""How reports name files."""

from __future__ import annotations

import os
from pathlib import Path


def relative_path(path: Path, cwd: Path) -> str:
    """The path from `cwd`, with forward slashes; absolute if it is on another Windows drive."""
    try:
        return os.path.relpath(path, cwd).replace(os.sep, "/")
    except ValueError:
        return path.as_posix()
