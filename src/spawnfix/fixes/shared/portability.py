"""Whether what a closure captures can travel to a worker."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.queries import Candidate, Container, Culprit, Fails, Instance, Library, Queries, Target, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import Closure, cite, name_variable
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.nodes import (
    assigned_name,
    call_of,
    guard_of,
    is_within,
    parent,
    scope_of,
    taker_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

_REPLACED = (ValueKind.DICT_VIEW, ValueKind.ENVIRONMENT, ValueKind.CACHED_FUNCTION)
"""These are mended where they are made. Any other value can be mended only on an object that keeps it."""


def companions(
    queries: Queries, culprit: Culprit, closure: Closure, defaults: Iterable[ast.expr] = ()
) -> tuple[list[Culprit], list[Culprit]]:
    """The constructs that must move first, and those that merely travel along. Raises Declined for a hopeless value."""
    needs = [variable.bindings[0] for variable in closure.helpers]
    brings: list[ast.AST] = []
    sources = {f"`{variable.name}`": queries.unpicklable_in(variable) for variable in closure.captures}
    for default in defaults:
        sources[f"its default `{ast.unparse(default)}`"] = _unpicklable_in(queries, default)
    for variable, mentions in closure.captures.items():
        _check_identity(queries, variable, mentions)
        if any(
            isinstance(binding, ast.alias) and isinstance(parent(binding), ast.Import) for binding in variable.bindings
        ):
            raise Declined(
                f"`{variable.name}` is a module, which cannot be pickled", "import it at the top of the file"
            )
    for label, found in sources.items():
        for candidate, is_itself in found.items():
            node = candidate.node
            if not candidate.is_code:
                needs += _check_value(queries, culprit, candidate, label, is_itself)
            elif not any(is_within(node, member) for member in closure.members):
                # A variable may also hold what another call of the same function made, as in a recursive factory.
                is_sibling = (
                    is_itself
                    and scope_of(node).enclosing_function is scope_of(culprit.node).enclosing_function
                    and (name_variable(node) in closure.captures or not queries.object_of(node).used(UseKind.RETURNED))
                )
                # A function that another file's decorator hides is found from there, and has its own finding.
                if candidate.code != Code.NOT_IMPORTABLE and queries.candidate_at(node):
                    (needs if is_sibling else brings).append(node)
    return [queries.culprit_at(node) for node in dict.fromkeys(needs)], [
        queries.culprit_at(node) for node in dict.fromkeys(brings)
    ]


def _unpicklable_in(queries: Queries, default: ast.expr) -> dict[Candidate, bool]:
    if candidate := queries.candidate_at(default):
        return {candidate: True}
    return queries.unpicklable_in(variable_of(default)) if isinstance(default, ast.Name) else {}


def _check_value(queries: Queries, culprit: Culprit, value: Candidate, label: str, is_itself: bool) -> list[ast.AST]:
    """Gives the value's node if that may have a fix of its own, which then comes first."""
    if value.is_version_dependent or value.code is Code.REFILLED:
        return []
    if not (queries.is_sent(value) if culprit.crossing and culprit.crossing.site else value.fails is Fails.ALWAYS):
        return []
    crossing = queries.culprit_at(value.node).crossing
    if crossing and (value.kind in _REPLACED or any(edge.value.cls for edge in crossing.chain)):
        return [value.node]
    what = f"{value.subject.rstrip(',')} ({cite(value.node, culprit.node)})"
    reason = f"{label} {'is' if is_itself else 'holds'} {what}, which cannot be pickled either"
    if is_itself:
        raise Declined(reason, "make it in the worker, or use a kind that can be shared between processes")
    raise Declined(reason, f"give it only the parts of {label} that it needs, then run spawnfix again")


def _check_identity(queries: Queries, variable: Variable, mentions: list[ast.AST]) -> None:
    """A worker makes its own module-level objects on import; a captured one arrives as a second copy."""
    is_tested = any(_is_identity_test(queries, parent(mention)) for mention in mentions)
    if not is_tested and not _is_changed_by(queries, variable, mentions):
        return
    for value in queries.held_by(variable):
        made = value.node if isinstance(value, Library | Container | Instance) else None
        name = assigned_name(made) if made and scope_of(made).kind == "module" and not guard_of(made) else None
        if name and (is_tested or any(_is_read_in_function(queries, load) for load in variable_of(name).loads)):
            what = f"the module-level object `{name.id}` ({cite(name, mentions[0])})"
            reason = f"`{variable.name}` may be {what}, of which a worker would get a copy"
            raise Declined(reason, f"settle in the parent what depends on `{name.id}`, or let the worker use that name")


def _is_changed_by(queries: Queries, variable: Variable, mentions: list[ast.AST]) -> bool:
    changes = (change.node for change in queries.effects.changes_of(variable) if change.is_shown and not change.rebinds)
    return any(is_within(mention, change) for change in changes for mention in mentions)


def _is_read_in_function(queries: Queries, load: ast.Name) -> bool:
    """Other than to hand it to the project's own code, which is how it came to be captured."""
    callees = queries.callees(call) if (call := taker_of(load) or call_of(load)) else []
    return scope_of(load).enclosing_function.kind == "function" and not any(
        isinstance(callee, Target) for callee in callees
    )


def _is_identity_test(queries: Queries, node: ast.AST) -> bool:
    sides = [node.left, *node.comparators] if isinstance(node, ast.Compare) else []
    if any(isinstance(side, ast.Constant) for side in sides):
        return False
    by_identity = any(isinstance(operator, ast.Is | ast.IsNot) for operator in getattr(node, "ops", ()))
    return by_identity or any("builtins.object()" in queries.paths(side) for side in sides)
