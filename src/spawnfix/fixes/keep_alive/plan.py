"""SF302: each process keeps the locks that its worker has yet to open."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import DISPLAYS, Culprit, Library, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    ancestors,
    end_of,
    has_own_lines,
    module_of,
    parent,
    scope_of,
    start_of,
    statement_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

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
        return KeepAlive, scope_of(self.starts[0]).enclosing_function

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.starts[0])]


def plan(queries: Queries, culprit: Culprit) -> Plan:
    remedy, launches = advice.advice_for(culprit).remedy, queries.launches_of(culprit)
    if not (variable := _variable_with(queries, culprit.node, launches[0].site.call)):
        raise Declined("no variable of its own has it where the process is made", remedy)
    making = variable.bindings[0]
    if module_of(making).mentioned([word.of(ATTRIBUTE) for word in (Mention.READ, Mention.SET)]):
        raise Declined(f"the name `{ATTRIBUTE}`, under which a process would keep it, is in use", remedy)
    starts = list(dict.fromkeys(getattr(point, "func", point) for launch in launches for point in launch.launch_points))
    for start in starts:
        if not (isinstance(start, ast.Attribute) and _is_plain_start(start, [each.site.call for each in launches])):
            raise Declined(f"{cite(start, making)} starts the process within a larger statement", remedy)
        if not _is_bound_at(variable, start):
            raise Declined(f"`{variable.name}` may have another value, or none, at {cite(start, making)}", remedy)
    return KeepAlive(culprit, variable.name, [start for start in starts if isinstance(start, ast.Attribute)])


def _is_plain_start(start: ast.Attribute, launches: list[ast.Call]) -> bool:
    """`Process(...).start()`, or the same on an expression that can be repeated."""
    statement = statement_of(start)
    is_whole = isinstance(statement, ast.Expr) and statement.value is parent(start) and has_own_lines(statement)
    return is_whole and (start.value in launches or not any(isinstance(node, ast.Call) for node in walk(start.value)))


def _variable_with(queries: Queries, lock: ast.AST, launch: ast.Call) -> Variable | None:
    """One of the launching function that is bound once, to the lock or to a collection with it."""
    paths = [value.path for value in queries.values(lock) if isinstance(value, Library)]
    for variable in scope_of(launch).enclosing_function.variables.values():
        values = queries.values(variable.loads[0]) if variable.loads and len(variable.bindings) == 1 else ()
        if values and all(
            isinstance(value, Library) and value.node is lock and value.path in paths for value in values
        ):
            return variable
        if values and _is_fixed_collection(queries, variable, lock):
            return variable
    return None


def _is_fixed_collection(queries: Queries, variable: Variable, lock: ast.AST) -> bool:
    """As after `events = [Event() for ...]`, if no code takes an item out."""
    made = getattr(parent(variable.bindings[0]), "value", None)
    if not isinstance(made, DISPLAYS) or parent(lock) is not made:
        return False
    changes = (change.node for change in queries.effects.changes_of(variable) if not change.rebinds)
    owners = (getattr(getattr(node, "func", node), "value", node) for node in changes)
    return not any(getattr(value, "node", None) is made for owner in owners for value in queries.values(owner))


def _is_bound_at(variable: Variable, node: ast.AST) -> bool:
    if scope_of(node).enclosing_function is not variable.scope:
        return False
    if isinstance(variable.bindings[0], ast.arg):
        return True
    statement = statement_of(variable.bindings[0])
    blocks = (getattr(parent(statement), field, []) for field in ("body", "orelse", "finalbody"))
    block = next(block for block in blocks if statement in block)
    return any(above in block for above in ancestors(node)) and end_of(statement) <= start_of(node)
