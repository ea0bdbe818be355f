"""Python text as the parser sees it."""

from __future__ import annotations

import ast
import io
import re
import tokenize
import warnings
from contextlib import suppress
from itertools import pairwise

_STAND_IN = "aSYNc"
_BLANK = (tokenize.NL, tokenize.COMMENT)


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except SyntaxError:
            if (masked := mask_async(text)) == text:
                raise
        tree = ast.parse(masked)
    for node in (node for node in ast.walk(tree) if not isinstance(node, ast.Constant)):
        for field, value in ast.iter_fields(node):
            if isinstance(value, str):
                setattr(node, field, value.replace(_STAND_IN, "async"))
        if isinstance(node, ast.Global | ast.Nonlocal):
            node.names = [name.replace(_STAND_IN, "async") for name in node.names]
    return tree


def mask_async(text: str) -> str:
    """With a word of the same length wherever `async` is a name, as Python 3.6 allows in `x.cuda(async=True)`."""
    if not re.search(r"\basync\b(?!\s+(?:def|for|with)\b)", text):
        return text
    lines = split_lines(text)
    tokens = tokenize.generate_tokens((line.rstrip("\r\n") + "\n" for line in lines.copy()).__next__)
    with suppress(SyntaxError, tokenize.TokenError):
        for token, following in pairwise(token for token in tokens if token.type not in _BLANK):
            if token[:2] == (tokenize.NAME, "async") and following.string not in ("def", "for", "with"):
                row, column = token.start
                lines[row - 1] = lines[row - 1][:column] + lines[row - 1][column:].replace("async", _STAND_IN, 1)
    return "".join(lines)


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, and like the parser, it does not break at a form feed."""
    return io.StringIO(text, newline="").readlines()
