"""Tells which distribution a file belongs to, in any environment, from the records beside it."""

from __future__ import annotations

from functools import cache
from importlib import metadata
from pathlib import Path

from spawnfix.project.roots import INSTALL_FOLDERS


def is_installed(path: Path) -> bool:
    return any(part in INSTALL_FOLDERS for part in path.parts)


@cache
def distribution_of(path: Path) -> str | None:
    """Its name and version; for a file without a record, the name of its package."""
    for folder in path.parents:
        inside = path.relative_to(folder)
        # `pip install --target` makes a folder of any name.
        for record in folder.glob("*.dist-info/RECORD"):
            if f"\n{inside.as_posix()}," in "\n" + record.read_text("utf-8", "replace"):
                distribution = metadata.PathDistribution(record.parent)
                return f"{distribution.name} {distribution.version}"
        if folder.name in INSTALL_FOLDERS:
            return inside.parts[0].removesuffix(".py")
    return None
