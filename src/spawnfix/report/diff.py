"""Changes as a patch in git's format. It works on bytes, so that it applies whatever the encoding and line ends."""

from __future__ import annotations

import io
import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from spawnfix.project.documents import is_notebook
from spawnfix.project.notebooks.notebook import python_sources
from spawnfix.project.roots import install_folder
from spawnfix.report.matching import LineMatcher
from spawnfix.report.paths import relative_path
from spawnfix.report.spans import Span, printable
from spawnfix.results import Change

_CONTEXT = 3
_NEEDS_QUOTING = re.compile(rb'[\x00-\x1f\x7f"\\]')
_STYLES = {"+": "green", "-": "red", "@": "cyan", "\\": "dim"}


def format_diff(changes: Sequence[Change], cwd: Path, *, by_cell: bool = False) -> bytes:
    """A patch for `git apply`, with paths from the top of the repository as in `git diff`, else from `cwd`.

    `by_cell` shows a notebook's code in place of its JSON. That is for reading, and does not apply.
    """
    # git refuses to patch through a symbolic link, so the patch names the file that `apply` would write to.
    paths = [change.path.resolve() for change in changes]
    base = _base(paths, cwd)
    names = [os.fsencode(relative_path(path, base)) for path in paths]
    diffs = (_file_diff(change, name, by_cell) for change, name in zip(changes, names, strict=True))
    return b"".join(line for diff in diffs for line in diff)


def diff_spans(diff: bytes) -> Iterator[Span]:
    """A patch as a terminal should show it."""
    in_header = False
    for line in _split(diff):
        text = printable(line.decode(errors="replace").removesuffix("\n").removesuffix("\r"))
        in_header = text.startswith("diff ") or (in_header and not text.startswith("@@"))
        if not text.startswith("diff "):  # the next two lines say the same
            yield text, "bold" if in_header else _STYLES.get(text[:1], "")
            yield "\n", ""


def _base(paths: Sequence[Path], cwd: Path) -> Path:
    """The folder that the patch names its files from. It must hold them all, since git takes no `..`."""
    # A package's own repository knows nothing of where it is installed.
    here = next(map(install_folder, paths), None) or _repository(cwd) or cwd
    if all(path.is_relative_to(here) for path in paths):
        return here
    there = Path(os.path.commonpath([path.parent for path in paths]))
    return _repository(there) or there


def _repository(folder: Path) -> Path | None:
    return next((above for above in (folder, *folder.parents) if os.path.exists(above / ".git")), None)


def _file_diff(change: Change, name: bytes, by_cell: bool) -> Iterator[bytes]:
    if change.before == change.after:
        return
    old_name, new_name = _quoted(b"a/" + name), _quoted(b"b/" + name)
    yield b"diff --git %s %s\n" % (old_name, new_name)
    if change.before is None:
        yield b"new file mode 100644\n"
        old_name = b"/dev/null"
    if not change.before and not change.after:
        return
    for marker, label in ((b"---", old_name), (b"+++", new_name)):
        yield b"%s %s%s\n" % (marker, label, b"\t" if b" " in label else b"")  # the tab says where the name ends
    if by_cell and change.before and is_notebook(change.path.name):
        after = python_sources(change.after)
        for number, before in python_sources(change.before).items():
            old, new = (f"{code}\n".encode(errors="backslashreplace") for code in (before, after[number]))
            yield from _hunks(old, new, b" cell %d" % number)
    else:
        yield from _hunks(change.before or b"", change.after)


def _hunks(before: bytes, after: bytes, heading: bytes = b"") -> Iterator[bytes]:
    old, new = _split(before), _split(after)
    for hunk in LineMatcher(old, new).get_grouped_opcodes(_CONTEXT):
        yield b"@@ -%s +%s @@%s\n" % (_range(hunk[0][1], hunk[-1][2]), _range(hunk[0][3], hunk[-1][4]), heading)
        for tag, old_start, old_stop, new_start, new_stop in hunk:
            yield from _marked(b" " if tag == "equal" else b"-", old[old_start:old_stop])
            if tag != "equal":
                yield from _marked(b"+", new[new_start:new_stop])


def _split(data: bytes) -> list[bytes]:
    """Lines as git sees them: a lone carriage return ends none."""
    return io.BytesIO(data).readlines()


def _marked(marker: bytes, lines: Sequence[bytes]) -> Iterator[bytes]:
    for line in lines:
        yield marker + line + (b"" if line.endswith(b"\n") else b"\n\\ No newline at end of file\n")


def _range(start: int, stop: int) -> bytes:
    length = stop - start
    return b"%d" % stop if length == 1 else b"%d,%d" % (start + 1 if length else start, length)


def _quoted(name: bytes) -> bytes:
    escaped = _NEEDS_QUOTING.sub(lambda match: b"\\%03o" % ord(match[0]), name)
    return name if escaped == name else b'"%s"' % escaped
