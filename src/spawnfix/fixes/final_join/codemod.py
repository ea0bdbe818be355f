"""Adds a loop over `active_children()` at the end of the main guard."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.final_join.plan import JoinAtEnd

_WHY = "# A spawned worker cannot open a lock or a queue once the parent has begun to exit."


def rewrite(plans: Sequence[JoinAtEnd], patch: Patch) -> None:
    last = plans[0].last
    patch = patch.elsewhere(plans[0].modules[0])
    children, child = patch.imported("multiprocessing", "active_children", last), patch.new_name("child", "process")
    flush = [f"{patch.imported_module('sys', last)}.stdout.flush()"] if plans[0].flushes else []
    patch.insert_after(
        last, ["", _WHY, *flush, f"for {child} in {children}():", f"{patch.source.indent}{child}.join()"]
    )
