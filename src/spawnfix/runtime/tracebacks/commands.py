"""What the two commands do with a pasted error."""

from __future__ import annotations

from dataclasses import replace

from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Result, SpawnfixError
from spawnfix.rules.codes import Code
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.findings import RuntimeFinding
from spawnfix.runtime.locate import locate_error, place_of_pasted
from spawnfix.runtime.resolve import Resolver, as_one_of, in_order
from spawnfix.runtime.sources import Sources
from spawnfix.runtime.tracebacks.log import explain_silence, parse_log
from spawnfix.runtime.tracebacks.pasted import clean


def check(data: bytes, workspace: Workspace) -> list[Finding]:
    """A finding for each place that the text names. Raises SpawnfixError when it names none."""
    return _findings(data, Resolver(workspace))


def _findings(data: bytes, resolver: Resolver) -> list[Finding]:
    text, workspace = clean(data), resolver.workspace
    errors = parse_log(text)
    if not errors:
        raise SpawnfixError(f"--traceback: {explain_silence(text)}")
    sources = Sources(lambda: workspace.sources)
    all_located: list[RuntimeFinding] = []
    guesses: list[Finding] = []
    for parsed in errors:
        places = list(filter(None, (place_of_pasted(frame, sources) for frame in dict.fromkeys(parsed.frames))))
        found = locate_error(parsed, places, sources)
        all_located += found
        if not found and parsed.kind is ErrorKind.UNGUARDED:
            guesses += _listed([resolver.confirmed(each) for each in resolver.seen if each.code == Code.MISSING_GUARD])
    findings = in_order([*resolver.findings(all_located), *guesses])
    if not findings:
        raise SpawnfixError(f"--traceback: {_not_found(errors[0], workspace)}")
    return [each if workspace.is_named(each.location.path) else _out_of_reach(each) for each in findings]


def fix(data: bytes, workspace: Workspace) -> Result:
    """Fix what `check` calls fixable. Writes nothing."""
    resolver = Resolver(workspace)
    return resolver.fix(_findings(data, resolver))


def _listed(findings: list[Finding]) -> list[Finding]:
    return findings if len(findings) == 1 else [as_one_of(each, len(findings)) for each in findings]


def _out_of_reach(finding: Finding) -> Finding:
    if not finding.fixable and not finding.assumes:
        return finding
    return replace(
        finding,
        fixable=False,
        reason="its file is outside the paths that were given",
        remedy="add its path",
        assumes="",
    )


def _not_found(parsed: ParsedError, workspace: Workspace) -> str:
    unread = f", of which {len(workspace.problems)} could not be read" if workspace.problems else ""
    return (
        f'nothing in the files of {workspace.root}{unread} fits "{parsed.text}". If the culprit is in an installed '
        "package, pass that package's folder as PATH; `spawnfix run` finds it wherever it is"
    )
