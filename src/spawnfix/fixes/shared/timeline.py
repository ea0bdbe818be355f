"""When the code that uses a value runs: in the parent before the value is sent, later, or in a worker."""

from __future__ import annotations

import ast
from collections.abc import Iterable
from functools import cached_property

from spawnfix.analysis.queries import Culprit, EachItem, Queries, UseKind
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import guard_of, is_within, scope_of, walk


class Timeline:
    """Its questions of order have three answers. None means that no function in sight leads to both places."""

    def __init__(self, queries: Queries, culprit: Culprit) -> None:
        assert culprit.obj and culprit.crossing
        self._queries = queries
        self._crossing = culprit.crossing
        holders = [edge.holder for edge in culprit.crossing.chain]
        self._classes = [holder.cls for holder in holders if holder.cls]
        heads = (holder.cls for holder in holders if holder.cls and holder.is_any_instance)
        self._classes += [cls for head in heads for cls in queries.classes.descendants(head)]
        self.launches = [each for each in queries.launches_of(culprit) if queries.is_there_at(culprit.obj, each)]
        self.starts = [point for launch in self.launches for point in launch.launch_points or [launch.site.call]]
        """Where the value is pickled."""

    @cached_property
    def worker_nodes(self) -> dict[ast.AST, None]:
        """All that a worker may evaluate."""
        return self._queries.worker_code(self.launches, self._classes, is_thorough=True).nodes

    def is_workers_own(self, node: ast.AST) -> bool:
        return self._queries.runs_only_in_worker(node, self._crossing)

    def is_before_launch(self, node: ast.AST) -> bool | None:
        """Whether the parent may run it before a worker starts."""
        order, ways = self.precedes([node], self.starts), self.ways([node])
        if order or (order is False and all(launch.launch_points for launch in self.launches)):
            return order
        family = {member for cls in self._classes for member in self._queries.classes.family(cls)}
        for way in ways:
            function = scope_of(way).enclosing_function
            is_making = function.owner in family and function.name in ("__init__", "__post_init__")
            if is_making or (function.kind == "module" and not guard_of(way)):
                return True
        return False if self.is_workers_own(node) else None

    def precedes(self, firsts: Iterable[ast.AST], seconds: Iterable[ast.AST]) -> bool | None:
        """Whether the parent may run one of the first, and then one of the second."""
        answers = [self._can_precede(first, second) for first, second in self._meetings(firsts, seconds)]
        return True if any(answers) else None if None in answers or not answers else False

    def is_launched_within(self, statement: ast.AST) -> bool:
        return any(is_within(way, statement) for way in self.ways(self.starts))

    def may_launch_within(self, block: ast.stmt) -> bool:
        """A block that yields stays open while other code runs."""
        is_suspended = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in walk(block))
        return is_suspended or self.is_launched_within(block)

    def is_sent_twice(self, making: ast.AST) -> bool:
        """Whether one object that this node makes may go to several processes."""
        if not self.launches or any(launch.site.row.starts != "start" for launch in self.launches):
            return True
        made = self.ways([making])
        for first, second in self._meetings(self.starts, self.starts):
            graph = graph_of(scope_of(first))
            anew = {graph.point(way) for way in made if scope_of(way).enclosing_function is graph.scope}
            is_again = self._may_repeat(first) or graph.point(second) in graph.after(graph.point(first), anew)
            if is_again and graph.point(second) not in anew:
                return True
        return False

    def joins(self) -> list[ast.AST]:
        """Up to here a process may still be on its way up."""
        processes = (self._queries.result_of(launch.site.call) for launch in self.launches)
        reads = (read for process in processes for read in process.used(UseKind.ATTRIBUTE_READ))
        return [read for read in reads if getattr(read, "attr", "") == "join"]

    def ways(self, nodes: Iterable[ast.AST]) -> list[ast.AST]:
        """These nodes, and the calls by which the parent itself may come to them."""
        return list(dict.fromkeys(way for node in nodes for way in self._ways_to(node)))

    def _ways_to(self, node: ast.AST) -> Iterable[ast.AST]:
        if not self.launches:
            return self._queries.call_graph.callers_of(node)
        with self._queries.gaps():  # Those are in the workers' code, which this does not read.
            sides = self._queries.parent_state.parent(self.launches[0])
        return sides.ways_to(node)

    def _meetings(self, firsts: Iterable[ast.AST], seconds: Iterable[ast.AST]) -> list[tuple[ast.AST, ast.AST]]:
        """Pairs of places in one function."""
        later = self.ways(seconds)
        return [
            (first, second)
            for first in self.ways(firsts)
            for second in later
            if (home := scope_of(first).enclosing_function) is scope_of(second).enclosing_function
            and not isinstance(home.node, ast.Lambda)
        ]

    def _can_precede(self, first: ast.AST, second: ast.AST) -> bool | None:
        graph = graph_of(scope_of(first))
        if first is second:  # One call leads to both. In a loop, each turn may or may not have an object of its own.
            return None if graph.can_follow(first, first) or self._may_repeat(first) else False
        is_inside = graph.point(first) is graph.point(second) and not is_within(second, first)
        return is_inside or graph.can_follow(first, second)

    def _may_repeat(self, way: ast.AST) -> bool:
        """Whether it may run several times within its statement: in a comprehension, or as a library's callback."""
        if scope_of(way).kind == "comprehension":
            return True
        if not isinstance(way, ast.Call) or way in self.starts:
            return False
        is_mapped = any(isinstance(node, EachItem) for node in way.args)
        return is_mapped or not self._queries.effects.callees(way).targets
