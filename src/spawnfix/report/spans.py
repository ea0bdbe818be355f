"""Text in pieces, each with a style, so that one layout serves both terminals and pipes."""

from __future__ import annotations

import re
from collections.abc import Iterable

Span = tuple[str, str]
"""Text, and a style as rich names it ("" for none)."""

# Control codes, line separators, and the marks that make a terminal show text in another order than it has.
_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(spans: Iterable[Span]) -> str:
    return "".join(text for text, _ in spans)


def printable(text: str) -> str:
    """Escape what would break the line or steer the terminal. File names and source code may hold anything."""
    return _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), text)
