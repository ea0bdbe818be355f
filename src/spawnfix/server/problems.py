"""Findings and notes as the editor shows them: each at a place in an open file."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from spawnfix.engine.sightings import Sighting
from spawnfix.report.text import format_place
from spawnfix.results import Finding, Location, Step
from spawnfix.rules import RULES
from spawnfix.rules.codes import Code
from spawnfix.server.buffers import Buffer
from spawnfix.server.edits import matcher


@dataclass(frozen=True)
class Problem:
    finding: Finding
    """A note is a finding without a code."""
    place: Location
    """The finding's own, or for one in another file the place in this one that it is sent from."""
    is_distant: bool
    """Whether it comes from another file's constructs or launches, which only the whole search follows."""
    is_carried: bool = False
    """Whether it was found in an earlier text, by a search that has not been repeated yet."""

    @property
    def key(self) -> tuple[str, Path, str]:
        return self.finding.code, self.finding.location.path, self.finding.anchor or self.finding.message

    @property
    def is_about_code(self) -> bool:
        """Whether it can have a fix or an ignore comment, unlike a note or a file that cannot be read."""
        return bool(self.finding.code) and not self.finding.code.startswith("SF9")

    def range(self, buffer: Buffer, codec: PositionCodec) -> types.Range:
        """Where the finding's length is not known, the rest of the line."""
        lines, number = buffer.texts[self.place.cell].lines, self.place.line - 1
        line = lines[number].rstrip() if number < len(lines) else ""
        start = max(self.place.column - 1, 0)
        length = self.finding.length if self.place.path == self.finding.location.path else 0
        ends = (line[:start], line[: start + length] if length else line)
        return types.Range(*(types.Position(number, codec.client_num_units(text)) for text in ends))

    def diagnostic(self, buffer: Buffer, buffers: Mapping[Path, Buffer], codec: PositionCodec) -> types.Diagnostic:
        finding, message, route = self.finding, self.finding.message, self.finding.route
        if finding.location.path != buffer.path:
            message = f"{format_place(finding.location, buffer.path.parent)}: {message}"
            route = (Step(finding.location, finding.message), *route)
        return types.Diagnostic(
            self.range(buffer, codec),
            message,
            severity=types.DiagnosticSeverity.Warning if finding.code else types.DiagnosticSeverity.Information,
            code=finding.code or None,
            source="spawnfix",
            tags=[types.DiagnosticTag.Unnecessary] if finding.code == Code.UNUSED_IGNORE else None,
            related_information=[_related(step, buffers) for step in route] or None,
        )

    def page(self) -> str:
        """What can be done about this finding, then its rule's page, in Markdown."""
        finding = self.finding
        details = {"The fix assumes": finding.assumes, "No automatic fix": finding.reason, "Remedy": finding.remedy}
        told = [f"**{label}:** {line}" for label, text in details.items() for line in text.splitlines()]
        return "\n\n".join([*told, RULES[finding.code].page()])


def _related(step: Step, buffers: Mapping[Path, Buffer]) -> types.DiagnosticRelatedInformation:
    place = step.location
    text = buffers[place.path].texts.get(place.cell) if place.path in buffers else None
    is_in_json = place.cell is not None and not text
    start = types.Position(0 if is_in_json else place.line - 1, 0)
    location = types.Location(text.uri if text else place.path.as_uri(), types.Range(start, start))
    prefix = f"cell {place.cell}, line {place.line}: " if is_in_json else ""
    return types.DiagnosticRelatedInformation(location, prefix + step.text)


def problems_in(buffer: Buffer, sightings: Iterable[Sighting]) -> Iterator[Problem]:
    for finding, boundaries, origins in sightings if buffer.texts else ():
        if place := next((each for each in (finding.location, *boundaries) if each.path == buffer.path), None):
            if place.cell not in buffer.texts:  # It is about a whole notebook.
                place = Location(place.path, 1, 1, next(iter(buffer.texts)))
            yield Problem(finding, place, is_distant=origins != {buffer.path})


def carried_over(problems: Sequence[Problem], old: Buffer, new: Buffer) -> Iterator[Problem]:
    """Those whose lines are still there, at their new places."""
    cells = {text.uri: cell for cell, text in new.texts.items()}
    for problem in problems:
        before, line = old.texts[problem.place.cell], problem.place.line - 1
        if before.uri in cells:
            cell = cells[before.uri]
            for start, moved, size in matcher(before.lines, new.texts[cell].lines).get_matching_blocks():
                if start <= line < start + size:
                    place = replace(problem.place, line=line - start + moved + 1, cell=cell)
                    yield replace(problem, place=place, is_carried=True)
