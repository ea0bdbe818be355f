"""A fix that stops a launch from crashing is unsafe while a finding remains that silently changes its results."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from spawnfix.analysis.queries import Culprit, Launch, Queries
from spawnfix.fixes import unseen_state
from spawnfix.fixes.shared.closures import cite
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference

_SILENT = (
    Code.PARENT_ONLY_GLOBAL,
    Code.PARENT_ONLY_PATCH,
    Code.PARENT_ONLY_SETTING,
    Code.ARRIVES_ALTERED,
    Code.LITERAL_IDENTITY,
    Code.REPEATED_WORK,
)


def assumptions(queries: Queries, culprit: Culprit, stays: Callable[[Culprit], bool]) -> Iterator[str]:
    """`stays` tells whether a finding will be left without a fix."""
    if not _crashes(culprit):
        return
    launches = _launches(queries, culprit)
    for launch in launches:
        yield from unseen_state.assumptions(queries, launch, culprit)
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
