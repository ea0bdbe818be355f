"""The findings that a project has accepted for now, in a JSON file. docs/ci.md describes the format."""

from __future__ import annotations

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, TypeVar

from spawnfix.results import Change, Finding, SpawnfixError

T = TypeVar("T")

FORMAT_VERSION = 1
"""Goes up when a key is removed or changes its meaning, and when anchors are made in another way."""


class Entry(NamedTuple):
    path: Path
    code: str
    anchor: str

    @classmethod
    def of(cls, finding: Finding) -> Entry:
        return cls(finding.location.path, finding.code, finding.anchor)


@dataclass(frozen=True)
class Baseline:
    counts: Counter[Entry] = field(default_factory=Counter)
    data: bytes | None = None
    """The file as it was read."""

    def split(self, items: Iterable[T], entry_of: Callable[[T], Entry]) -> tuple[list[T], list[T]]:
        """The new items and the accepted ones. Where there are more alike than it counts, the last are the new."""
        left = self.counts.copy()
        new: list[T] = []
        accepted: list[T] = []
        for item in items:
            if left and left[entry := entry_of(item)]:
                left[entry] -= 1
                accepted.append(item)
            else:
                new.append(item)
        return new, accepted


def read_baseline(file: Path) -> Baseline:
    try:
        data = file.read_bytes()
        content = json.loads(data)
    except FileNotFoundError:
        raise SpawnfixError(f"{file}: there is no such baseline; `spawnfix check --write-baseline` makes it") from None
    except OSError as error:
        raise SpawnfixError(f"{file}: the baseline cannot be read: {error.strerror}") from None
    except (ValueError, RecursionError) as error:
        raise SpawnfixError(f"{file}: the baseline is not valid JSON: {error}") from None
    match content:
        case {"spawnfix_baseline": version, "findings": list(entries)} if version == FORMAT_VERSION:
            counts: Counter[Entry] = Counter()
            for entry in entries:
                counts.update(_counted(entry, file))
            return Baseline(counts, data)
        case {"spawnfix_baseline": version} if version != FORMAT_VERSION:
            raise SpawnfixError(f"{file}: the baseline has format {version!r}; this spawnfix reads {FORMAT_VERSION}")
    raise SpawnfixError(f"{file}: is not a baseline: it needs the keys 'spawnfix_baseline' and 'findings'")


def _counted(entry: object, file: Path) -> dict[Entry, int]:
    match entry:
        case {"path": str(path), "code": str(code), "anchor": str(anchor), "count": int(count)} if count > 0:
            return {Entry(Path(os.path.normpath(file.parent / path)), code, anchor): count}
    raise SpawnfixError(f"{file}: an entry needs 'path', 'code', 'anchor' and a 'count' above 0, but is {entry!r}")


def baseline_change(file: Path, old: Baseline, counts: Counter[Entry]) -> Change:
    """The entries are sorted and have a line each, so that two branches' changes merge."""
    try:
        rows = sorted((Path(os.path.relpath(each.path, file.parent)).as_posix(), each) for each in counts)
    except ValueError:
        raise SpawnfixError(f"{file}: the baseline must be on the same drive as the project") from None
    entries = ({"path": path, "code": each.code, "anchor": each.anchor, "count": counts[each]} for path, each in rows)
    lines = ",".join(f"\n    {json.dumps(entry)}" for entry in entries)
    text = f'{{\n  "spawnfix_baseline": {FORMAT_VERSION},\n  "findings": [{lines}\n  ]\n}}\n'
    return Change(file, old.data, text.encode())
