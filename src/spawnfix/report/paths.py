"""How reports name files."""

from __future__ import annotations

import os
from pathlib import Path


def relative_path(path: Path, cwd: Path | None) -> str:
    """The path from `cwd`, with forward slashes; absolute if there is no `cwd` or it is on another Windows drive."""
    if cwd is None:
        return path.as_posix()
    try:
        return os.path.relpath(path, cwd).replace(os.sep, "/")
    except ValueError:
        return path.as_posix()
