"""The rule for `partialclass` and its like. Each call is judged by what becomes of its own result."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from spawnfix.analysis.queries import (
    AbstractObject,
    ClassValue,
    Culprit,
    Instance,
    Queries,
    UseKind,
    library_of,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.factory.presets import is_preset_factory
from spawnfix.fixes.shared import outsiders
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import Observations, classes_taken, observations
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.rules.codes import Code
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    call_of,
    guard_of,
    is_store,
    is_within,
    module_of,
    own_scope,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_BY_HAND = "write a subclass at module level that presets these arguments"
_PARTIALS_OWN = ("func", "args", "keywords")


@dataclass(eq=False)
class FactoryPlan(Plan):
    """The factory becomes a class of the same name."""

    code = Code.CLASS_FACTORY

    factory: ast.FunctionDef
    seen: Observations

    @property
    def discards(self) -> list[ast.AST]:
        return [self.factory]


@dataclass(eq=False)
class FactoryCallsPlan(Plan):
    """Some results must stay real classes, so the factory stays, and only these calls change."""

    code = Code.CLASS_FACTORY

    calls: list[ast.Call]

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys(map(module_of, self.calls)))


def plan(queries: Queries, culprit: Culprit, cls: ast.ClassDef) -> Plan | None:
    factory = scope_of(cls).node
    if not isinstance(factory, ast.FunctionDef) or not is_preset_factory(queries, factory, cls):
        return None
    if scope_of(factory).kind != "module" or guard_of(factory):
        raise Declined(
            "its factory is not a top-level function",
            "move the factory there, then run spawnfix again",
            Code.CLASS_FACTORY,
        )
    calls = list(filter(None, map(call_of, queries.loads(variable_of(factory)))))
    results = {call: queries.class_made_by(call) for call in calls}
    seen = {call: _observations(queries, obj, factory) for call, obj in results.items()}
    as_class = {call: use for call in calls if (use := _use_as_class(queries, call, results[call], seen[call]))}
    if not as_class:
        overall = _observations(queries, queries.object_of(cls), factory)
        overall |= {kind: node for each in seen.values() for kind, node in each.items()}
        assumes = _assumption(queries, cls, results.values()) if calls else _for_unseen_callers(factory)
        return FactoryPlan(culprit, factory, overall, assumes=assumes or _told_by_class(queries, culprit, cls))
    crossing = [call for call in calls if queries.crosses(results[call])]
    for call in crossing or as_class:
        use = as_class.get(call) or next(
            (seen[call][kind] for kind in (UseKind.BOUND, UseKind.ATTRIBUTE_READ, UseKind.NAME) if kind in seen[call]),
            None,
        )
        if use or not can_rename(call.func):
            reason = f"the result of its call on {cite(call, cls)} must be a real class on {cite(use or call, cls)}"
            raise Declined(reason, _BY_HAND, Code.CLASS_FACTORY)
    return FactoryCallsPlan(culprit, crossing, assumes=_assumption(queries, cls, map(results.__getitem__, crossing)))


def _assumption(queries: Queries, cls: ast.ClassDef, results: Iterable[AbstractObject]) -> str:
    """Empty unless code that is out of sight can get one of these results, which are no longer classes."""
    return next((found for obj in results if (found := outsiders.only_call(queries, obj, cls))), "")


def _told_by_class(queries: Queries, culprit: Culprit, cls: ast.ClassDef) -> str:
    """The instances of all presets of one base get that base as their class."""
    for owner in classes_taken(queries, culprit):
        is_ours = any(isinstance(value, Instance) and value.cls.node is cls for value in queries.values(owner))
        if is_ours or queries.paths(owner) == ["builtins.type"]:
            return f"{cite(owner, cls)} need not tell the presets of one class apart"
    if queries.classes.record_fields(own_scope(cls)) is not None:
        return "no code compares the records of two presets of one class"
    return ""


def _for_unseen_callers(factory: ast.FunctionDef) -> str:
    return f"the callers of `{factory.name}`, which are all out of sight, only call the class that it returns"


def _observations(queries: Queries, obj: AbstractObject, factory: ast.AST) -> Observations:
    """Leaving out the factory's own: it can take its results as bases either way."""
    outside: Observations = {use.kind: use.node for use in reversed(obj.uses) if not is_within(use.node, factory)}
    return {
        kind: outside.get(kind, node)
        for kind, node in observations(queries, obj).items()
        if kind in outside or not is_within(node, factory)
    }


def _remakings(queries: Queries, cls: Scope) -> Iterator[ast.AST]:
    """Where it would show that there is no subclass: in an instance's class, or in the hooks that making one runs."""
    yield from (metaclass.node for metaclass in queries.classes.metaclasses(cls))
    if queries.classes.has_slots(cls):  # The subclass has a `__dict__`.
        yield cls.node
    hooks = (queries.classes.method(cls, name) for name in ("__init_subclass__", "__new__"))
    yield from (hook.node for hook in hooks if hook)
    for method in (method for member in queries.classes.lineage(cls) for method in member.class_methods):
        if method.receiver and not all(_only_looks_into(queries, load) for load in variable_of(method.receiver).loads):
            variable = variable_of(method.node)
            reads = (*queries.loads(variable), *queries.doubtful_loads(variable))
            yield from (read for read in reads if not _is_on_class(queries, read))
    for node in (node for member in queries.classes.lineage(cls) for node in walk(member.node)):
        match node:
            case ast.Call(ast.Name("type"), [owner]) | ast.Attribute(owner, "__class__") if receiver_class(owner):
                yield from [] if _only_looks_into(queries, node) else [node]
            case ast.Attribute(owner, "__doc__" | "__module__") if receiver_class(owner):  # A subclass has its own.
                yield node


def _only_looks_into(queries: Queries, cls: ast.AST) -> bool:
    """Whether the expression for a class only has an attribute read, or stands in a message or a call of `super`."""
    above = parent(cls)
    if isinstance(above, ast.Call) and above.func is not cls:
        return queries.called_paths(above) == ["builtins.super"]
    if isinstance(above, ast.Attribute) and above.attr in ("__name__", "__qualname__"):  # It would be the base's.
        is_message = isinstance(statement_of(above), ast.Raise | ast.Assert | ast.Expr)
        return is_message or scope_of(above).enclosing_function.name in ("__repr__", "__str__")
    return isinstance(above, ast.FormattedValue) or (isinstance(above, ast.Attribute) and not is_store(above))


def _is_on_class(queries: Queries, read: ast.expr) -> bool:
    return isinstance(read, ast.Attribute) and all(isinstance(each, ClassValue) for each in queries.values(read.value))


def _use_as_class(queries: Queries, call: ast.Call, obj: AbstractObject, seen: Observations) -> ast.AST | None:
    if not call.args:
        return call  # `partial` takes its function by position only.
    if use := next(
        (
            seen[kind]
            for kind in (UseKind.CLASS, UseKind.INSTANCE_TEST, UseKind.ATTRIBUTE_SET, UseKind.UNCHANGED)
            if kind in seen
        ),
        None,
    ):
        return use
    if any(library_of(path) in sys.stdlib_module_names for path in queries.paths(call.args[0])):
        return call.args[0]  # Its own instances may lack the `__dict__` that a subclass adds.
    bases = [value.scope for value in queries.values(call.args[0]) if isinstance(value, ClassValue)]
    if remaking := next((found for base in bases for found in _remakings(queries, base)), None):
        return remaking
    for read in obj.used(UseKind.ATTRIBUTE_READ):
        name = getattr(read, "attr", "")
        methods = [queries.classes.method(base, name) for base in bases]
        # A classmethod would lose the presets, and an unknown attribute that is called may be one.
        if (
            name in _PARTIALS_OWN
            or any(method and method.takes_class for method in methods)
            or (call_of(read) and not any(methods))
        ):
            return read
    return None
