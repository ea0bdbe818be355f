"""Python text as the parser sees it."""

from __future__ import annotations

import ast
import io
import warnings


def parse(text: str) -> ast.Module:
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return ast.parse(text)


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Unlike `str.splitlines`, and like the parser, it does not break at a form feed."""
    return io.StringIO(text, newline="").readlines()
