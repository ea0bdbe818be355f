"""Asks the engine about each finding of a run or a traceback: whether it can be fixed, and if not, why."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain

from spawnfix.engine import Session
from spawnfix.project.documents import Document
from spawnfix.project.workspace import Workspace
from spawnfix.results import Change, Finding, Location, Result, SpawnfixError, Step
from spawnfix.rules.codes import Code
from spawnfix.runtime.findings import RuntimeFinding, Suspicion
from spawnfix.syntax.parse import split_lines

_UNGUARDED = (Code.MISSING_GUARD, Code.REPEATED_WORK)


class Resolver:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self._session = Session(workspace)
        self.inventory = self._session.inventory

    @cached_property
    def seen(self) -> list[Finding]:
        """What the engine finds by itself."""
        return list(self._session.check().remaining)

    def findings(self, all_located: Sequence[RuntimeFinding]) -> list[Finding]:
        aimed = self._aim([each.finding.location for each in all_located if each.is_construct])
        return in_order(self._resolved(located, aimed) for located in all_located)

    def suspects(self, suspicion: Suspicion, among: Sequence[Finding] | None = None) -> list[Finding]:
        """Those that stand on the first of its places that has any; else those whose route passes there."""
        fitting = [each for each in (self.seen if among is None else among) if each.code in suspicion.codes]
        lines = list(map(line_of, suspicion.places))
        standing = ([each for each in fitting if line_of(each.location) == line] for line in lines)
        passing = ([each for each in fitting if line in (line_of(s.location) for s in each.route)] for line in lines)
        return next(filter(None, chain(standing, passing)), [])

    def fix(self, findings: Sequence[Finding]) -> Result:
        targets = [finding.location for finding in findings if finding.fixable]
        result = self._session.fix(targets) if targets else Result()
        fixed = {finding.location for finding in result.fixed}  # one fix may have needed another
        left = moved([each for each in findings if not each.fixable and each.location not in fixed], result.changes)
        return replace(result, remaining=tuple(in_order([*result.remaining, *left])))

    def _aim(self, targets: list[Location]) -> dict[Location, Finding]:
        """One analysis serves all the targets, unless the engine rejects one of them."""
        try:
            return {each.location: each for each in self._session.check(targets).remaining} if targets else {}
        except SpawnfixError:
            return {}

    def _resolved(self, located: RuntimeFinding, aimed: dict[Location, Finding]) -> Finding:
        own = located.finding
        if located.suspicion:
            known = next(iter(self.suspects(located.suspicion)), own)
            return replace(self.confirmed(known), route=own.route or known.route)
        if located.is_construct:
            known = aimed.get(own.location) or self._alone(own)
        elif own.code in _UNGUARDED:
            in_file = (each for each in self.seen if each.location.path == own.location.path)
            known = self.confirmed(next((each for each in in_file if each.code in _UNGUARDED), own))
        else:
            on_line = (each for each in self.seen if line_of(each.location) == line_of(own.location))
            known = self.confirmed(next((each for each in on_line if each.code == own.code), own))
        if known is not own:
            known = replace(known, route=known.route + own.route)
        if located.matches > 1 and all(each.location != known.location for each in self.seen):
            return as_one_of(known, located.matches)
        return known

    def _alone(self, own: Finding) -> Finding:
        try:
            found = list(self._session.check([own.location]).remaining)
        except SpawnfixError as error:
            return replace(own, reason=str(error).rpartition(f":{own.location.line}: ")[2])
        found = [each for each in found if each.location.path == own.location.path]
        return min(found, key=lambda each: abs(each.location.line - own.location.line), default=own)

    def confirmed(self, seen: Finding) -> Finding:
        """A finding that a failure points at. If its route was a guess, its fix no longer rests on that."""
        return self._alone(seen) if seen.assumes else seen


def line_of(place: Location) -> Location:
    return replace(place, column=0)


def as_one_of(finding: Finding, matches: int) -> Finding:
    """A guess is listed, never edited."""
    reason = f"{matches} places fit the error, and nothing shows that this is the one"
    if not finding.fixable and not finding.assumes:
        return replace(finding, reason="\n".join(filter(None, [reason, finding.reason])))
    flags = _flags(finding.location)
    remedy = f"if it is, run `spawnfix apply` on this file with {flags}; `spawnfix run` can tell which it is"
    return replace(finding, fixable=False, reason=reason, remedy=remedy, assumes="")


def _flags(place: Location) -> str:
    return f"`--line {place.line} --column {place.column}" + ("`" if place.cell is None else f" --cell {place.cell}`")


def in_order(findings: Iterable[Finding]) -> list[Finding]:
    """Sorted by place, with the first of those that say the same thing there."""
    unique: dict[tuple[object, ...], Finding] = {}
    for each in findings:
        place = each.location
        unique.setdefault((place.path, place.cell or 0, place.line, place.column, each.code, each.message), each)
    return [unique[key] for key in sorted(unique)]


def moved(findings: Sequence[Finding], changes: Sequence[Change]) -> list[Finding]:
    """The findings with their places in the changed files."""
    movers = {change.path: _mover(change) for change in changes if change.before is not None and findings}

    def move(place: Location) -> Location:
        return movers[place.path](place) if place.path in movers else place

    return [
        replace(
            each,
            location=move(each.location),
            route=tuple(Step(move(step.location), step.text) for step in each.route),
            remedy=each.remedy and each.remedy.replace(_flags(each.location), _flags(move(each.location))),
        )
        for each in findings
    ]


def _mover(change: Change) -> Callable[[Location], Location]:
    before, after = Document(change.path, change.before or b""), Document(change.path, change.after)
    old, new = split_lines(before.text), split_lines(after.text)
    # A guard indents lines without changing them otherwise.
    blocks = difflib.SequenceMatcher(None, [x.strip() for x in old], [x.strip() for x in new], False).get_opcodes()

    def move(place: Location) -> Location:
        line = before.line_of(place) - 1
        for _, old_start, old_end, new_start, new_end in blocks:
            if old_start <= line < old_end:
                now = min(max(new_start, min(new_start + line - old_start, new_end - 1)), len(new) - 1)
                indent = len(new[now]) - len(new[now].lstrip()) - len(old[line]) + len(old[line].lstrip())
                return after.locate(now + 1, max(place.column + indent, 1))
        return place

    return move
