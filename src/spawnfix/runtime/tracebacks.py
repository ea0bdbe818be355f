"""`check --traceback` and `apply --traceback`: from a pasted error to the code that it names."""

from __future__ import annotations

from dataclasses import replace

from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Result, SpawnfixError
from spawnfix.runtime.matching import place_of_pasted, suspects_for
from spawnfix.runtime.messages import Clue, Trouble, explain_silence, read_clues
from spawnfix.runtime.pasted import clean
from spawnfix.runtime.sources import Sources
from spawnfix.runtime.suspects import Suspect
from spawnfix.runtime.verdicts import Judge, as_one_of, in_order


def check(data: bytes, workspace: Workspace) -> list[Finding]:
    """A finding for each place that the text names. Raises SpawnfixError when it names none."""
    text = clean(data)
    clues = read_clues(text)
    if not clues:
        raise SpawnfixError(f"--traceback: {explain_silence(text)}")
    judge, sources = Judge(workspace), Sources(lambda: workspace.sources)
    suspects: list[Suspect] = []
    guesses: list[Finding] = []
    for clue in clues:
        places = list(filter(None, (place_of_pasted(frame, sources) for frame in dict.fromkeys(clue.frames))))
        found = suspects_for(clue, places, sources)
        suspects += found
        if not found and clue.trouble is Trouble.UNGUARDED:
            guesses += _listed([each for each in judge.seen if each.code == "SF201"])
    findings = in_order([*judge.findings(suspects), *guesses])
    if not findings:
        raise SpawnfixError(f"--traceback: {_not_found(clues[0], workspace)}")
    return [each if workspace.is_named(each.location.path) else _out_of_reach(each) for each in findings]


def fix(data: bytes, workspace: Workspace) -> Result:
    """Fix what `check` calls fixable. Writes nothing."""
    return Judge(workspace).fix(check(data, workspace))


def _listed(findings: list[Finding]) -> list[Finding]:
    return findings if len(findings) == 1 else [as_one_of(each, len(findings)) for each in findings]


def _out_of_reach(finding: Finding) -> Finding:
    if not finding.fixable:
        return finding
    return replace(
        finding, fixable=False, reason="its file is outside the paths that were given", remedy="add its path"
    )


def _not_found(clue: Clue, workspace: Workspace) -> str:
    unread = f", of which {len(workspace.problems)} could not be read" if workspace.problems else ""
    return (
        f'nothing in the files of {workspace.root}{unread} fits "{clue.text}". If the culprit is in an installed '
        "package, pass that package's folder as PATH; `spawnfix run` finds it wherever it is"
    )
