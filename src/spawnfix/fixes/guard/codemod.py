"""Indents a script's work under main guards, in place.

LIMIT = 4                           LIMIT = 4
with Pool() as pool:
    print(pool.map(work, items))    if __name__ == "__main__":
                                        with Pool() as pool:
                                            print(pool.map(work, items))
"""

from __future__ import annotations

import ast
import io
import tokenize
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.editing.source import SourceText
from spawnfix.fixes.guard.plan import AddGuard
from spawnfix.syntax.nodes import end_of, is_guard, line_of


def rewrite(batch: Sequence[AddGuard], patch: Patch) -> None:
    (plan,) = batch
    frozen = _lines_in_strings(patch.source.text)
    joined: set[ast.stmt] = set()
    for run in plan.runs:
        _guard(run, patch, frozen, joined)


def _guard(run: list[ast.stmt], patch: Patch, frozen: set[int], joined: set[ast.stmt]) -> None:
    """`joined` has the existing guards whose header has moved up to an earlier run."""
    source, body = patch.source, patch.source.tree.body
    place = body.index(run[0])
    before = body[place - 1] if place else None
    after = next(iter(body[place + len(run) :]), None)
    header = f"if __name__ == {source.string('__main__')}:\n"
    if before and _is_plain_guard(before, source):
        header = ""
    if after and _is_plain_guard(after, source) and after not in joined:
        joined.add(after)
        patch.replace_lines(line_of(after), line_of(after), "")
        last = line_of(after) - 1
    elif after and _share_line(run[-1], after, source):
        patch.splice(source.end(run[-1]), source.start(after), "\n\n")
        last = end_of(run[-1])[0]
    else:
        last = source.last_line(run[-1])
        if after and not source.is_blank(last + 1) and not is_guard(after):
            patch.insert(source.line_start(last + 1), "\n")
    if before and _share_line(before, run[0], source):
        patch.splice(source.end(before), source.start(run[0]), f"\n\n{header}{source.indent}")
        first = line_of(run[0]) + 1
    else:
        first = source.lead_line(run[0])
        gap = "\n" if header and first > 1 and not source.is_blank(first - 1) else ""
        patch.insert(source.line_start(first), gap + header)
    for line in range(first, last + 1):
        if line not in frozen and not source.is_blank(line):
            text = source.lines[line - 1]
            margin = text[: len(text) - len(text.lstrip())]
            patch.insert(source.line_start(line) + margin.rfind("\f") + 1, source.indent)


def _share_line(first: ast.stmt, second: ast.stmt, source: SourceText) -> bool:
    between = source.text[source.end(first) : source.start(second)].replace("\\\r\n", "").replace("\\\n", "")
    return between.strip() == ";" and "\n" not in between and "\r" not in between


def _is_plain_guard(statement: ast.stmt, source: SourceText) -> bool:
    """One that a neighbouring run can share."""
    if not isinstance(statement, ast.If) or not is_guard(statement) or statement.orelse:
        return False
    header = source.lines[line_of(statement) - 1].strip().replace("'", '"')
    return header == 'if __name__ == "__main__":' and source.indent_at(line_of(statement.body[0])) == source.indent


def _lines_in_strings(text: str) -> set[int]:
    """The lines that start inside a string, where an indent would become a part of it."""
    found: set[int] = set()
    opened: list[int] = []
    for token in tokenize.generate_tokens(io.StringIO(text, newline=None).readline):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            opened.append(token.start[0])
        elif kind.endswith(("STRING", "STRING_END")):
            found.update(range((token.start[0] if kind == "STRING" else opened.pop()) + 1, token.end[0] + 1))
    return found
