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
from spawnfix.syntax.nodes import Definition, end_of, has_own_lines, is_docstring, is_guard, line_of, parent, walk


def rewrite(batch: Sequence[AddGuard], patch: Patch) -> None:
    source = patch.source
    frozen = lines_in_strings(source.text) - _lines_of_remarks(source)
    joined: set[ast.stmt] = set()
    for block in batch[0].blocks:
        start = len(block) - 1
        while start and source.tree.body.index(block[start]) - 1 == source.tree.body.index(block[start - 1]):
            start -= 1
        lowered = block[:start]
        runs = [list(run) for is_old, run in groupby(block[start:], is_guard) if not is_old]
        if lowered and is_guard(block[start]):
            _put_before_guard(lowered, block[start], patch, frozen)
            lowered = []
        for run in runs:
            _guard(run, lowered, patch, frozen, joined)
            lowered = []


def _lines_of_remarks(source: SourceText) -> set[int]:
    """A string that stands as a statement, other than a docstring, is a comment. Nothing reads its blanks."""
    remarks = (node for node in walk(source.tree) if isinstance(node, ast.Expr) and is_docstring(node))
    return {
        line
        for node in remarks
        if not (isinstance(above := parent(node), Definition) and above.body[0] is node) and has_own_lines(node)
        for line in range(node.lineno + 1, end_of(node)[0] + 1)
    }


def _header(source: SourceText) -> str:
    return f"if __name__ == {source.string('__main__')}:\n"


def _indented(source: SourceText, first: int, last: int, frozen: set[int]) -> Iterator[Splice]:
    for line in range(first, last + 1):
        if line not in frozen and not source.is_blank(line):
            text = source.lines[line - 1]
            margin = text[: len(text) - len(text.lstrip())]
            offset = source.line_start(line) + margin.rfind("\f") + 1
            yield Splice(offset, offset, source.indent)


def _header_line(source: SourceText, statement: ast.stmt, first: int) -> int:
    """Where a guard starts whose text starts at `first`. It stays below a cell's mark, so that the cell can be run."""
    lead = source.lead_line(statement)
    return lead if source.cell_marks(first, lead) else first


def _lines_of(run: list[ast.stmt], following: ast.stmt, source: SourceText) -> tuple[int, int]:
    """With the comments around it. A cell's mark goes along only if no code of that cell stays behind."""
    first, last = source.heading_line(run[0]), source.trailing_line(run[-1])
    lead = source.lead_line(run[0])
    ends_cell = source.cell_marks(lead, source.first_line(following))
    return lead if source.cell_marks(first, lead) and not ends_cell else first, last


def _take_out(statements: list[ast.stmt], header: str, patch: Patch, frozen: set[int]) -> str:
    """Removes the work that stands among the definitions, and gives its text, indented under the header."""
    source, body, text = patch.source, patch.source.tree.body, ""
    for run in (list(group) for is_taken, group in groupby(body, statements.__contains__) if is_taken):
        place = body.index(run[0])
        first, last = _lines_of(run, body[place + len(run)], source)
        start = _header_line(source, run[0], first) if header else first
        indented = spliced(
            source.between(start, last), _indented(source, start, last, frozen), source.line_start(start)
        )
        text += f"{source.between(first, start - 1)}{header}{indented}\n"
        header = ""
        above, below = first, last
        while source.is_blank(above - 1):
            above -= 1
        while source.is_blank(below + 1):
            below += 1
        neighbours = (*body[max(place - 1, 0) : place], body[place + len(run)])
        gap = 2 if any(isinstance(node, Definition) for node in neighbours) else min(first - above + below - last, 1)
        patch.replace_lines(above, below, "" if source.starts_cell(above) else "\n" * gap)
    return text


def _put_before_guard(lowered: list[ast.stmt], guard: ast.stmt, patch: Patch, frozen: set[int]) -> None:
    source = patch.source
    if _is_plain_guard(guard, source):
        patch.insert(source.line_start(line_of(guard) + 1), _take_out(lowered, "", patch, frozen))
    else:
        patch.insert(source.line_start(source.place_above(guard)), _take_out(lowered, _header(source), patch, frozen))


def _guard(run: list[ast.stmt], lowered: list[ast.stmt], patch: Patch, frozen: set[int], joined: set[ast.stmt]) -> None:
    """`lowered` comes first in the guard. `joined` has the existing guards whose header has moved up to a run."""
    source, body = patch.source, patch.source.tree.body
    place = body.index(run[0])
    before = body[place - 1] if place else None
    after = next(iter(body[place + len(run) :]), None)
    continues = bool(before and _is_plain_guard(before, source))
    header = "" if continues else _header(source)
    if after and _is_plain_guard(after, source) and after not in joined:
        joined.add(after)
        old_header = source.between(line_of(after), line_of(after))
        comment = "".join(old_header.partition("#")[1:])
        patch.replace_lines(line_of(after), line_of(after), source.indent + comment if comment and continues else "")
        header, last = header and old_header, line_of(after) - 1
    elif after and _share_line(run[-1], after, source):
        patch.splice(source.end(run[-1]), source.start(after), "\n\n")
        last = end_of(run[-1])[0]
    else:
        last = source.trailing_line(run[-1])
        if after and not source.is_blank(last + 1) and not is_guard(after):
            patch.insert(source.line_start(last + 1), "\n")
    opening = _take_out(lowered, header, patch, frozen) or header
    if before and _share_line(before, run[0], source):
        patch.splice(source.end(before), source.start(run[0]), f"\n\n{opening}{source.indent}")
        first = line_of(run[0]) + 1
    else:
        first = source.heading_line(run[0])
        first = first if lowered or continues else _header_line(source, run[0], first)
        is_apart = continues or source.starts_cell(first) or source.is_blank(first - 1)
        gap = "" if is_apart else "\n" * (2 if isinstance(before, Definition) else 1)
        patch.insert(source.line_start(first), gap + opening)
    patch.extend(_indented(source, first, last, frozen))


def _share_line(first: ast.stmt, second: ast.stmt, source: SourceText) -> bool:
    between = source.text[source.end(first) : source.start(second)].replace("\\\r\n", "").replace("\\\n", "")
    return between.strip() == ";" and "\n" not in between and "\r" not in between


def _is_plain_guard(statement: ast.stmt, source: SourceText) -> bool:
    """One that tests nothing else, and is laid out so that neighbouring work can join its block."""
    if not isinstance(statement, ast.If) or not is_guard(statement) or statement.orelse:
        return False
    if not isinstance(statement.test, ast.Compare):
        return False
    sides = [statement.test.left, *statement.test.comparators]
    is_equality = isinstance(statement.test.ops[0], ast.Eq) and set(map(type, sides)) == {ast.Name, ast.Constant}
    has_own_line = source.lines[line_of(statement) - 1].partition("#")[0].rstrip().endswith(":")
    return is_equality and has_own_line and source.indent_at(line_of(statement.body[0])) == source.indent
