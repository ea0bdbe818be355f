"""Adds `process._keep_alive = lock` below each start."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.keep_alive.plan import ATTRIBUTE, KeepAlive
from spawnfix.syntax.nodes import statement_of

_WHY = "# A spawned worker cannot open a lock or a queue that the parent has freed."


def rewrite(plans: Sequence[KeepAlive], patch: Patch) -> None:
    names: dict[ast.Attribute, dict[str, None]] = {}
    for plan in plans:
        for start in plan.starts:
            names.setdefault(start, {})[plan.name] = None
    patch = patch.elsewhere(plans[0].modules[0])
    source, variable = patch.source, ""
    for number, (start, kept) in enumerate(names.items()):
        statement = statement_of(start)
        process, lines = source.of(start.value), []
        if isinstance(start.value, ast.Call):
            variable = variable or patch.new_name("process", "worker", "child")
            patch.replace(statement, f"{variable} = {process}")
            process, lines = variable, [f"{variable}.start()"]
        patch.insert_after(
            statement, [*lines, *([] if number else [_WHY]), f"{process}.{ATTRIBUTE} = {', '.join(kept)}"]
        )
