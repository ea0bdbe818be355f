"""Programs that count on pickling to fail, and would take another path once it succeeds."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import AbstractObject, Queries, Verb
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import ancestors, is_within, parent, walk

_PICKLE_ERRORS = {"pickle.PickleError", "pickle.PicklingError"}
_WIDER_ERRORS = {f"builtins.{name}" for name in ("BaseException", "Exception", "AttributeError", "TypeError")}


def check(queries: Queries, obj: AbstractObject) -> None:
    """Only a boundary that pickles under fork too can have been failing all along."""
    for crossing in queries.crossings(obj):
        if not crossing.site or crossing.site.row.when != "always" or not crossing.site.pickles:
            continue
        sent = crossing.chain[-1].holder if crossing.chain else obj
        for call in (hop.node for hop in crossing.hops() if hop.verb in (Verb.PASSED, Verb.PICKLED)):
            if manager := _catching_manager(queries, call, crossing.site.row.to == "file"):
                raise Declined(
                    f"the `with` on {cite(manager, obj.node)} catches the error that comes of pickling it",
                    "move it to module level by hand, if that block may run to its end",
                )
            for handler in _handlers_around(call):
                if _is_fallback(queries, handler, sent, crossing.site.row.to == "file"):
                    raise Declined(
                        f"the `except` on {cite(handler, obj.node)} takes another path because it cannot be pickled",
                        "move it to module level by hand, if it may take the first path",
                    )


def guarded_deep_copy(queries: Queries, beside: Module) -> ast.Call | None:
    """One whose failure is caught. It pickles too, so it gives another result once an object has hooks."""
    for call in queries.calls_to(["copy.deepcopy"], beside):
        handlers = (handler for handler in _handlers_around(call) if not isinstance(handler.body[-1], ast.Raise))
        if any(handlers) or _catching_manager(queries, call, is_plain_pickle=True):
            return call
    return None


def _blocks_around(node: ast.AST) -> Iterator[ast.Try | ast.With]:
    """Those of its own function in whose body it stands."""
    for step in (node, *ancestors(node)):
        if isinstance(step, ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda | ast.Module):
            return
        if isinstance(above := parent(step), ast.Try | ast.With) and step in above.body:
            yield above


def _handlers_around(node: ast.AST) -> list[ast.ExceptHandler]:
    return [handler for block in _blocks_around(node) if isinstance(block, ast.Try) for handler in block.handlers]


def _catching_manager(queries: Queries, node: ast.AST, is_plain_pickle: bool) -> ast.expr | None:
    """Any context manager that is given the error's class, as `suppress`, `pytest.raises` and `assertRaises` are."""
    errors = _PICKLE_ERRORS | _WIDER_ERRORS if is_plain_pickle else _PICKLE_ERRORS | {"builtins.AttributeError"}
    items = (item for block in _blocks_around(node) if isinstance(block, ast.With) for item in block.items)
    for manager in (item.context_expr for item in items):
        kinds = (kind for given in getattr(manager, "args", ()) for kind in getattr(given, "elts", [given]))
        if any(errors.intersection(queries.paths(kind)) for kind in kinds):
            return manager
    return None


def _is_fallback(queries: Queries, handler: ast.ExceptHandler, sent: AbstractObject, is_plain_pickle: bool) -> bool:
    """Around a pool's task, a wide handler is a fallback only if it goes on to use what was sent."""
    if isinstance(handler.body[-1], ast.Raise):
        return False
    caught = {path for kind in walk(handler.type) for path in queries.paths(kind)} if handler.type else _WIDER_ERRORS
    uses_it = any(is_within(node, handler) for node, _ in sent.seen)
    return bool(caught & _PICKLE_ERRORS or (caught & _WIDER_ERRORS and (is_plain_pickle or uses_it)))
