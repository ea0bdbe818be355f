"""A view of shared memory would arrive as a private copy. So a worker gets the memory, and makes the view again."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import Container, Instance, Parent, Queries, evaluated, made_anew
from spawnfix.fixes.initializer.items import SetUp
from spawnfix.fixes.initializer.set_up import Repeated, before_launch, can_be_sent
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import has_own_lines, module_of, parent, statement_of, targets_of, value_of, variable_of
from spawnfix.syntax.scopes import Variable

_WRITERS = ("fill", "put", "sort", "copyto")


def remade_view(queries: Queries, sides: Parent, view: Variable, place: ast.AST) -> list[Repeated]:
    """The statements by which a worker can make its own view of the shared memory, once it is given that."""
    changes = [change for change in queries.effects.changes_of(view) if change.is_shown]
    statements = [parent(change.node) for change in changes if change.rebinds]
    making = [item for item in statements if not _lets_go(item)]
    if not making or not view.is_global or view.scope.module is not module_of(place):
        return []
    resets = (item for item in statements if item not in making and sides.may_follow(item, statement_of(making[0])))
    if any(map(sides.sets_before_launch, resets)) or not all(item.rebinds or _fills(item.node) for item in changes):
        return []
    found = []
    for statement in making:
        value, targets = value_of(statement), targets_of(statement)
        if not isinstance(statement, ast.stmt) or not value or len(targets) > 1 or not has_own_lines(statement):
            return []
        is_passed = statement in view.scope.body or statement in before_launch(sides, statement)
        is_beside = parent(statement) is parent(making[0]) and isinstance(targets[0], ast.Name)
        if not (is_passed and is_beside and _only_views(queries, value)):
            return []
        names = (variable_of(node) for node in evaluated([value]) if isinstance(node, ast.Name))
        read = [variable for variable in dict.fromkeys(names) if variable is not view]
        if any(sides.may_follow(node, statement) for variable in read for node in _changes(queries, variable)):
            return []
        local = [variable for variable in read if not variable.is_global]
        if not all(can_be_sent(queries, sides, variable) for variable in local):
            return []
        item = SetUp(statement, tuple(variable.name for variable in local), binds=view.name)
        found.append(Repeated(item, [each for each in read if each.is_global and _differs(queries, sides, each)], True))
    return found


def _lets_go(statement: ast.AST) -> bool:
    return isinstance(statement, ast.Delete) or isinstance(getattr(statement, "value", None), ast.Constant)


def _only_views(queries: Queries, value: ast.expr) -> bool:
    calls = [queries.effects.callees(node) for node in evaluated([value]) if isinstance(node, ast.Call)]
    is_known = all(callees.rows and not callees.targets and not callees.unmodelled for callees in calls)
    if not isinstance(value, ast.Call) or not all(row.gives == "part" for row in calls[0].rows):
        return False
    return is_known and all(row.does is Does.PURE or row.arrives == "view" for each in calls for row in each.rows)


def _fills(change: ast.AST) -> bool:
    """Whether it writes to the memory, and leaves the view's shape and flags as they are."""
    if isinstance(change, ast.Call) and isinstance(change.func, ast.Attribute):
        return change.func.attr in _WRITERS
    return not isinstance(change, ast.Attribute)


def _changes(queries: Queries, variable: Variable) -> list[ast.AST]:
    """Of what a view is made from. To write into the memory is none."""
    is_data = any(isinstance(value, Container | Instance) for value in queries.held_by(variable))
    changes = (change.node for change in queries.effects.changes_of(variable) if change.rebinds or is_data)
    return [node for node in changes if not isinstance(node, ast.arg | ast.alias)]


def _differs(queries: Queries, sides: Parent, variable: Variable) -> bool:
    """Whether a spawned worker's own imports do not give it the parent's value."""
    own = (change for change in queries.effects.changes_of(variable) if change.is_shown)
    return not all(sides.is_on_import(change.node) for change in own) or made_anew(sides, variable) is not None
