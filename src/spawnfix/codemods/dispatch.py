"""Which codemod carries out which plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spawnfix.codemods.patch import Patch
from spawnfix.plans.plan import Plan

_CODEMODS: dict[type[Plan], Callable[[Any, Patch], None]] = {}


def rewrite(batch: Sequence[Plan], patch: Patch) -> None:
    """May raise Declined."""
    _CODEMODS[type(batch[0])](batch, patch)
