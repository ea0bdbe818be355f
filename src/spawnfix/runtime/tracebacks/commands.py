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
from spawnfix.runtime.tracebacks.suspects import suspects

_STAND_AT_LAUNCH = (ErrorKind.VALUE, ErrorKind.UNLOADABLE, ErrorKind.NO_FORK)
_NAME_NO_CULPRIT = (ErrorKind.VAGUE, ErrorKind.UNDEFINED, ErrorKind.OTHER)


def check(data: bytes, workspace: Workspace) -> list[Finding]:
    """A finding for each place that the text names. Raises SpawnfixError when it names none."""
    return _explain(data, workspace)[1]


def fix(data: bytes, workspace: Workspace) -> Result:
    """Fix what `check` calls fixable. Writes nothing."""
    resolver, findings = _explain(data, workspace)
    return resolver.fix(findings)


def _explain(data: bytes, workspace: Workspace) -> tuple[Resolver, list[Finding]]:
    text = clean(data)
    errors, resolver, found = parse_log(text), Resolver(workspace), list[Finding]()
    if any(parsed.kind is ErrorKind.NO_FORK for parsed in errors):
        # Whatever the pin has hidden is the next thing to fail.
        pinned = Resolver(replace(workspace, settings=replace(workspace.settings, unpin_fork=False))).seen
        resolver = Resolver(replace(workspace, settings=replace(workspace.settings, unpin_fork=True)))
        found += (each for each in resolver.seen if each not in pinned and each.code != Code.FORCED_FORK)
    sources = Sources(lambda: workspace.sources)
    all_located: list[RuntimeFinding] = []
    for parsed in errors:
        places = list(filter(None, (place_of_pasted(frame, sources) for frame in dict.fromkeys(parsed.frames))))
        located = locate_error(parsed, places, sources)
        # Without Python 3.14's notes, the error for a value shows only where that was sent.
        if not located or (parsed.kind in _STAND_AT_LAUNCH and located[0].finding.location in places):
            known, is_pointed_at = suspects(parsed, places, resolver, sources)
            known = list(map(resolver.confirmed, known))
            found += known if is_pointed_at or parsed.kind is ErrorKind.NO_FORK else _listed(known)
            located = [] if is_pointed_at else located
        all_located += located
    findings = in_order([*resolver.findings(all_located), *found])
    if not findings:
        named = [parsed for parsed in errors if parsed.kind not in _NAME_NO_CULPRIT]
        raise SpawnfixError(f"--traceback: {_not_found(named[0], resolver) if named else explain_silence(text)}")
    return resolver, [each if workspace.is_named(each.location.path) else _out_of_reach(each) for each in findings]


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


def _not_found(parsed: ParsedError, resolver: Resolver) -> str:
    workspace = resolver.workspace
    unread = f", of which {len(workspace.problems)} could not be read" if workspace.problems else ""
    others = ". `spawnfix check` has findings, though under other names" if resolver.seen else ""
    return (
        f'nothing in the files of {workspace.root}{unread} fits "{parsed.text}". If the culprit is in an installed '
        f"package, pass that package's folder as PATH; `spawnfix run` finds it wherever it is{others}"
    )
