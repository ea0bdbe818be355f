"""Wraps a view in `list(...)`, or a mapping in `dict(...)`."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.plain_copy.plan import PlainCopy
from spawnfix.syntax.nodes import module_of


def rewrite(plans: Sequence[PlainCopy], patch: Patch) -> None:
    view = plans[0].view
    there = patch.elsewhere(module_of(view))
    there.insert(there.source.start(view), f"{plans[0].into}(")
    there.insert(there.source.end(view), ")")
