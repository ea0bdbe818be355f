"""The only door through which fixes reach the analysis.

An answer that was cut short leaves a gap in the ledger. `Queries.gaps` collects those, so no caller has to.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import AbstractContextManager

from spawnfix.analysis.analysis import Analysis
from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.changes import Change
from spawnfix.analysis.effects.effects import ReadWriteSet
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.repetition import Obstacle
from spawnfix.analysis.evidence import Evidence, Gap, GapKind, Gaps
from spawnfix.analysis.flow.objects import AbstractObject, HeapEdge, Instantiation, Use, UseKind
from spawnfix.analysis.flow.steps import takes_name_of_wrapped
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.classes import methods, receiver_class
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
    Value,
    Values,
)
from spawnfix.analysis.processes.launches import Launch
from spawnfix.analysis.processes.routes import Crossing
from spawnfix.models.schema import Parameter
from spawnfix.syntax.mentions import Word
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import module_of
from spawnfix.syntax.scopes import Scope, Variable

__all__ = [
    "BASE",
    "CAPTURE",
    "CLASS",
    "AbstractObject",
    "Candidate",
    "Change",
    "ClassValue",
    "Constant",
    "Container",
    "Culprit",
    "Evidence",
    "Field",
    "FieldKind",
    "FunctionValue",
    "Gap",
    "GapKind",
    "Instance",
    "Launch",
    "Library",
    "ModuleValue",
    "Obstacle",
    "Partial",
    "Queries",
    "ReadWriteSet",
    "Site",
    "Target",
    "Use",
    "UseKind",
    "Value",
    "argument_node",
    "evaluated",
    "methods",
    "receiver_class",
    "takes_name_of_wrapped",
]


class Queries:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis = analysis
        self._inference = analysis.inference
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

    # Where something is used.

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
        return self._analysis.launches.all

    def unguarded_launches(self, module: Module) -> dict[ast.AST, list[Launch]]:
        """The nodes that launch workers when the module is merely imported."""
        return self._analysis.launches.unguarded[module]

    def starts(self, process: ast.Call) -> list[ast.AST]:
        return self._analysis.router.starts(process)

    def culprits(self) -> list[Culprit]:
        return self._analysis.culprits

    def culprit_at(self, construct: ast.AST) -> Culprit:
        """For a lambda, a nested def or a local class. It has no crossing if none is seen."""
        candidate = self._analysis.by_object[self.object_of(construct)]
        return self._analysis.culprit(candidate, self._analysis.crossing(candidate))

    def captor(self, culprit: Culprit) -> Culprit | None:
        """The closure through which alone this construct crosses, if there is one."""
        crossing = culprit.crossing
        if not crossing or not crossing.chain or crossing.chain[0].key != CAPTURE:
            return None
        captor = self._analysis.candidates.get(crossing.chain[0].holder.node)
        if not captor or not captor.is_code or len(crossing.chain[0].value.holders) > 1:
            return None
        return self.culprit_at(captor.node)

    def is_sent(self, candidate: Candidate) -> bool:
        return self._analysis.crossing(candidate) is not None

    # Where an object goes.

    def object_of(self, construct: ast.AST) -> AbstractObject:
        """A lambda, a nested def or a local class, with all of its uses."""
        if construct not in self._analysis.candidates:
            self._analysis.code_in(module_of(construct))
        return self._analysis.flow.worklist.follow(self._analysis.candidates[construct].obj)

    def class_made_by(self, call: ast.Call) -> AbstractObject:
        """What one call of a class factory returns, with all of its uses."""
        obj = self._analysis.flow.heap.made_at(call, view="preset")
        obj.makes_instances = Instantiation.BY_CALL
        return self._analysis.flow.worklist.follow(obj)

    def holders(self, obj: AbstractObject) -> Iterator[tuple[AbstractObject, tuple[HeapEdge, ...]]]:
        """The object and all that keeps it, nearest first, each with the chain that leads there."""
        return self._analysis.router.holders(obj, pickled=False)

    def keepers(self, obj: AbstractObject) -> list[AbstractObject]:
        """What keeps it directly. A process or a loader keeps its arguments until it starts."""
        flow = self._analysis.flow
        flow.worklist.follow(obj)
        found = [edge.holder for edge in obj.holders if edge.holder.view != "self"]
        for site in (sink.site for sink in obj.sinks):
            if site.row.starts in ("start", "iteration") and Parameter("self") not in site.row.pickles:
                found.append(flow.heap.made_at(site.call, site.context))
        return found

    def variables_holding(self, obj: AbstractObject) -> list[Variable]:
        return [variable for variable, objects in self._analysis.flow.points_to.items() if obj in objects]

    def crossings(self, obj: AbstractObject) -> Iterator[Crossing]:
        """Every arrival at a boundary, whether or not that one has workers."""
        return self._analysis.router.crossings(obj)

    def crosses(self, obj: AbstractObject) -> bool:
        router = self._analysis.router
        return bool(router.first(obj, lambda _, site: site.pickles) or router.made_for_loader(obj))

    def boundaries_reached_by(self, definition: Scope) -> list[Site]:
        """Where a function or a class is pickled, or an instance of the class."""
        flow = self._analysis.flow
        objects = [flow.heap.definition(definition)]
        objects += [flow.heap.any_instance(definition)] if definition.kind == "class" else []
        return [found.site for obj in objects for found in self.crossings(flow.worklist.follow(obj)) if found.site]

    def candidate_at(self, node: ast.AST) -> Candidate | None:
        return self._analysis.candidates.get(node)

    def unpicklable_in(self, variable: Variable) -> dict[Candidate, bool]:
        """What pickling this variable's value would meet. True marks the value itself, and false what it holds."""
        analysis, found = self._analysis, {}
        own = {
            obj for value in self.held_by(variable) if variable.is_global for obj in analysis.flow.heap.of_value(value)
        }
        pending = list(dict.fromkeys([*analysis.flow.points_to.get(variable, ()), *own]))
        direct, seen = set(pending), set(pending)
        for obj in pending:
            if candidate := analysis.by_object.get(obj):
                found[candidate] = obj in direct
                continue
            for edge in obj.contents.values():
                if edge.value not in seen and analysis.router.pickling.carries(edge):
                    seen.add(edge.value)
                    pending.append(edge.value)
        return found
