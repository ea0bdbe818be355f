"""Whether the new text compiles, and has all of the old one's comments and strings."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Collection, Iterable

from spawnfix.editing import tokens
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import is_docstring, parent
from spawnfix.syntax.parse import mask_async


def fault(old: Module, new: Module, created: Iterable[Module], discarded: Collection[ast.AST]) -> str | None:
    before, after = old.document.text, new.document.text
    if (error := _compile_error(after)) and not _compile_error(before):
        return f"the result would not compile: {error}"
    others = [module.document.text for module in created]
    if error := next(filter(None, map(_compile_error, others)), None):
        return f"the new file would not compile: {error}"
    if lost := _comments(before).difference(*map(_comments, [after, *others])):
        return f"the comment `{min(lost)}` would be lost"
    if not others and (lost := _strings(old, discarded) - _strings(new)):
        return f"the string {min(lost)[:40]!r} would change"
    return None


def _compile_error(text: str) -> str | None:
    """Compiles and runs nothing. Parsing alone would accept, say, a duplicate parameter."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(mask_async(text), "<edited>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError as error:
            return error.msg
    return None


def _comments(text: str) -> set[str]:
    return set(tokens.comments(text).values())


def _strings(module: Module, left_out: Collection[ast.AST] = ()) -> set[str]:
    constants = (node for node in ast.walk(module.tree) if isinstance(node, ast.Constant) and node not in left_out)
    return {node.value for node in constants if isinstance(node.value, str) and not is_docstring(parent(node))}
