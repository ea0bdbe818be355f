"""SF1xx and SF3xx: a candidate that is sent to where it cannot be pickled."""

from __future__ import annotations

import ast
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.candidates import Candidate, Fails
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.failures import fails_at, in_batch, is_behind_probe, raised_in_task
from spawnfix.analysis.checks.scope_rules import ScopeRules
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.evidence import Answers, Evidence
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import UseKind
from spawnfix.analysis.inference.containers import ADDERS, MAPPINGS
from spawnfix.analysis.inference.values import FunctionValue, Instance, Library, ModuleValue, Value
from spawnfix.analysis.installed import Held
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.schema import Unpicklable
from spawnfix.results import Location, Step
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import is_store, scope_of

_GIVE_PLAIN_DATA = ("builtins", "json", "csv", "ast", "tomllib", "types")
"""What these modules return, and has `keys()`, is a dict or a proxy of one."""


class Sent:
    def __init__(self, flow: Flow, graph: CallGraph, router: Router, launches: Callable[[], list[Launch]]) -> None:
        self._flow = flow
        self._graph = graph
        self._router = router
        self._launches = launches
        self._rules = ScopeRules(flow, router)
        self.crossing = Answers(flow.inference.ledger, self._find_crossing)
        """The route by which a candidate reaches a boundary that fails on it."""

    def judge(self, candidate: Candidate) -> Culprit | None:
        obj, crossing = self._flow.follow(candidate.origin), self.crossing(candidate)
        is_open = not crossing or (crossing.site and crossing.site.is_guess)
        if is_open and candidate.fails is Fails.ALWAYS and not obj.used(UseKind.REPLACES):
            crossing = self._rules.for_users_of_library(candidate, obj) or crossing
        if not crossing and candidate.fails is Fails.ALWAYS and self._collators:
            crossing = in_batch(obj, self._collators, self._router)
        if not crossing and candidate.code is Code.CANNOT_LOAD:
            crossing = raised_in_task(obj, self._launches(), self._graph)
        if self._flow.inference.program.workspace.settings.scope == "escaping":
            is_shown = crossing and crossing.evidence is Evidence.SHOWN
            crossing = crossing if is_shown else self._rules.escaping(candidate, obj) or crossing
        return self.culprit(candidate, crossing) if crossing and not self._is_own_method(candidate.node) else None

    @cached_property
    def _collators(self) -> dict[ast.AST, Site]:
        arguments = self._flow.inference.arguments
        with self._flow.inference.ledger.collecting():  # The checks of each launch leave these gaps.
            return {
                value.scope.node: site
                for site in (launch.site for launch in self._launches())
                if site.row.sends_back
                for value in arguments.of(site.call, site.row.sends_back, site.context, site.target.shift)
                if isinstance(value, FunctionValue)
            }

    def culprit(self, candidate: Candidate, crossing: Crossing | None) -> Culprit:
        node = candidate.node
        if candidate.code is Code.UNPICKLABLE_VALUE and crossing and not candidate.held:
            # A value stands where it is put on the object that crosses.
            node = next((edge.node for edge in crossing.chain[:2] if _is_on_attribute(edge.node)), node)
            node = next((edge.node for edge in crossing.chain if _takes_all_variables(edge.node)), node)
            if isinstance(candidate.node, ast.ClassDef):
                node = crossing.chain[0].node if crossing.chain else crossing.site.call if crossing.site else node
        evidence = crossing.evidence if crossing else Evidence.SHOWN
        obj = self._flow.follow(candidate.origin)
        return Culprit(
            candidate.code,
            node,
            candidate.subject,
            obj,
            crossing,
            steps=(_made_in_package(candidate.held),) if candidate.held else (),
            evidence=evidence,
            kind=candidate.kind,
            candidate=candidate,
        )

    def apart_from(self, candidate: Candidate, is_left_out: Callable[[Site], bool]) -> Crossing | None:
        """A route to a boundary other than those."""
        crossing = self._find_crossing(candidate, is_left_out)
        if not crossing and candidate.code is Code.CANNOT_LOAD:
            launches = [each for each in self._launches() if not any(map(is_left_out, (each.site, *each.tasks)))]
            return raised_in_task(self._flow.follow(candidate.origin), launches, self._graph)
        return crossing

    def _find_crossing(
        self, candidate: Candidate, is_left_out: Callable[[Site], bool] = lambda site: False
    ) -> Crossing | None:
        def fails(crossing: Crossing, site: Site) -> bool:
            sent = crossing.chain[-1].holder if crossing.chain else self._flow.follow(candidate.origin)
            if candidate.fails is Fails.ALWAYS and is_behind_probe(self._flow.inference, sent, site):
                return False
            return fails_at(candidate, crossing, site, self._router, self._flow.inference) and not is_left_out(site)

        return self._router.first(self._flow.follow(candidate.origin), fails)

    def _inherits_view(self, owner: Value, name: str) -> bool:
        classes = self._flow.inference.classes
        if not isinstance(owner, Instance) or any(classes.member(cls, name) for cls in classes.family(owner.cls)):
            return False
        return not (MAPPINGS - {"collections.ChainMap"}).isdisjoint(classes.library_bases(owner.cls))

    def _is_own_method(self, node: ast.AST) -> bool:
        """Whether `x.keys()` is no dict's view after all. That costs too much to ask before it is seen to cross."""
        if not (isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in DICT_VIEWS):
            return False
        inference = self._flow.inference
        if any(inference.catalog.rows(Unpicklable, path) for path in inference.calls.paths(node)):
            return False
        name = node.func.attr
        owners = (owner for owner in inference.values(node.func.value) if not self._inherits_view(owner, name))
        others = (owner for owner in owners if library_of(getattr(owner, "path", "")) not in _GIVE_PLAIN_DATA)
        return any(isinstance(owner, Instance | ModuleValue | Library) for owner in others)


def _made_in_package(held: Held) -> Step:
    return Step(Location(Path(held.file), held.line), f"{held.what} is made here, in {held.module}")


def _takes_all_variables(node: ast.AST) -> bool:
    """`locals()`, which sends a value that the code around it never names."""
    return isinstance(node, ast.Call) and node in scope_of(node).enclosing_function.frame_readers


def _is_on_attribute(store: ast.AST) -> bool:
    """`x.a = v`, `x.a[k] = v` or `x.a.append(v)`."""
    if isinstance(store, ast.Call):
        return last_name(store.func) in ADDERS and isinstance(getattr(store.func, "value", None), ast.Attribute)
    return is_store(store) and isinstance(store.value if isinstance(store, ast.Subscript) else store, ast.Attribute)
