"""The names that a user chooses for new definitions."""

from __future__ import annotations

import ast
import keyword
import unicodedata
from collections.abc import Mapping

from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.targets import Mark, at
from spawnfix.results import Location, SpawnfixError
from spawnfix.syntax.nodes import Function


def by_culprit(snapshot: Snapshot, names: Mapping[Location, str]) -> dict[Mark, str]:
    """Raises SpawnfixError for a name that no definition can have, or that is not for exactly one."""
    found: dict[Mark, str] = {}
    for place, name in names.items():
        _validate(name)
        if any((mark.path, other) == (place.path, name) for mark, other in found.items()):
            raise SpawnfixError(f"{place.path}: the name `{name}` is taken by another fix")
        culprits = at(snapshot, place)
        named = [culprit for culprit in culprits if isinstance(culprit.node, Function | ast.ClassDef)] or culprits
        if len({culprit.node for culprit in named}) > 1:
            raise SpawnfixError(f"{place.path}:{place.line}: several fixes start here; give the column of `{name}`")
        found |= dict.fromkeys(map(Mark.of, named[:1]), name)
    return found


def _validate(name: str) -> None:
    if not name.isidentifier() or unicodedata.normalize("NFKC", name) != name:
        raise SpawnfixError(f"{name!r} is not a valid Python name")
    if keyword.iskeyword(name):
        raise SpawnfixError(f"`{name}` is a keyword, and cannot be a name")
    if name.startswith("__"):
        raise SpawnfixError(f"`{name}` starts with two underscores, which Python treats specially; use one")
