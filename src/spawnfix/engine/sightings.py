"""Findings for an editor, which must know which open file each concerns and how far it had to look for it."""

from __future__ import annotations

from collections.abc import Set
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from spawnfix.engine.selection import Selection
from spawnfix.results import Finding, Location, Result
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import module_of


class Depth(IntEnum):
    NEAR = 1
    """Only the file's own constructs and launches are followed, though to wherever they lead. No fix is planned."""
    PLANNED = 2
    """The same, and each finding says what can be done about it."""
    WHOLE = 3
    """As `check` does it."""


class Sighting(NamedTuple):
    finding: Finding
    """A note is a finding without a code."""
    boundaries: tuple[Location, ...] = ()
    origins: Set[Path] | None = None
    """The files whose constructs or launches lead to it; None if it may be any."""


def sightings(selection: Selection, result: Result) -> list[Sighting]:
    culprits = {(selection.code(each).value, each.module.locate(each.node)): each for each in selection.chosen}
    found = []
    for finding in result.remaining:
        if culprit := culprits.get((finding.code, finding.location)):
            calls = tuple(module_of(site.call).locate(site.call) for site in culprit.boundaries)
            found.append(Sighting(finding, calls, selection.snapshot.search.origins(culprit)))
        else:
            found.append(Sighting(finding, (), None if finding.code == Code.UNUSED_IGNORE else {finding.location.path}))
    return found + [Sighting(Finding("", note.text, place)) for note in result.notes for place in note.locations]
