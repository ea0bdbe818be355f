"""Between a file's bytes and its text, in the way that Python reads them."""

from __future__ import annotations

import tokenize

from spawnfix.rules.codes import Code


class Unreadable(Exception):
    """A file that cannot be taken as Python, or text that cannot be put back into its file."""

    def __init__(self, code: Code, message: str, line: int = 1, column: int = 1, cell: int | None = None) -> None:
        super().__init__(code, message, line, column, cell)
        self.code, self.message, self.line, self.column, self.cell = code, message, line, column, cell

    def __str__(self) -> str:
        return self.message


def decode(data: bytes) -> str:
    if (nul := data.find(b"\0")) >= 0:
        message = "file contains NUL bytes: it is binary, damaged or UTF-16, which Python cannot read; save it as UTF-8"
        raise Unreadable(Code.UNREADABLE_FILE, message, *_position(data, nul))
    encoding = _encoding(data)
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        message = f"file is not valid {encoding}; save it as UTF-8, or name its encoding in a coding line"
        raise Unreadable(Code.UNREADABLE_FILE, message, *_position(error.object, error.start)) from None
    except (LookupError, ValueError):  # a codec such as hex, which does not make text
        message = f"the coding line names '{encoding}', which is not a text encoding"
        raise Unreadable(Code.UNREADABLE_FILE, message) from None


def encode(text: str) -> bytes:
    """As an editor would save it. Where its coding line does not fit it, the result is for `decode` to refuse."""
    data = text.encode(errors="surrogatepass")
    try:
        return text.encode(_encoding(data).removesuffix("-sig"))
    except (Unreadable, LookupError, ValueError):
        return data


def encode_like(text: str, original: bytes) -> bytes:
    """`text` in the encoding of `original`. Refuses if that would alter a byte of the text that they share."""
    encoding = _encoding(original)
    try:
        if decode(original).encode(encoding) != original:  # cp932 spells some signs in two ways
            raise Unreadable(
                Code.UNREADABLE_FILE, f"saving it as {encoding} would change other bytes; save it as UTF-8"
            )
        data = text.encode(encoding)
    except UnicodeError as error:
        raise Unreadable(Code.UNREADABLE_FILE, f"the new text cannot be written as {encoding}: {error}") from None
    if decode(data) != text:
        raise Unreadable(Code.UNREADABLE_FILE, f"the new text would no longer be read as {encoding}")
    return data


def _encoding(data: bytes) -> str:
    # Python's parser, unlike `tokenize`, accepts a byte that is not UTF-8 in or above the coding line.
    lines = (line.decode(errors="replace").encode() for line in data.splitlines(keepends=True))
    try:
        return tokenize.detect_encoding(lambda: next(lines, b""))[0]
    except SyntaxError as error:
        raise Unreadable(Code.UNREADABLE_FILE, f"the coding line does not fit the file: {error.msg}") from None
    except LookupError:  # From Python 3.14, `tokenize` tries the codec.
        raise Unreadable(Code.UNREADABLE_FILE, "the coding line names a codec that is not a text encoding") from None


def _position(data: bytes, offset: int) -> tuple[int, int]:
    lines = (data[:offset] + b".").splitlines()
    return len(lines), len(lines[-1].decode(errors="replace"))
