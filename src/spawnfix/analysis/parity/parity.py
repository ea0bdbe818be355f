"""Asks for each part of the proof in turn."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.parent_state import ParentState
from spawnfix.analysis.parity import (
    copies,
    hooks,
    identities,
    implicit,
    imports,
    inherited,
    libraries,
    named,
    objects,
    rebuilt,
    views,
)
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.analysis.parity.values import LaterValues
from spawnfix.analysis.processes.launches import Launch


def doubts(state: ParentState, launch: Launch, guarded: frozenset[ast.stmt]) -> Iterator[Doubt]:
    """`guarded` has the statements that a fix will put under a main guard."""
    if not launch.site.row.default_context:
        return
    findings = [*state.of(launch), *(state.missing(launch, guarded) if guarded else ())]
    definitions = Sides(state.parent(launch, guarded), findings, state.altered).named_by_parent()
    sides = Sides(state.parent_for_proof(launch, guarded, definitions), findings, state.altered)
    later, imported = LaterValues(sides), ImportedObjects(sides)
    yield from objects.doubts(sides, later, imported)
    yield from implicit.doubts(sides)
    yield from named.doubts(sides)
    yield from libraries.doubts(sides)
    yield from inherited.doubts(sides)
    yield from imports.doubts(sides, later)
    yield from copies.doubts(sides)
    yield from identities.doubts(sides, imported)
    yield from rebuilt.doubts(sides)
    yield from views.doubts(sides, imported)
    yield from hooks.doubts(sides, later)
