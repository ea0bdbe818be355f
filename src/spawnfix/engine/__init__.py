"""Joins the stages: a workspace goes in, and findings or verified changes come out. Nothing is written here."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.engine import result_cache
from spawnfix.engine.assessment import Assessment, with_problems
from spawnfix.engine.stack import with_deep_stack
from spawnfix.engine.targets import Mark, at
from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Location, Result


def check(workspace: Workspace, targets: Sequence[Location] | None = None) -> list[Finding]:
    """With `targets`, the findings for exactly the constructs at those places, whether or not a route is seen."""
    return list(report(workspace, targets).remaining)


def report(workspace: Workspace, targets: Sequence[Location] | None = None) -> Result:
    """What `check` finds, with the notes."""

    def work() -> Result:
        if targets is None and (known := result_cache.load(workspace)) is not None:
            return with_problems(known, workspace)
        return Assessment.of(workspace, targets).result(remember=True)

    return with_deep_stack(work)


def fix(
    workspace: Workspace,
    targets: Sequence[Location] | None = None,
    one_file: bool = False,
    assumed: Sequence[Location] = (),
) -> Result:
    """`one_file` declines each fix that would create a file. New files come first among the changes."""

    def work() -> Result:
        known = result_cache.load(workspace) if targets is None else None
        if known is not None and not any(finding.fixable for finding in known.remaining):
            return with_problems(known, workspace)
        first = Assessment.of(workspace, targets, one_file)
        first.assumed = {Mark.of(culprit) for place in assumed for culprit in at(first.analysis, place)}
        if not first.plans():
            return first.result(remember=True)
        from spawnfix.engine.rounds import Rounds  # LibCST is slow to import

        rounds = Rounds(first)
        del first  # so that this analysis can be freed when the next replaces it
        return rounds.run()

    return with_deep_stack(work)
