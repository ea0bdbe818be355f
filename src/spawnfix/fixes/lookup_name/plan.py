"""SF105 and SF302 for a function that has a way to it, though not by its name: a decorated or a private one."""

from __future__ import annotations

import ast
from collections.abc import Hashable
from dataclasses import dataclass

from spawnfix.analysis.queries import CACHES, Culprit, FunctionValue, Instance, Queries, UseKind, Value, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    call_of,
    decorations,
    given_to,
    guard_of,
    is_store,
    module_of,
    own_scope,
    parent,
    positional,
    scope_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, is_private


@dataclass(eq=False)
class Requalify(Plan):
    path: str
    """Such as `.__wrapped__`."""


@dataclass(eq=False)
class MangleName(Plan):
    method: Def

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.method)]

    @property
    def batch(self) -> Hashable:
        return MangleName, self.method


def for_private_method(queries: Queries, culprit: Culprit) -> Plan:
    methods = queries.functions(culprit.node)
    method = methods[0].node if len(methods) == 1 else None
    if not isinstance(method, Def) or method.decorator_list or variable_of(method).bindings != [method]:
        raise Declined(*advice.advice_for(culprit))
    loads = queries.loads(variable_of(method))
    reads = (use for load in loads if not call_of(load) for use in queries.result_of(load).used(UseKind.NAME))
    assumes = f"{cite(read, culprit.node)} does not depend on the method's name" if (read := next(reads, None)) else ""
    return MangleName(culprit, method, assumes=assumes)


def for_decorated(queries: Queries, culprit: Culprit) -> Plan:
    function, by_hand = culprit.node, advice.advice_for(culprit)
    assert isinstance(function, Definition) and culprit.obj
    is_found = not (guard_of(function) or workers_skip(culprit.module) or is_private(function.name))
    if not is_found or variable_of(function).bindings != [function]:
        reason = f"a worker may not find `{function.name}` itself under that name"
        raise Declined(reason, "define it once, at the top level of a module; then run spawnfix again")
    calls, sent = decorations(function), culprit.obj.node
    innermost = [target.function for target in queries.effects.callees(calls[0]).targets]
    steps = [_step(queries, call) for call in reversed(calls)]
    # An outer object may copy the inner one's attributes over its own, as `update_wrapper` does.
    if not all(steps) or set(steps[:-1]) - {"__wrapped__"} or not (sent is function or scope_of(sent) in innermost):
        raise Declined(*by_hand)
    path = "".join(f".{step}" for step in steps)
    reads = queries.result_of(function).used(UseKind.QUALNAME)
    assumes = f"{cite(reads[0], function)} does not depend on its qualified name" if reads else ""
    assumes = assumes or (_about_instance(queries, culprit) if isinstance(function, ast.ClassDef) else "")
    return Requalify(culprit, path, assumes=assumes or _about_copy(queries, calls[0]))


def _about_instance(queries: Queries, culprit: Culprit) -> str:
    """A decorator that replaces a class may keep its instances, and a worker would keep others."""
    launches = queries.launches_of(culprit)
    nodes = queries.worker_code(launches, [own_scope(culprit.node)], is_thorough=True).nodes
    loads = (load for load in queries.loads(variable_of(culprit.node)) if load in nodes or not launches)
    load = next(loads, None)
    return f"{cite(load, culprit.node)} need not give a worker the very instance that it is sent" if load else ""


def _about_copy(queries: Queries, decoration: ast.Call) -> str:
    """A worker has the object that it is sent, and another one under the function's name."""
    for cls in (value.cls for value in queries.values(decoration) if isinstance(value, Instance)):
        methods = (
            item for member in queries.classes.lineage(cls) for item in member.methods if item.name != "__init__"
        )
        for node in (node for method in methods for node in walk(method.node)):
            if isinstance(node, ast.Attribute) and is_store(node) and receiver_class(node.value):
                return f"a worker's two copies of the object need not share `{node.attr}` ({cite(node, decoration)})"
    return ""


def _step(queries: Queries, decoration: ast.Call) -> str | None:
    """The attribute under which the decorator's result keeps what the decorator was given."""
    callees = queries.effects.callees(decoration)
    if not callees.targets:
        return "__wrapped__" if callees.paths and CACHES.issuperset(callees.paths) else None
    if callees.paths or len(callees.targets) > 1:
        return None
    decorator = callees.targets[0].function
    given = positional(decorator.function)[bool(decorator.receiver) :][:1]
    is_meddling = any(getattr(node, "attr", "") == "__wrapped__" for node in walk(decorator.node))
    if not given or variable_of(given[0]).bindings != given or is_meddling:
        return None
    steps = {_kept_as(queries, result, decorator, variable_of(given[0]).loads) for result in queries.values(decoration)}
    return steps.pop() if len(steps) == 1 else None


def _kept_as(queries: Queries, result: Value, decorator: Scope, loads: list[ast.Name]) -> str | None:
    if isinstance(result, FunctionValue):
        makers = [call.func for call in decorations(result.scope.node)[-1:] if isinstance(call.func, ast.Call)]
        wraps = (call for call in makers if queries.called_paths(call) == ["functools.wraps"])
        return "__wrapped__" if any(len(given_to(call)) == 1 and given_to(call)[0] in loads for call in wraps) else None
    if not isinstance(result, Instance) or queries.classes.member(result.cls, "__get__"):
        return None
    statements = (parent(load) for load in loads if not call_of(load))
    for statement in (item for item in statements if targets_of(item) and item in decorator.body):
        store = targets_of(statement)[0]
        is_final = isinstance(store, ast.Attribute) and queries.stores(result.cls, store.attr) == [store]
        if is_final and isinstance(store, ast.Attribute) and not is_private(store.attr):
            return store.attr
    return None
