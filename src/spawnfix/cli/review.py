"""`apply --interactive`: show each fix, and ask."""

from __future__ import annotations

import sys
from collections.abc import Mapping, Sequence

from spawnfix.cli import streams
from spawnfix.cli.output import Output
from spawnfix.engine import Session
from spawnfix.results import Finding, Location, Result, SpawnfixError

_ANSWERS = ("yes", "no", "rename", "all", "quit")
_HELP = """\
y  make this fix
n  leave this one
r  choose the name of its new function or class, and look again
a  make this fix and all that follow, unsafe ones only with --unsafe-fixes
q  leave the rest; the fixes accepted so far are made (Ctrl-C makes none)
"""


def choose(session: Session, findings: Sequence[Finding], output: Output) -> tuple[list[Finding], dict[Location, str]]:
    """The findings whose fixes the user accepts, and the names given to some. Nothing is written here."""
    names: dict[Location, str] = {}
    chosen: list[Finding] = []
    covered: set[Location] = set()
    for index, finding in enumerate(findings):
        if finding.location in covered:
            continue
        preview = fix_accepted(session, [finding], {})
        if not preview.changes:
            continue
        # A fix may need others, and its diff then holds theirs too.
        included = [other for other in preview.fixed if other.location not in {finding.location, *covered}]
        output.findings([finding, *included], sys.stdout)
        output.diff(preview.changes)

        question = f"({index + 1}/{len(findings)}) Make this {'unsafe fix' if finding.assumes else 'fix'}?"
        while (answer := _ask(question)) == "rename":
            renamed = {**names, finding.location: _read("New name:")}
            try:
                fix_accepted(session, [*chosen, finding], renamed)  # The name must not clash with an earlier one.
                output.diff(fix_accepted(session, [finding], renamed).changes)
                names = renamed
            except SpawnfixError as error:
                streams.complain(str(error))
        if answer == "quit":
            break
        if answer == "all":
            chosen += [finding, *(later for later in findings[index + 1 :] if later.fixable)]
            break
        if answer == "yes":
            chosen.append(finding)
            covered.update(other.location for other in preview.fixed)
    return chosen, names


def fix_accepted(session: Session, findings: Sequence[Finding], names: Mapping[Location, str]) -> Result:
    """Whoever accepts an unsafe fix accepts the assumption that was shown with it."""
    assumed = [finding.location for finding in findings if finding.assumes]
    places = [finding.location for finding in findings]
    return session.fix(places, assumed=assumed, names={place: names[place] for place in places if place in names})


def _ask(question: str) -> str:
    while True:
        typed = _read(f"{question} [y]es, [n]o, [r]ename, [a]ll, [q]uit:", at_end="quit").lower()
        if answer := next((word for word in _ANSWERS if typed in (word, word[0])), None):
            streams.say("\n", sys.stderr)
            return answer
        streams.say(_HELP, sys.stderr)


def _read(prompt: str, at_end: str = "") -> str:
    streams.show([(prompt, "bold blue"), (" ", "")], sys.stderr)
    line = sys.stdin.buffer.readline()
    return line.decode(errors="replace").strip() if line else at_end
