"""What is kept between runs: for each project its scans by content, its last findings, and answers about its packages.

A file is a checksum line, then its body. The checksum also covers the code that made the body, so a file that is stale
and one that is damaged are both taken as empty.
"""

from __future__ import annotations

import contextlib
import functools
import hashlib
import itertools
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from spawnfix._version import __version__
from spawnfix.project.documents import is_notebook

MAX_FOLDER_BYTES = 200_000_000
MAX_FOLDER_FILES = 400
SPARE_ENTRIES = 200
"""Entries kept though the last run had no use for them: an edit may be undone, or a branch switched back."""
_SUFFIX = ".spawnfix"


def key_for(path: str, data: bytes) -> bytes:
    return hashlib.sha256(data).hexdigest()[:32].encode() + (b"n" if is_notebook(path) else b"p")


def open_cache(root: Path) -> Cache | None:
    """None for a user who has no home folder, as in some containers."""
    if chosen := os.environ.get("SPAWNFIX_CACHE_DIR"):
        return Cache(Path(chosen), root)
    import platformdirs

    try:
        folder = platformdirs.user_cache_path("spawnfix", appauthor=False)
    except (OSError, RuntimeError):
        return None
    return Cache(folder, root) if folder.is_absolute() else None


@dataclass(frozen=True)
class CacheFile:
    """Never raises for a file or folder that cannot be read or written."""

    path: Path

    def read(self) -> bytes:
        with contextlib.suppress(OSError), self.path.open("rb") as file:
            checksum, body = file.readline(100), file.read()
            if checksum == _checksum(body):
                return body
        return b""

    def touch(self) -> None:
        """The folder is pruned by last use."""
        with contextlib.suppress(OSError):
            os.utime(self.path)

    def write(self, body: bytes) -> None:
        staged = self.path.with_name(f"{os.urandom(8).hex()}{_SUFFIX}")  # if it is left behind, it is pruned in time
        try:
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with staged.open("xb") as file:
                file.writelines((_checksum(body), body))
            staged.replace(self.path)
            _prune(self.path.parent)
        except OSError:
            with contextlib.suppress(OSError):
                staged.unlink()


class Cache:
    """The file of scans has a line for each entry: its key, a space and JSON."""

    def __init__(self, folder: Path, root: Path) -> None:
        name = hashlib.sha256(os.fsencode(root) + sys.version.encode()).hexdigest()[:32]
        self.scans = CacheFile(folder / f"{name}.scans{_SUFFIX}")
        self.findings = CacheFile(folder / f"{name}.findings{_SUFFIX}")
        self.answers = CacheFile(folder / f"{name}.answers{_SUFFIX}")
        lines = (line.partition(b" ") for line in self.scans.read().splitlines())
        self.entries = {key: value for key, _, value in lines}

    def save(self, used: Mapping[bytes, bytes]) -> None:
        if used.keys() <= self.entries.keys():
            self.scans.touch()
            return
        spare = itertools.islice((item for item in self.entries.items() if item[0] not in used), SPARE_ENTRIES)
        self.scans.write(b"\n".join(map(b" ".join, itertools.chain(used.items(), spare))))


def _prune(folder: Path) -> None:
    files = [(file.stat(), file) for file in folder.glob(f"*{_SUFFIX}")]
    files.sort(key=lambda item: item[0].st_mtime, reverse=True)
    total = 0
    for count, (status, file) in enumerate(files):
        total += status.st_size
        if count and (count >= MAX_FOLDER_FILES or total > MAX_FOLDER_BYTES):
            file.unlink(missing_ok=True)


def _checksum(body: bytes) -> bytes:
    digest = hashlib.sha256(_code_version())
    digest.update(body)
    return digest.hexdigest().encode() + b"\n"


@functools.cache
def _code_version() -> bytes:
    """The version alone would miss an install from a later commit."""
    package = Path(__file__).parents[1]
    digest = hashlib.sha256(f"{__version__} {sys.version}".encode())
    for file in sorted([*package.rglob("*.py"), *package.rglob("*.toml")]):
        digest.update(file.read_bytes())
    return digest.digest()
