"""A file's text as the codemods see it: where nodes lie, and the style that new code should follow."""

from __future__ import annotations

import ast
import re
from bisect import bisect_left, bisect_right
from collections import Counter
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple

from spawnfix.editing.style import Style, configured_style
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, block_of, end_of, is_docstring, line_of, start_of
from spawnfix.syntax.parse import parse

_INDENTED_COMMENT = re.compile(r"[ \t]+#|#(\t| {4})")
_CELL_MARK = re.compile(r"\s*#\s*(%%|In ?\[|<(code|markdown)cell>)")
"""What starts a cell of a script in VS Code, Spyder, PyCharm and Jupytext."""
_BELONGS_TO_FILE = re.compile(r"#!|#.*coding[:=]|#\s*(ruff:|mypy:|pylint: *disable|flake8|Copyright|SPDX)")
"""Comments that say nothing about the statement below them."""


class Splice(NamedTuple):
    start: int
    end: int
    text: str


class SourceText:
    """Offsets count characters of `text`. Lines count from 1."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.tree = module.tree
        self.text = module.document.text
        self.lines = module.lines
        self._starts = [0, *accumulate(map(len, self.lines))]

    def line_start(self, line: int) -> int:
        """For the line after the last, the end of the text."""
        return self._starts[line - 1]

    def line_at(self, offset: int) -> int:
        return bisect_right(self._starts, offset)

    def offset(self, place: tuple[int, int]) -> int:
        return self.line_start(place[0]) + self.module.column(*place)

    def start(self, node: ast.AST) -> int:
        return self.offset(start_of(node))

    def end(self, node: ast.AST) -> int:
        return self.offset(end_of(node))

    def of(self, node: ast.AST) -> str:
        return self.text[self.start(node) : self.end(node)]

    def is_blank(self, line: int) -> bool:
        return 1 <= line <= len(self.lines) and not self.lines[line - 1].strip()

    def indent_at(self, line: int) -> str:
        text = self.lines[line - 1]
        return text[: len(text) - len(text.lstrip(" \t\f"))].rpartition("\f")[2]

    def first_line(self, statement: ast.stmt) -> int:
        """The line of its first decorator, or of the first statement that it is joined to by `;`."""
        if decorators := getattr(statement, "decorator_list", None):
            line = line_of(decorators[0])
            while not self.lines[line - 1].lstrip().startswith("@"):
                line -= 1
            return line
        before = self._previous(statement)
        return self.first_line(before) if before and end_of(before)[0] == line_of(statement) else line_of(statement)

    def lead_line(self, statement: ast.stmt) -> int:
        """The first line of the comments right above a statement, else its own first line."""
        line = self.first_line(statement)
        block = block_of(statement)
        above = bisect_left(block, line, key=lambda other: end_of(other)[0])
        floor = end_of(block[above - 1])[0] if above else 0
        while line - 1 > floor and self._is_comment(line - 1):
            line -= 1
        is_local = isinstance(statement, Definition) and statement.col_offset > 0
        return self.first_line(statement) if is_local and self._is_old_code(line, self.first_line(statement)) else line

    def _is_old_code(self, first: int, below: int) -> bool:
        """Whether these comments are statements that were switched off. One line could as well be a formula."""
        code = "".join(re.sub(r"^\s*# ?", "", text) for text in self.lines[first - 1 : below - 1])
        try:
            statements = parse(code).body if below - first > 1 else []
        except (SyntaxError, ValueError):
            return False
        are_plain = all(isinstance(item, ast.Assign | ast.Assert | ast.Expr) for item in statements)
        return are_plain and any(isinstance(getattr(item, "value", None), ast.Call) for item in statements)

    def last_line(self, statement: ast.stmt) -> int:
        """Its last line, or that of the comments that close its block."""
        line, depth = end_of(statement)[0], len(self.indent_at(line_of(statement)))
        while line < len(self.lines) and self._is_comment(line + 1) and len(self.indent_at(line + 1)) > depth:
            line += 1
        return line

    def heading_line(self, statement: ast.stmt) -> int:
        """Like `lead_line`, but with the comments and the cell marks that stand apart above it, as a heading does."""
        line, before = self.lead_line(statement), self._previous(statement)
        floor = self.trailing_line(before) if before else line
        while line - 1 > floor and (self.is_blank(line - 1) or self._is_comment(line - 1) or self._is_mark(line - 1)):
            line -= 1
        if isinstance(before, Definition):  # Indented comments are the end of its body, or code switched off there.
            apart = range(line, self.lead_line(statement))
            line = max(
                (number + 1 for number in apart if _INDENTED_COMMENT.match(self.lines[number - 1])), default=line
            )
        marks = self.cell_marks(line, self.lead_line(statement))
        while self.is_blank(line):
            line += 1
        return marks[0] if marks else line

    def trailing_line(self, statement: ast.stmt) -> int:
        """Like `last_line`, but with the comments right below it that do not lead into other code."""
        line = last = self.last_line(statement)
        while line < len(self.lines) and self._is_comment(line + 1):
            line += 1
        return line if line == len(self.lines) or self.is_blank(line + 1) or self._is_mark(line + 1) else last

    def cell_marks(self, first: int, last: int) -> list[int]:
        """Those of these lines that start a cell of a script."""
        return list(filter(self._is_mark, range(first, last + 1)))

    def place_above(self, statement: ast.stmt) -> int:
        """The line for a new definition. If the statement opens a cell of a script, the cell before gets it."""
        statement = self._description(statement) or statement
        heading, lead = self.heading_line(statement), self.lead_line(statement)
        return heading if self.cell_marks(heading, lead) else lead

    def _description(self, statement: ast.stmt) -> ast.stmt | None:
        """A string right above a definition, and apart from the code before it, that serves as its comment."""
        text = self._previous(statement) if isinstance(statement, Definition) else None
        if not (text and is_docstring(text) and self._previous(text)):
            return None
        is_attached = end_of(text)[0] + 1 == self.lead_line(statement)
        return text if is_attached and self.is_blank(self.lead_line(text) - 1) else None

    def between(self, first: int, last: int) -> str:
        """Whole lines, with a line end after the last."""
        text = "".join(self.lines[first - 1 : last])
        return text if not text or text.endswith(("\n", "\r")) else text + self.newline

    def starts_cell(self, line: int) -> bool:
        """Whether nothing but a cell's marker, or the start of the file, comes right before this line."""
        return line == 1 or line - 1 in self.module.document.cell_markers or self._is_mark(line - 1)

    def _is_mark(self, line: int) -> bool:
        return not self.module.is_notebook and bool(_CELL_MARK.match(self.lines[line - 1]))

    def _is_comment(self, line: int) -> bool:
        document, text = self.module.document, self.lines[line - 1].lstrip()
        is_ours = line in document.cell_markers or line in document.magics or self._is_mark(line)
        return text.startswith("#") and not is_ours and not _BELONGS_TO_FILE.match(text)

    @staticmethod
    def _previous(statement: ast.stmt) -> ast.stmt | None:
        block = block_of(statement)
        place = bisect_left(block, start_of(statement), key=start_of)
        return block[place - 1] if place else None

    @cached_property
    def newline(self) -> str:
        ends = Counter(re.findall(r"\r\n|\r|\n", self.text))
        return ends.most_common(1)[0][0] if ends else "\n"

    @cached_property
    def indent(self) -> str:
        """One level."""
        blocks = (getattr(statement, "body", None) for statement in self.tree.body)
        units = Counter(self.indent_at(line_of(block[0])) for block in blocks if block)
        return next((unit for unit, _ in units.most_common() if unit), "    ")

    @cached_property
    def quote(self) -> str:
        strings = (node for node in ast.walk(self.tree) if isinstance(getattr(node, "value", None), str))
        openings = Counter(self.text[self.start(node) :][:3] for node in strings if isinstance(node, ast.Constant))
        single = sum(count for opening, count in openings.items() if opening[:1] == "'" and opening != "'''")
        double = sum(count for opening, count in openings.items() if opening[:1] == '"' and opening != '"""')
        if single == double:
            return (self.style and self.style.quote) or '"'
        return "'" if single > double else '"'

    @cached_property
    def style(self) -> Style | None:
        return configured_style(self.module.path)

    @cached_property
    def width(self) -> int:
        """How long a new line may be: what the project has set, else as long as the file's own, within reason."""
        if self.style:
            return self.style.line_length
        return min(max(88, *(len(line.rstrip()) for line in self.lines)), 120)

    @cached_property
    def words(self) -> frozenset[str]:
        used = (name for name, variable in self.module.scope.variables.items() if variable.bindings or variable.loads)
        return frozenset(re.findall(r"\w+", self.text)).union(used)

    def string(self, value: str) -> str:
        if self.quote in value or "\\" in value or not value.isprintable():
            return repr(value)
        return f"{self.quote}{value}{self.quote}"
