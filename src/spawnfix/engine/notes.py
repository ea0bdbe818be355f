"""Turns the gaps of an analysis into notes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from spawnfix.analysis.evidence import Gap
from spawnfix.results import Location, Note


def notes_from(gaps: Iterable[Gap], others: Iterable[Note] = ()) -> list[Note]:
    """One for each kind and text, in an order that does not depend on the order of the gaps."""
    places: dict[tuple[str, str], set[Location]] = defaultdict(set)
    for note in others:
        places[note.kind, note.text].update(note.locations)
    for gap in gaps:
        places[gap.kind.name.lower().replace("_", "-"), gap.text].add(gap.location)
    return [Note(*key, tuple(sorted(places[key], key=position))) for key in sorted(places) if places[key]]


def position(location: Location) -> tuple[Path, int, int, int]:
    """The key by which places are sorted."""
    return location.path, location.cell or 0, location.line, location.column
