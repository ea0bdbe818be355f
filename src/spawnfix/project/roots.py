"""Finds the project around a path."""

from __future__ import annotations

import os
from collections.abc import Iterator
from pathlib import Path

REPOSITORY_MARKS = (".git", ".hg")
PROJECT_FILES = ("pyproject.toml", "setup.py", "setup.cfg")
ENVIRONMENT_MARKS = ("pyvenv.cfg", "conda-meta")
INSTALL_FOLDERS = ("site-packages", "dist-packages")


def find_root(folder: Path) -> Path:
    """The nearest repository or project, else the top package, else the folder itself."""
    for candidate in enclosing_folders(folder):
        if is_project(candidate):
            return candidate
    packages = [candidate for candidate in enclosing_folders(folder) if has(candidate, "__init__.py")]
    # One folder without __init__.py may lie between a package and its parent.
    for package in packages:
        if package in (folder, folder.parent, folder.parent.parent):
            folder = package
    return folder


def enclosing_folders(folder: Path) -> Iterator[Path]:
    """The folder and those above it that can belong to the same repository."""
    for candidate in (folder, *folder.parents):
        if candidate != folder and (is_too_wide(candidate) or candidate.name in INSTALL_FOLDERS):
            return
        yield candidate
        if has(candidate, *REPOSITORY_MARKS) or candidate.name in INSTALL_FOLDERS:
            return


def install_folder(path: Path) -> Path | None:
    """The site-packages that holds it."""
    return next((folder for folder in path.parents if folder.name in INSTALL_FOLDERS), None)


def is_project(folder: Path) -> bool:
    # Inside a package, setup.py is an ordinary module.
    names = ("pyproject.toml",) if has(folder, "__init__.py") else PROJECT_FILES
    return has(folder, *REPOSITORY_MARKS, *names)


def is_too_wide(folder: Path) -> bool:
    """The home folder, those above it and a drive's root are no project, even with dotfiles in a repository."""
    home = os.path.expanduser("~")
    holds_home = os.path.isabs(home) and Path(os.path.realpath(home)).is_relative_to(folder)
    if not holds_home and folder != folder.parent:
        return False
    return not (has(folder, *REPOSITORY_MARKS) and has(folder, *PROJECT_FILES))  # a container's home may be a checkout


def has(folder: Path, *names: str) -> bool:
    return any(os.path.exists(folder / name) for name in names)
