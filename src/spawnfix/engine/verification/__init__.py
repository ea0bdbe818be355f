"""Checks a file's new text against its old, without trusting the codemod that made it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from spawnfix.editing.source import Splice
from spawnfix.engine.verification import module_level, text
from spawnfix.engine.verification.bindings import Bindings
from spawnfix.engine.verification.edit import Edit
from spawnfix.syntax.module import Module


def fault(
    old: Module, new: Module, splices: Sequence[Splice], created: Sequence[Module], discarded: Collection[ast.AST]
) -> str | None:
    """What is wrong with the edit, if anything.

    `created` has the new files to which code was moved, and `discarded` the definitions and strings that are
    meant to go.
    """
    return (
        text.fault(old, new, created, discarded)
        or module_level.fault(old, new, created)
        or Bindings(Edit(old, new, splices, created, discarded)).fault()
    )
