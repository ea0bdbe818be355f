"""What the project's code and its libraries can tell about a callable, beyond calling it."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from spawnfix.analysis.queries import CACHES, AbstractObject, Culprit, Queries, Target, Use, UseKind
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    ancestors,
    call_of,
    constant,
    decorations,
    parent,
    scope_of,
    taker_of,
    targets_of,
    variable_of,
)

Observations = dict[UseKind, ast.AST]
"""Each kind of use, with the first place at which it is seen."""

_COPIED_BY_WRAPS = (UseKind.NAME, UseKind.DOC, UseKind.QUALNAME)

_PASSING_ON = (ast.Assign, ast.AnnAssign, ast.Return, ast.Tuple, ast.List, ast.Dict)


def observations(queries: Queries, obj: AbstractObject, ignored: Collection[ast.AST] = ()) -> Observations:
    uses = [use for use in obj.uses if use.node not in ignored and not _is_only_for_a_message(queries, use)]
    is_wrapped = bool(obj.used(UseKind.WRAPS))
    for holder, chain in queries.holders(obj):
        if chain and not any(edge.by_reference for edge in chain):
            is_record = holder.cls and queries.classes.record_fields(holder.cls) is not None
            uses += (use for use in holder.uses if is_record and use.kind is UseKind.COMPARED)
            uses += (use for use in holder.uses if use.deep or (is_wrapped and use.kind in _COPIED_BY_WRAPS))
    uses += (Use(UseKind.COMPARED, node) for node, _ in obj.seen if _is_cache_key(queries, node))
    found: Observations = {}
    for use in uses:
        found.setdefault(use.kind, use.node)
    return found


def classes_taken(queries: Queries, culprit: Culprit) -> Iterator[ast.expr]:
    """The objects that its workers ask for their class, and for more than that class's name.

    Where `type` is handed on as a function, that name stands for them.
    """
    with queries.gaps():  # The launch's own proof accounts for those.
        workers = list(map(queries.parent_state.worker_code, queries.launches_of(culprit)))
    for node in (node for worker in workers for node in worker.nodes):
        is_builtin = isinstance(node, ast.Name) and node.id == "type" and not variable_of(node).bindings
        if not isinstance(node, ast.expr) or not (is_builtin or getattr(node, "attr", "") == "__class__"):
            continue
        cls = call_of(node) or node
        if not isinstance(parent(cls), ast.Attribute | ast.FormattedValue) and not _is_type_test(cls):
            yield from cls.args[:1] if is_builtin and isinstance(cls, ast.Call) else [getattr(node, "value", node)]


def _is_type_test(cls: ast.AST) -> bool:
    """As `type(x) is int` is. A named class is the same for all."""
    test = parent(cls)
    others = [test.left, *test.comparators] if isinstance(test, ast.Compare) else []
    return any(isinstance(side, ast.Name) and variable_of(side).is_global for side in others)


def attributes_used(obj: AbstractObject) -> set[str | None]:
    """The names of the attributes that are read or set; None for one that is computed."""
    return set(map(attribute_name, obj.used(UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET))) - {"__call__"}


def attribute_name(use: ast.AST) -> str | None:
    """Of `x.name` or `getattr(x, "name")`."""
    name = constant(use.args[1]) if isinstance(use, ast.Call) and use.args[1:] else getattr(use, "attr", None)
    return name if isinstance(name, str) else None


def _is_only_for_a_message(queries: Queries, use: Use) -> bool:
    """`type(f)` works on anything, and in an error or a repr its answer decides nothing."""
    if not (isinstance(use.node, ast.Call) and queries.called_paths(use.node) == ["builtins.type"]):
        return False
    in_error = any(isinstance(node, ast.Raise) for node in ancestors(use.node))
    return in_error or scope_of(use.node).enclosing_function.name in ("__repr__", "__str__")


def _is_cache_key(queries: Queries, node: ast.AST) -> bool:
    """Whether it is an argument of a function that `functools` caches, or in a tuple that is one."""
    while isinstance(parent(node), ast.Tuple):
        node = parent(node)
    call = taker_of(node)
    targets = (callee for callee in (queries.callees(call) if call else ()) if isinstance(callee, Target))
    wrappings = (wrapping for target in targets for wrapping in decorations(target.function.node))
    return any(CACHES.intersection(queries.called_paths(wrapping)) for wrapping in wrappings)


def is_handed_on(queries: Queries, node: ast.AST) -> bool:
    """To code that the flow has followed."""
    above, call = parent(node), taker_of(node)
    if not call:
        # What takes an object as a whole, as `format` and `vars` do, reads its attributes unseen.
        is_kept = any(isinstance(item, ast.Attribute) for item in targets_of(above))
        return isinstance(above, _PASSING_ON) and not is_kept and None not in getattr(above, "keys", ())
    callees = queries.callees(call)
    is_spread = isinstance(above, ast.keyword) and not above.arg
    return not is_spread and bool(callees) and all(isinstance(callee, Target) for callee in callees)


def passing_of(queries: Queries, builtin: str, beside: Module) -> ast.AST | None:
    """Where a builtin such as `vars` is handed on, and so may be given any object."""
    modules = filter(queries.imports.related(beside).__contains__, queries.mentioning(Mention.NAME.of(builtin)))
    variables = (module.global_variable(builtin) for module in modules)
    return next((load for each in variables if not each.bindings for load in each.loads if taker_of(load)), None)
