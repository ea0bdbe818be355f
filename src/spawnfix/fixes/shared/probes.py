"""Programs that count on pickling to fail, and would take another path once it succeeds."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import AbstractObject, Instance, Queries, UseKind, Verb, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name, taker_of
from spawnfix.models.conventions import conventions
from spawnfix.models.schema import Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Def, ancestors, is_within, parent, variable_of, walk
from spawnfix.syntax.scopes import Scope

_ASK_FOR_FAILURE = ("exception", "successful")
_TAKES_FAILURE = "error_callback"
_PICKLE_ERRORS = {"pickle.PickleError", "pickle.PicklingError"}
_COPY_ERRORS = {*_PICKLE_ERRORS, "builtins.TypeError"}
_WIDER_ERRORS = {f"builtins.{name}" for name in ("BaseException", "Exception", "AttributeError", "TypeError")}


def check(queries: Queries, obj: AbstractObject) -> None:
    """Only a boundary that pickles under fork too can have been failing all along."""
    for crossing in queries.crossings(obj):
        if not crossing.site or crossing.site.row.when != "always" or not crossing.site.pickles:
            continue
        sent = crossing.chain[-1].holder if crossing.chain else obj
        if manager := _expected_error(obj.node):
            raise Declined(
                f"its test expects an error on {cite(manager, obj.node)}, which may come of pickling it",
                "fix it by hand, if the test is about another error",
            )
        task = crossing.site.call
        if question := _question_about_failure(queries, task) or _fallback_of_caller(queries, task):
            raise Declined(
                f"{cite(question, obj.node)} takes another path because it cannot be pickled",
                "fix it by hand, if it may take the first path",
            )
        for call in (hop.node for hop in crossing.hops() if hop.verb in (Verb.PASSED, Verb.PICKLED)):
            if manager := _catching_manager(queries, call, crossing.site.row.to == "file"):
                raise Declined(
                    f"the `with` on {cite(manager, obj.node)} catches the error that comes of pickling it",
                    "fix it by hand, if that block may run to its end",
                )
            for handler in _handlers_around(call):
                if _is_fallback(queries, handler, sent, crossing.site.row.to == "file"):
                    raise Declined(
                        f"the `except` on {cite(handler, obj.node)} takes another path because it cannot be pickled",
                        "fix it by hand, if it may take the first path",
                    )


def _expected_error(construct: ast.AST) -> ast.AST | None:
    """A `with` such as `pytest.raises(...)` in a function around it, or in a neighbour that uses such a function."""
    around = [above for above in ancestors(construct) if isinstance(above, Def)]
    uses = (load for function in around for load in variable_of(function).loads)
    functions = [*around, *(above for load in uses for above in ancestors(load) if isinstance(above, Def))]
    items = (node for function in functions for node in walk(function) if isinstance(node, ast.withitem))
    calls = (item.context_expr for item in items if isinstance(item.context_expr, ast.Call))
    return next((call for call in calls if last_name(call.func) in conventions().expected_errors), None)


def _question_about_failure(queries: Queries, task: ast.Call) -> ast.AST | None:
    """A test such as `future.exception()`, which gets the error without raising it."""
    rows = [site.row for site in queries.sites(task)]
    callback = next((each.value for each in task.keywords if each.arg == _TAKES_FAILURE), None)
    if callback and not _only_reports(queries, callback):
        return callback
    is_future = any(row.to == "process" and row.returns and not row.waits for row in rows)
    reads = queries.result_of(task).used(UseKind.ATTRIBUTE_READ) if is_future else []
    uses = [node for node, _ in queries.result_of(task).seen if node is not task] if is_future else []
    caught = (use for use in uses if any(_names_pickle_error(queries, each) for each in _handlers_around(use)))
    return next((read for read in reads if attribute_name(read) in _ASK_FOR_FAILURE), None) or next(caught, None)


def _fallback_of_caller(queries: Queries, task: ast.Call) -> ast.ExceptHandler | None:
    """Far from the task, only a handler that names pickle's own error shows that it expects one."""
    handlers = [handler for way in queries.call_graph.callers_of(task) for handler in _handlers_around(way)]
    return next((handler for handler in handlers if _swallowed(queries, handler) & _PICKLE_ERRORS), None)


def _only_reports(queries: Queries, callback: ast.expr) -> bool:
    """Whether it keeps nothing by which other code could tell that it has run."""
    code = [node for function in queries.functions(callback) for node in function.body or function.returns]
    if not code:
        rows = [row for path in queries.paths(callback) for row in queries.effects.library.rows(path)]
        return bool(rows) and all(row.does is Does.LOGS or row.of == "output" for row in rows)
    return not any(queries.effects.of(node).changes for node in code) and not any(queries.changed_by(evaluated(code)))


def _names_pickle_error(queries: Queries, handler: ast.ExceptHandler) -> bool:
    return bool(handler.type and _swallowed(queries, handler) & {*_PICKLE_ERRORS, "builtins.AttributeError"})


def _swallowed(queries: Queries, handler: ast.ExceptHandler) -> set[str]:
    """The errors after which the program goes on."""
    if isinstance(handler.body[-1], ast.Raise):
        return set()
    return {path for kind in walk(handler.type) for path in queries.paths(kind)} if handler.type else _WIDER_ERRORS


def guarded_deep_copy(queries: Queries, beside: Module) -> ast.Call | None:
    """One whose failure is caught. It pickles too, so it gives another result once an object has hooks."""
    for call in queries.calls_to(["copy.deepcopy"], beside):
        handlers = (handler for handler in _handlers_around(call) if not isinstance(handler.body[-1], ast.Raise))
        outer = [handler for way in queries.call_graph.callers_of(call) for handler in _handlers_around(way)]
        is_expected = any(handler.type and _swallowed(queries, handler) & _COPY_ERRORS for handler in outer)
        if any(handlers) or is_expected or _catching_manager(queries, call, is_plain_pickle=True):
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
        if any(errors.intersection(queries.paths(kind)) for kind in kinds) or may_swallow(queries, manager):
            return manager
    return None


def may_swallow(queries: Queries, manager: ast.expr) -> bool:
    """One of the project's own, by an `except` around its `yield` or by what its `__exit__` returns."""
    functions = queries.functions(manager.func) if isinstance(manager, ast.Call) else []
    yields = (node for function in functions for node in walk(function.node) if isinstance(node, ast.Yield))
    if any(not isinstance(handler.body[-1], ast.Raise) for node in yields for handler in _handlers_around(node)):
        return True
    classes = (value.cls for value in queries.values(manager) if isinstance(value, Instance))
    exits = filter(None, (queries.classes.method(cls, "__exit__") for cls in classes))
    return any(not isinstance(node, ast.Constant) or node.value for method in exits for node in method.returns)


def _is_fallback(queries: Queries, handler: ast.ExceptHandler, sent: AbstractObject, is_plain_pickle: bool) -> bool:
    """Around a pool's task, a wide handler is a fallback only if it goes on to use what was sent."""
    caught = _swallowed(queries, handler)
    uses_it = any(is_within(node, handler) for node, _ in sent.seen)
    return bool(caught & _PICKLE_ERRORS or (caught & _WIDER_ERRORS and (is_plain_pickle or uses_it)))


def shallow_copy(queries: Queries, cls: Scope) -> ast.Call | None:
    """A call that may give an instance to `copy.copy`, which uses pickling hooks too."""
    takers = filter(None, (taker_of(node) for node, _ in queries.instances_of(cls).seen))
    copy = next((call for call in takers if "copy.copy" in queries.called_paths(call)), None)
    return copy or _passed_copy(queries, cls.module)


def _passed_copy(queries: Queries, beside: Module) -> ast.Call | None:
    """A call such as `map(copy.copy, ...)`, which may copy anything."""
    related = queries.imports.related(beside)
    modules = filter(related.__contains__, queries.mentioning(Mention.NAME.of("copy")))
    passed = (use for module in modules for use in module.uses_of("copy") if taker_of(use))
    return next((taker_of(use) for use in passed if queries.paths(use) == ["copy.copy"]), None)
