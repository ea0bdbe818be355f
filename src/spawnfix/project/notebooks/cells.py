"""One notebook cell as plain Python, line for line, and the way back.

    %%time                      get_ipython().magic("spawnfix-5c1b0e2f7a")
    files = !ls                 files = get_ipython().magic("spawnfix-03d9a6e4b1")
    %time train(files)          train(files)  # spawnfix-e87f21c0d4

A placeholder is named after what it hides, so it can be moved or indented and still be restored.
"""

from __future__ import annotations

import hashlib
import re
from typing import Literal, NamedTuple

from spawnfix.project.limits import check_chains
from spawnfix.project.syntax_errors import PARSE_ERRORS, explain
from spawnfix.project.text import Unreadable
from spawnfix.rules.codes import Code
from spawnfix.syntax.parse import parse

_RUNS_PYTHON = "time|timeit|prun|memit|capture|debug"
_TARGETS = r"(?:[\w.,:()* \t]|\[[^\]=#]*\])+=[ \t]*"
_MAGIC = re.compile(rf"({_TARGETS}(?=!(?!=)|%[^\W\d])|(?=[%!?,;/]))")
_HELP = re.compile(r"[\w*.\[\]'\"-]+\?\??\s*(?:#.*)?$")
_WRAPPER = re.compile(r"%(?:time|timeit|prun|memit)(?:\s+-[nrpslTD]\s*\S+|\s+-[-a-z]+)*\s+(?=[^\s#])")
_AUTOMATIC = re.compile(
    r"(?:autoreload|cat|cd|conda|config|cp|env|history|load|load_ext|ll|ls|matplotlib|mkdir|mv|pip|pylab|reset|rm"
    r"|rmdir|run|store|time|timeit|uv|who|whos)\s+[^\s=(,]"
)
_TOKEN = re.compile(r"""\\.?|\"\"\"|'''|["'#()\[\]{}]""")


class Mask(NamedTuple):
    """What stands behind one placeholder."""

    key: str
    original: str
    kind: Literal["line", "verbatim", "header", "wrapper"]
    """line: a magic that can be indented. verbatim: a line that cannot. header: a `%%` line, which must come first.
    wrapper: `%time` and its like, whose statement stays visible."""
    cut: tuple[int, int] = (0, 0)
    """For a wrapper, the columns that were taken out."""


class Cell:
    """`lines` is the cell as Python. A cell that is not valid is masked whole, and `problem` says why."""

    def __init__(self, source: str, tag: str) -> None:
        self.tag = tag
        self.problem: Unreadable | None = None
        self.masks: dict[int, Mask] = {}
        self.margin = ""
        self._original = re.split(r"\r\n?|\n", source)
        self.lines = list(self._original)
        if _failure(self.lines) is None:
            return
        self._dedent()
        self._mask_magics(self._mask_headers())
        if self._is_automatic_magic():
            self._mask_from(0)
        elif problem := _failure(self.lines):
            column = self.saved_column(problem.line, problem.column)
            self.problem = Unreadable(problem.code, problem.message, problem.line, column)
            self._mask_from(0)

    def saved_column(self, line: int, column: int) -> int:
        """The column in the cell as saved of a place in `lines`."""
        mask = self.masks.get(line - 1)
        start, end = mask.cut if mask else (0, 0)
        return column + len(self.margin) + (end - start if column > start else 0)

    def restore(self, lines: list[str], masks: dict[str, Mask]) -> list[str]:
        """The lines to save for an edited form of this cell. `masks` are the whole notebook's, by key."""
        headers, body = [], []
        for line in lines:
            found = re.search(rf"{self.tag}-[0-9a-f]{{10}}", line)
            mask = masks.get(found[0]) if found else None
            indent = _indent(line)
            if mask is None:
                body.append(self.margin + line if line.strip() else line)
            elif mask.kind == "header":
                headers.append(self.margin + mask.original.lstrip())
            elif mask.kind == "verbatim":
                body.append(mask.original)
            elif mask.kind == "line":
                body.append(self.margin + indent + mask.original.lstrip())
            else:
                body.append(self.margin + indent + _rewrap(line.lstrip().removesuffix(f"  # {mask.key}"), mask))
        blanks = next((n for n, line in enumerate(lines) if line.strip()), 0)
        saved = [*body[:blanks], *headers, *body[blanks:]]
        # Reading it again shows an edit that IPython would take otherwise, such as code added to a %%bash cell.
        if _content(Cell("\n".join(saved), self.tag).lines) != _content(lines):
            raise Unreadable(Code.DAMAGED_NOTEBOOK, "the edit cannot be put back among the magics of this cell")
        return saved

    def _dedent(self) -> None:
        """IPython accepts a cell that is indented as a whole."""
        indents = [_indent(line) for line in self.lines if line.strip()]
        if indents and all(indent.startswith(indents[0]) for indent in indents):
            self.margin = indents[0]
            self.lines = [line.removeprefix(self.margin) if line.strip() else line for line in self.lines]

    def _mask_headers(self) -> int:
        """Mask the `%%` lines, and a body in another language. Returns the index at which Python starts."""
        for index, line in enumerate(self.lines):
            if re.match(rf"%%(?:{_RUNS_PYTHON})(?:\s|$)", line):
                self._mask(index, "header")
            elif line.startswith("%%"):
                self._mask_from(index)
                break
            elif line.strip():
                return index
        return len(self.lines)

    def _mask_magics(self, index: int) -> None:
        scanner = _Scanner()
        while index < len(self.lines):
            line = self.lines[index]
            indent = _indent(line)
            magic = _MAGIC.match(line, len(indent))
            if not scanner.between_statements or not (magic or _HELP.match(line, len(indent))):
                scanner.read(line)
            elif not (magic and self._unwrap(index, magic.end())):
                self._mask(index, "line", line[: magic.end()] if magic else indent)
                while line.endswith("\\") and index + 1 < len(self.lines):
                    index += 1
                    line = self.lines[index]
                    self._mask(index, "verbatim", indent)
            index += 1

    def _unwrap(self, index: int, start: int) -> bool:
        line = self.lines[index]
        wrapper = _WRAPPER.match(line, start)
        if not wrapper:
            return False
        statement = line[:start] + line[wrapper.end() :]
        if _failure([statement.lstrip()]):
            return False
        key = self._key("wrapper", line.lstrip()[: wrapper.end() - len(_indent(line))])
        self.masks[index] = Mask(key, line, "wrapper", wrapper.span())
        self.lines[index] = f"{statement}  # {key}"
        return True

    def _is_automatic_magic(self) -> bool:
        """IPython takes `pip install x` without its `%` when that is all that the cell holds."""
        lines = _content(self.lines)
        return len(lines) == 1 and bool(_AUTOMATIC.match(lines[0])) and _failure(lines) is not None

    def _mask_from(self, start: int) -> None:
        for index in range(start, len(self.lines)):
            self._mask(index, "verbatim")

    def _mask(self, index: int, kind: Literal["line", "verbatim", "header"], before: str = "") -> None:
        original = self._original[index]
        key = self._key(kind, original if kind == "verbatim" else original.lstrip())
        self.masks[index] = Mask(key, original, kind)
        self.lines[index] = f'{before}get_ipython().magic("{key}")'

    def _key(self, kind: str, hidden: str) -> str:
        return f"{self.tag}-{hashlib.sha256(ascii((kind, hidden)).encode()).hexdigest()[:10]}"


class _Scanner:
    """Follows strings, brackets and backslashes: a line that starts with `%` inside one of them is Python."""

    def __init__(self) -> None:
        self._quote = ""
        self._depth = 0
        self._continued = False

    @property
    def between_statements(self) -> bool:
        return not (self._quote or self._depth > 0 or self._continued)

    def read(self, line: str) -> None:
        self._continued = False
        position = 0
        while match := _TOKEN.search(line, position):
            token, position = match[0], match.end()
            if token[0] == "\\":
                self._continued = token == "\\"
            elif self._quote:
                if token.startswith(self._quote):
                    position = match.start() + len(self._quote)
                    self._quote = ""
            elif token == "#":
                break
            elif token[0] in "\"'":
                self._quote = token
            else:
                self._depth += 1 if token in "([{" else -1


def _rewrap(statement: str, mask: Mask) -> str:
    start, end = mask.cut
    targets = mask.original[:start].lstrip()
    return targets + mask.original[start:end] + statement.removeprefix(targets)


def _indent(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def _content(lines: list[str]) -> list[str]:
    return sorted(line for line in lines if line.strip())


def _failure(lines: list[str]) -> Unreadable | None:
    text = "\n".join(lines) + "\n"
    try:
        check_chains(text)
        parse(text)
    except PARSE_ERRORS as error:
        return explain(error, text)
    return None
