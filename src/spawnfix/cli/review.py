"""`apply --interactive`: show each fix, and ask."""

from __future__ import annotations

import sys
from collections.abc import Sequence

from spawnfix.cli import streams
from spawnfix.cli.output import Output
from spawnfix.engine import Session
from spawnfix.results import Finding, Location, Result

_ANSWERS = ("yes", "no", "all", "quit")
_HELP = """\
y  make this fix
n  leave this one
a  make this fix and all that follow, unsafe ones only with --unsafe-fixes
q  leave the rest; the fixes accepted so far are made (Ctrl-C makes none)
"""


def choose(session: Session, findings: Sequence[Finding], output: Output) -> list[Finding]:
    """The findings whose fixes the user accepts. Nothing is written here."""
    chosen: list[Finding] = []
    covered: set[Location] = set()
    for index, finding in enumerate(findings):
        if finding.location in covered:
            continue
        preview = fix_accepted(session, [finding])
        if not preview.changes:
            continue
        # A fix may need others, and its diff then holds theirs too.
        included = [other for other in preview.fixed if other.location not in {finding.location, *covered}]
        output.findings([finding, *included], sys.stdout)
        output.diff(preview.changes)

        answer = _ask(f"({index + 1}/{len(findings)}) Make this {'unsafe fix' if finding.assumes else 'fix'}?")
        if answer == "quit":
            break
        if answer == "all":
            chosen += [finding, *(later for later in findings[index + 1 :] if later.fixable)]
            break
        if answer == "yes":
            chosen.append(finding)
            covered.update(other.location for other in preview.fixed)
    return chosen


def fix_accepted(session: Session, findings: Sequence[Finding]) -> Result:
    """Whoever accepts an unsafe fix accepts the assumption that was shown with it."""
    assumed = [finding.location for finding in findings if finding.assumes]
    return session.fix([finding.location for finding in findings], assumed=assumed)


def _ask(question: str) -> str:
    while True:
        streams.show([(f"{question} [y]es, [n]o, [a]ll, [q]uit:", "bold blue"), (" ", "")], sys.stderr)
        line = sys.stdin.buffer.readline()
        typed = line.decode(errors="replace").strip().lower()
        answer = next((word for word in _ANSWERS if typed in (word, word[0])), None) if line else "quit"
        if answer is not None:
            streams.say("\n", sys.stderr)
            return answer
        streams.say(_HELP, sys.stderr)
