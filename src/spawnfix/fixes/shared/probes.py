"""Programs that count on pickling to fail, and would take another path once it succeeds."""

from __future__ import annotations

import ast
import pickle
from collections.abc import Iterable, Iterator

from spawnfix.analysis.queries import AbstractObject, Instance, Queries, UseKind, Verb, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.models.conventions import conventions
from spawnfix.models.schema import Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Def, ancestors, is_within, parent, taker_of, variable_of, walk
from spawnfix.syntax.scopes import Scope

_ASK_FOR_FAILURE = ("exception", "successful")
_TAKES_FAILURE = "error_callback"
_PICKLE_ERRORS = (pickle.PickleError, pickle.PicklingError)
_ALL_ERRORS = (pickle.PicklingError, AttributeError, TypeError)
"""Pickle raises each of these for something that it cannot save."""
_OWN_PATHS = {"pickle.PickleError", "pickle.PicklingError", "builtins.AttributeError"}
_WIDER_PATHS = {"builtins.BaseException", "builtins.Exception", "builtins.TypeError"}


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
    caught = (use for use in uses if _expecting(queries, [use], *_PICKLE_ERRORS, AttributeError))
    return next((read for read in reads if attribute_name(read) in _ASK_FOR_FAILURE), None) or next(caught, None)


def _fallback_of_caller(queries: Queries, task: ast.Call) -> ast.ExceptHandler | None:
    """Far from the task, only a handler that names pickle's own error shows that it expects one."""
    return _expecting(queries, queries.call_graph.callers_of(task), *_PICKLE_ERRORS)


def _only_reports(queries: Queries, callback: ast.expr) -> bool:
    """Whether it keeps nothing by which other code could tell that it has run."""
    code = [node for function in queries.functions(callback) for node in function.body or function.returns]
    if not code:
        rows = [row for path in queries.paths(callback) for row in queries.effects.library.rows(path)]
        return bool(rows) and all(row.does is Does.LOGS or row.of == "output" for row in rows)
    return not any(queries.effects.of(node).changes for node in code) and not any(queries.changed_by(evaluated(code)))


def _expecting(queries: Queries, nodes: Iterable[ast.AST], *errors: type[Exception]) -> ast.ExceptHandler | None:
    """A handler around one of the nodes that names one of these errors, and goes on after it."""
    return next((each for node in nodes for each in _handlers_around(node) if queries.expects(each, *errors)), None)


def guarded_deep_copy(queries: Queries, beside: Module) -> ast.Call | None:
    """One whose failure is caught. It pickles too, so it gives another result once an object has hooks."""
    for call in queries.calls_to(["copy.deepcopy"], beside):
        is_expected = _expecting(queries, queries.call_graph.callers_of(call), *_PICKLE_ERRORS, TypeError)
        if _handlers_around(call) or is_expected or _catching_manager(queries, call, is_plain_pickle=True):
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
    """Those after which the program goes on."""
    handlers = (handler for block in _blocks_around(node) if isinstance(block, ast.Try) for handler in block.handlers)
    return [handler for handler in handlers if not isinstance(handler.body[-1], ast.Raise)]


def _catching_manager(queries: Queries, node: ast.AST, is_plain_pickle: bool) -> ast.expr | None:
    """Any context manager that is given the error's class, as `suppress`, `pytest.raises` and `assertRaises` are."""
    errors = _OWN_PATHS | _WIDER_PATHS if is_plain_pickle else _OWN_PATHS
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
    if any(map(_handlers_around, yields)):
        return True
    classes = (value.cls for value in queries.values(manager) if isinstance(value, Instance))
    exits = filter(None, (queries.classes.method(cls, "__exit__") for cls in classes))
    return any(not isinstance(node, ast.Constant) or node.value for method in exits for node in method.returns)


def _is_fallback(queries: Queries, handler: ast.ExceptHandler, sent: AbstractObject, is_plain_pickle: bool) -> bool:
    """Around a pool's task, a wide handler is a fallback only if it goes on to use what was sent."""
    uses_it = any(is_within(node, handler) for node, _ in sent.seen)
    is_wide = queries.may_catch(handler, *_ALL_ERRORS)
    return queries.expects(handler, *_PICKLE_ERRORS) or (is_wide and (is_plain_pickle or uses_it))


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
