"""For a few files of a large program: which other files' constructs and launches must be followed as well.

A finding can come from far away, so the first search for a file follows all of them. It records the few that led to
this file, and as long as the sources stay the same, the next search starts only from those.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.engine.snapshot import Snapshot
from spawnfix.results import Location, Note
from spawnfix.syntax.nodes import module_of

MANY_FILES = 200
"""With fewer other files in the program, to follow them all takes a second or two."""
_AFTER_FIX = "after the fix, only the files that the findings came from were analysed again"


class Origins(NamedTuple):
    """What a whole search has found out."""

    by_file: Mapping[Path, Set[Path]]
    """For each file that it answered for, the files in which the culprits that concern it start."""
    visitors: Mapping[Path, Set[Path]]
    """For the same files, those whose lambdas, locks and the like come into their variables."""
    notes: tuple[Note, ...]

    @classmethod
    def of(cls, snapshot: Snapshot, notes: Iterable[Note]) -> Origins:
        found: dict[Path, set[Path]] = defaultdict(set)
        for culprit in snapshot.culprits:
            for module in (culprit.module, *(module_of(site.call) for site in culprit.boundaries)):
                found[module.path] |= snapshot.search.origins(culprit)
        focus, visitors = snapshot.files_in_focus, snapshot.visitors
        if snapshot.starts is None and len(snapshot.modules) > MANY_FILES and not snapshot.crash:
            seen = snapshot.queries.find_visitors()
            visitors = {path: seen.get(path, set()) for path in focus}
        return cls({path: found[path] for path in focus}, visitors, tuple(notes))


def pays(snapshot: Snapshot) -> bool:
    def are_many(files: int) -> bool:
        return files - len(snapshot.files_in_focus) > MANY_FILES

    # An ignore comment is known to do nothing only after a whole search.
    is_possible = not snapshot.workspace.settings.unused_ignores
    return is_possible and are_many(len(snapshot.modules)) and are_many(len(snapshot.analysis.modules))


def narrowed(snapshot: Snapshot, known: Origins) -> Snapshot | None:
    """A snapshot that gives the same findings and notes with less work. None if `known` lacks one of its files."""
    focus = snapshot.files_in_focus
    if not focus <= known.by_file.keys():
        return None
    starts = focus.union(*(known.by_file[path] for path in focus))
    others = {module.path for module in snapshot.analysis.modules} - starts
    return snapshot.narrowed(starts, _notes_in(others, known.notes), known.visitors)


def after_fix(
    following: Snapshot, before: Snapshot, chosen: Iterable[Culprit], notes: Iterable[Note], edited: Set[Path]
) -> Snapshot:
    """A fix could bring a finding to light that starts in yet another file. A note says that none was looked for."""
    known = Origins.of(before, ())
    starts = following.files_in_focus.union(edited, *known.by_file.values(), *map(before.search.origins, chosen))
    visitors = {path: {*others, *edited} for path, others in known.visitors.items()}
    note = Note("passed-over", _AFTER_FIX, tuple(Location(path, 1, 1) for path in sorted(edited)))
    return following.narrowed(starts, [*_notes_in(following.modules.keys() - starts, notes), note], visitors)


def _notes_in(files: Set[Path], notes: Iterable[Note]) -> list[Note]:
    return [replace(note, locations=tuple(each for each in note.locations if each.path in files)) for note in notes]
