"""What only the tokens tell about a text's lines. Lines count from 1."""

from __future__ import annotations

import io
import re
import tokenize
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

_FORMATTER_SWITCH = re.compile(r"#\s*fmt:\s*(on|off)\b")


def _tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    return tokenize.generate_tokens(io.StringIO(text, newline=None).readline)


def lines_in_strings(text: str) -> set[int]:
    """The lines that start inside a string, where an indent would become a part of it."""
    found: set[int] = set()
    opened: list[int] = []
    for token in _tokens(text):
        kind = tokenize.tok_name[token.type]
        if kind.endswith("STRING_START"):
            opened.append(token.start[0])
        elif kind.endswith(("STRING", "STRING_END")):
            found.update(range((token.start[0] if kind == "STRING" else opened.pop()) + 1, token.end[0] + 1))
    return found


def comments(text: str) -> dict[int, str]:
    return {token.start[0]: token.string.strip() for token in _tokens(text) if token.type == tokenize.COMMENT}


class Continuation(NamedTuple):
    """A line that starts inside brackets."""

    line: int
    column: int
    opened: int
    """The line of the innermost bracket."""
    aligned: int | None
    """The column of the code that follows that bracket. None if the bracket ends its line."""
    follows: int
    """The last line before it that starts directly in that bracket, or else has the bracket."""


@dataclass
class _Bracket:
    opened: int
    latest: int
    aligned: int | None = None


def continuations(text: str) -> Iterator[Continuation]:
    brackets: list[_Bracket] = []
    in_strings, last_line = lines_in_strings(text), 0
    for token in _tokens(text):
        line, column = token.start
        if token.type == tokenize.NL:
            continue
        if brackets and line > last_line and line not in in_strings:
            inner = brackets[-1]
            yield Continuation(line, column, inner.opened, inner.aligned, inner.latest)
            inner.latest = line
        elif (
            brackets and brackets[-1].aligned is None and brackets[-1].opened == line and token.type != tokenize.COMMENT
        ):
            brackets[-1].aligned = column
        last_line = token.end[0]
        if token.type == tokenize.OP and token.string in "([{":
            brackets.append(_Bracket(line, line))
        elif token.type == tokenize.OP and token.string in ")]}" and brackets:
            brackets.pop()


def formattable_lines(text: str) -> Iterator[range]:
    """The lines of each simple statement and of each block's header, except those after `# fmt: off`."""
    first, is_on = 0, True
    for token in _tokens(text):
        if token.type == tokenize.COMMENT:
            switch = _FORMATTER_SWITCH.match(token.string)
            is_on = switch[1] == "on" if switch else is_on
        elif token.type == tokenize.NEWLINE:
            if is_on and first:
                yield range(first, token.start[0] + 1)
            first = 0
        elif token.type not in (tokenize.NL, tokenize.INDENT, tokenize.DEDENT):
            first = first or token.start[0]
