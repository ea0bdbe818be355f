"""Whether an attribute is set at the time when its object is pickled."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterator

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, HeapEdge, UseKind
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import CLASS, FieldKind
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import ancestors, is_clear, parent, scope_of, walk
from spawnfix.syntax.scopes import Scope


class Timing:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._classes = flow.inference.classes
        self._sites = flow.sites
        self._graph = graph
        self._met = Answers(flow.inference.ledger, self._find_meetings)

    def is_absent(
        self, edge: HeapEdge, holders: list[AbstractObject], site: Site, launch_points: list[ast.AST]
    ) -> bool:
        """True only if every function that leads to both sets it too late, or clears it again in time."""
        if edge.key.kind != FieldKind.ATTRIBUTE or edge.key == CLASS or not launch_points:
            return False
        clears = self._clears(edge)
        is_initial = any(
            scope_of(way).enclosing_function.name == "__init__" for way in self._graph.callers_of(edge.node)
        )
        orders = [order for point in launch_points for order in self._meetings(edge.node, point)]
        if not orders:
            return self.is_made_on_first_use(edge, holders) and not self._is_parents_alone(edge.node, site)
        if is_initial and not clears and all(scope_of(at).enclosing_function.name != "__init__" for at, _ in orders):
            return False
        return not any(self._lasts(edge, first, second, clears) for first, second in orders)

    def _is_parents_alone(self, store: ast.AST, task: Site) -> bool:
        """Whether the object is sent with a task that never makes this value. So it is there for the parent's use."""
        entries, maker = self._graph.worker_entries(task) if task.row.waits else [], scope_of(store).enclosing_function
        is_own = all(entry.owner and maker.owner in self._classes.family(entry.owner) for entry in entries)
        return bool(entries) and is_own and maker not in self._graph.closure(entries)

    def runs_before(self, node: ast.AST, launch_points: list[ast.AST]) -> bool:
        """Whether some function leads to it and then to the launch, as one does that looks at `dataset[0]` first."""
        return any(_may_precede(*pair) for point in launch_points for pair in self._meetings(node, point))

    def is_made_on_first_use(self, edge: HeapEdge, holders: list[AbstractObject]) -> bool:
        """As after `if self.db is None: self.open()`. Nothing is seen to use it before the launch."""
        callers = self._graph.callers_of(edge.node)
        classes = {cls for holder in holders if holder.cls for cls in self._classes.family(holder.cls)}
        functions = (scope_of(node).enclosing_function for node in callers)
        if any(function.name == "__init__" and function.owner in classes for function in functions):
            return False
        for node in callers:
            test = next((above.test for above in ancestors(node) if isinstance(above, ast.If)), None)
            reads = (part for part in walk(test) if isinstance(part, ast.Attribute)) if test else ()
            if any(read.attr == edge.key.name and receiver_class(read.value) for read in reads):
                return True
        return False

    def _meetings(self, one: ast.AST, other: ast.AST) -> list[tuple[ast.AST, ast.AST]]:
        """Pairs of places in one function, of which the first leads to `one` and the second to `other`."""
        return self._met((one, other))

    def _find_meetings(self, nodes: tuple[ast.AST, ast.AST]) -> list[tuple[ast.AST, ast.AST]]:
        one, seconds = nodes[0], self._graph.callers_of(nodes[1])
        by_function: dict[Scope, list[ast.AST]] = defaultdict(list)
        for second in seconds:
            by_function[scope_of(second).enclosing_function].append(second)
        return [
            (first, second)
            for first in self._graph.callers_of(one)
            if (first is one or first not in seconds) and not self._is_in_worker(first)
            for second in by_function[scope_of(first).enclosing_function]
        ]

    def _is_in_worker(self, call: ast.AST) -> bool:
        launch = real_call(call)
        return bool(launch and self._sites.of(launch))

    def _lasts(self, edge: HeapEdge, first: ast.AST, second: ast.AST, clears: list[ast.AST]) -> bool:
        if not _may_precede(first, second):
            return False
        for clear in clears:
            for between in self._graph.callers_of(clear):
                if between is first and any(_follows(*pair) for pair in self._inner_meetings(edge.node, clear)):
                    return False
                if between is not second and _follows(first, between) and _is_on_every_path(first, between, second):
                    return False
        return True

    def _inner_meetings(self, store: ast.AST, clear: ast.AST) -> Iterator[tuple[ast.AST, ast.AST]]:
        return (pair for pair in self._meetings(store, clear) if _is_on_every_path(*pair, None))

    def _clears(self, edge: HeapEdge) -> list[ast.AST]:
        """Each `x.name = None` or `del x.name` on the holder, outside its initializer."""
        holder, name = edge.holder, str(edge.key.name)
        nodes = [node for node in holder.used(UseKind.ATTRIBUTE_SET) if getattr(node, "attr", "") == name]
        for cls in self._classes.lineage(holder.cls) if holder.cls else ():
            nodes += self._classes.stores(cls, name)
        return [
            node
            for node in dict.fromkeys(nodes)
            if is_clear(node) and scope_of(node).enclosing_function.name != "__init__"
        ]


def _may_precede(first: ast.AST, second: ast.AST) -> bool:
    """For two places in one function, which may be in one statement."""
    graph = graph_of(scope_of(first))
    return graph.point(first) is graph.point(second) or graph.can_follow(first, second)


def _follows(first: ast.AST, second: ast.AST) -> bool:
    return scope_of(first).enclosing_function is scope_of(second).enclosing_function and graph_of(
        scope_of(first)
    ).can_follow(first, second)


def _is_on_every_path(start: ast.AST, between: ast.AST, end: ast.AST | None) -> bool:
    graph = graph_of(scope_of(start))
    if end is None:
        return not isinstance(parent(graph.point(between)), (ast.If, ast.ExceptHandler))
    return graph.point(end) not in graph.after(graph.point(start), [graph.point(between)])
