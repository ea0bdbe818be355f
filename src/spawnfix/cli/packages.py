"""Lets `apply --diff` take the name of an installed package or module in place of a path."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path

from spawnfix.cli.request import Request
from spawnfix.project.loading import environment_around


def with_installed_paths(request: Request) -> Request:
    """Only for a diff, so that a mistyped path never edits a package."""
    names = [name for name in request.paths or () if _is_dotted_name(name) and not os.path.lexists(name)]
    environment = environment_around(Path.cwd(), request.environment) if names and request.dry_run else None
    if not environment:
        return request
    found = {name: file for name in names if (file := environment.file_of(name))}
    if request.line is None:
        found = {name: file.parent if file.stem == "__init__" else file for name, file in found.items()}
    return replace(request, paths=[str(found.get(name, name)) for name in request.paths or ()])


def _is_dotted_name(text: str) -> bool:
    return all(part.isidentifier() for part in text.split("."))
