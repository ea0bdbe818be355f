"""The rule for `locals()`: a dict of some variables serves if no code asks for any other."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Culprit, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import outsiders
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import is_handed_on
from spawnfix.fixes.shared.placement import runs_once
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import call_of, constant, is_store, parent, scope_of

_BY_HAND = "send a dict of just the values that the worker needs"


@dataclass(eq=False)
class NameLocals(Plan):
    names: dict[str, bool]
    """Those that are asked for, each with whether it surely has a value."""


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    call = culprit.node
    function = scope_of(call)
    if function.kind != "function" or isinstance(function.node, ast.Lambda) or call not in function.frame_readers:
        return None
    obj = queries.result_of(call)
    keys = {key: node for node, _ in obj.seen if (key := _key_read(queries, node, culprit))}
    if outsider := outsiders.first(queries, obj):
        raise Declined(f"{outsiders.describe(outsider, call)} may use any of the variables in it", _BY_HAND)
    if not keys or not all(
        each.site and queries.call_graph.worker_entries(each.site) for each in queries.crossings(obj)
    ):
        raise Declined("the code that reads it in the worker is out of sight", _BY_HAND)
    if other := next((each for each in function.frame_readers if not _only_looks(queries, each)), None):
        raise Declined(f"{cite(other)} may add to the same dict", _BY_HAND)
    graph, assumes = graph_of(function), ""
    names: dict[str, bool] = {}
    for name, variable in function.variables.items():
        if name not in keys:
            continue
        if queries.unpicklable_in(variable):
            raise Declined(f"`{name}` cannot be pickled, and {cite(keys[name], call)} reads it", _BY_HAND)
        is_deleted = any(isinstance(getattr(item, "ctx", None), ast.Del) for item in variable.bindings)
        is_parameter = any(isinstance(item, ast.arg) for item in variable.bindings)
        names[name] = not is_deleted and (is_parameter or graph.is_bound(variable, call))
        # Before Python 3.13, each call of `locals()` brings one and the same dict up to date.
        is_rebound = any(scope_of(item) is not function or graph.can_follow(call, item) for item in variable.bindings)
        if is_rebound and (not runs_once(call) or len(function.frame_readers) > 1):
            assumes = f"a worker is meant to get `{name}` as it is on {cite(call)}, and no later value"
    if outer := next((key for key in keys if key not in names and not function.resolve(key).is_global), None):
        raise Declined(f"`{outer}` belongs to the function around this one", _BY_HAND)
    return NameLocals(culprit, names, assumes=assumes)


def _only_looks(queries: Queries, reader: ast.AST) -> bool:
    """For a call of `locals()` or the like."""
    above = parent(reader)
    is_shown = isinstance(above, ast.BinOp | ast.Compare) or (isinstance(above, ast.keyword) and not above.arg)
    return is_shown or (isinstance(above, ast.Subscript) and not is_store(above)) or is_handed_on(queries, reader)


def _key_read(queries: Queries, node: ast.AST, culprit: Culprit) -> str:
    """Empty where the dict is only handed on. Raises Declined where it is used as a whole."""
    above, key = parent(node), None
    if isinstance(above, ast.Subscript) and above.value is node and not is_store(above):
        key = constant(above.slice)
    elif isinstance(above, ast.Attribute) and above.attr == "get" and (lookup := call_of(above)) and lookup.args:
        key = constant(lookup.args[0])
    elif (
        isinstance(above, ast.Compare) and above.comparators == [node] and isinstance(above.ops[0], ast.In | ast.NotIn)
    ):
        key = constant(above.left)
    elif is_handed_on(queries, node):
        return ""
    if not isinstance(key, str):
        raise Declined(f"{cite(node, culprit.node)} may use any of the variables in it", _BY_HAND)
    return key
