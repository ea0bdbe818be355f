"""SF303: `multiprocessing` can send a shared array to a worker that it starts, and so NumPy's views of one too."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass
from itertools import takewhile
from typing import ClassVar

from spawnfix.analysis.queries import REGISTRATIONS, Culprit, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.fixes.shared.script.slices import package_of
from spawnfix.models.schema import Serializer
from spawnfix.syntax.nodes import Import, top_statement


@dataclass(eq=False)
class SendViews(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    @property
    def batch(self) -> Hashable:
        return SendViews, self.culprit.module


def plan(queries: Queries, culprit: Culprit) -> Plan:
    launches, altered = queries.launches_of(culprit), queries.parent_state.altered
    sides = [queries.parent_state.parent(launch) for launch in launches]
    is_plain = all(altered.is_plain_view(culprit.node, each) for each in sides)
    if not (sides and is_plain) or any(launch.site.row.serializer is not Serializer.PICKLE for launch in launches):
        return advice.refuse(queries, culprit)
    if other := next(iter(queries.calls_to(["copyreg.pickle", *REGISTRATIONS], culprit.module)), None):
        reason = f"{cite(other, culprit.node)} may choose how arrays are pickled"
        raise Declined(reason, advice.advice_for(culprit).remedy)
    above = takewhile(lambda statement: statement is not top_statement(culprit.node), culprit.module.tree.body)
    aliases = (alias for statement in above if isinstance(statement, Import) for alias in statement.names)
    if "numpy" not in map(package_of, aliases):
        raise Declined("the fix needs NumPy at the top of this file", "import it there; then run spawnfix again")
    return SendViews(culprit)
