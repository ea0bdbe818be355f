"""Asks for each part of the proof in turn."""

from __future__ import annotations

import ast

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
from spawnfix.syntax.module import Module


def first_doubt(
    state: ParentState, launch: Launch, guarded: frozenset[ast.stmt], beside: Module, only_sent: bool
) -> Doubt | None:
    """`guarded` has the statements that a fix will put under a main guard. `beside` is the file of that fix."""
    if not launch.site.row.default_context:
        return None
    findings = [*state.of(launch), *(state.missing(launch, guarded) if guarded else ())]
    quick = state.parent(launch, guarded, beside)
    first = Sides(quick, findings, state.altered)
    thorough = state.parent_for_proof(quick, first.named_by_parent, first.unfollowed())
    sides = Sides(thorough, findings, state.altered)
    later, imported = LaterValues(sides), ImportedObjects(sides)
    of_state = (
        objects.doubts(sides, later, imported),
        implicit.doubts(sides),
        named.doubts(sides),
        libraries.doubts(sides),
        inherited.doubts(sides),
        imports.doubts(sides, later),
    )
    of_sent = (
        copies.doubts(sides),
        identities.doubts(sides, imported),
        rebuilt.doubts(sides),
        views.doubts(sides, imported),
        hooks.doubts(sides, later),
    )
    for part in of_sent if only_sent else (*of_state, *of_sent):
        if sides.inference.ledger.is_cut_short:  # The proof has failed, and the rest of it is costly.
            return None
        if doubt := next(part, None):
            return doubt
    return None
