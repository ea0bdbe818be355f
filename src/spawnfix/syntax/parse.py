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


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        try:
            return ast.parse(text)
        except SyntaxError:
            if (masked := mask_async(text)) == text:
                raise
        tree = ast.parse(masked)
    for node in ast.walk(tree):
        if isinstance(node, ast.keyword) and node.arg == _STAND_IN:
            node.arg = "async"
    return tree


def mask_async(text: str) -> str:
    """With another word of the same length for each `async=`, which Python 3.6 allows, as in `x.cuda(async=True)`."""
    if not re.search(r"\basync\s*=", text):
        return text
    lines = split_lines(text)
    tokens = tokenize.generate_tokens((line.rstrip("\r\n") + "\n" for line in lines.copy()).__next__)
    with suppress(SyntaxError, tokenize.TokenError):
        for token, following in pairwise(tokens):
            if (token.string, following.string) == ("async", "="):
                row, column = token.start
                lines[row - 1] = lines[row - 1][:column] + lines[row - 1][column:].replace("async", _STAND_IN, 1)
    return "".join(lines)


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, and like the parser, it does not break at a form feed."""
    return io.StringIO(text, newline="").readlines()
