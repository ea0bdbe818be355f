"""Puts what a run has seen into the terms of the analysis, so that a fix need not find it out again."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from spawnfix.engine.inventory import KnownLaunch
from spawnfix.project.observed import Address, Observed, StaleRead
from spawnfix.runtime.constructs import ConstructKind
from spawnfix.runtime.run.coverage import launches_of
from spawnfix.runtime.run.locate import classes_of, real
from spawnfix.runtime.run.observations import CulpritKind, EventKind, Observations, Sighting, StateKind
from spawnfix.runtime.sources import Sources


def observed(seen: Observations, known: Sequence[KnownLaunch], sources: Sources) -> Observed:
    culprits = (culprit for failure in seen.failures for culprit in failure.culprits)
    classes = (each for each in culprits if CulpritKind(each["kind"]) is CulpritKind.CLASS and each["has_instance"])
    return Observed(
        frozenset(read for sighting in seen.sightings for read in _stale_reads(sighting, known, sources)),
        frozenset(Address.of(cls.node) for each in classes for cls in classes_of(each["definition"], sources)),
    )


def _stale_reads(sighting: Sighting, known: Sequence[KnownLaunch], sources: Sources) -> Iterator[StaleRead]:
    event = sighting.event
    if sighting.kind is not EventKind.READ or not event["file"] or StateKind(event["difference"]) is StateKind.SENTINEL:
        return
    name = event["variable"] + "".join(event["steps"][:1] if event["is_class"] else ())
    index = sources.index(real(sighting.frames[0].file))
    functions = [each for each in index.constructs if each.kind is ConstructKind.FUNCTION] if index else []
    for reader in (each for each in functions if each.first_line == event["function"]):
        for launch in launches_of([sighting.worker], known):
            yield StaleRead(launch.address, Address.of(reader.node), real(event["file"]), name)
