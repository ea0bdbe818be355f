"""The rule for classes that a call makes: `namedtuple`, `Enum`, `type`. Pickle seeks them by the name in the string."""

from __future__ import annotations

import ast
import builtins
import keyword
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import closures
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.placement import can_hoist_import, is_ready_above, may_keep_name
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.captures import is_parent_only
from spawnfix.syntax.nodes import constant, has_own_lines, is_within, parent, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Variable

_BY_HAND = "make the class at module level, under the name that it is given"


@dataclass(eq=False)
class MadeClassPlan(Plan):
    name: str
    hoisted_imports: list[Variable]
    moves_statement: bool
    """It is assigned to a variable of that very name."""
    is_there: bool
    """The same class is already made at module level."""


def plan(queries: Queries, culprit: Culprit, call: ast.Call) -> Plan:
    name, obj = constant(call.args[0]), queries.object_of(call)
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise Declined("its name is not a fixed identifier", _BY_HAND)
    if use := next(iter(obj.used(UseKind.ATTRIBUTE_SET, UseKind.COMPARED)), None):
        raise Declined(f"the class itself is changed or compared on {cite(use, call)}", _BY_HAND)
    closure = _closure(call)
    hoisted = [variable for variable in closure.imports if can_hoist_import(variable)]
    if stuck := [variable for variable in (*closure.captures, *closure.imports) if variable not in hoisted]:
        raise Declined(f"it is made from `{stuck[0].name}`, which has no value at module level", _BY_HAND)
    needs = [queries.culprit_at(variable.bindings[0]) for variable in closure.helpers]

    variable, statement = closures.name_variable(call), parent(call)
    is_named_so = variable is not None and variable.name == name and len(variable.bindings) == 1
    moves = (
        is_named_so
        and isinstance(statement, ast.Assign)
        and has_own_lines(statement)
        and scope_of(call).kind != "class"
    )
    found = scope_of(call).module.global_variable(name)
    is_there = len(found.bindings) == 1 and is_ready_above(found, call) and _same(found.bindings[0], call)
    if moves and variable:
        is_free = may_keep_name(queries, variable)
    else:
        is_free = scope_of(call).resolve(name) is found and not (
            found.bindings or found.loads or hasattr(builtins, name)
        )
    if not is_free and not (is_there and (moves or scope_of(call).resolve(name) is found)):
        raise Declined(f"its name `{name}` means something else at module level or here", "give it another name")
    return MadeClassPlan(culprit, name, hoisted, moves, is_there, needs=needs)


def _closure(call: ast.Call) -> Closure:
    closure = Closure([call])
    for part in walk(call):
        if isinstance(part, ast.Call) and part is not call and not _is_split(part):
            raise Declined(
                f"it is made with `{ast.unparse(part.func)}(...)`, which would run once, on import", _BY_HAND
            )
        if not isinstance(part, ast.Name) or is_within(variable_of(part).scope.node, call):
            continue
        variable = variable_of(part)
        if not variable.is_global or is_parent_only(variable):
            closure.add(variable, [part])
        elif not is_ready_above(variable, call):
            raise Declined(f"it is made from `{part.id}`, which has no value at module level above it", _BY_HAND)
    return closure


def _is_split(call: ast.Call) -> bool:
    return (
        isinstance(call.func, ast.Attribute) and call.func.attr == "split" and isinstance(call.func.value, ast.Constant)
    )


def _same(binding: ast.AST, call: ast.Call) -> bool:
    value = getattr(parent(binding), "value", None)
    return isinstance(value, ast.Call) and ast.dump(value) == ast.dump(call)
