"""Checks a file's new text against its old, without trusting the codemod that made it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Sequence

from spawnfix.editing.source import Splice
from spawnfix.engine.verification import module_level, text
from spawnfix.engine.verification.bindings import Bindings
from spawnfix.engine.verification.edit import Edit
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, ancestors


def fault(
    old: Module, new: Module, splices: Sequence[Splice], created: Sequence[Module], discarded: Collection[ast.AST]
) -> str | None:
    """What is wrong with the edit, if anything.

    `created` has the new files to which code was moved, and `discarded` the definitions and strings that are
    meant to go.
    """
    if found := text.fault(old, new, created, discarded) or module_level.fault(old, new, created):
        return found
    edit = Edit(old, new, splices, created, discarded)
    return _swallowed(edit) or Bindings(edit).fault()


def _swallowed(edit: Edit) -> str | None:
    """A definition that lands amid indented top-level code takes the rest of that block for its body."""
    for was, now in edit.kept.items():
        if isinstance(was, ast.stmt) and _is_in_definition(now) and not _is_in_definition(was):
            return f"{edit.old.cite(was)} would end up inside a definition"
    return None


def _is_in_definition(node: ast.AST) -> bool:
    return any(isinstance(above, Definition) for above in ancestors(node))
