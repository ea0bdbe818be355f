"""Control flow within one function or module, statement by statement."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Any

from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import ancestors, constant, parent, scope_of
from spawnfix.syntax.scopes import Scope, Variable

Point = ast.AST
"""A simple statement, a compound one's header, a loop's target, a handler or a case; the scope's node is the entry."""

_EXITS = frozenset({"exit", "_exit", "quit"})
_STRICT = (ast.Call, ast.keyword, ast.Attribute, ast.Subscript, ast.BinOp, ast.Tuple, ast.List, ast.Dict)


class ControlFlowGraph:
    def __init__(self, scope: Scope) -> None:
        self.scope = scope
        self.entry: Point = scope.node
        self._next: dict[Point, list[Point]] = defaultdict(list)
        self._into_finally: dict[Point, list[Point]] = defaultdict(list)
        self._points: dict[Point, None] = {self.entry: None}
        self._loops: list[tuple[Point, list[Point]]] = []
        self._reaching: dict[Variable, dict[ast.AST, set[Point]]] = {}
        self.ends = self._block(scope.body, [self.entry])
        """The points after which the code runs off its end."""

    def point(self, node: ast.AST) -> Point:
        while node not in self._points:
            node = parent(node)
        return node

    def after(self, start: Point, avoiding: Collection[Point] = (), unwinding: bool = True) -> set[Point]:
        """The points that can run after `start`. A path ends at a point in `avoiding`, which is still included."""
        seen: set[Point] = set()
        pending = [start]
        while pending:
            point = pending.pop()
            following = self._next[point] + self._into_finally[point] if unwinding else self._next[point]
            for successor in following:
                if successor not in seen:
                    seen.add(successor)
                    if successor not in avoiding:
                        pending.append(successor)
        return seen

    def can_follow(self, first: ast.AST, second: ast.AST) -> bool:
        return self.point(second) in self.after(self.point(first))

    def _sure_bindings(self, variable: Variable) -> set[Point]:
        own = (binding for binding in variable.bindings if scope_of(binding).enclosing_function is self.scope)
        return {self.point(binding) for binding in own if _always_binds(binding)}

    def is_bound(self, variable: Variable, node: ast.AST, since: Point | None = None) -> bool:
        """Whether every path to this node, from the entry or from `since`, binds the variable."""
        binders, start = self._sure_bindings(variable), since or self.entry
        in_finally = any(step in getattr(parent(step), "finalbody", ()) for step in [node, *ancestors(node)][:-1])
        return start in binders or self.point(node) not in self.after(start, binders, unwinding=in_finally)

    def is_proven(self, variable: Variable, node: ast.AST) -> bool:
        """Whether every path to this node binds the variable, or reads it and so would have failed without a value."""
        reads = {self.point(load) for load in variable.loads if scope_of(load) is self.scope and _always_read(load)}
        return self.point(node) not in self.after(self.entry, self._sure_bindings(variable) | reads)

    def reaches(self, variable: Variable, binding: ast.AST, load: ast.AST) -> bool:
        if variable not in self._reaching:
            self._reaching[variable] = {}
        known = self._reaching[variable]
        if binding not in known:
            known[binding] = self.after(self.point(binding), self._sure_bindings(variable))
            if (
                isinstance(parent(binding), ast.NamedExpr)
                or not isinstance(binding, (ast.Name, ast.stmt))
                or isinstance(parent(binding), ast.withitem)
            ):
                known[binding].add(self.point(binding))
        return self.point(load) in known[binding]

    def _add(self, point: Point, before: Iterable[Point]) -> list[Point]:
        self._points[point] = None
        for earlier in before:
            self._next[earlier].append(point)
        return [point]

    def _block(self, statements: list[ast.stmt], before: list[Point]) -> list[Point]:
        for statement in statements:
            before = self._statement(statement, before)
        return before

    def _statement(self, node: Any, before: list[Point]) -> list[Point]:
        here = self._add(node, before)
        if isinstance(node, ast.If):
            return self._block(node.body, here) + self._block(node.orelse, here)
        if isinstance(node, (ast.For, ast.AsyncFor, ast.While)):
            return self._loop(node, here)
        if isinstance(node, (ast.With, ast.AsyncWith)):
            ends, inside = self._watched(node.body, here)
            swallows = any(last_name(getattr(item.context_expr, "func", item)) == "suppress" for item in node.items)
            return ends + here + inside if swallows else ends
        if isinstance(node, ast.Match):
            ends = []
            for case in node.cases:
                here = self._add(case, here)
                ends += self._block(case.body, here)
            last = node.cases[-1]
            catches_all = isinstance(last.pattern, ast.MatchAs) and not last.pattern.pattern and not last.guard
            return ends if catches_all else ends + here
        if hasattr(node, "handlers"):
            return self._try(node, here)
        if isinstance(node, ast.Break) and self._loops:
            self._loops[-1][1].append(node)
        elif isinstance(node, ast.Continue) and self._loops:
            self._add(self._loops[-1][0], here)
        return [] if _leaves(node) else here

    def _loop(self, node: ast.For | ast.AsyncFor | ast.While, head: list[Point]) -> list[Point]:
        breaks: list[Point] = []
        self._loops.append((node, breaks))
        turn = head if isinstance(node, ast.While) else self._add(node.target, head)
        self._add(node, self._block(node.body, turn))
        self._loops.pop()
        endless = isinstance(node, ast.While) and constant(node.test)
        return breaks + self._block(node.orelse, [] if endless else head)

    def _watched(self, statements: list[ast.stmt], before: list[Point]) -> tuple[list[Point], list[Point]]:
        """A block's ends, and all of its points: any of them may raise."""
        known = len(self._points)
        return self._block(statements, before), list(self._points)[known:]

    def _try(self, node: ast.Try, here: list[Point]) -> list[Point]:
        known = len(self._points)
        ends, inside = self._watched(node.body, here)
        ends = self._block(node.orelse, ends)
        for handler in node.handlers:
            ends = ends + self._block(handler.body, self._add(handler, here + inside))
        if not node.finalbody:
            return ends
        for point in here + list(self._points)[known:]:
            self._into_finally[point].append(node.finalbody[0])
        ends = self._block(node.finalbody, ends)
        for point in ends if self._loops else ():
            self._into_finally[point].append(self._loops[-1][0])  # a `continue` or `break` goes on from here
        return ends


def _leaves(node: ast.stmt) -> bool:
    if isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
        callee = node.value.func
        owner = last_name(callee.value) if isinstance(callee, ast.Attribute) else "sys"
        return last_name(callee) in _EXITS and owner in ("sys", "os")
    if isinstance(node, ast.Assert):
        return isinstance(node.test, ast.Constant) and not node.test.value
    return isinstance(node, (ast.Return, ast.Raise, ast.Break, ast.Continue))


def _always_binds(binding: ast.AST) -> bool:
    """False for a walrus that may be skipped, and for a pattern, which binds only if it matches."""
    if not isinstance(parent(binding), ast.NamedExpr):
        return not isinstance(binding, ast.pattern)
    node = binding
    while not isinstance(above := parent(node), ast.stmt | ast.Lambda):
        skippable = isinstance(above, ast.BoolOp) and above.values[0] is not node
        if skippable or isinstance(above, ast.IfExp) or scope_of(node).kind == "comprehension":
            return False
        node = above
    return True


def _always_read(load: ast.AST) -> bool:
    """Whether it is an argument, or the like, that a simple statement evaluates whatever happens."""
    while isinstance(above := parent(load), _STRICT):
        load = above
    return isinstance(above, (ast.Assign, ast.AnnAssign, ast.Expr))


def graph_of(scope: Scope) -> ControlFlowGraph:
    home: Any = scope.enclosing_function
    if not hasattr(home, "_graph"):
        home._graph = ControlFlowGraph(home)
    graph: ControlFlowGraph = home._graph
    return graph


def reaches(variable: Variable, binding: ast.AST, load: ast.AST) -> bool:
    """Whether a load may see the value of this binding."""
    home = variable.scope
    if len(variable.bindings) == 1 or home.enclosing_function is not home:
        return True
    function = scope_of(load).enclosing_function
    if scope_of(binding).enclosing_function is not function or isinstance(function.node, ast.Lambda):
        return True
    if function is not home and not graph_of(function).is_bound(variable, load):
        return True  # It may be left from an earlier call.
    return graph_of(function).reaches(variable, binding, load)
