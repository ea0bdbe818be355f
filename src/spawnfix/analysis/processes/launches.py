"""The calls that start worker processes, and the scripts that reach one without a main guard."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, Origin, UseKind, View
from spawnfix.analysis.inference.calls import initializer_calls, real_call, slot_of
from spawnfix.analysis.inference.library_names import imported_packages, library_uses
from spawnfix.analysis.inference.values import Library, LibraryTarget
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.iterations import Iterations
from spawnfix.models.schema import Boundary
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    call_of,
    guard_of,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


@dataclass(eq=False)
class Launch:
    """One Process, pool or loader."""

    site: Site
    launch_points: list[ast.AST]
    """Where it starts processes or hands them work."""
    tasks: list[Site] = field(default_factory=list)
    guessed: list[ast.AST] = field(default_factory=list)
    """Those of the launch points that are known only by their callee's name."""
    sent: tuple[Scope, ...] = ()
    """For one that is only assumed: the functions and classes that its workers get."""

    @property
    def starting_calls(self) -> set[ast.Call]:
        """Those that send what a forked worker inherits. For a subclass of `Process`, `start` sends the attributes."""
        return {self.site.call, *(task.call for task in self.tasks if task.row.when == "spawn")}


class Launches:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._in_module = Answers(flow.inference.ledger, self._find)
        self._flow = flow
        self._graph = graph
        self._inference = flow.inference
        catalog = flow.inference.catalog
        self._makers = catalog.makers(row for row in catalog.all(Boundary) if row.starts != "never")
        imported = {name for module in flow.inference.program.modules.values() for name in imported_packages(module)}
        self._libraries = catalog.last_names([Boundary(tuple(self._makers))])
        names = [
            name
            for name, libraries in self._libraries.items()
            if any(catalog.import_names(library) & imported for library in libraries)
        ]
        self._senders = catalog.last_names(catalog.all(Boundary))
        self._iterations = Iterations(flow)
        self._words = {mention.of(name): name for name in names for mention in (Mention.NAME, Mention.READ)}
        self.of = Answers(flow.inference.ledger, self._launch)

    def sites_in(self, module: Module) -> list[Site]:
        """The boundaries that start workers, by fork too, of the launching classes and functions that it names."""
        return self._in_module(module)

    def _find(self, module: Module) -> list[Site]:
        known = self._flow.sites
        calls = dict.fromkeys(self._calls(module))
        sites = (site for call in calls for site in (*known.of(call), *known.entering(call)))
        return [site for site in (*sites, *self._guessed(module)) if site.row.starts != "never" and site.has_workers]

    def _guessed(self, module: Module) -> Iterator[Site]:
        """A script's unknown loader or trainer that is given a number of workers, and is then set to work."""
        names = self._inference.program.conventions.worker_keywords.patterns
        if workers_skip(module) or not module.mentioned([*map(Mention.KEYWORD.of, names)]):
            return
        statements = (node for node in module.outer.statements if not isinstance(node, Definition))
        for call in (node for top in statements for node in walk(top) if isinstance(node, ast.Call)):
            if any(keyword.arg in names for keyword in call.keywords) and self._is_out_of_sight(call):
                site = self._flow.sites.guessed(call, None)
                if site and site.spawns and self.on_import(self.of(site)):
                    yield site

    def _is_out_of_sight(self, call: ast.Call) -> bool:
        callees = self._inference.calls.callees(call)
        return bool(callees) and all(
            isinstance(callee, LibraryTarget) and callee.callee.path.partition(".")[0] not in sys.stdlib_module_names
            for callee in callees
        )

    def _calls(self, module: Module) -> Iterator[ast.Call]:
        """The calls of a launching class or function, however it got there."""
        yield from self._calls_into_packages(module)
        for word in sorted(module.mentioned(self._words)):
            name = self._words[word]
            for mention in library_uses(self._inference, module, name, self._libraries[name]):
                if self._makers.isdisjoint(self._inference.paths(mention)):
                    continue
                if isinstance(parent(mention), ast.ClassDef):
                    yield from self._of_subclass(parent(mention))
                elif call := call_of(mention):
                    yield from self._with_methods(call)
                else:
                    for call, _ in self._flow.made_at(mention).calls:
                        if not real_call(call):
                            yield from self._with_methods(call)

    def _calls_into_packages(self, module: Module) -> Iterator[ast.Call]:
        """Those of the installed packages that have no model, and whose source names a way to start processes."""
        packages = self._inference.program.packages
        launching = {name for name in imported_packages(module) if packages.launches(name)} if packages else set()
        for alias in (alias for alias in (module.imports if launching else ()) if alias.name != "*"):
            paths = (value.path for value in self._inference.assigned(alias, None) if isinstance(value, Library))
            if any(path.partition(".")[0] in launching for path in paths):
                node: ast.AST
                for node in variable_of(alias).loads:
                    while isinstance(above := parent(node), ast.Attribute):
                        node = above
                    yield from self._with_methods(call) if (call := call_of(node)) else ()

    def _with_methods(self, call: ast.Call) -> Iterator[ast.Call]:
        yield call
        parts = [f"{path}[]" for path in self._inference.paths(call)]
        has_parts = any(self._inference.catalog.canonical(part) != part for part in parts)
        obj = self._flow.follow_far(Origin(call, has_parts=has_parts))
        yield from (*self._method_calls(obj), *(call for call, _ in obj.calls))

    def _of_subclass(self, cls: ast.AST) -> Iterator[ast.Call]:
        classes = self._inference.classes
        for member in (own_scope(cls), *classes.descendants(own_scope(cls))):
            if initializer := classes.method(member, "__init__"):
                yield from initializer_calls(initializer)
            yield from (call for call, _ in self._flow.follow(Origin(member.node, View.NAMED)).calls)
        yield from self._method_calls(self._flow.follow_far(Origin(cls, View.ANY_INSTANCE)))

    def _method_calls(self, obj: AbstractObject) -> list[ast.Call]:
        """With those of a method that sends, and is first put into a variable: `run = pool.map`."""
        reads, catalog = obj.used(UseKind.ATTRIBUTE_READ), self._inference.catalog
        kept = (node for node in reads if isinstance(node, ast.Attribute) and not call_of(node))
        named = (node for node in kept if node.attr in self._senders)
        sending = (node for node in named if any(catalog.rows(Boundary, path) for path in self._inference.paths(node)))
        later = (call for node in sending for call, _ in self._flow.made_at(node).calls if not real_call(call))
        return [*filter(None, map(call_of, reads)), *later]

    def _passed_up(self, cls: Scope) -> Iterator[ast.Call]:
        """The calls by which a pool's subclass hands tasks to its base: `super().submit(...)`."""
        methods = (method for member in self._inference.classes.lineage(cls) for method in member.methods)
        supers = (call for method in methods if method.name in self._senders for call in method.frame_readers)
        calls = filter(None, (call_of(parent(call)) for call in supers))
        yield from (call for call in calls if any(site.row.starts == "never" for site in self._flow.sites.of(call)))

    def _takers(self, pool: AbstractObject) -> list[ast.Call]:
        """The calls that are given the pool and a task for it, as `loop.run_in_executor(pool, task)` is."""
        passed = filter(None, (slot_of(node) for node, _ in pool.seen if isinstance(node, ast.expr)))
        sites = ((site, slot) for call, slot in passed for site in self._flow.sites.of(call))
        return list(
            dict.fromkeys(site.call for site, slot in sites if any(part.takes(slot) for part in site.row.only_if))
        )

    def _launch(self, site: Site) -> Launch:
        instance = site.target.instance
        origin = Origin(instance.cls.node, View.ANY_INSTANCE) if instance and not instance.node else Origin(site.call)
        obj = self._flow.follow_far(origin)
        methods = self._method_calls(obj)
        takers = [*self._takers(obj), *(self._passed_up(instance.cls) if instance else ())]
        tasks = [
            task for call in (*methods, *takers) for task in self._flow.sites.of(call) if task.row.starts == "never"
        ]
        tasks += self._flow.sites.registered_for(site)
        if site.row.starts == "start":
            return Launch(site, [call for call in methods if last_name(call.func) == "start"], tasks)
        if site.is_guess:
            runners = self._inference.program.conventions.loader_runners
            points = [*obj.used(UseKind.ITERATED), *(call for call in methods if last_name(call.func) in runners)]
            return Launch(site, points, guessed=points)
        if site.row.starts == "iteration":
            shown, guessed = self._iterations.of(obj)
            return Launch(site, shown + guessed, guessed=guessed)
        return Launch(site, [site.call, *methods, *takers], tasks)

    def on_import(self, launch: Launch) -> list[ast.AST]:
        """The top-level nodes, of any module, that set the launch off when that module is merely imported."""
        if launch.site.row.lazy and not any(self._on_import(point) for point in launch.launch_points[1:]):
            return []
        return [node for point in launch.launch_points for node in self._on_import(point)]

    def _on_import(self, point: ast.AST) -> list[ast.AST]:
        outermost = (
            node for node in self._graph.callers_of(point) if scope_of(node).enclosing_function.kind == "module"
        )
        found = [node for node in outermost if not guard_of(node) and not workers_skip(module_of(node))]
        return [node for node in found if node in self._graph.own_callers_of(point)]
