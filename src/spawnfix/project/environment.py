"""Finds the project's Python environment from its files alone. Its interpreter is never run."""

from __future__ import annotations

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from spawnfix.project.roots import ENVIRONMENT_MARKS, has
from spawnfix.results import SpawnfixError

_SITES = ("[Ll]ib/site-packages", "lib*/py*/site-packages", "local/lib/py*/dist-packages", "lib/python3/dist-packages")


@dataclass(frozen=True)
class Environment:
    prefix: Path
    folders: tuple[Path, ...]
    """Where its imports look, in order: the standard library if that is there, then the packages."""

    def file_of(self, module: str) -> Path | None:
        """The source or stub of a module, or the folder of a namespace package."""
        stems = [folder.joinpath(*module.split(".")) for folder in self.folders]
        files = (Path(f"{stem}{end}") for stem in stems for end in (f"{os.sep}__init__.py", ".py", ".pyi"))
        return next(filter(os.path.isfile, files), None) or next(filter(os.path.isdir, stems), None)


def find_environment(python: Path | Literal[False] | None, root: Path) -> Environment | None:
    """The one that is named, else the active one, else one in the project, else conda's base."""
    if python is False:
        return None
    if python is None:
        return next(filter(None, map(_at, _likely_prefixes(root))), None)
    if not os.path.exists(python):
        raise SpawnfixError(f"{python}: no such interpreter or environment")
    # The interpreter of a virtual environment is a link out of it, so links are followed only as a last resort.
    for path in (python, python.resolve()):
        for prefix in [path] if path.is_dir() else [path.parent.parent, path.parent]:
            if found := _at(prefix):
                return found
    raise SpawnfixError(f"{python}: is no Python environment, since it has no site-packages")


def _likely_prefixes(root: Path) -> Iterator[Path]:
    virtual, conda = os.environ.get("VIRTUAL_ENV"), os.environ.get("CONDA_PREFIX")
    is_base = os.environ.get("CONDA_DEFAULT_ENV") == "base"
    yield from map(Path, filter(None, [virtual, None if is_base else conda]))
    marked = (mark.parent for name in ENVIRONMENT_MARKS for mark in root.glob(f"*/{name}"))
    yield from sorted(marked, key=lambda folder: (folder.name != ".venv", folder))
    yield from map(Path, filter(None, [conda]))


def _at(prefix: Path) -> Environment | None:
    prefix = Path(os.path.realpath(prefix))
    if not (sites := _sites(prefix)):
        return None
    pairs = (line.partition("=") for line in _lines(prefix / "pyvenv.cfg"))
    config = {key.strip(): value.strip() for key, _, value in pairs}
    base = Path(config.get("home") or prefix)
    base = base.parent if base.name == "bin" else base
    if config.get("include-system-site-packages") == "true":
        sites += _sites(base)
    standard = [folder for folder in (base / "lib" / sites[0].parent.name, base / "Lib") if has(folder, "os.py")]
    added = (site / line for site in sites for file in sorted(site.glob("*.pth")) for line in _lines(file) if line)
    folders = (Path(os.path.realpath(folder)) for folder in (*standard[:1], *sites, *filter(os.path.isdir, added)))
    return Environment(prefix, tuple(dict.fromkeys(folders)))


def _sites(prefix: Path) -> list[Path]:
    return [folder for pattern in _SITES for folder in sorted(prefix.glob(pattern))]


def _lines(file: Path) -> list[str]:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace").splitlines()
    except OSError:
        return []
