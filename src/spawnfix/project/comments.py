"""Reads `# spawnfix: ignore` and `# spawnfix: ignore[SF101, SF3]` comments."""

from __future__ import annotations

import contextlib
import re
import tokenize
import warnings

from spawnfix.syntax.parse import split_lines

_MENTION = re.compile(r"spawnfix\s*:\s*ignore")
_COMMENT = re.compile(r"#\s*spawnfix\s*:\s*ignore(?:\s*\[([^\]#]*)\]|(?![\w-]|\s*(?:[\[(=:]|[Ss][Ff]\d)))")


def ignore_comments(text: str) -> dict[int, tuple[str, ...]]:
    """The prefixes of the codes that each line silences. A malformed comment silences nothing."""
    if not _MENTION.search(text):
        return {}
    lines = (line.rstrip("\r\n") + "\n" for line in split_lines(text))
    found = {}
    # The tokenize module gives up on a few oddities that the parser accepts; the comments above them still count.
    with contextlib.suppress(tokenize.TokenError, SyntaxError), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        for token in tokenize.generate_tokens(lambda: next(lines, "")):
            if token.type == tokenize.COMMENT and (prefixes := _prefixes(token.string)):
                found[token.start[0]] = prefixes
    return found


def _prefixes(comment: str) -> tuple[str, ...]:
    lists = ["SF" if match[1] is None else match[1].upper() for match in _COMMENT.finditer(comment)]
    return tuple(word for word in re.split(r"[\s,]+", ",".join(lists)) if word.startswith("SF"))
