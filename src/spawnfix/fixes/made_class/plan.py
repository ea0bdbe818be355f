"""The rule for classes that a call makes: `namedtuple`, `Enum`, `type`. Pickle seeks them by the name in the string."""

from __future__ import annotations

import ast
import builtins
import keyword
from dataclasses import dataclass

from spawnfix.analysis.queries import AbstractObject, Culprit, Queries, UseKind, given_name
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import class_state, closures, constants, discovery, outsiders, probes
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.equality import are_same
from spawnfix.fixes.shared.placement import (
    can_hoist_import,
    happens_once,
    is_ready_above,
    may_keep_name,
    would_reach_others,
)
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.captures import is_parent_only, workers_skip
from spawnfix.syntax.nodes import (
    assigned_name,
    guard_of,
    has_own_lines,
    is_store,
    is_within,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable, is_private

_BY_HAND = "make the class at module level, under the name that it is given"


@dataclass(eq=False)
class MadeClassPlan(Plan):
    name: str
    hoisted_imports: list[Variable]
    moves_statement: bool
    """It is assigned to a variable of that very name."""
    is_there: bool
    """The same class is already made at module level."""


@dataclass(eq=False)
class QualifyMember(Plan):
    member: str
    path: str


def _place_in_class(queries: Queries, call: ast.Call) -> tuple[str, str] | None:
    """The name and the dotted path of a member, bound once, of a class that workers can import."""
    target, owners = assigned_name(call), [scope for scope in scope_of(call).chain() if scope.kind != "module"]
    if not target or not owners or guard_of(call) or workers_skip(owners[0].module) or is_private(target.id):
        return None
    are_plain = all(owner.kind == "class" and not variable_of(owner.node).bindings[1:] for owner in owners)
    are_plain = are_plain and not any(is_private(owner.name) for owner in owners)
    is_final = len(queries.effects.changes_of(variable_of(target))) == 1 and has_own_lines(statement_of(call))
    has_module = "dataclasses.make_dataclass" not in queries.called_paths(call)  # It has none before Python 3.12.
    path = ".".join([*(owner.name for owner in reversed(owners)), target.id])
    is_in_enum = are_plain and queries.classes.is_enum(owners[0])
    return (target.id, path) if are_plain and is_final and has_module and not is_in_enum else None


def plan(queries: Queries, culprit: Culprit, call: ast.Call) -> Plan:
    name, obj = given_name(call), queries.object_of(call)
    if not isinstance(name, str) or not name.isidentifier() or keyword.iskeyword(name):
        raise Declined("its name is not a fixed identifier", _BY_HAND)
    if place := _place_in_class(queries, call):
        probes.check(queries, obj)
        reads = obj.used(UseKind.QUALNAME)
        assumes = f"{cite(reads[0], call)} does not depend on its qualified name" if reads else ""
        return QualifyMember(culprit, *place, assumes=assumes)
    inner = (read for read in obj.used(UseKind.ATTRIBUTE_READ, UseKind.FUNCTION) if is_store(parent(read)))
    if use := next(iter([*obj.used(UseKind.ATTRIBUTE_SET, UseKind.COMPARED), *inner]), None):
        raise Declined(f"the class itself is changed or compared on {cite(use, call)}", _BY_HAND)
    if not happens_once(queries, call) and (test := next(iter(obj.used(UseKind.INSTANCE_TEST)), None)):
        raise Declined(f"the test on {cite(test, call)} may tell the classes of two calls apart", _BY_HAND)
    probes.check(queries, obj)
    closure = _closure(call)
    hoisted = [variable for variable in closure.imports if can_hoist_import(queries, variable)]
    if stuck := [variable for variable in (*closure.captures, *closure.imports) if variable not in hoisted]:
        raise Declined(f"it is made from `{stuck[0].name}`, which has no value at module level", _BY_HAND)
    _check_arguments(queries, call, [*hoisted, *closure.helpers])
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
    makers = [getattr(parent(binding), "value", None) for binding in found.bindings]
    is_there = len(makers) == 1 and is_ready_above(found, call) and are_same(queries, makers[0], call)
    if moves and variable:
        is_free = may_keep_name(queries, variable)
    else:
        is_free = scope_of(call).resolve(name) is found and not (
            found.bindings
            or found.loads
            or hasattr(builtins, name)
            or would_reach_others(queries, culprit.module, name)
        )
    if not is_free and not (is_there and (moves or scope_of(call).resolve(name) is found)):
        raise Declined(f"its name `{name}` means something else at module level or here", "give it another name")
    return MadeClassPlan(
        culprit,
        name,
        hoisted,
        moves,
        is_there,
        needs=needs,
        assumes=_assumption(queries, call, obj, not is_there and not found.bindings),
    )


def _closure(call: ast.Call) -> Closure:
    closure = Closure([call])
    for part in walk(call):
        if not isinstance(part, ast.Name) or is_within(variable_of(part).scope.node, call):
            continue
        variable = variable_of(part)
        if not variable.is_global or is_parent_only(variable):
            closure.add(variable, [part])
        elif not is_ready_above(variable, call):
            raise Declined(f"it is made from `{part.id}`, which has no value at module level above it", _BY_HAND)
    return closure


def _check_arguments(queries: Queries, call: ast.Call, given: list[Variable]) -> None:
    for value in (*call.args, *(item.value for item in call.keywords)):
        if why := constants.obstacle(queries, value, call, given):
            raise Declined(f"it would be made once, on import, and {why}", _BY_HAND)
    parts = (part for part in walk(call) if isinstance(part, ast.Dict))
    defaults = (value for item in call.keywords for value in getattr(item.value, "elts", ()))
    for value in (*(value for namespace in parts for value in namespace.values), *defaults):
        if constants.is_made_anew(queries, value):
            raise Declined(f"its attribute on {cite(value)} is made anew with the class", _BY_HAND)


def _assumption(queries: Queries, call: ast.Call, obj: AbstractObject, is_new: bool) -> str:
    if not happens_once(queries, call) and (use := outsiders.first(queries, obj)):
        return f"{outsiders.describe(use, call)} does not need a new class each time"
    is_enum = any(path.startswith("enum.") for path in queries.called_paths(call))
    if is_enum and (meeting := class_state.meeting_of_members(queries, call)):
        return f"the members on {cite(meeting, call)} are not told apart by the call that made their class"
    if call.args[1:] and "builtins.type" in queries.called_paths(call):
        bases = getattr(call.args[1], "elts", [call.args[1]])
        if not all(_is_builtin(queries, base) for base in bases):
            return f"the bases on {cite(call.args[1])} keep no record of their subclasses"
    return discovery.assumption(queries, call, is_private=False) if is_new else ""


def _is_builtin(queries: Queries, base: ast.expr) -> bool:
    return {path.partition(".")[0] for path in queries.paths(base)} == {"builtins"}
