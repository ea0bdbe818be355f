"""Between a file's bytes and its lines, in the way that Python reads them."""

from __future__ import annotations

import codecs
import re
from collections.abc import Callable, Sequence
from typing import TypeVar

from spawnfix.syntax.parse import split_lines

T = TypeVar("T")

_CODING = re.compile(rb"(?:[ \t\f]*(?:#[^\r\n]*)?(?:\r\n?|\n))??[ \t\f]*#[^\r\n]*?coding[:=][ \t]*([-\w.]+)")
_WIDE_BOMS = (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE, codecs.BOM_UTF32_BE)


class Unreadable(Exception):
    """A file that cannot be taken as Python, or text that cannot be put back into its file."""

    def __init__(self, code: str, message: str, line: int = 1, column: int = 1, cell: int | None = None) -> None:
        super().__init__(code, message, line, column, cell)
        self.code, self.message, self.line, self.column, self.cell = code, message, line, column, cell

    def __str__(self) -> str:
        return self.message


def decode(data: bytes) -> str:
    if data.startswith(_WIDE_BOMS):
        raise Unreadable("SF902", "file is saved as UTF-16 or UTF-32, which Python cannot read; save it as UTF-8")
    if (nul := data.find(b"\0")) >= 0:
        raise Unreadable("SF902", "file contains NUL bytes: it is binary or damaged", *_position(data, nul))
    encoding = _encoding(data)
    data = data.removeprefix(codecs.BOM_UTF8)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        message = f"file is not valid {encoding}; save it as UTF-8, or name its encoding in a coding line"
        raise Unreadable("SF902", message, *_position(data, error.start)) from None
    except (LookupError, ValueError):  # a codec such as hex, which does not make text
        raise Unreadable("SF902", f"the coding line names '{encoding}', which is not a text encoding") from None


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of `original`, with the very bytes of each line that they share."""
    encoding = _encoding(original)
    body = original.removeprefix(codecs.BOM_UTF8)
    old_text = body.decode(encoding)
    try:
        data = text.encode(encoding)
        old_lines, old_bytes = split_lines(old_text), body.splitlines(keepends=True)
        if old_text.encode(encoding) != body and len(old_lines) == len(old_bytes):  # cp932 spells some signs two ways
            data = b"".join(keep_unchanged(old_lines, old_bytes, split_lines(text), lambda line: line.encode(encoding)))
    except UnicodeError as error:
        raise Unreadable("SF902", f"the new text cannot be written as {encoding}: {error}") from None
    data = original[: len(original) - len(body)] + data
    if decode(data) != text:
        raise Unreadable("SF902", f"the new text would no longer be read as {encoding}")
    return data


def keep_unchanged(old: Sequence[str], saved: Sequence[T], new: Sequence[str], save: Callable[[str], T]) -> list[T]:
    """The saved form of each `new` line: from `saved`, which is parallel to `old`, or for a changed line by `save`."""
    from difflib import SequenceMatcher

    result: list[T] = []
    for kind, old_start, old_end, new_start, new_end in SequenceMatcher(None, old, new).get_opcodes():
        result += saved[old_start:old_end] if kind == "equal" else map(save, new[new_start:new_end])
    return result


def _encoding(data: bytes) -> str:
    match = _CODING.match(data.removeprefix(codecs.BOM_UTF8))
    if not match:
        return "utf-8"
    name = match[1].decode()
    # Python drops a suffix from these names, for the sake of Emacs's `utf-8-unix`.
    known = re.fullmatch(r"(utf-8)(?:-.*)?|(latin-1|iso-8859-1|iso-latin-1)(?:-.*)?", name.lower().replace("_", "-"))
    try:
        encoding = ("utf-8" if known[1] else "latin-1") if known else codecs.lookup(name).name
    except LookupError:
        raise Unreadable("SF902", f"the coding line names an unknown encoding, '{name}'") from None
    if data.startswith(codecs.BOM_UTF8) and encoding != "utf-8":
        raise Unreadable("SF902", f"file starts with a UTF-8 byte order mark, but its coding line says '{name}'")
    return encoding


def _position(data: bytes, offset: int) -> tuple[int, int]:
    lines = (data[:offset] + b".").splitlines()
    return len(lines), len(lines[-1].decode(errors="replace"))
