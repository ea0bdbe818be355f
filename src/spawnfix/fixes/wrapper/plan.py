"""A decorator's wrapper that takes the place of a top-level function stays where it is, and takes that name."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, FunctionValue, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import discovery
from spawnfix.fixes.shared.closures import cite, taken_along
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    Function,
    ancestors,
    assigned_name,
    decorations,
    module_of,
    parent,
    positional,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope


@dataclass(eq=False)
class WrapperPlan(Plan):
    wrapped: str


def plan(queries: Queries, culprit: Culprit, wrapper: Function) -> Plan | None:
    """None if the function never stands in for a top-level one."""
    decorator = scope_of(wrapper).enclosing_function
    if decorator.kind != "function" or not _is_returned(queries, wrapper, decorator):
        return None
    calls = queries.calls_of(decorator)
    replacing = [call for call in calls if _replaced_by(call)] or queries.object_of(wrapper).used(UseKind.REPLACES)
    given = [parameter for parameter in positional(decorator.function) if parameter is not decorator.receiver]
    wrapped = variable_of(given[0]) if given else None
    if not wrapped or wrapped not in taken_along(wrapper):
        return None
    if not replacing:
        if not (culprit.crossing and culprit.crossing.site) and _passes_everything_on(wrapper):
            reason = "it is a decorator's wrapper, which may have to bind as a method or be found by name"
            raise Declined(reason, "decorate it with `functools.wraps`, and use the decorator on top-level functions")
        return None
    other = next((call for call in calls if call not in replacing), None)
    if other or queries.takes_name_of_wrapped(wrapper):
        reason = (
            f"it also stands in for a top-level function ({cite(replacing[0], wrapper)}), so it must stay a function"
        )
        where = f" on {cite(other, wrapper)}" if other else ""
        raise Declined(reason, f"send a top-level function that has this decorator, instead of wrapping one{where}")
    if not isinstance(wrapper, Def) or wrapper.decorator_list or len(wrapped.bindings) > 1:
        reason = f"it stands in for a top-level function ({cite(replacing[0], wrapper)})"
        raise Declined(reason, f"write it as a def under `@functools.wraps({wrapped.name})`")
    if not all(isinstance(value, FunctionValue) for value in queries.held_by(wrapped)):
        reason = f"what it wraps is not shown to be a function, which has a name ({cite(replacing[0], wrapper)})"
        raise Declined(reason, f"put it under `@functools.wraps({wrapped.name})`, and give what it wraps a name too")
    listings = (node for call in replacing for node in discovery.listings(queries, module_of(call)))
    reads = (use for use in queries.object_of(wrapper).used(UseKind.QUALNAME) if attribute_name(use) == "__module__")
    listing = next(listings, None) or next(reads, None)
    assumes = (
        f"it does no harm that {cite(listing, wrapper)} sees the name and module of what it wraps" if listing else ""
    )
    return WrapperPlan(culprit, wrapped.name, assumes=assumes)


def _is_returned(queries: Queries, wrapper: Function, decorator: Scope) -> bool:
    return any(node in decorator.returns for node, _ in queries.object_of(wrapper).seen)


def _replaced_by(call: ast.AST) -> bool:
    """Whether this call decorates a function with an importable name, by `@` or as `f = decorator(f)`."""
    definition = next((node for node in ancestors(call) if isinstance(node, Definition)), None)
    if definition and call in decorations(definition):
        return scope_of(definition).enclosing_function.kind == "module" and isinstance(definition, Def)
    name = assigned_name(call)
    first = next(iter(getattr(call, "args", ())), None)
    is_same = name and isinstance(first, ast.Name) and variable_of(first) is variable_of(name)
    return bool(is_same) and scope_of(call).kind == "module"


def _passes_everything_on(wrapper: Function) -> bool:
    collector = wrapper.args.vararg
    spread = (parent(load) for load in (variable_of(collector).loads if collector else ()))
    return any(isinstance(node, ast.Starred) and isinstance(parent(node), ast.Call) for node in spread)
