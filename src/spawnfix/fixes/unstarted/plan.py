"""The rule for a generator that only workers run. Until it starts, it is just a function and its arguments."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import takewhile

from spawnfix.analysis.queries import Culprit, Queries, UseKind, accepts, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import iterables
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import CallPlan, Plan
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.nodes import Def, ancestors, guard_of, module_of, parent, scope_of, walk
from spawnfix.syntax.scopes import Scope, is_private

_BY_HAND = "send the generator's arguments instead, and call its function in the worker"


@dataclass(eq=False)
class StartLater(CallPlan):
    """Replaces the call of a generator function."""


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    assert culprit.obj and culprit.crossing
    call, site = culprit.obj.node, culprit.crossing.site
    if culprit.kind is not ValueKind.ITERATOR or not isinstance(call, ast.Call) or not site or site.row.to != "process":
        return None
    callees = queries.effects.callees(call)
    if callees.paths or not all(_can_be_sent(target.function, call, culprit) for target in callees.targets):
        return None
    if not all(accepts(target, call) for target in callees.targets):
        return None  # The error would come later, and in a worker.
    if workers_skip(module_of(call)) or {None, "self", "function"} & {keyword.arg for keyword in call.keywords}:
        return None
    obj, timeline = queries.object_of(call), Timeline(queries, culprit)
    lent = (node for node, _ in obj.seen if isinstance(parent(node), ast.Return) and scope_of(node).name == "__iter__")
    loops = [*obj.used(UseKind.ITERATED), *lent]
    if not callees.targets or not loops:
        return None
    if not all(target.function.body[-1] in timeline.worker_nodes for target in callees.targets):
        return None  # What it reads in a worker would go unchecked.
    if use := next(iterables.other_uses(queries, obj), None):
        raise Declined(f"{cite(use, culprit.node)} may do more with it than take its items", _BY_HAND)
    pauses = (node for target in callees.targets for node in walk(target.function.node) if isinstance(node, ast.Yield))
    if pause := next((node for node in pauses if not isinstance(parent(node), ast.Expr)), None):
        raise Declined(f"it takes what it is sent ({cite(pause, culprit.node)}), which an iterator cannot", _BY_HAND)
    if early := next((loop for loop in loops if timeline.is_before_launch(loop) is not False), None):
        reason = f"the parent may start it ({cite(early, culprit.node)}), and pickle cannot save how far it has run"
        raise Declined(reason, _BY_HAND)
    ends = (each for target in callees.targets for each in _clean_ups(queries, target.function))
    assumes = f"{cite(end, culprit.node)} does no harm if it runs as a worker ends" if (end := next(ends, None)) else ""
    return StartLater(culprit, call, assumes=assumes)


def _clean_ups(queries: Queries, function: Scope) -> Iterator[ast.AST]:
    """A spawned worker closes an unfinished generator at its exit, and those that it runs. A forked one does not."""
    nodes = (node for each in queries.call_graph.closure([function]) for node in queries.call_graph.nodes(each))
    for pause in (node for node in nodes if isinstance(node, ast.Yield | ast.YieldFrom)):
        for block in takewhile(lambda above: not isinstance(above, Def), ancestors(pause)):
            if isinstance(block, ast.Try):
                yield from block.finalbody[:1]
                yield from (handler for handler in block.handlers if queries.may_catch(handler, GeneratorExit))
            elif isinstance(block, ast.With):
                yield from (item.context_expr for item in block.items if not _only_reads(queries, item.context_expr))


def _only_reads(queries: Queries, manager: ast.expr) -> bool:
    rows = queries.effects.callees(manager).rows if isinstance(manager, ast.Call) else []
    return bool(rows) and all(row.touches == "files" and not row.changes_files for row in rows)


def _can_be_sent(function: Scope, call: ast.Call, culprit: Culprit) -> bool:
    """A function that a worker can import, or a method of the object that takes the generator along."""
    node = function.node
    if (
        not (isinstance(node, ast.FunctionDef) and function.is_generator)
        or node.decorator_list
        or is_private(node.name)
    ):
        return False
    if not function.owner:
        return scope_of(node).kind == "module" and not guard_of(node) and not workers_skip(function.module)
    cls = receiver_class(call.func.value) if isinstance(call.func, ast.Attribute) else None
    keepers = culprit.crossing.chain[:1] if culprit.crossing else ()
    return cls is not None and any(receiver_class(getattr(edge.node, "value", call)) is cls for edge in keepers)
