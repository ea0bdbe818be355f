"""The analysis of one project. It asks each check about each subject, and keeps what failed or was missed."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from itertools import starmap
from pathlib import Path

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks import forced_fork, unmodelled
from spawnfix.analysis.checks.candidates import Candidate, Candidates
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.from_packages import FromPackages
from spawnfix.analysis.checks.missing_guard import missing_guard
from spawnfix.analysis.checks.parent_state import ParentState
from spawnfix.analysis.checks.sent import Sent
from spawnfix.analysis.checks.unloadable import Unloadable
from spawnfix.analysis.evidence import Answers, Gap, GapKind, Gaps
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Verb
from spawnfix.analysis.fork_pins import Pin
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.processes.assumed import AssumedLaunches
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch, Launches
from spawnfix.analysis.processes.routes import Router
from spawnfix.analysis.program import Program
from spawnfix.project.workspace import Workspace
from spawnfix.rules.codes import Code
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of


class Analysis:
    def __init__(self, workspace: Workspace, modules: Mapping[Path, Module] | None = None) -> None:
        self.workspace = workspace
        self.program = Program(workspace, modules)
        self.inference = Inference.of(self.program)
        self.flow = Flow(self.inference)
        self.graph = CallGraph(self.flow)
        self.router = Router(self.flow, self.graph)
        self.parent_state = ParentState(self.flow, self.graph, self.router)
        self.sent = Sent(self.flow, self.graph, self.router, lambda: self.launches)
        self.failures: dict[Module, Exception] = {}
        """Modules at which the analysis itself failed."""
        self.candidates_in = Answers(self.program.ledger, self._find_candidates)
        """All that might cross, by node. What plainly stays where it is made, as a sort key does, may be missing."""
        self.launch_finder = Launches(self.flow, self.graph)
        self.assumed_launches = AssumedLaunches(self.flow, self.graph, self.router)
        self._finder = Candidates(self.flow, self.parent_state.effects.library)
        self._from_packages = FromPackages(self.flow, self.launch_finder)
        self._unloadable = Unloadable(self.flow, self.router)

    @cached_property
    def modules(self) -> list[Module]:
        """The files that can bear on those that the user named."""
        modules = self.program.modules.values()
        named = (module for module in modules if self.workspace.is_named(module.path))
        groups = dict.fromkeys(map(self.inference.imports.related, named))
        return [module for module in modules if any(module in group for group in groups)]

    @cached_property
    def everything(self) -> Search:
        return Search(self)

    @property
    def culprits(self) -> list[Culprit]:
        return self.everything.culprits

    @property
    def launches(self) -> list[Launch]:
        return self.everything.launches

    @property
    def gaps(self) -> list[Gap]:
        return self.everything.gaps

    @contextmanager
    def guarded(self, module: Module) -> Iterator[Gaps]:
        """A bug of ours that one subject brings out must not hide the findings of the others."""
        with self.program.ledger.collecting() as gaps:
            try:
                yield gaps
            except Exception as error:
                self.failures.setdefault(module, error)

    def _find_candidates(self, module: Module) -> dict[ast.AST, Candidate]:
        found: dict[ast.AST, Candidate] = {}
        for finder in (self._from_packages, self._finder, self._unloadable):
            with self.guarded(module) as gaps:
                found.update((candidate.node, candidate) for candidate in finder.of(module))
            self.program.ledger.add(*gaps)
        return found

    def candidate_at(self, node: ast.AST) -> Candidate | None:
        with self.program.ledger.collecting():  # Those gaps concern the file's other candidates.
            known = self.candidates_in(module_of(node))
        return known.get(node) or self._finder.at(node)

    def code_in(self, module: Module) -> list[Candidate]:
        """Every lambda, nested function and local class of one module."""
        nodes = dict.fromkeys([*module.definitions, *self.candidates_in(module)])
        return [found for found in map(self.candidate_at, nodes) if found and found.is_code]


class Search:
    """The culprits that the constructs and the launches of some files lead to, in whichever file."""

    def __init__(self, analysis: Analysis, modules: Sequence[Module] | None = None) -> None:
        """Without `modules`, it starts from all files that can bear on the named ones."""
        self._analysis = analysis
        self._is_whole = modules is None
        # What workers send back is found from their launch, and so only for the launches of these files.
        own = Sent(analysis.flow, analysis.graph, analysis.router, lambda: self.launches)
        self._judge = analysis.sent if self._is_whole else own
        self.modules = analysis.modules if modules is None else modules
        self.gaps: list[Gap] = []
        """What the search for `culprits` cut short, could not read or passed over."""
        self._homes: dict[ast.Call, Module] = {}
        """For each launch, the first file that names what makes it."""

    def origins(self, culprit: Culprit) -> set[Path]:
        """The files from which a search finds this culprit."""
        sites, crossing = culprit.sites, culprit.crossing
        if crossing and any(hop.verb is Verb.SENT_BACK for hop in crossing.hops()):
            sites = [launch.site for launch in self.launches if crossing.site in (launch.site, *launch.tasks)]
        modules = [self._homes[site.call] for site in sites if site.call in self._homes]
        if culprit.candidate or culprit.code is Code.FORCED_FORK:
            modules.append(module_of((culprit.candidate or culprit).node))
        return {module.path for module in modules}

    def home(self, launch: Launch) -> Module | None:
        """None if the launch is not among those that this search follows."""
        return self._homes.get(launch.site.call) if self.launches else None

    @contextmanager
    def _checking(self, subject: ast.AST) -> Iterator[Gaps]:
        """The user is told what the answer is incomplete *about*, not where in the search the limit was met."""
        with self._analysis.guarded(module_of(subject)) as gaps:
            yield gaps
        cut = [gap._replace(place=subject) for gap in gaps if gap.kind is GapKind.CUT_SHORT]
        self.gaps += cut[-1:] + [gap for gap in gaps if gap.kind is not GapKind.CUT_SHORT]

    @cached_property
    def culprits(self) -> list[Culprit]:
        found: dict[tuple[Code, ast.AST], Culprit] = {}
        for culprit in (*self._sent(), *self._missing_guards(), *self._parent_only_state(), *self._forced_forks()):
            first = found.setdefault((culprit.code, culprit.node), culprit)
            first.sites += [site for site in culprit.sites if site not in first.sites]
        imports = self._analysis.inference.imports
        self.gaps += imports.unread(self.modules) if self._is_whole else imports.unread_in(self.modules)
        return list(found.values())

    @cached_property
    def culprits_by_call(self) -> dict[ast.Call, list[Culprit]]:
        found: dict[ast.Call, list[Culprit]] = {}
        for culprit in self.culprits:
            for call in {site.call for site in culprit.sites}:
                found.setdefault(call, []).append(culprit)
        return found

    def by_other_route(self, culprit: Culprit, is_left_out: Callable[[Site], bool]) -> Culprit | None:
        """The culprit as it would be reported without those boundaries; None if it comes only from them."""
        if culprit.candidate:
            with self._checking(culprit.node) as gaps:
                if crossing := self._judge.apart_from(culprit.candidate, is_left_out):
                    gaps.clear()
                    return replace(culprit, crossing=crossing, evidence=crossing.evidence)
            return None
        sites = [site for site in culprit.sites if not is_left_out(site)]
        others = (
            other
            for launch in self.launches
            if launch.site in sites
            for other in self._analysis.parent_state.of(launch)
        )
        same = (other for other in others if (other.code, other.node) == (culprit.code, culprit.node))
        return replace(culprit, steps=next(same, culprit).steps) if sites else None

    def _sent(self) -> list[Culprit]:
        found = []
        for module in self.modules:
            with self._analysis.program.ledger.collecting() as gaps:
                candidates = self._analysis.candidates_in(module)
            self.gaps += gaps
            for candidate in candidates.values():
                with self._checking(candidate.node) as gaps:
                    if culprit := self._judge.judge(candidate):
                        found.append(culprit)
                        gaps.clear()  # One route is enough for a finding. Its fix makes a search of its own.
        return found

    @cached_property
    def _launch_sites(self) -> list[Site]:
        sites: dict[tuple[object, tuple[Pin, ...]], Site] = {}
        for module in self.modules:
            with self._analysis.guarded(module) as gaps:
                for site in self._analysis.launch_finder.sites_in(module):
                    sites.setdefault((_identity(site), site.pins), site)
                    self._homes.setdefault(site.call, module)
            self.gaps += gaps
        return list(sites.values())

    @cached_property
    def launches(self) -> list[Launch]:
        found = []
        for site in {_identity(site): site for site in self._launch_sites if site.spawns}.values():
            with self._checking(site.call):
                found.append(self._analysis.launch_finder.of(site))
        return found

    def launches_at(self, calls: Iterable[ast.Call]) -> list[Launch]:
        """Those that one of these calls makes, or hands a task."""
        numbers = {number for call in calls for number in self._launch_numbers.get(call, ())}
        return [self.launches[number] for number in sorted(numbers)]

    @cached_property
    def _launch_numbers(self) -> dict[ast.Call, list[int]]:
        found: dict[ast.Call, list[int]] = {}
        for number, launch in enumerate(self.launches):
            for site in (launch.site, *launch.tasks):
                found.setdefault(site.call, []).append(number)
        return found

    @cached_property
    def pins(self) -> dict[Pin, list[Site]]:
        """Each request for fork, with the launches behind it."""
        found: list[Pin] = []
        for module in self.modules:
            with self._analysis.guarded(module):
                found += self._analysis.flow.sites.fork_pins.of(module)
        return forced_fork.launches_by_pin(found, self._launch_sites)

    def _forced_forks(self) -> list[Culprit]:
        if self._analysis.workspace.settings.unpin_fork:
            return list(starmap(forced_fork.culprit, self.pins.items()))
        self.gaps += starmap(forced_fork.note, self.pins.items())
        return []

    @cached_property
    def unguarded(self) -> dict[Module, dict[ast.AST, list[Launch]]]:
        """For each module, the nodes that launch workers when it is merely imported."""
        found: dict[Module, dict[ast.AST, list[Launch]]] = defaultdict(lambda: defaultdict(list))
        for launch in self.launches:
            with self._checking(launch.site.call):
                for node in self._analysis.launch_finder.on_import(launch):
                    found[module_of(node)][node].append(launch)
        return dict(found)

    def _missing_guards(self) -> list[Culprit]:
        found = []
        for module, nodes in self.unguarded.items():
            with self._analysis.guarded(module):
                found.append(missing_guard(nodes, self._analysis.graph))
        return found

    def _parent_only_state(self) -> list[Culprit]:
        found: list[Culprit] = []
        for launch in self.launches:
            with self._checking(launch.site.call):
                found += (replace(culprit, sites=[launch.site]) for culprit in self._analysis.parent_state.of(launch))
            with self._analysis.guarded(module_of(launch.site.call)):
                self.gaps += unmodelled.notes(self._analysis.inference, launch.site)
        return found


def _identity(site: Site) -> object:
    """One call may make processes of several classes."""
    return site.call, id(site.row), site.target.instance and site.target.instance.cls
