"""SF302: each process keeps the locks that its worker has yet to open."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    ancestors,
    end_of,
    has_own_lines,
    parent,
    scope_of,
    start_of,
    statement_of,
    variable_of,
    walk,
)

ATTRIBUTE = "_keep_alive"


@dataclass(eq=False)
class KeepAlive(Plan):
    phase: ClassVar[Phase] = Phase.HOOKS

    name: str
    """The variable that has the lock."""
    starts: list[ast.Attribute]
    """Each `process.start`."""

    @property
    def batch(self) -> Hashable:
        return KeepAlive, scope_of(self.culprit.node).enclosing_function


def plan(queries: Queries, culprit: Culprit) -> Plan:
    remedy, making = advice.advice_for(culprit).remedy, statement_of(culprit.node)
    match making:
        case ast.Assign([ast.Name() as name]) | ast.AnnAssign(ast.Name() as name) if (
            making.value is culprit.node and not variable_of(name).bindings[1:]
        ):
            pass
        case _:
            raise Declined("no variable of its own has it", remedy)
    if culprit.module.mentioned([word.of(ATTRIBUTE) for word in (Mention.READ, Mention.SET)]):
        raise Declined(f"the name `{ATTRIBUTE}`, under which a process would keep it, is in use", remedy)
    launches = queries.launches_of(culprit)
    starts = list(dict.fromkeys(getattr(point, "func", point) for launch in launches for point in launch.launch_points))
    for start in starts:
        if not (isinstance(start, ast.Attribute) and _is_plain_start(start, [each.site.call for each in launches])):
            raise Declined(f"{cite(start, making)} starts the process within a larger statement", remedy)
        if not _always_precedes(making, start):
            raise Declined(f"`{name.id}` may have another value, or none, at {cite(start, making)}", remedy)
    return KeepAlive(culprit, name.id, [start for start in starts if isinstance(start, ast.Attribute)])


def _is_plain_start(start: ast.Attribute, launches: list[ast.Call]) -> bool:
    """`Process(...).start()`, or the same on an expression that can be repeated."""
    statement = statement_of(start)
    is_whole = isinstance(statement, ast.Expr) and statement.value is parent(start) and has_own_lines(statement)
    return is_whole and (start.value in launches or not any(isinstance(node, ast.Call) for node in walk(start.value)))


def _always_precedes(statement: ast.stmt, node: ast.AST) -> bool:
    blocks = (getattr(parent(statement), field, []) for field in ("body", "orelse", "finalbody"))
    block = next(block for block in blocks if statement in block)
    return any(above in block for above in ancestors(node)) and end_of(statement) <= start_of(node)
