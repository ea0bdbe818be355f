"""A fix that stops a launch from crashing is unsafe while a finding remains that silently changes its results."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterator

from spawnfix.analysis.queries import Culprit, Launch, Queries
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.script.slices import is_declaration
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.nodes import brief

_SILENT = (
    Code.PARENT_ONLY_GLOBAL,
    Code.PARENT_ONLY_PATCH,
    Code.PARENT_ONLY_SETTING,
    Code.ARRIVES_ALTERED,
    Code.LITERAL_IDENTITY,
    Code.REPEATED_WORK,
)


def assumptions(
    queries: Queries, culprit: Culprit, stays: Callable[[Culprit], bool], wants_proof: bool
) -> Iterator[str]:
    """`stays` tells whether a finding will be left without a fix.

    A fix that already assumes that nothing was missed has no use for a proof that workers get all else.
    """
    if not _crashes(culprit):
        return
    launches = _launches(queries, culprit)
    for launch in launches if wants_proof else ():
        with queries.gaps():  # The checks note where they stopped looking at this launch.
            doubt = queries.first_doubt(launch, _to_be_guarded(queries, launch))
        if doubt:
            name = f"{ast.unparse(doubt.node.func)}()" if isinstance(doubt.node, ast.Call) else brief(doubt.node)
            yield f"`{name}` ({cite(doubt.node, culprit.node)}) {doubt.claim}"
    sites = {launch.site.call for launch in launches}
    for other in queries.culprits():
        is_silent = other.code in _SILENT and other.kind not in (
            Difference.ABSENT,
            Difference.MESSAGES,
            Difference.COSTS_AGAIN,
        )
        if is_silent and any(site.call in sites for site in other.sites) and stays(other):
            yield f"{other.code} ({cite(other.node, culprit.node)}), which would remain, does not change the results"
            return


def _to_be_guarded(queries: Queries, launch: Launch) -> frozenset[ast.stmt]:
    """The work of the scripts that are to get a guard. That fix keeps outside only what is shown to be repeatable."""
    scripts = (
        other.module
        for other in queries.culprits()
        if other.code in (Code.MISSING_GUARD, Code.REPEATED_WORK) and launch.site in other.sites
    )
    statements = (statement for script in scripts for statement in script.tree.body)
    return frozenset(statement for statement in statements if not is_declaration(statement))


def _crashes(culprit: Culprit) -> bool:
    """Whether a spawned worker fails with an error as long as this finding stands."""
    if culprit.code not in _SILENT:
        return culprit.code is not Code.PARENT_ONLY_LOGGING
    return culprit.kind is Difference.ABSENT


def _launches(queries: Queries, culprit: Culprit) -> list[Launch]:
    calls = {site.call for site in culprit.sites}
    if culprit.obj:
        calls.update(crossing.site.call for crossing in queries.crossings(culprit.obj) if crossing.site)
    return [launch for launch in queries.launches() if any(site.call in calls for site in (launch.site, *launch.tasks))]
