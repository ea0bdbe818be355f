"""The calls that start worker processes, and the scripts that reach one without a main guard."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.flow.objects import AbstractObject, UseKind
from spawnfix.analysis.flow.steps import Flow
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.models.schema import Boundary
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import call_of, guard_of, module_of, own_scope, parent, scope_of

_RUNS_LOADER = re.compile(r"^(?:fit|train|valid|eval|test|predict|infer|run|extract|range_test|lr_find|track)")
"""What a library's function must be called to count as iterating the loader that it is given."""


@dataclass(eq=False)
class Launch:
    """One Process, pool or loader."""

    site: Site
    launch_points: list[ast.AST]
    """Where it starts processes or hands them work."""
    tasks: list[Site] = field(default_factory=list)


class Launches:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._flow = flow
        self._graph = graph
        self._inference = flow.inference
        catalog = flow.inference.catalog
        self._rows = [row for row in catalog.all(Boundary) if row.starts != "never"]

    @cached_property
    def all(self) -> list[Launch]:
        found: dict[tuple[ast.Call, int], Launch] = {}
        for call in dict.fromkeys(self._calls()):
            for site in self._flow.sites.of(call):
                if site.row.starts != "never" and site.spawns and (call, id(site.row)) not in found:
                    found[call, id(site.row)] = self._launch(site)
        return list(found.values())

    def _calls(self) -> Iterator[ast.Call]:
        """The calls that may be launches: those of a launching class or function, however it got there."""
        program = self._inference.program
        makers = {path.partition("(")[0] for row in self._rows for path in row.call}
        for name in sorted(program.catalog.last_names([Boundary(tuple(makers))])):
            for module in dict.fromkeys(
                program.mentioning(Mention.NAME.of(name)) + program.mentioning(Mention.READ.of(name))
            ):
                for mention in module.uses_of(name):
                    if makers.isdisjoint(self._inference.paths(mention)):
                        continue
                    if isinstance(parent(mention), ast.ClassDef):
                        yield from self._of_subclass(parent(mention))
                    elif call := call_of(mention):
                        yield from self._with_methods(call)
                    else:
                        for call, _ in self._settled(self._flow.heap.made_at(mention)).calls:
                            if not real_call(call):
                                yield from self._with_methods(call)

    def _with_methods(self, call: ast.Call) -> Iterator[ast.Call]:
        yield call
        yield from self._method_calls(self._flow.heap.made_at(call))

    def _of_subclass(self, cls: ast.AST) -> Iterator[ast.Call]:
        classes = self._inference.classes
        for member in (own_scope(cls), *classes.descendants(own_scope(cls))):
            if initializer := classes.method(member, "__init__"):
                nodes = self._graph.nodes(initializer)
                yield from (node for node in nodes if isinstance(node, ast.Call) and last_name(node.func) == "__init__")
            yield from (call for call, _ in self._settled(self._flow.heap.definition(member)).calls)
        yield from self._method_calls(self._flow.heap.any_instance(own_scope(cls)))

    def _settled(self, obj: AbstractObject) -> AbstractObject:
        return self._flow.worklist.follow(obj)

    def _method_calls(self, obj: AbstractObject) -> list[ast.Call]:
        return [call for node in self._settled(obj).used(UseKind.ATTRIBUTE_READ) if (call := call_of(node))]

    def _launch(self, site: Site) -> Launch:
        instance = site.target.instance
        obj = (
            self._flow.heap.any_instance(instance.cls)
            if instance and not instance.node
            else self._flow.heap.made_at(site.call)
        )
        methods = self._method_calls(obj)
        tasks = [task for call in methods for task in self._flow.sites.of(call) if task.row.starts == "never"]
        if site.row.starts == "start":
            return Launch(site, [call for call in methods if last_name(call.func) == "start"], tasks)
        if site.row.starts == "iteration":
            unseen = [
                call
                for call in obj.used(UseKind.UNKNOWN)
                if _RUNS_LOADER.search(last_name(getattr(call, "func", call)))
            ]
            return Launch(site, obj.used(UseKind.ITERATED) + unseen)
        return Launch(site, [site.call, *methods], tasks)

    @cached_property
    def unguarded(self) -> dict[Module, dict[ast.AST, list[Launch]]]:
        """For each module, the nodes that launch workers when it is merely imported."""
        found: dict[Module, dict[ast.AST, list[Launch]]] = defaultdict(lambda: defaultdict(list))
        for launch in self.all:
            if launch.site.row.lazy and not any(self._on_import(point) for point in launch.launch_points[1:]):
                continue
            for point in launch.launch_points:
                for node in self._on_import(point):
                    found[module_of(node)][node].append(launch)
        return dict(found)

    def _on_import(self, point: ast.AST) -> list[ast.AST]:
        outermost = (
            node for node in self._graph.callers_of(point) if scope_of(node).enclosing_function.kind == "module"
        )
        return [node for node in outermost if not guard_of(node) and not workers_skip(module_of(node))]
