"""Checks a file's new text against its old, without trusting the codemod that made it."""

from __future__ import annotations

import ast
import io
import tokenize
import warnings
from collections.abc import Collection, Iterable

from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import is_docstring, own_scope, parent, variable_of


def fault(old: Module, new: Module, introduced: Collection[str], created: Iterable[str] = ()) -> str | None:
    """What is wrong with the edit, if anything. `created` has the text of new files to which code was moved."""
    before, after = old.document.text, new.document.text
    if (error := compile_error(after)) and not compile_error(before):
        return f"the result would not compile: {error}"
    others = list(created)
    if error := next(filter(None, map(compile_error, others)), None):
        return f"the new file would not compile: {error}"
    if lost := _comments(before).difference(*map(_comments, [after, *others])):
        return f"the comment `{min(lost)}` would be lost"
    if not others and (lost := _strings(old) - _strings(new)):
        return f"the string {min(lost)[:40]!r} would change"
    return _changed_binding(old, new, introduced)


def compile_error(text: str) -> str | None:
    """Compiles and runs nothing. Parsing alone would accept, say, a duplicate parameter."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            compile(text, "<edited>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
        except SyntaxError as error:
            return error.msg
    return None


def _comments(text: str) -> set[str]:
    tokens = tokenize.generate_tokens(io.StringIO(text, newline=None).readline)
    return {token.string.strip() for token in tokens if token.type == tokenize.COMMENT}


def _strings(module: Module) -> set[str]:
    constants = (node for node in ast.walk(module.tree) if isinstance(node, ast.Constant))
    return {node.value for node in constants if isinstance(node.value, str) and not is_docstring(parent(node))}


def _changed_binding(old: Module, new: Module, introduced: Collection[str]) -> str | None:
    """A capture that was left behind shows as one more read of a global; a clash as a global that gains a binding."""
    variables = {variable_of(node) for node in ast.walk(old.tree) if hasattr(node, "_variable")}
    local_names = {variable.name for variable in variables if not variable.is_global}
    for name, now in list(own_scope(new.tree).variables.items()):
        was = old.global_variable(name)
        if was.loads and not was.bindings and now.bindings:
            return f"`{name}` would hide the name that the file uses now"
        if now.loads and was.bindings and not now.bindings:
            return f"`{name}` would be undefined"
        if name in local_names and name not in introduced and len(now.loads) > len(was.loads):
            return f"`{name}` would no longer mean the same variable"
    return None
