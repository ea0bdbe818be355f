"""What the analysis knows beyond its findings, for comparison with a real run or a pasted error."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from spawnfix.analysis.checks.candidates import Candidate, Fails
from spawnfix.engine.snapshot import Snapshot
from spawnfix.engine.stack import with_deep_stack
from spawnfix.project.observed import Address
from spawnfix.results import Location
from spawnfix.rules.kinds import Kind, ValueKind
from spawnfix.syntax.nodes import end_of, module_of, start_of


class Lines(NamedTuple):
    path: Path
    first: int
    last: int

    def holds(self, place: Location) -> bool:
        return place.path == self.path and self.first <= place.line <= self.last


class KnownLaunch(NamedTuple):
    location: Location
    address: Address
    call: Lines
    """The call that makes the process, the pool or the loader."""
    starts: tuple[Lines, ...]

    def is_started_at(self, places: Sequence[Location]) -> bool:
        return any(lines.holds(place) for lines in self.starts for place in places)


class KeptValue(NamedTuple):
    """Something that cannot be pickled, where it is stored on an instance of one of the project's classes."""

    location: Location
    attribute: str
    subject: str
    kind: ValueKind
    maker: str
    """The access path of the library's call that makes it."""


class Inventory:
    def __init__(self, snapshot: Snapshot) -> None:
        self._snapshot = snapshot

    def launches(self) -> list[KnownLaunch]:
        """Without those of notebooks, whose code a run knows only under the names that a kernel makes up."""

        def work() -> list[KnownLaunch]:
            launches = ((each.site.call, each.launch_points) for each in self._snapshot.analysis.launches)
            return [
                KnownLaunch(module_of(call).locate(call), Address.of(call), _lines(call), tuple(map(_lines, points)))
                for call, points in launches
                if not module_of(call).is_notebook and self._snapshot.workspace.is_named(module_of(call).path)
            ]

        return with_deep_stack(work)

    def kinds(self) -> dict[Location, Kind]:
        """The kind of each finding, by its place."""
        return with_deep_stack(lambda: {each.module.locate(each.node): each.kind for each in self._snapshot.culprits})

    def kept_values(self, kinds: Sequence[ValueKind]) -> list[KeptValue]:
        """Those that pickle would meet if it were given their objects, whether or not it is seen to."""
        analysis = self._snapshot.analysis

        def work() -> list[KeptValue]:
            found: list[KeptValue] = []
            for module in analysis.modules:
                with analysis.guarded(module):
                    for candidate in analysis.candidates_in(module).values():
                        if candidate.kind in kinds and not candidate.is_code and candidate.fails is Fails.ALWAYS:
                            found += self._stores(candidate)
            return list(dict.fromkeys(found))

        return with_deep_stack(work)

    def _stores(self, value: Candidate) -> Iterator[KeptValue]:
        analysis = self._snapshot.analysis
        maker = next(iter(analysis.inference.paths(getattr(value.node, "func", value.node))), "")
        assert isinstance(value.kind, ValueKind)
        for edge in analysis.flow.follow(value.origin).holders:
            if edge.holder.cls and isinstance(edge.node, ast.Attribute) and analysis.router.pickling.carries(edge):
                yield KeptValue(
                    module_of(edge.node).locate(edge.node), edge.node.attr, value.subject, value.kind, maker
                )


def _lines(node: ast.AST) -> Lines:
    return Lines(module_of(node).path, start_of(node)[0], end_of(node)[0])
