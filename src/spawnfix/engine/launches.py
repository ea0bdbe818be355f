"""Which launches a culprit stands in the way of, and which launches no culprit does."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.engine.snapshot import Snapshot
from spawnfix.results import Finding, Step
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import brief, module_of, scope_of


def launch_calls(site: Site) -> list[ast.AST]:
    """The call that pickles, and for a task such as `pool.map(...)` the call that has made the pool."""
    maker = site.target.callee.node if site.row.starts == "never" else None
    return [site.call, maker] if maker else [site.call]


def hindered_by(culprit: Culprit, snapshot: Snapshot) -> tuple[Step, ...]:
    """The launch that its route leads to, then the others that it reaches."""
    sites = list(culprit.boundaries)

    def leave_out(site: Site) -> bool:
        sites.append(site)
        return True

    # A search that may end at no boundary meets them all. What fails to load is not found by such a search.
    if sites and culprit.candidate and culprit.code is not Code.CANNOT_LOAD:
        with snapshot.analysis.guarded(culprit.module):
            snapshot.analysis.sent.apart_from(culprit.candidate, leave_out)
    return _steps(site for site in sites if site.row.to != "file")


def cleared(fixed: Iterable[Finding], snapshot: Snapshot) -> tuple[Step, ...]:
    """The launches without a culprit, among those of the files and kinds that these findings were about.

    A culprit counts even if the user has ignored it or has not selected it.
    """
    concerned = {(launch.location.path, launch.text) for finding in fixed for launch in finding.launches}
    if not concerned or snapshot.crash or snapshot.analysis.failures:
        return ()
    hindered = {launch for culprit in snapshot.culprits for launch in hindered_by(culprit, snapshot)}
    launches = _steps(launch.site for launch in snapshot.search.launches if launch.site.spawns)
    return tuple(each for each in launches if (each.location.path, each.text) in concerned and each not in hindered)


def _steps(sites: Iterable[Site]) -> tuple[Step, ...]:
    calls = dict.fromkeys(launch_calls(site)[-1] for site in sites)
    return tuple(Step(module_of(call).locate(call), _name(call)) for call in calls)


def _name(call: ast.AST) -> str:
    """A subclass's `super().__init__()` goes by that class."""
    cls = scope_of(call).owner if last_name(getattr(call, "func", call)) == "__init__" else None
    return f"{cls.name}()" if cls else brief(call)
