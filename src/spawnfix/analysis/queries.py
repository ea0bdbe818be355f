"""The only door through which fixes reach the analysis.

An answer that was cut short leaves a gap in the ledger. `Queries.gaps` collects those, so no caller has to.
"""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Set
from contextlib import AbstractContextManager, contextmanager
from functools import cache
from pathlib import Path

from spawnfix.analysis.analysis import Analysis, Search
from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.array_views import REGISTRATIONS
from spawnfix.analysis.checks.candidates import Candidate, Fails, given_name, is_factory_of_field
from spawnfix.analysis.checks.constructors import ARRAY, EXCEPTION, OBJECT, standard_base
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.freed_locks import may_start_daemon
from spawnfix.analysis.checks.made_anew import made_anew
from spawnfix.analysis.checks.unmodelled import unknown_makers
from spawnfix.analysis.effects.changes import CACHE_METHODS, CACHES, Change
from spawnfix.analysis.effects.effects import ReadWriteSet, overlap
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.library import ITERATORS, UNKNOWN, Callees, library_of, third_party
from spawnfix.analysis.effects.names import HINT_READERS, in_templates
from spawnfix.analysis.effects.parent import Parent, scripts_of
from spawnfix.analysis.effects.repetition import Obstacle
from spawnfix.analysis.effects.workers import WorkerCode
from spawnfix.analysis.evidence import Answers, Evidence, Gap, GapKind, Gaps
from spawnfix.analysis.flow.objects import (
    AbstractObject,
    HeapEdge,
    Instantiation,
    Origin,
    RoleKind,
    Use,
    UseKind,
    Verb,
    View,
)
from spawnfix.analysis.flow.options import destination
from spawnfix.analysis.fork_pins import Pin, PinKind
from spawnfix.analysis.inference import handlers
from spawnfix.analysis.inference.calls import EachItem, accepts, argument_node, real_call
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    BASE,
    CAPTURE,
    CLASS,
    Callee,
    ClassValue,
    Constant,
    Container,
    Field,
    FieldKind,
    FunctionValue,
    Instance,
    Library,
    ModuleValue,
    Partial,
    Target,
    Unknown,
    Value,
    Values,
)
from spawnfix.analysis.inference.wrappers import takes_name_of_wrapped
from spawnfix.analysis.parity.mutations import DISPLAYS, mutations
from spawnfix.analysis.parity.parity import first_doubt
from spawnfix.analysis.parity.sides import Doubt
from spawnfix.analysis.processes.hooks import Entry, Fate, HookReader
from spawnfix.analysis.processes.launches import Launch
from spawnfix.analysis.processes.picks import lookups_of
from spawnfix.analysis.processes.routes import Crossing
from spawnfix.models.schema import Parameter
from spawnfix.rules.codes import Code
from spawnfix.syntax.mentions import Mention, Word
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import call_of, module_of, scope_of, walk
from spawnfix.syntax.scopes import Scope, Variable

__all__ = [
    "ARRAY",
    "BASE",
    "CACHES",
    "CACHE_METHODS",
    "CAPTURE",
    "CLASS",
    "DISPLAYS",
    "EXCEPTION",
    "ITERATORS",
    "OBJECT",
    "REGISTRATIONS",
    "UNKNOWN",
    "AbstractObject",
    "Callees",
    "Candidate",
    "Change",
    "ClassValue",
    "Constant",
    "Container",
    "Culprit",
    "Doubt",
    "EachItem",
    "Evidence",
    "Fails",
    "Fate",
    "Field",
    "FieldKind",
    "FunctionValue",
    "Gap",
    "GapKind",
    "Gaps",
    "HeapEdge",
    "Instance",
    "Launch",
    "Library",
    "ModuleValue",
    "Obstacle",
    "Origin",
    "Parent",
    "Partial",
    "Pin",
    "PinKind",
    "Queries",
    "ReadWriteSet",
    "RoleKind",
    "Site",
    "Target",
    "Unknown",
    "Use",
    "UseKind",
    "Value",
    "Verb",
    "accepts",
    "argument_node",
    "destination",
    "evaluated",
    "given_name",
    "is_factory_of_field",
    "library_of",
    "lookups_of",
    "made_anew",
    "overlap",
    "real_call",
    "receiver_class",
    "standard_base",
    "third_party",
]


class Queries:
    def __init__(
        self, analysis: Analysis, search: Search | None = None, visitors: Mapping[Path, Set[Path]] = {}
    ) -> None:
        """`search` is the one whose culprits are to be fixed. `visitors` is what `find_visitors` is known to give."""
        self._visitors = visitors
        self._analysis = analysis
        self._search = search or analysis.everything
        self._search_from = cache(lambda module: Search(analysis, [module]))
        self._inference = analysis.inference
        self._held = Answers(analysis.program.ledger, self._find_held)
        self._doubts = Answers[tuple[Launch, frozenset[ast.stmt], Module, bool], Doubt | None](
            analysis.program.ledger, lambda asked: first_doubt(analysis.parent_state, *asked)
        )
        self.workspace = analysis.workspace
        self.catalog = analysis.program.catalog
        self.imports = analysis.inference.imports
        self.classes = analysis.inference.classes
        self.call_graph = analysis.graph
        self.parent_state = analysis.parent_state
        self.effects = analysis.parent_state.effects

    def gaps(self) -> AbstractContextManager[Gaps]:
        """What the questions that are asked in this block cut short or could not read."""
        return self._analysis.program.ledger.collecting()

    def mentioning(self, word: Word) -> list[Module]:
        return self._analysis.program.mentioning(word)

    # What an expression may be.

    def values(self, node: ast.AST) -> Values:
        return self._inference.values(node)

    def paths(self, node: ast.AST) -> list[str]:
        """The access paths of the library objects that it may be."""
        return self._inference.paths(node)

    def functions(self, node: ast.AST) -> list[Scope]:
        return [value.scope for value in self.values(node) if isinstance(value, FunctionValue)]

    def held_by(self, variable: Variable) -> Values:
        return tuple(self._inference.variable(variable))

    def assigned(self, target: ast.AST) -> Values:
        return self._inference.assigned(target, None)

    def exporter(self, module: Module, name: str) -> Variable | None:
        """The bound global that a name means in a module: its own, or one that a star import brings."""
        return self._inference.exporter(module, name)

    def callees(self, call: ast.Call) -> list[Callee]:
        return self._inference.calls.callees(call)

    def called_paths(self, call: ast.Call) -> list[str]:
        return self._inference.calls.paths(call)

    def is_known(self, node: ast.AST) -> bool:
        return not any(isinstance(value, Unknown) for value in self.values(node))

    def given(self, call: ast.Call, parameter: Parameter) -> list[Value]:
        """What a call passes for a parameter, through `*` and `**` too."""
        return self._inference.arguments.of(call, parameter, None)

    def items(self, containers: Iterable[Value]) -> list[Value]:
        return list(self._inference.items.of(containers, None))

    def may_catch(self, handler: ast.ExceptHandler, *errors: handlers.Error) -> bool:
        return handlers.may_catch(self._inference, handler, *errors)

    def expects(self, handler: ast.ExceptHandler, *errors: handlers.Error) -> bool:
        """Whether it lists one of these very classes."""
        return handlers.names(self._inference, handler, *errors)

    def is_test(self, module: Module) -> bool:
        return module.path.stem in self._analysis.program.conventions.test_files

    # Where something is used.

    def stores(self, cls: Scope, name: str) -> list[ast.Attribute]:
        """Each `x.name = ...` and `del x.name`, where `x` may be of this class or a subclass. The name is mangled."""
        found: list[ast.Attribute] = []
        for member in self.classes.family(cls):
            found += self.classes.stores(member, name)
            found += self._inference.references.outside_stores((member, name))
        return list(dict.fromkeys(found))

    def doubtful_loads(self, member: Variable) -> list[ast.expr]:
        """The reads of a class's attribute by its name, on objects of an unknown class."""
        return self._inference.references.doubtful_loads(member)

    def in_templates(self, nodes: Iterable[ast.AST]) -> dict[str, ast.AST]:
        return in_templates(self._inference, nodes)

    def calls_to(self, paths: Iterable[str], beside: Module) -> list[ast.Call]:
        """The calls of these library functions, in the files that can run in one program with this one."""
        wanted, related = set(paths), self.imports.related(beside)
        found: list[ast.Call] = []
        for name in sorted({path.rpartition(".")[2] for path in wanted}):
            modules = dict.fromkeys(self.mentioning(Mention.NAME.of(name)) + self.mentioning(Mention.READ.of(name)))
            uses = (use for module in modules if module in related for use in module.uses_of(name))
            for call in filter(None, map(call_of, uses)):
                found += [call] if wanted & {*self.called_paths(call), *self.effects.callees(call).paths} else []
        return found

    def annotation_readers(self, beside: Module) -> list[ast.expr]:
        """Where the project may look at the annotations of a class."""
        program, related = self._analysis.program, self.imports.related(beside)
        has_fields = self.calls_to(["dataclasses.fields"], beside) or any(
            program.uses_of("__dataclass_fields__", related)
        )
        uses = (
            use for name in ("__annotations__", *["type"] * bool(has_fields)) for use in program.uses_of(name, related)
        )
        return [*self.calls_to(HINT_READERS, beside), *(use for use in uses if isinstance(use, ast.Attribute))]

    def may_start_daemon(self, module: Module) -> bool:
        return may_start_daemon(self._inference, walk(module.tree))

    def leaves_work_for_exit(self, call: ast.Call) -> bool:
        """Or for the moment at which its result is freed."""
        return any(path in self._analysis.program.conventions.exit_handlers for path in self.called_paths(call))

    def loads(self, variable: Variable) -> list[ast.expr]:
        """In any file and under any imported name."""
        return self._inference.references.loads(variable)

    def stores_from_outside(self, variable: Variable) -> list[ast.Attribute]:
        return list(self._inference.references.stores_from_outside(variable))

    def calls_of(self, function: Scope) -> list[ast.AST]:
        return [context.call for context in self._inference.references.contexts(function) if context.call]

    # Launches and culprits.

    def sites(self, call: ast.Call) -> list[Site]:
        """The boundaries that this call may be."""
        return self._analysis.flow.sites.of(call)

    def launches(self) -> list[Launch]:
        return self._analysis.launches

    def launches_near(self, module: Module) -> list[Launch]:
        """Those that can run in one program with this file."""
        return [launch for launch in self.launches() if module_of(launch.site.call) in self.imports.related(module)]

    def launches_of(self, culprit: Culprit) -> list[Launch]:
        """Those whose workers it is sent to, or is missed by."""
        calls = {site.call for site in culprit.sites}
        if culprit.obj:
            calls.update(crossing.site.call for crossing in self.crossings(culprit.obj) if crossing.site)
        return self._analysis.everything.launches_at(calls) if calls else []

    def assumed_launch(self, culprit: Culprit) -> Launch | None:
        """For one that crosses by a convention alone."""
        is_by_convention = (
            culprit.crossing and not culprit.crossing.site and self.workspace.settings.scope != "escaping"
        )
        return self._analysis.assumed_launches.of(culprit.obj) if culprit.obj and is_by_convention else None

    def launches_beside(self, culprit: Culprit) -> list[Launch]:
        """Its own launches, and the others of the scripts that lead to those. Its error stops them all."""
        own, related = self.launches_of(culprit), self.imports.related(culprit.module)
        with self.gaps():  # A launch's own proof accounts for those.
            scripts = {script for launch in own for script in scripts_of(self.call_graph, launch) if script in related}
            loaded = (self.imports.loaded_by(script) for script in scripts)
            near = [each for modules in loaded for each in self.launches() if module_of(each.site.call) in modules]
            others = [each for each in near if not scripts.isdisjoint(scripts_of(self.call_graph, each))]
        return list(dict.fromkeys([*own, *sorted(others, key=self.launches().index)]))

    def is_there_at(self, obj: AbstractObject, launch: Launch) -> bool:
        """Whether what the launch sends may hold the object by then."""
        calls = {site.call for site in (launch.site, *launch.tasks)}
        return self._analysis.router.first(obj, lambda _, site: site.call in calls) is not None

    def is_run_by_launch(self, call: ast.Call) -> bool:
        """Whether it stands for a call that a worker makes of its target."""
        launch = real_call(call)
        return bool(launch and self.sites(launch))

    def worker_code(self, launches: Iterable[Launch], sent: Iterable[Scope], is_thorough: bool = False) -> WorkerCode:
        """All that these launches' workers may run, where they get instances of these classes too."""
        entries = [entry for launch in launches for entry in self.parent_state.worker_code(launch).entries]
        modules = set(self._analysis.program.modules.values())
        starts = dict.fromkeys([*entries, *sent])
        return WorkerCode(self._inference, self.effects, self.call_graph, starts, modules, is_thorough)

    def runs_only_in_worker(self, node: ast.AST, crossing: Crossing) -> bool:
        holders = [edge.holder for edge in crossing.chain]
        return self._analysis.router.worker_only.has(scope_of(node).enclosing_function, holders, crossing.site)

    def unguarded_launches(self, module: Module) -> dict[ast.AST, list[Launch]]:
        """The nodes that launch workers when the module is merely imported."""
        return self._analysis.everything.unguarded.get(module, {})

    def changed_by(self, nodes: Iterable[ast.AST]) -> Iterator[Value]:
        """The objects that these very nodes may change in place."""
        found = mutations(self._inference, self.effects, nodes)
        return (value for mutation in found for value in self.values(mutation.target))

    @contextmanager
    def in_programs_of(self, module: Module) -> Iterator[None]:
        """Drops the gaps for unread files that import some module, if none can run with this one."""
        with self.gaps() as gaps:
            yield
        is_met = any(gap.is_of_importer for gap in gaps) and self.imports.meets_unread(module)
        self._inference.ledger.add(*(gap for gap in gaps if is_met or not gap.is_of_importer))

    def first_doubt(
        self, launch: Launch, guarded: frozenset[ast.stmt], module: Module, only_sent: bool = False
    ) -> Doubt | None:
        """Why its workers may differ from forked ones though all findings are fixed, with `guarded` under a guard.

        Scripts may share a launch. Only those count that can run with this module.
        """
        if not launch.sent:
            self._analysis.launch_finder.of(launch.site)  # The proof rests on all of its launch points being known.
        home = module_of(launch.site.call)
        is_narrower = len(self.imports.related(home) & self.imports.related(module)) < len(self.imports.related(home))
        return self._doubts((launch, guarded, module if is_narrower else home, only_sent))

    def starts(self, process: ast.Call) -> list[ast.AST]:
        return self._analysis.router.starts(process)

    def culprits(self) -> list[Culprit]:
        """All that there are. For one file of a large program, that is far more work than `culprits_at`."""
        return self._analysis.culprits

    def values_sent_from(self, modules: Iterable[Module]) -> list[Culprit]:
        """The locks, handles and the like that these files make, and that cross."""
        with self.gaps():  # What a search missed is no finding, and so gets no fix that another must wait for.
            found = (
                each for module in dict.fromkeys(modules) for each in self._analysis.candidates_in(module).values()
            )
            values = [each for each in found if each.code is Code.UNPICKLABLE_VALUE]
            return list(filter(None, map(self._analysis.sent.judge, values)))

    def culprits_at(self, launch: Launch) -> list[Culprit]:
        """The missing guards of a launch, and the state that differs in its workers."""
        is_followed = self._search.home(launch) is not None
        search = self._search if is_followed else self._search_from(self._analysis.everything.home(launch))
        return search.culprits_by_call.get(launch.site.call, [])

    def unchecked(self) -> list[Gap]:
        """What the search for `culprits` left out."""
        return self._analysis.gaps

    def pin_at(self, node: ast.AST) -> Pin:
        return next(pin for pin in self._analysis.everything.pins if pin.node is node)

    def culprit_at(self, construct: ast.AST) -> Culprit:
        """For the node of a candidate. It has no crossing if none is seen."""
        candidate, sent = self._candidate(construct), self._analysis.sent
        with self.gaps():  # Whether it crosses does not decide whether it is safe to move.
            return sent.culprit(candidate, sent.crossing(candidate))

    def _candidate(self, construct: ast.AST) -> Candidate:
        candidate = self.candidate_at(construct)
        assert candidate
        return candidate

    def captor(self, culprit: Culprit) -> Culprit | None:
        """The closure through which alone this construct crosses, if there is one."""
        crossing = culprit.crossing
        if not crossing or not crossing.chain or crossing.chain[0].key != CAPTURE:
            return None
        captor = self.candidate_at(crossing.chain[0].holder.node)
        if not captor or not captor.is_code or len(crossing.chain[0].value.holders) > 1:
            return None
        return self.culprit_at(captor.node)

    def is_sent(self, candidate: Candidate) -> bool:
        return self._analysis.sent.crossing(candidate) is not None

    # Where an object goes.

    def object_of(self, construct: ast.AST) -> AbstractObject:
        """A lambda, a nested def or a local class, with all of its uses."""
        return self._analysis.flow.follow_for_fix(self._candidate(construct).origin)

    def result_of(self, call: ast.AST) -> AbstractObject:
        """What a library's call returns, or another expression makes, with all of its uses."""
        return self._analysis.flow.follow_for_fix(Origin(call))

    def class_made_by(self, call: ast.Call) -> AbstractObject:
        """What one call of a class factory returns, with all of its uses."""
        return self._analysis.flow.follow_for_fix(Origin(call, View.SEPARATE, makes_instances=Instantiation.BY_CALL))

    def instances_of(self, cls: Scope) -> AbstractObject:
        """Those of its subclasses too, with all of their uses."""
        return self._analysis.flow.follow_for_fix(Origin(cls.node, View.ANY_INSTANCE))

    def pickled(self, cls: Scope, name: str) -> Entry:
        """What the class's pickling hooks, if it has any, pass on of an attribute."""
        return self._analysis.router.pickling.entry((cls, name))

    def pickled_parts(self, cls: Scope, name: str) -> dict[ast.AST, Entry]:
        """The same for each expression of those hooks."""
        reader = HookReader(self._inference, cls, name)
        reader.read()
        return reader.entries

    def is_pickled_with_holder(self, edge: HeapEdge) -> bool:
        return self._analysis.router.pickling.carries(edge)

    def takes_name_of_wrapped(self, function: ast.AST) -> bool:
        return takes_name_of_wrapped(self._inference, function)

    def holders(self, obj: AbstractObject) -> Iterator[tuple[AbstractObject, tuple[HeapEdge, ...]]]:
        """The object and all that keeps it, nearest first, each with the chain that leads there."""
        return self._analysis.router.holders(obj)

    def keepers(self, obj: AbstractObject) -> list[AbstractObject]:
        """What keeps it directly. A process or a loader keeps its arguments until it starts."""
        found = [edge.holder for edge in obj.holders]
        for site in (sink.site for sink in obj.sinks):
            if site.row.starts in ("start", "iteration") and Parameter("self") not in site.row.pickles:
                found.append(self._analysis.flow.follow_for_fix(Origin(site.call)))
        return found

    def crossings(self, obj: AbstractObject) -> Iterator[Crossing]:
        """Every arrival at a boundary, whether or not that one has workers."""
        return self._analysis.router.crossings(obj)

    def crosses(self, obj: AbstractObject) -> bool:
        router = self._analysis.router
        return bool(router.first(obj, lambda _, site: site.pickles) or router.made_for_loader(obj))

    def candidate_at(self, node: ast.AST) -> Candidate | None:
        return self._analysis.candidate_at(node)

    def unpicklable_in(self, variable: Variable) -> dict[Candidate, bool]:
        """What pickling this variable's value would meet. True marks the value itself, and false what it holds.

        A search that was cut short leaves no gap here: what it missed fails as loudly as before, and has a note.
        """
        analysis, found = self._analysis, dict[Candidate, bool]()
        visitors = self._visitors.get(variable.scope.module.path)
        related = self.imports.related(variable.scope.module)
        with self.gaps():
            for module in (module for module in related if visitors is None or module.path in visitors):
                for candidate in self._held(module).get(variable, ()):
                    obj = analysis.flow.follow(candidate.origin)
                    for _, chain in analysis.router.carriers(obj, lambda holder: variable in holder.variables):
                        if not any(edge.key in (CAPTURE, BASE) for edge in chain):  # That construct has its own plan.
                            found.setdefault(candidate, not chain)
        return found

    def unknown_makers(self, node: ast.AST) -> list[str]:
        return list(unknown_makers(self._inference, node))

    def find_visitors(self) -> dict[Path, set[Path]]:
        """For each file, the files whose candidates its variables may be or keep."""
        found: dict[Path, set[Path]] = defaultdict(set)
        for module in self._analysis.modules:
            with self._analysis.guarded(module):
                for variable in self._held(module):
                    found[variable.scope.module.path].add(module.path)
        return found

    def _find_held(self, module: Module) -> dict[Variable, dict[Candidate, None]]:
        """For each variable, the module's candidates that it may be or keep."""
        found: dict[Variable, dict[Candidate, None]] = defaultdict(dict)
        for candidate in self._analysis.candidates_in(module).values():
            for holder, _ in self.holders(self._analysis.flow.follow(candidate.origin)):
                for variable in holder.variables:
                    found[variable][candidate] = None
        return found
