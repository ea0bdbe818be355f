"""Reads `# spawnfix: ignore` and `# spawnfix: ignore[SF101, SF3]` comments."""

from __future__ import annotations

import contextlib
import re
import tokenize
import warnings
from collections.abc import Iterator
from typing import NamedTuple

from spawnfix.syntax.parse import split_lines

EVERY_CODE = "SF"
_ATTEMPT = re.compile(r"#\s*spawnfix\s*:\s*ignore")
_COMMENT = re.compile(_ATTEMPT.pattern + r"(?:\s*\[([^\]#]*)\]|(?![\w-]|\s*(?:[\[(=:]|[Ss][Ff]\d)))")


class IgnoreComment(NamedTuple):
    column: int
    """Of its `#`, in characters from 1."""
    text: str
    prefixes: tuple[str, ...]
    """The beginnings of the codes that it silences. A malformed comment has none."""


def ignore_comments(text: str) -> dict[int, IgnoreComment]:
    """By line."""
    found = {}
    for token in _tokens(text) if _ATTEMPT.search(text) else ():
        if token.type == tokenize.COMMENT and (attempt := _ATTEMPT.search(token.string)):
            (line, offset), comment = token.start, token.string[attempt.start() :].rstrip()
            found[line] = IgnoreComment(offset + attempt.start() + 1, comment, _prefixes(comment))
    return found


def with_ignore_comment(text: str, line: int, code: str) -> str | None:
    """The text with this code silenced on this line. None if the line ends in a string or with a backslash."""
    lines = split_lines(text)
    content = lines[line - 1].rstrip("\r\n")
    comment = ignore_comments(text).get(line)
    listed = _COMMENT.match(content, comment.column - 1) if comment and comment.prefixes else None
    if listed and listed[1]:
        edited = f"{content[: listed.end(1)].rstrip(', ')}, {code}{content[listed.end(1) :]}"
    else:
        edited = f"{content.rstrip()}  # spawnfix: ignore[{code}]"
    lines[line - 1] = edited + lines[line - 1][len(content) :]
    new = "".join(lines)
    return new if line in ignore_comments(new) and not content.endswith("\\") else None


def _tokens(text: str) -> Iterator[tokenize.TokenInfo]:
    lines = (line.rstrip("\r\n") + "\n" for line in split_lines(text))
    # The tokenize module gives up on a few oddities that the parser accepts; the comments above them still count.
    with contextlib.suppress(tokenize.TokenError, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield from tokenize.generate_tokens(lambda: next(lines, ""))


def _prefixes(comment: str) -> tuple[str, ...]:
    lists = [EVERY_CODE if match[1] is None else match[1].upper() for match in _COMMENT.finditer(comment)]
    return tuple(word for word in re.split(r"[\s,]+", ",".join(lists)) if word.startswith(EVERY_CODE))
