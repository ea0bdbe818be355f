"""Whether one class, made on import, can stand for the many that a function makes.

Each check raises Declined, or yields what it has to assume.
"""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection, Iterator

from spawnfix.analysis.queries import ClassValue, Instance, Library, Queries, UseKind, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import constants, discovery, lifetimes, outsiders
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import Observations
from spawnfix.fixes.shared.placement import happens_once, runs_once
from spawnfix.models.schema import Does
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    brief,
    decorations,
    defaults,
    is_literal,
    is_store,
    is_within,
    own_scope,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_CACHES = {"functools.cache", "functools.lru_cache", "functools.lru_cache()"}
_DECLARATIONS = {"dataclasses.field", "enum.auto", "builtins.property", "functools.partialmethod"}
"""What they return describes an attribute, and is not its value."""
_BY_HAND = "move it to module level by hand, and keep on its instances what differs from call to call"


def check(queries: Queries, node: ast.ClassDef, seen: Observations, given: Collection[Variable]) -> Iterator[str]:
    """`given`: the variables of the function around it that move too."""
    if change := seen.get(UseKind.ATTRIBUTE_SET):
        raise Declined(f"the class itself holds state, set on {cite(change, node)}", _BY_HAND)
    if not happens_once(queries, node):
        if test := seen.get(UseKind.COMPARED) or _test_across_calls(queries, node, seen):
            raise Declined(f"each call makes a new class, and {cite(test, node)} can tell them apart", _BY_HAND)
        if use := outsiders.first(queries, queries.object_of(node)):
            yield f"{outsiders.describe(use, node)} does not need a new class each time"
    discovery.check_collectors(queries, node)
    yield from _check_header(queries, node, node, given)
    yield from check_body(queries, node, node, given)


def check_body(queries: Queries, node: ast.ClassDef, moved: ast.AST, given: Collection[Variable]) -> Iterator[str]:
    """Whether the body can run at another time, or again, with the same result. `moved` is the outermost class."""
    if change := _class_store(queries, node):
        raise Declined(f"the class itself holds state, set on {cite(change)}", _BY_HAND)
    given = [*given, *own_scope(node).variables.values()]
    for statement in node.body:
        if isinstance(statement, ast.ClassDef):
            yield from _check_header(queries, statement, moved, given)
            yield from check_body(queries, statement, moved, given)
        elif isinstance(statement, Def):
            yield from _check_method(queries, statement, moved, given)
        elif isinstance(statement, ast.Assign | ast.AnnAssign):
            _check_attribute(queries, statement, moved, given)
        elif not isinstance(statement, ast.Pass) and not is_literal(getattr(statement, "value", statement)):
            raise Declined(f"its body runs code on {cite(statement)}", _BY_HAND)


def _check_constant(queries: Queries, value: ast.expr, moved: ast.AST, given: Collection[Variable]) -> None:
    if why := constants.obstacle(queries, value, moved, given):
        raise Declined(f"its definition would run once, on import, and {why}", _BY_HAND)


def _check_header(queries: Queries, node: ast.ClassDef, moved: ast.AST, given: Collection[Variable]) -> Iterator[str]:
    for call in decorations(node):
        if queries.effects.callees(call).targets:
            raise Declined(f"its decorator `{brief(call.func)}` would run once, on import", _BY_HAND)
        yield from _check_decorator(queries, call, moved, given)
    for base in node.bases:
        _check_constant(queries, base.value if isinstance(base, ast.Subscript) else base, moved, given)
    for keyword in node.keywords:
        _check_constant(queries, keyword.value, moved, given)
    scope = own_scope(node)
    for cls in queries.classes.lineage(scope):
        assert isinstance(cls.node, ast.ClassDef)
        metaclasses = (item for item in cls.node.keywords if item.arg in ("metaclass", None))
        metaclass = next((item for item in metaclasses if queries.paths(item.value) != ["abc.ABCMeta"]), None)
        hook = cls.variables.get("__init_subclass__") if cls is not scope else None
        if runs := metaclass or (hook and next(iter(hook.bindings), None)):
            reason = f"defining it runs the hook on {cite(runs, node)}, which would then run once, on import"
            raise Declined(reason, _BY_HAND)
        for base in cls.node.bases:
            if not _is_plain_base(queries, base.value if isinstance(base, ast.Subscript) else base):
                yield f"the base `{brief(base)}` ({cite(base, node)}) keeps no record of its subclasses"


def _is_plain_base(queries: Queries, base: ast.expr) -> bool:
    """Whether it is the project's own, the standard library's, or from a library that has a model."""
    known = {*sys.stdlib_module_names, *queries.catalog.libraries}
    return all(
        value.path.partition(".")[0] in known if isinstance(value, Library) else isinstance(value, ClassValue)
        for value in queries.values(base)
    )


def _check_decorator(queries: Queries, call: ast.Call, moved: ast.AST, given: Collection[Variable]) -> Iterator[str]:
    callees = queries.effects.callees(call)
    if _CACHES.intersection(callees.paths):
        raise Declined(f"the class itself holds state, in the cache on {cite(call.func)}", _BY_HAND)
    is_accessor = isinstance(call.func, ast.Attribute) and _is_own_property(queries, call.func.value)
    if callees.paths and not (callees.targets or callees.unmodelled) and all(r.does is Does.PURE for r in callees.rows):
        _check_constant(queries, call.func, moved, given)
    elif not is_accessor:
        yield f"the decorator `{brief(call.func)}` ({cite(call.func)}) has no effect and keeps no state"


def _is_own_property(queries: Queries, node: ast.expr) -> bool:
    """The `size` of `@size.setter`."""
    first = next(iter(variable_of(node).bindings), None) if isinstance(node, ast.Name) else None
    calls = decorations(first) if first else []
    return bool(calls) and queries.called_paths(calls[-1]) == ["builtins.property"]


def _check_method(queries: Queries, method: Def, moved: ast.AST, given: Collection[Variable]) -> Iterator[str]:
    for default in defaults(method).values():
        _check_constant(queries, default, moved, given)
        if constants.is_made_anew(queries, default):
            raise Declined(f"the default on {cite(default)} is made anew with the class", _BY_HAND)
    for call in decorations(method):
        yield from _check_decorator(queries, call, moved, given)


def _check_attribute(
    queries: Queries, statement: ast.Assign | ast.AnnAssign, moved: ast.AST, given: Collection[Variable]
) -> None:
    if not (value := statement.value):
        return
    targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
    stores = [node for target in targets for node in walk(target) if is_store(node)]
    if any(isinstance(store, ast.Attribute | ast.Subscript) for store in stores):
        raise Declined(f"its body runs code on {cite(statement)}", _BY_HAND)
    _check_constant(queries, value, moved, given)
    if isinstance(value, ast.Call) and _DECLARATIONS.intersection(queries.called_paths(value)):
        return
    for name in stores if constants.is_made_anew(queries, value) else ():
        if isinstance(name, ast.Name) and (change := _change_of(queries, variable_of(name))):
            reason = f"its attribute `{name.id}` is made anew with the class, and {cite(change, moved)} may change it"
            raise Declined(reason, _BY_HAND)


def _change_of(queries: Queries, attribute: Variable) -> ast.AST | None:
    """A read on an object whose class is not known counts too: the effects analysis does not follow it."""
    changes = (change.node for change in queries.effects.changes_of(attribute) if change.node not in attribute.bindings)
    reads = attribute.scope.module.attributes(attribute.name, Mention.READ)
    unplaced = (
        read for read in reads if not all(isinstance(v, ClassValue | Instance) for v in queries.values(read.value))
    )
    return next(changes, None) or next(unplaced, None)


def _test_across_calls(queries: Queries, node: ast.ClassDef, seen: Observations) -> ast.AST | None:
    """An `isinstance` or a dataclass's `==` that may meet an instance from another run of the definition."""
    function = scope_of(node).enclosing_function
    holders = lifetimes.holders(queries, queries.object_of(node))
    instances = [item for item in holders if item.cls is own_scope(node)]
    by_fields = queries.classes.record_fields(own_scope(node)) is not None and node.decorator_list
    comparisons = [use for item in instances for use in item.used(UseKind.COMPARED)] if by_fields else []
    leaves = (
        not runs_once(node)
        or any(not is_within(item.node, function.node) or isinstance(item.node, ast.arg) for item in holders)
        or any(
            use is function.node or isinstance(use, ast.Name)
            for item in holders
            for use in item.used(UseKind.RETURNED, UseKind.STORED)
        )
    )
    return seen.get(UseKind.INSTANCE_TEST, next(iter(comparisons), None)) if leaves else None


def _class_store(queries: Queries, node: ast.ClassDef) -> ast.AST | None:
    """`cls.x = ...`, `type(self).x += 1` and the like."""
    stores = (inner for inner in walk(node) if isinstance(inner, ast.Attribute) and is_store(inner))
    return next((store for store in stores if is_class_of_receiver(queries, store.value)), None)


def is_class_of_receiver(queries: Queries, node: ast.AST) -> bool:
    """`cls`, `type(x)` or `x.__class__`."""
    if isinstance(node, ast.Call):
        return len(node.args) == 1 and queries.called_paths(node) == ["builtins.type"]
    if isinstance(node, ast.Attribute):
        return node.attr == "__class__"
    return receiver_class(node) is not None and scope_of(variable_of(node).bindings[0]).takes_class
