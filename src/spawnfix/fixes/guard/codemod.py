"""Indents a script's work under a main guard. Work that stands among the definitions moves down to it.

LIMIT = 4                           LIMIT = 4
with Pool() as pool:
    print(pool.map(work, items))    if __name__ == "__main__":
                                        with Pool() as pool:
                                            print(pool.map(work, items))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from itertools import groupby

from spawnfix.editing.editor import spliced
from spawnfix.editing.patch import Patch
from spawnfix.editing.source import SourceText, Splice
from spawnfix.editing.tokens import lines_in_strings
from spawnfix.fixes.guard.plan import AddGuard
from spawnfix.syntax.nodes import Definition, end_of, is_guard, line_of


def rewrite(batch: Sequence[AddGuard], patch: Patch) -> None:
    source = patch.source
    frozen = lines_in_strings(source.text)
    joined: set[ast.stmt] = set()
    for block in batch[0].blocks:
        start = len(block) - 1
        while start and source.tree.body.index(block[start]) - 1 == source.tree.body.index(block[start - 1]):
            start -= 1
        lowered = _take_out(block[:start], patch, frozen)
        runs = [list(run) for is_old, run in groupby(block[start:], is_guard) if not is_old]
        if lowered and is_guard(block[start]):
            _put_before_guard(lowered, block[start], patch)
            lowered = ""
        for run in runs:
            _guard(run, lowered, patch, frozen, joined)
            lowered = ""


def _header(source: SourceText) -> str:
    return f"if __name__ == {source.string('__main__')}:\n"


def _indented(source: SourceText, first: int, last: int, frozen: set[int]) -> Iterator[Splice]:
    for line in range(first, last + 1):
        if line not in frozen and not source.is_blank(line):
            text = source.lines[line - 1]
            margin = text[: len(text) - len(text.lstrip())]
            offset = source.line_start(line) + margin.rfind("\f") + 1
            yield Splice(offset, offset, source.indent)


def _take_out(statements: list[ast.stmt], patch: Patch, frozen: set[int]) -> str:
    """Removes the work that stands among the definitions, and gives its indented text."""
    source, body, texts = patch.source, patch.source.tree.body, []
    for is_taken, group in groupby(body, lambda statement: statement in statements):
        if not is_taken:
            continue
        run = list(group)
        place = body.index(run[0])
        first, last = source.lead_line(run[0]), source.last_line(run[-1])
        edits = _indented(source, first, last, frozen)
        texts.append(spliced(source.between(first, last), edits, source.line_start(first)))
        above, below = first, last
        while source.is_blank(above - 1):
            above -= 1
        while source.is_blank(below + 1):
            below += 1
        neighbours = (*body[max(place - 1, 0) : place], body[place + len(run)])
        gap = 2 if any(isinstance(node, Definition) for node in neighbours) else min(first - above + below - last, 1)
        patch.replace_lines(above, below, "\n" * gap * (above > 1))
    return "".join(f"{text}\n" for text in texts)


def _put_before_guard(text: str, guard: ast.stmt, patch: Patch) -> None:
    source = patch.source
    if _is_plain_guard(guard, source):
        patch.insert(source.line_start(line_of(guard) + 1), text)
    else:
        patch.insert(source.line_start(source.lead_line(guard)), _header(source) + text)


def _guard(run: list[ast.stmt], lowered: str, patch: Patch, frozen: set[int], joined: set[ast.stmt]) -> None:
    """`lowered` comes first in the guard. `joined` has the existing guards whose header has moved up to a run."""
    source, body = patch.source, patch.source.tree.body
    place = body.index(run[0])
    before = body[place - 1] if place else None
    after = next(iter(body[place + len(run) :]), None)
    header = "" if before and _is_plain_guard(before, source) else _header(source) + lowered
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
        blanks = 2 if isinstance(before, Definition) else 1
        gap = "\n" * blanks if header and first > 1 and not source.is_blank(first - 1) else ""
        patch.insert(source.line_start(first), gap + header)
    patch.extend(_indented(source, first, last, frozen))


def _share_line(first: ast.stmt, second: ast.stmt, source: SourceText) -> bool:
    between = source.text[source.end(first) : source.start(second)].replace("\\\r\n", "").replace("\\\n", "")
    return between.strip() == ";" and "\n" not in between and "\r" not in between


def _is_plain_guard(statement: ast.stmt, source: SourceText) -> bool:
    """One that a neighbouring run can share."""
    if not isinstance(statement, ast.If) or not is_guard(statement) or statement.orelse:
        return False
    header = source.lines[line_of(statement) - 1].strip().replace("'", '"')
    return header == 'if __name__ == "__main__":' and source.indent_at(line_of(statement.body[0])) == source.indent
