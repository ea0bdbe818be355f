"""Runs the checks that compare what a forked worker inherits with what a spawned one has."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.altered_values import AlteredValues
from spawnfix.analysis.checks.closed_pipes import closed_pipes
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.dropped_state import dropped_state
from spawnfix.analysis.checks.freed_locks import freed_locks
from spawnfix.analysis.checks.literal_identity import literal_identity
from spawnfix.analysis.checks.parent_globals import parent_globals
from spawnfix.analysis.checks.parent_logging import parent_logging
from spawnfix.analysis.checks.parent_mocks import parent_mocks
from spawnfix.analysis.checks.parent_patches import parent_patches
from spawnfix.analysis.checks.parent_settings import parent_settings
from spawnfix.analysis.checks.rebuilt_otherwise import rebuilt_otherwise
from spawnfix.analysis.checks.repeated_work import repeated_work
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.parent import Parent, scripts_of
from spawnfix.analysis.effects.workers import WorkerCode
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch
from spawnfix.analysis.processes.routes import Router
from spawnfix.models.schema import Boundary
from spawnfix.project.observed import Address
from spawnfix.rules.codes import Code
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import guard_of, module_of, own_scope, scope_of, top_statement
from spawnfix.syntax.scopes import Scope


class ParentState:
    def __init__(self, flow: Flow, graph: CallGraph, router: Router) -> None:
        self._flow = flow
        self._graph = graph
        self._router = router
        ledger = flow.inference.program.ledger
        self.effects = Effects(flow.inference)
        self.altered = AlteredValues(flow, router, self.effects)
        self.worker_code = Answers(ledger, self._worker_code)
        self.of = Answers[Launch, list[Culprit]](ledger, self._of)
        """The findings of one launch."""
        self._sent = Answers(ledger, self._sent_from)

    def parent(self, launch: Launch, guarded: Collection[ast.stmt] = (), beside: Module | None = None) -> Parent:
        """Top-level code that launches is always taken as guarded: without a guard no worker starts at all.

        Scripts may share a launch. With `beside`, only those count that can run with this module.
        """
        if not guarded:
            ways = (way for point in launch.launch_points for way in self._graph.callers_of(point))
            tops = (way for way in ways if scope_of(way).enclosing_function.kind == "module" and not guard_of(way))
            guarded = set(map(top_statement, tops))
        inference, home = self._flow.inference, module_of(launch.site.call)
        related = inference.imports.related(home) & inference.imports.related(beside or home)
        return Parent(inference, self.effects, self._graph, launch, self.worker_code(launch), guarded, related)

    def parent_for_proof(self, quick: Parent, named: Iterable[Scope], unnamed: Iterable[Scope]) -> Parent:
        """Its workers also run those of the named functions and classes that get to them, and all `unnamed`."""
        launch, inference = quick.launch, self._flow.inference
        unseen = (scope for scope in named if scope not in quick.worker.functions and scope not in quick.worker.classes)
        calls = {site.call for site in (launch.site, *launch.tasks)}
        # Any worker may be at the other end of a queue or a pipe.
        sent = (
            each for each in unseen if any(site.call in calls or _is_message(site.row) for site in self._sites(each))
        )
        entries = [*quick.worker.entries, *sent]
        worker = WorkerCode(inference, self.effects, self._graph, [*entries, *unnamed], quick.related, is_thorough=True)
        return Parent(inference, self.effects, self._graph, launch, worker, quick.guarded, quick.related)

    def missing(self, launch: Launch, guarded: Collection[ast.stmt] = ()) -> list[Culprit]:
        """The state that the launch's workers lack, or would lack if these statements stood under a main guard."""
        parent = self.parent(launch, guarded)
        checks = (parent_globals, parent_logging, parent_patches, parent_mocks, parent_settings)
        return [replace(culprit, sites=[launch.site]) for check in checks for culprit in check(parent)]

    def _of(self, launch: Launch) -> list[Culprit]:
        parent, found = self.parent(launch), self.missing(launch)
        handed = [culprit.variable for culprit in found if culprit.code is Code.PARENT_ONLY_GLOBAL and culprit.variable]
        others = [*repeated_work(parent), *literal_identity(parent, handed), *self.altered.sent_to(parent)]
        for check in (dropped_state, rebuilt_otherwise, freed_locks, closed_pipes):
            others += check(self._flow, self._router, parent)
        return found + [replace(culprit, sites=[launch.site]) for culprit in others]

    def _worker_code(self, launch: Launch) -> WorkerCode:
        sites = (launch.site, *launch.tasks)
        entries = [*launch.sent, *(entry for site in sites for entry in self._graph.worker_entries(site))]
        if launch.site.row.starts == "start" and (process := launch.site.target.instance):
            entries += filter(None, [self._flow.inference.classes.method(process.cls, "__setstate__")])
        calls = {site.call for site in sites}
        for script in scripts_of(self._graph, launch):
            entries += (scope for scope, reached in self._sent(script).items() if not calls.isdisjoint(reached))
        entries += (*self._queued(launch), *self._seen_to_run(launch))
        related = self._flow.inference.imports.related(module_of(launch.site.call))
        return WorkerCode(self._flow.inference, self.effects, self._graph, dict.fromkeys(entries), related)

    def _queued(self, launch: Launch) -> Iterator[Scope]:
        """What the files on the way to a process put into a queue or a pipe. It may be at the other end."""
        inference = self._flow.inference
        names = inference.catalog.last_names(row for row in inference.catalog.all(Boundary) if _is_message(row))
        ways = (way for point in launch.launch_points for way in self._graph.callers_of(point))
        modules = dict.fromkeys(map(module_of, ways)) if launch.site.row.starts == "start" else ()
        for call in (call for module in modules for name in sorted(names) for call in module.calls_of(name)):
            with inference.ledger.collecting():  # The proof follows these the other way round.
                is_sent = any(_is_message(site.row) for site in self._flow.sites.of(call))
                found = self._graph.run_with(inference.values(call.args[0]) if is_sent and call.args else ())
            yield from found

    def _seen_to_run(self, launch: Launch) -> Iterator[Scope]:
        program = self._flow.inference.program
        for read in sorted(program.workspace.observed.reads):
            if read.launch == Address.of(launch.site.call) and (module := program.modules.get(read.reader.path)):
                functions = (node for node in module.definitions if isinstance(node, ast.FunctionDef))
                yield from (own_scope(node) for node in functions if Address.of(node) == read.reader)

    def _sent_from(self, script: Module) -> dict[Scope, list[ast.Call]]:
        """Looking back from a launch misses what travels inside other objects, so a script's code is followed too."""
        scopes = (own_scope(node) for node in script.outer.definitions)
        return {scope: [site.call for site in self._sites(scope)] for scope in scopes if not scope.owner}

    def _sites(self, definition: Scope) -> Iterator[Site]:
        view = View.ANY_INSTANCE if definition.kind == "class" else View.NAMED
        crossings = self._router.crossings(self._flow.follow_far(Origin(definition.node, view)))
        return (crossing.site for crossing in crossings if crossing.site)


def _is_message(row: Boundary) -> bool:
    return row.to != "file" and row.starts == "never" and row.when == "always" and not row.runs
