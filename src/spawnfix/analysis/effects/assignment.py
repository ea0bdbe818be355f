"""Definite assignment of a global. It extends the control-flow graph's answer across calls."""

from __future__ import annotations

import ast
from collections.abc import Callable, Collection, Iterable, Iterator

from spawnfix.analysis.effects.library import LibraryEffects
from spawnfix.syntax.control_flow import Point, graph_of
from spawnfix.syntax.nodes import Def, children, guard_of, is_guard, parent, scope_of
from spawnfix.syntax.scopes import Scope


class DefiniteAssignment:
    def __init__(
        self,
        library: LibraryEffects,
        stores: Collection[ast.AST],
        calls_of: Callable[[Scope], Iterable[ast.AST]],
    ) -> None:
        """Only `stores` count as giving it a value, and a function is entered only through its `calls_of`."""
        self._library = library
        self._stores = stores
        self._calls_of = calls_of
        self._binders: dict[Scope, set[Point]] = {}

    def holds_at(self, node: ast.AST, module: Scope | None = None, seen: frozenset[Scope] = frozenset()) -> bool:
        """Whether every way to this node passes one of the stores. Code from elsewhere has imported `module`."""
        home = scope_of(node).enclosing_function
        graph = graph_of(home)
        point = graph.point(node)
        binders = self._points(home) | set(self._binding_guards(node))
        if home in seen or (point is not graph.entry and point not in graph.after(graph.entry, binders)):
            return True
        calls = list(self._calls_of(home)) if home.kind == "function" else []
        if calls:
            return all(self.holds_at(call, module, seen | {home}) for call in calls)
        return module is not None and home is not module and self.holds_after(module)

    def _binding_guards(self, node: ast.AST) -> Iterator[ast.stmt]:
        """Code under one main guard can count on the others having run."""
        home, own = scope_of(node).enclosing_function, guard_of(node)
        for guard in filter(is_guard, home.body if own and home.kind == "module" else ()):
            is_plain = isinstance(guard, ast.If) and isinstance(guard.test, ast.Compare) and not guard.orelse
            binders = self._points(home).intersection(children(guard)) if is_plain and guard is not own else ()
            if any(guard_of(binder) is guard for binder in binders):
                yield guard

    def holds_after(self, scope: Scope) -> bool:
        """Whether it has a value whenever this function or module has run to its end."""
        graph = graph_of(scope)
        binders = self._points(scope)
        reached = {graph.entry, *graph.after(graph.entry, binders, unwinding=False)} - binders
        return reached.isdisjoint(graph.ends) and not any(isinstance(point, ast.Return) for point in reached)

    def _points(self, scope: Scope) -> set[Point]:
        """Those of one function that surely bind it."""
        if scope not in self._binders:
            found = self._binders[scope] = set()  # A recursive call binds nothing new.
            graph = graph_of(scope)
            own = (store for store in self._stores if scope_of(store).enclosing_function is scope)
            found.update(graph.point(store) for store in own if not isinstance(parent(store), ast.NamedExpr))
            statements = (
                point for point in graph.after(graph.entry) if isinstance(point, ast.Expr | ast.Assign | ast.AnnAssign)
            )
            found.update(
                [statement for statement in statements if statement.value and self._calls_binder(statement.value)]
            )
        return self._binders[scope]

    def _calls_binder(self, value: ast.expr) -> bool:
        callees = self._library.callees(value) if isinstance(value, ast.Call) else None
        if not callees or not callees.targets or callees.paths:
            return False
        functions = [target.function for target in callees.targets]
        return all(
            isinstance(item.node, Def) and not item.is_generator and self.holds_after(item) for item in functions
        )
