"""Takes out `set_start_method("fork")`, or the argument that asks for fork.

ctx = mp.get_context("fork")                      ->  ctx = mp.get_context()
mp.get_context("fork").Pool(2)                    ->  mp.Pool(2)
DataLoader(data, multiprocessing_context="fork")  ->  DataLoader(data)
"""

from __future__ import annotations

import ast
import io
import tokenize
from collections.abc import Sequence

from spawnfix.analysis.queries import PinKind
from spawnfix.editing import imports
from spawnfix.editing.declined import Declined
from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch
from spawnfix.fixes.unpin.plan import Unpin
from spawnfix.syntax.nodes import block_of, line_of, parent, start_of


def rewrite(batch: Sequence[Unpin], patch: Patch) -> None:
    for plan in batch:
        if isinstance(plan.removed, ast.stmt):
            _remove_statement(plan.removed, patch)
            imports.remove(patch, plan.unused_imports)
        else:
            _remove_argument(plan.removed, plan.kind, patch)


def _remove_statement(statement: ast.stmt, patch: Patch) -> None:
    source = patch.source
    first, last = line_of(statement), source.last_line(statement)
    if comments := _comments(source.between(first, last)):
        kept = comments + ["pass"] * (block_of(statement) == [statement])
        patch.replace_lines(first, last, "".join(f"{source.indent_at(first)}{line}\n" for line in kept))
    else:
        patch.remove(statement, comments=False)


def _remove_argument(argument: ast.keyword | ast.expr, kind: PinKind, patch: Patch) -> None:
    call, source = parent(argument), patch.source
    assert isinstance(call, ast.Call)
    arguments = sorted([*call.args, *call.keywords], key=start_of)
    if len(arguments) > 1:
        splices = CommaList(source, call).remove([arguments.index(argument)])
        if any("#" in source.text[start:end] for start, end, _ in splices):
            raise Declined("a comment stands beside the argument", "remove the argument yourself")
        patch.extend(splices)
    elif _comments(source.of(call)):
        raise Declined("a comment stands beside the argument", "remove the argument yourself")
    elif kind is PinKind.CONTEXT and isinstance(call.func, ast.Attribute) and isinstance(parent(call), ast.Attribute):
        patch.replace(call, source.of(call.func.value))
    else:
        patch.replace(call, f"{source.of(call.func)}()")


def _comments(code: str) -> list[str]:
    tokens = tokenize.generate_tokens(io.StringIO(code, newline=None).readline)
    return [token.string for token in tokens if token.type == tokenize.COMMENT]
