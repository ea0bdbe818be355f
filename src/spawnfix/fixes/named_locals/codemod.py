"""Replaces `locals()` with a dict of the variables that are read from it."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.named_locals.plan import NameLocals


def rewrite(plans: Sequence[NameLocals], patch: Patch) -> None:
    call, source = plans[0].culprit.node, patch.source
    items = []
    for name, is_bound in plans[0].names.items():
        item = f"{source.string(name)}: {name}"
        items.append(item if is_bound else f"**({{{item}}} if {source.string(name)} in {source.of(call)} else {{}})")
    patch.replace(call, f"{{{', '.join(items)}}}")
