"""Where some objects get to. Flow follows them through `zip`, `setattr` or a namespace, where inference cannot."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cached_property

from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.parity.sides import Sides


class Arrivals:
    def __init__(self, sides: Sides, origins: Iterable[Origin]) -> None:
        """`origins` is only run through at the first question."""
        self._sides = sides
        self._origins = origins

    def at(self, node: ast.AST) -> list[ast.AST]:
        """The nodes that make those of the objects which it may be."""
        return self._makers.get(node, [])

    @cached_property
    def _makers(self) -> dict[ast.AST, list[ast.AST]]:
        found: dict[ast.AST, list[ast.AST]] = {}
        with self._sides.inference.ledger.collecting():  # This only adds to what inference has found.
            for origin in dict.fromkeys(self._origins):
                for place in self._sides.altered.places_of(origin):
                    found.setdefault(place, []).append(origin.node)
        return found
