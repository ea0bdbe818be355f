"""Refuses, before the parser sees it, what would exhaust its memory or its stack."""

from __future__ import annotations

import contextlib
import itertools
import re
import sys
import warnings

from spawnfix.project.text import Unreadable
from spawnfix.rules.codes import Code

MEGABYTE = 1_000_000
MAX_CODE_BYTES = 20 * MEGABYTE
MAX_NOTEBOOK_BYTES = 200 * MEGABYTE
MAX_TOKENS = 1_000_000
"""Parsing takes 400 to 900 bytes of memory a token."""

_SAFE_CHAIN = 10_000
# Close enough for counting: a string, a comment, a word or any other sign.
_TOKEN = r"""(?s)("{3}|'{3}|"|').*?(?:(?<![^\\]\\)\1|\Z)|#[^\r\n]*|\w+|[^ \t\r]"""


def check_size(size: int, notebook: bool) -> None:
    what, limit = ("notebook", MAX_NOTEBOOK_BYTES) if notebook else ("code", MAX_CODE_BYTES)
    if size > limit:
        raise Unreadable(
            Code.OVER_LIMIT, f"{what} is {size / MEGABYTE:.1f} MB, over the limit of {limit // MEGABYTE} MB"
        )


def check_tokens(text: str) -> None:
    if len(text) > MAX_TOKENS and next(itertools.islice(re.finditer(_TOKEN, text), MAX_TOKENS, None), None):
        raise Unreadable(Code.OVER_LIMIT, f"code is over the limit of {MAX_TOKENS:,} tokens")


def check_chains(text: str) -> None:
    """Raises RecursionError, as newer parsers do, for a chain like `a + b + ...` that would crash Python 3.10's."""
    if sys.version_info < (3, 11) and sum(map(text.count, ".([+-*/%@&|^<>")) > _SAFE_CHAIN:
        import symtable

        with contextlib.suppress(SyntaxError), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            symtable.symtable(text, "", "exec")
