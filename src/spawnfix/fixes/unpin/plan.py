"""SF501: the request for fork goes, once nothing else stands in the way of its launches."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Pin, PinKind, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import constant, has_own_lines, is_guard, is_within, parent, statement_of, variable_of, walk

_BY_HAND = "remove the request for fork yourself, then try the program with `spawnfix run`"


@dataclass(eq=False)
class Unpin(Plan):
    phase: ClassVar[Phase] = Phase.UNPIN

    removed: ast.stmt | ast.keyword | ast.expr
    """A whole statement, or an argument of a call."""
    kind: PinKind
    unused_imports: list[ast.alias]

    @property
    def discards(self) -> list[ast.AST]:
        return [node for node in walk(self.removed) if isinstance(node, ast.Constant)]


def plan(queries: Queries, culprit: Culprit) -> Plan:
    pin = queries.pin_at(culprit.node)
    removed = _statement(pin.node) if pin.kind is PinKind.DEFAULT else _argument(pin)
    awaits = [other for other in queries.culprits() if _stands_behind(queries, other, pin, culprit)]
    unused = list(_imported_only_for(queries, removed))
    return Unpin(culprit, removed, pin.kind, unused, awaits=awaits, assumes=next(_doubts(queries, pin, culprit), ""))


def _statement(call: ast.expr) -> ast.stmt:
    """The call, with a `try` or a main guard that is there for it alone."""
    statement = statement_of(call)
    if not isinstance(parent(call), ast.Expr) or not has_own_lines(statement):
        raise Declined("the call does not stand on its own lines", _BY_HAND)
    _literal(_method_of(call))
    while _only_serves(above := parent(statement), statement):
        statement = statement_of(above)
    return statement


def _only_serves(block: ast.AST, statement: ast.stmt) -> bool:
    if not isinstance(block, ast.Try | ast.If) or block.body != [statement] or block.orelse:
        return False
    if isinstance(block, ast.If):
        return is_guard(block)
    return not block.finalbody and all(isinstance(item, ast.Pass) for one in block.handlers for item in one.body)


def _argument(pin: Pin) -> ast.keyword | ast.expr:
    value = _literal(_method_of(pin.node) if pin.kind is PinKind.CONTEXT else pin.node)
    above = parent(value)
    if isinstance(above, ast.keyword):
        return above
    if not isinstance(above, ast.Call) or above.args[-1] is not value:
        raise Declined("other arguments follow it by position", _BY_HAND)
    return value


def _method_of(call: ast.expr) -> ast.expr:
    assert isinstance(call, ast.Call)
    return next(iter([*call.args, *(item.value for item in call.keywords if item.arg == "method")]), call)


def _literal(method: ast.expr) -> ast.expr:
    if constant(method) != "fork":
        raise Declined('the name "fork" comes from somewhere else, where other code may use it too', _BY_HAND)
    return method


def _imported_only_for(queries: Queries, code: ast.AST) -> Iterator[ast.alias]:
    for variable in dict.fromkeys(variable_of(node) for node in walk(code) if isinstance(node, ast.Name)):
        if all(is_within(load, code) for load in queries.loads(variable)):
            yield from (binding for binding in variable.bindings if isinstance(binding, ast.alias))


def _stands_behind(queries: Queries, other: Culprit, pin: Pin, culprit: Culprit) -> bool:
    if other.code is Code.FORCED_FORK:
        return False
    crossings = queries.crossings(other.obj) if other.obj else ()
    sites = [*other.sites, *(crossing.site for crossing in crossings if crossing.site)]
    if sites:
        return any(pin in site.pins for site in sites)
    # A dataset that the project leaves to others to send gets the default start method.
    return pin.kind is PinKind.DEFAULT and other.module in queries.imports.related(culprit.module)


def _doubts(queries: Queries, pin: Pin, culprit: Culprit) -> Iterator[str]:
    if not culprit.sites:
        yield "whatever starts processes by it, which was not seen, works under spawn"
    related = queries.imports.related(culprit.module)
    for gap in queries.unchecked():
        place = gap.location
        if any(module.path == place.path for module in related):
            yield f"nothing that needs fork was missed, though {gap.text} ({place.path.name}:{place.line})"
    if pin.kind is PinKind.CONTEXT:
        for call in queries.result_of(pin.node).used(UseKind.UNKNOWN):
            yield f"the call that gets the context ({cite(call, pin.node)}) works under spawn"
    if pin.kind is not PinKind.DEFAULT:  # To use the default start method settles it for good.
        for use in (use for module in related for use in module.uses_of("set_start_method")):
            yield f"`set_start_method` ({cite(use, pin.node)}) does not run after this line"
