"""Makes plain text of a pasted traceback, and reads its frames in the formats of Python, IPython, pytest and Rich."""

from __future__ import annotations

import codecs
import html
import re

from spawnfix.runtime.frames import Frame

_COLOUR = re.compile(r"(?:\x1b|\\x1b|\\u001b|\\033|\^\[|[\u2190\u241b\ufffd])\[[\d;]*[mK]")
_QUOTES = str.maketrans("\u2018\u2019\u201c\u201d\xa0\u2502", "''\"\"  ")
_FRAME = re.compile(
    r"""File\ "(?P<quoted>[^"\n]{0,500})",\s+line\s+(?P<line>\d{1,8})
      | File\ (?P<named>[^\n"]{1,500}?\.pyw?):(?P<named_line>\d{1,8})
      | (?<!\S)(?P<bare>\S{1,500}?\.pyw?)(?::(?P<bare_line>\d{1,8}):?)?\s{1,200}in\s{1,200}(?=[\w<])
      | ^(?P<last>\S{1,500}?\.pyw?):(?P<last_line>\d{1,8}):\ (?:\w+)?$
      | Cell\ In\ ?\[\d+\] | <ipython-input-[\w-]+>\ in""",
    re.VERBOSE | re.MULTILINE,
)
_MARKED_LINE = re.compile(r"(?:-+>|\u2771|(?<=\n  )>) +(\d{1,8}) (.*)")


def clean(data: bytes) -> str:
    text = html.unescape(re.sub(r"&#\d{8,}", "", _decode(data)))
    text = _COLOUR.sub("", text).translate(_QUOTES)
    text = re.sub(r"\r\n?|<br ?/?>", "\n", text)
    return re.sub(r"\\{1,4}(?=['\"<>])", "", text)


def _decode(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode("utf-16", "replace")
    # UTF-16 without its mark, as when PowerShell appends to a file: what matters here is ASCII.
    return data.replace(b"\0", b"").decode("utf-8-sig", "replace")


def read_frames(text: str) -> list[tuple[int, Frame]]:
    """Each frame with its offset in the text."""
    matches = list(_FRAME.finditer(text))
    frames = []
    for match, end in zip(matches, [*(each.start() for each in matches[1:]), len(text)], strict=False):
        file = match["quoted"] or match["named"] or match["bare"] or match["last"] or ""
        line = int(match["line"] or match["named_line"] or match["bare_line"] or match["last_line"] or 0)
        below = text[match.end() : min(end, match.end() + 3000)]
        if marked := _MARKED_LINE.search(below):
            line, source = int(marked[1]), marked[2]
        else:
            source = below.partition("\n")[2].partition("\n")[0]
        frames.append((match.start(), Frame(file, line, source.strip())))
    return frames
