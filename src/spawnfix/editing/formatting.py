"""Has Black lay out what a round's edits wrote.

A file that passed Black is formatted as a whole, which can change only what the edits disturbed. In one that nearly
did, as a file does that ruff or an older Black has formatted, Black gets the lines that the edits wrote. In any other,
it gets just those that they made too long.
"""

from __future__ import annotations

import ast
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher

import black
from black.mode import TargetVersion

from spawnfix.editing import tokens
from spawnfix.editing.editor import moved, spliced
from spawnfix.editing.source import SourceText, Splice
from spawnfix.editing.style import Style
from spawnfix.project.comments import ignore_comments
from spawnfix.syntax.nodes import constant, line_of, parent

_DIRECTIVE = re.compile(r"(?i)#\s*(noqa|nosec|(fmt|pragma|pylint|pyright|ruff|spawnfix|type)\s*:)")
"""Such a comment holds for its own line alone, so that line must stay whole."""
_MOST_DISPUTED = 0.15
"""The share of a formatted file's lines on which two formatters of Black's style may differ."""


class Formatter:
    """For the edits of one file."""

    def __init__(self, old: SourceText) -> None:
        self._old = old
        self._style = old.style or Style()
        formatted = None if old.module.is_notebook else self._whole(old.text)
        self._passed_black = formatted == old.text
        self._disputed = _disputed(old.text, formatted) if formatted and old.style else None

    def layouts(self, new: SourceText, splices: Sequence[Splice]) -> Iterator[str]:
        """Other texts for `new`, which these splices made of the old file. The best comes first."""
        if self._passed_black and (text := self._whole(new.text)):
            yield text
        is_disputed = not self._passed_black and self._disputed is not None
        if is_disputed and (ranges := self._written(new, splices)) and (text := self._whole(new.text, ranges)):
            yield text
        wraps = list(self._wraps(new, splices))
        shifts = (item for item in self._shifts(new) if not any(wrap.start <= item.start < wrap.end for wrap in wraps))
        yield spliced(new.text, [*wraps, *shifts])

    def _shifts(self, new: SourceText) -> Iterator[Splice]:
        """Puts a line that stood under its opening bracket there again, where an edit has moved the bracket."""
        stood_there: dict[str, bool] = {}
        for item in tokens.continuations(self._old.text):
            code = self._old.lines[item.line - 1].strip()
            stood_there[code] = stood_there.get(code, True) and item.column == item.aligned
        shifts: dict[int, int] = {}
        for item in tokens.continuations(new.text):
            shift = shifts.get(item.follows, 0)
            if item.aligned is not None and stood_there.get(new.lines[item.line - 1].strip()):
                shift = item.aligned + shifts.get(item.opened, 0) - item.column
            margin = new.lines[item.line - 1][: item.column]
            if shift and item.column + shift >= 0 and "\t" not in margin + new.lines[item.opened - 1]:
                shifts[item.line] = shift
                yield Splice(
                    new.line_start(item.line), new.line_start(item.line) + item.column, " " * (item.column + shift)
                )

    def _written(self, new: SourceText, splices: Sequence[Splice]) -> list[tuple[int, int]]:
        """The statements that the edits wrote or changed. One on which the formatters differ stays, if it fits."""
        matcher = SequenceMatcher(None, self._old.lines, new.lines, autojunk=False)
        changes = (change for change in matcher.get_opcodes() if change[0] != "equal")
        changed = {line for *_, first, last in changes for line in range(first + 1, max(last, first + 1) + 1)}
        disputed = {
            line for line in range(1, len(new.lines) + 1) if new.lines[line - 1].strip() in (self._disputed or ())
        }
        too_long = self._made_too_long(new, splices)
        return [
            (lines[0], lines[-1])
            for lines in tokens.formattable_lines(new.text)
            if (not changed.isdisjoint(lines) and disputed.isdisjoint(lines)) or not too_long.isdisjoint(lines)
        ]

    def new_file(self, text: str) -> str:
        return (self._whole(text) or text) if self._passed_black or self._old.style else text

    def _whole(self, text: str, ranges: Sequence[tuple[int, int]] = ()) -> str | None:
        formatted = _black(re.sub(r"\r\n?", "\n", text), self._style, ranges)
        return formatted and formatted.replace("\n", self._old.newline)

    def _wraps(self, new: SourceText, splices: Sequence[Splice]) -> Iterator[Splice]:
        if not (too_long := self._made_too_long(new, splices)):
            return
        directives = (line for line, comment in tokens.comments(new.text).items() if _DIRECTIVE.search(comment))
        frozen = {*tokens.lines_in_strings(new.text), *new.module.document.magics, *directives}
        for statement in tokens.formattable_lines(new.text):
            if (lines := [line for line in statement if line in too_long]) and frozen.isdisjoint(statement):
                items = [self._wrap_item(new, line) for line in lines if line > statement[0]]
                if len(items) == len(lines) and all(items):
                    yield from filter(None, items)
                elif (len(statement) == 1 or self._old.style) and (whole := self._wrap_statement(new, statement)):
                    yield whole

    def _made_too_long(self, new: SourceText, splices: Sequence[Splice]) -> set[int]:
        """Without a formatter in the project, a line that was only moved or indented stays as its author wrote it."""
        old = self._old
        too_long = _longer_than(old.width, old.lines)
        starts = (moved(old.line_start(line) + len(old.indent_at(line)), splices) for line in too_long)
        excused = {new.line_at(start) for start in starts if start is not None}
        kept = {text.strip() for line, text in enumerate(old.lines, 1) if line in too_long or not old.style}
        return {
            line for line in _longer_than(old.width, new.lines) - excused if new.lines[line - 1].strip() not in kept
        }

    def _wrap_item(self, new: SourceText, line: int) -> Splice | None:
        """For an argument or an item that has a line to itself. The rest of its statement stays as it is."""
        code = new.lines[line - 1].strip()
        above, below = new.lines[line - 2].rstrip(), "".join(new.lines[line : line + 1]).lstrip()
        is_last = above.endswith(",") and below.startswith((")", "]"))
        stands_alone = is_last or (code.endswith(",") and above.endswith((",", "(", "[")))
        lines = self._fitted(f"_({code})", new.indent_at(line), nesting=1) if stands_alone else []
        return self._splice(new, range(line, line + 1), [text.removeprefix("    ") for text in lines[1:-1]])

    def _wrap_statement(self, new: SourceText, statement: range) -> Splice | None:
        code, margin = new.between(statement[0], statement[-1]).strip(), new.indent_at(statement[0])
        # Black takes only whole statements, so a block's header gets the parts that it lacks.
        before = ["if _:", "    pass"] if re.match(r"elif\b", code) else []
        as_header = self._fitted("\n".join([*before, code, "    pass"]), margin)
        return self._splice(new, statement, as_header[len(before) : -1] or self._fitted(code, margin))

    def _fitted(self, code: str, margin: str, nesting: int = 0) -> list[str]:
        """Black's lines for code that will stand at this margin, once `nesting` levels are taken off them."""
        room = self._old.width - len(margin) + 4 * nesting
        style = replace(self._style, line_length=room, quote=None)
        return (_black(re.sub(r"\r\n?", "\n", code) + "\n", style) or "").split("\n")[:-1]

    def _splice(self, new: SourceText, place: range, lines: list[str]) -> Splice | None:
        """Puts Black's lines there, in the file's own indentation."""
        margin, unit = new.indent_at(place[0]), self._old.indent
        indented = (margin + re.sub(r"^(?: {4})+", lambda found: unit * (len(found[0]) // 4), text) for text in lines)
        end = new.line_start(place[-1]) + len(new.lines[place[-1] - 1].rstrip("\r\n"))
        return Splice(new.line_start(place[0]), end, self._old.newline.join(indented)) if lines else None


def _disputed(text: str, formatted: str) -> set[str] | None:
    """The lines that Black would change, without their indentation. None if they are too many for a formatted file."""
    lines = [line for line in text.splitlines() if line.strip()]
    changed = Counter(lines) - Counter(formatted.splitlines())
    if changed.total() > _MOST_DISPUTED * len(lines):
        return None
    return {line.strip() for line in changed if re.search(r"\w", line)}


def _longer_than(width: int, lines: Sequence[str]) -> set[int]:
    return {line for line, text in enumerate(lines, 1) if len(text.rstrip()) > width}


def _black(code: str, style: Style, ranges: Sequence[tuple[int, int]] = ()) -> str | None:
    """None if Black cannot parse it, or fails on it: a fix is worth more than its layout."""
    mode = black.Mode(
        target_versions={version for version in TargetVersion if version.name in style.target_versions},
        line_length=style.line_length,
        string_normalization=style.quote == '"',
        magic_trailing_comma=style.magic_trailing_comma,
        preview=style.preview,
    )
    try:
        return black.format_str(code, mode=mode, lines=ranges)
    except Exception:
        return None


def new_offsets(plain: SourceText, formatted: SourceText) -> dict[int, int] | None:
    """Where each node starts once it is formatted. None if the code differs, or leaves its ignore comment."""
    before, after = list(ast.walk(plain.tree)), list(ast.walk(formatted.tree))
    if list(map(_essence, before)) != list(map(_essence, after)):
        return None
    is_read = any(isinstance(node, ast.Attribute) and node.attr == "__doc__" for node in before)
    if is_read and list(map(constant, before)) != list(map(constant, after)):
        return None  # The blanks in a docstring are data, then.
    pairs = [(one, two) for one, two in zip(before, after, strict=True) if hasattr(one, "lineno")]
    was, now = _silenced(plain), _silenced(formatted)
    if any(was.get(line_of(one)) != now.get(line_of(two)) for one, two in pairs):
        return None
    # Of nodes that start together the innermost counts, since new brackets may come to stand around it.
    return {plain.start(one): formatted.start(two) for one, two in pairs}


def _essence(node: ast.AST) -> object:
    """Black moves the blanks in docstrings, and drops the `u` of a string."""
    values = (value for field, value in ast.iter_fields(node) if field != "kind")
    plain = (value for value in values if not isinstance(value, ast.AST))
    if isinstance(node, ast.Constant) and isinstance(parent(node), ast.Expr):
        return str(node.value).split()
    return type(node), [len(value) if isinstance(value, list) else value for value in plain]


def _silenced(source: SourceText) -> dict[int, tuple[str, ...]]:
    return {line: comment.prefixes for line, comment in ignore_comments(source.text).items()}
