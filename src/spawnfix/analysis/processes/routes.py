"""Confirms that an object crosses: finds a chain of holders, each of which pickles the one before, up to a boundary."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.evidence import Evidence
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import (
    AbstractObject,
    HeapEdge,
    Hop,
    Origin,
    Role,
    RoleKind,
    Route,
    UseKind,
    Verb,
    hops,
)
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import CAPTURE, GUESSED
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.pickling import Pickling
from spawnfix.analysis.processes.timing import Timing
from spawnfix.analysis.processes.worker_only import WorkerOnlyCode
from spawnfix.models.schema import Parameter
from spawnfix.results import Step
from spawnfix.syntax.nodes import Definition, assigned_name, brief, guard_of, module_of, scope_of
from spawnfix.syntax.scopes import Scope

Chain = tuple[HeapEdge, ...]
"""From an object to one of its holders, each link keeping the one before."""
_WHY_GUESSED = {
    Verb.MAYBE_KEPT: ", which looks as if it makes a dataset",
    Verb.MAYBE_PICKLED: ", which is given a number of workers",
}


@dataclass(frozen=True)
class Crossing:
    """A way out of the process: to a boundary, or with no `site` to code outside the project."""

    site: Site | None
    chain: Chain
    route: Route | None
    last_word: tuple[ast.AST, str] | None = None
    is_last_word_a_guess: bool = False

    @property
    def evidence(self) -> Evidence:
        is_guess = self.is_last_word_a_guess or any(hop.verb.is_guess for hop in self.hops())
        return Evidence.GUESSED if is_guess else Evidence.SHOWN

    def hops(self) -> list[Hop]:
        return [hop for route in (*(edge.route for edge in self.chain), self.route) for hop in hops(route)]

    def steps(self) -> tuple[Step, ...]:
        told = [(hop.node, _describe(hop)) for hop in self.hops()]
        told += filter(None, [self.last_word])
        return tuple(dict.fromkeys(Step(module_of(node).locate(node), text) for node, text in told))


def _describe(hop: Hop) -> str:
    node, verb = hop.node, hop.verb.value
    if hop.verb in (Verb.STORED, Verb.BOUND):
        return f"{verb} {brief(node)}"
    if hop.verb is Verb.MAYBE_PICKED:
        return f"{verb} {brief(node)}, if that is what a computed name picks"
    if not isinstance(node, ast.Call):
        return f"{verb} {f'{node.name}()' if isinstance(node, Definition) else 'a lambda'}"
    if hop.verb is Verb.SENT_BACK or not (node.args or node.keywords or hop.verb is Verb.PICKLED):
        return f"{verb} {brief(node.func)}()"
    text = f"{verb} {brief(node.func)}({f'{hop.slot}=...' if hop.slot and isinstance(hop.slot, str) else '...'})"
    return text + _WHY_GUESSED.get(hop.verb, "")


def _is_open_to_eval(node: ast.AST) -> bool:
    """Whether it is given a name in a function that looks names up by their text."""
    if not assigned_name(node):
        return False
    names = module_of(node).scope.variable
    return any(scope_of(load) is scope_of(node) for name in ("eval", "locals") for load in names(name).loads)


def _climb(obj: AbstractObject, passes: Callable[[HeapEdge], bool]) -> Iterator[tuple[AbstractObject, Chain]]:
    seen = {obj}
    pending: deque[tuple[AbstractObject, Chain]] = deque([(obj, ())])
    while pending:
        current, chain = pending.popleft()
        yield current, chain
        for edge in current.holders:
            if edge.holder not in seen and passes(edge):
                seen.add(edge.holder)
                pending.append((edge.holder, (*chain, edge)))


def _by_role(holder: AbstractObject, role: Role, chain: Chain) -> Crossing:
    is_own = holder.cls and receiver_class(getattr(chain[-1].node, "value", chain[-1].node))
    node = holder.cls.node if holder.cls and is_own else holder.node
    name = holder.cls.name if holder.cls else brief(getattr(node, "func", node))
    fate = "is pickled when it starts" if role.kind is RoleKind.PROCESS else "a loader's workers receive"
    claim = f"by {role.guess}, {name} may be" if role.guess else f"{name} is"
    return Crossing(None, chain, None, (node, f"{claim} a {role.kind.value}, which {fate}"), bool(role.guess))


class Router:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._flow = flow
        self.worker_only = WorkerOnlyCode(flow)
        self.pickling = Pickling(flow, graph, self.worker_only)
        self._timing = Timing(flow, graph)

    def holders(self, obj: AbstractObject) -> Iterator[tuple[AbstractObject, Chain]]:
        """The object and all that keeps it, nearest first."""
        return _climb(obj, lambda edge: True)

    def carriers(
        self, obj: AbstractObject, is_wanted: Callable[[AbstractObject], object]
    ) -> Iterator[tuple[AbstractObject, Chain]]:
        """Those of the wanted holders that would pickle the object."""
        # To ask whether a holder pickles what it keeps costs far more than to see that it leads nowhere.
        leading = [holder for holder, _ in self.holders(obj) if is_wanted(holder)]
        useful = set(leading)
        for holder in leading:
            found = {edge.value for edge in holder.contents.values()} - useful
            useful |= found
            leading += found
        climbed = _climb(obj, lambda edge: edge.holder in useful and self.pickling.carries(edge))
        return ((holder, chain) for holder, chain in climbed if is_wanted(holder))

    def crossings(self, obj: AbstractObject) -> Iterator[Crossing]:
        """Every arrival at a boundary, whether or not that one has workers."""
        for holder, chain in self.carriers(obj, lambda holder: holder.sinks):
            for sink in holder.sinks:
                if sink.only and not (chain and chain[-1].key == sink.only):
                    continue
                if not sink.site.has_optional_workers and any(edge.key == GUESSED for edge in chain):
                    continue
                yield Crossing(sink.site, chain, sink.route)

    def is_in_time(self, crossing: Crossing) -> bool:
        """Whether each link of the chain may be there when the last holder is pickled."""
        chain, site = crossing.chain, crossing.site
        if not chain:
            return True
        holders = [edge.holder for edge in chain]
        launch_points = self.launch_points(site) if site else []
        is_process = holders[-1].has_role(RoleKind.PROCESS)
        for edge in chain:
            if site and self._timing.is_absent(edge, holders, site, launch_points):
                return False
            if is_process and not site and self._timing.is_made_on_first_use(edge, holders):
                return False

        def is_in_worker(node: ast.AST) -> bool:
            return self.worker_only.has(scope_of(node).enclosing_function, holders, site)

        made = [edge.value.node for edge in chain if not edge.value.is_foreign]
        stores = [edge.node for edge in chain if edge.key != CAPTURE]  # A capture is there before its read runs.
        later = filter(is_in_worker, made + stores)
        if all(site and self._timing.runs_before(node, self._first_uses(site)) for node in later):
            return True
        return site is not None and (
            any(hop.verb is Verb.SENT_BACK for hop in crossing.hops()) or is_in_worker(site.call)
        )

    def first(self, obj: AbstractObject, counts: Callable[[Crossing, Site], bool]) -> Crossing | None:
        """The nearest crossing that counts. One that is shown goes before a nearer one that is guessed."""
        found = sorted(self.crossings(obj), key=lambda crossing: crossing.evidence is Evidence.GUESSED)
        return next((one for one in found if one.site and counts(one, one.site) and self.is_in_time(one)), None)

    def launch_points(self, site: Site) -> list[ast.AST]:
        """The places where a boundary does its pickling; empty if they are not known."""
        if site.row.starts == "start":
            return self.starts(site.call)
        sends_receiver = Parameter("self") in site.row.pickles and not site.target.instance
        return [site.call] if site.row.waits or site.row.starts == "call" or sends_receiver else []

    def _first_uses(self, site: Site) -> list[ast.AST]:
        """Its launch points, or for a loader the call that makes it and the loops over it."""
        if site.row.starts != "iteration":
            return self.launch_points(site)
        return [site.call, *self._flow.follow(Origin(site.call)).used(UseKind.ITERATED)]

    def starts(self, process: ast.Call) -> list[ast.AST]:
        obj = self._flow.follow_far(Origin(process))
        return [node for node in obj.used(UseKind.ATTRIBUTE_READ) if getattr(node, "attr", "") == "start"]

    def made_for_loader(self, obj: AbstractObject) -> Crossing | None:
        """A dataset, transform or process that keeps the object, and that the project leaves to others to send."""
        found = [
            _by_role(holder, holder.role, chain)
            for holder, chain in self.carriers(obj, lambda holder: holder.role)
            if holder.role and chain and not self._meets_boundary(holder) and self._escapes(holder)
        ]
        return min(
            filter(self.is_in_time, found), key=lambda crossing: crossing.evidence is Evidence.GUESSED, default=None
        )

    def _meets_boundary(self, obj: AbstractObject) -> bool:
        """Whether the project decides its fate. A process whose `run()` is called directly stays in this one."""
        if obj.has_role(RoleKind.PROCESS):
            return any(getattr(node, "attr", "") in ("start", "run") for node in obj.used(UseKind.ATTRIBUTE_READ))
        return any(self.carriers(obj, lambda holder: any(sink.site.has_optional_workers for sink in holder.sinks)))

    def _escapes(self, obj: AbstractObject) -> bool:
        """False for an object that the project makes for its own use, and hands to nobody."""
        is_applied_here = obj.has_role(RoleKind.TRANSFORM) and bool(obj.calls)
        for holder, _ in self.holders(obj):
            if is_applied_here and holder.cls and not self._may_serve_loader(holder.cls):
                continue
            # No other file can import a notebook, so all callers of its functions and classes are in sight.
            handed_out = [holder.node] * holder.is_any_instance + holder.used(UseKind.RETURNED)
            is_public = any(not module_of(node).is_notebook for node in handed_out)
            if is_public or holder.incomplete or holder.used(UseKind.UNKNOWN):
                return True
            if not is_applied_here and _is_open_to_eval(holder.node):
                return True
            kept = (node for node in holder.used(UseKind.STORED) if not (guard_of(node) or module_of(node).is_notebook))
            if not is_applied_here and any(kept):
                return True
        return False

    def _may_serve_loader(self, cls: Scope) -> bool:
        conventions = self._flow.inference.program.conventions
        names = (*conventions.dataset_methods.patterns, *conventions.transform_methods.patterns)
        return any(self._flow.inference.classes.member(cls, name) for name in names)
