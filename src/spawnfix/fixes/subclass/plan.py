"""The rule for a library's object, such as a server, that a new process could take over but for a thread event."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, Library, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared import discovery
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.placement import is_ready_above
from spawnfix.fixes.shared.plan import CallPlan, Plan
from spawnfix.models.schema import Base, Serializer
from spawnfix.syntax.nodes import brief, parent, root_of, variable_of

_ONLY_ASKING = ("getsockname", "fileno", "family", "type", "close")


@dataclass(eq=False)
class Subclass(CallPlan):
    events: tuple[str, ...]


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    assert culprit.obj and culprit.crossing
    call, site = culprit.obj.node, culprit.crossing.site
    if not isinstance(call, ast.Call) or not (row := _row(queries, call)):
        return None
    # Only multiprocessing's own pickler passes a socket on.
    if not site or site.row.starts != "start" or site.row.serializer is not Serializer.PICKLE:
        return None
    remedy, root = advice.advice_for(culprit).remedy, root_of(call.func)
    variable = variable_of(root) if isinstance(root, ast.Name) else None
    if not variable or not is_ready_above(variable, call) or queries.stores_from_outside(variable):
        raise Declined(f"`{brief(call.func)}` cannot be extended at module level", remedy)
    obj = queries.result_of(call)
    for use in obj.used(UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET):
        if attribute_name(use) in (None, *row.sockets) and getattr(parent(use), "attr", "") not in _ONLY_ASKING:
            raise Declined(f"{cite(use, culprit.node)} may set up its socket, and a worker's would lack that", remedy)
    assumes = discovery.assumption(queries, call)
    if outsider := next(iter(obj.used(UseKind.UNKNOWN)), None):
        assumes = f"{cite(outsider, culprit.node)} leaves its socket as it is"
    return Subclass(culprit, call, row.events, assumes=assumes)


def _row(queries: Queries, call: ast.Call) -> Base | None:
    """The one that holds for each class that may be called."""
    paths = (value.path if isinstance(value, Library) else "" for value in queries.values(call.func))
    rows = [next((row for row in queries.catalog.rows(Base, path) if row.events), None) for path in paths]
    return rows[0] if all(row is rows[0] for row in rows) else None
