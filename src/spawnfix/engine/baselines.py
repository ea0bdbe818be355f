"""Makes the baseline that accepts all of today's findings."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from spawnfix.engine.session import Session
from spawnfix.project.baseline import Baseline, Entry, baseline_change
from spawnfix.project.workspace import Workspace
from spawnfix.results import Result
from spawnfix.rules.codes import Code


def accept_all(workspace: Workspace) -> Result:
    """The change to the baseline's file, and what a check reports once that is written."""
    file, old = workspace.settings.baseline, workspace.baseline
    assert file
    result = Session(replace(workspace, baseline=Baseline())).check()
    faults = tuple(finding for finding in result.remaining if finding.code == Code.INTERNAL_ERROR)
    if faults:  # The findings are not all known, and the file would lose the others.
        return replace(result, remaining=faults)

    def was_checked(entry: Entry) -> bool:
        is_selected = workspace.settings.reports(entry.code)
        return is_selected and workspace.is_named(entry.path) and entry.path not in workspace.unread

    kept = Counter({entry: count for entry, count in old.counts.items() if not was_checked(entry)})
    change = baseline_change(file, old, kept | Counter(map(Entry.of, result.remaining)))
    return replace(result, remaining=(), changes=(change,), baselined=len(result.remaining))
