"""Confirms that an object crosses: finds a chain of holders, each of which pickles the one before, up to a boundary."""

from __future__ import annotations

import ast
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.flow.objects import AbstractObject, HeapEdge, Hop, Route, UseKind, hops
from spawnfix.analysis.flow.steps import Flow
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import GUESSED
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.pickling import WORKER_METHODS, Pickling
from spawnfix.analysis.processes.timing import Timing
from spawnfix.models.schema import Parameter
from spawnfix.results import Step
from spawnfix.syntax.nodes import Definition, assigned_name, brief, guard_of, module_of, scope_of
from spawnfix.syntax.scopes import Scope

MAX_HOLDERS = 3000
MAX_CHAIN = 10
"""Holders within holders. Longer chains exist, but nobody could check one."""


@dataclass(frozen=True)
class Crossing:
    """A way out of the process: to a boundary, or with no `site` to code outside the project."""

    site: Site | None
    chain: tuple[HeapEdge, ...]
    route: Route | None
    last_word: tuple[ast.AST, str] | None = None

    def hops(self) -> list[Hop]:
        return [hop for route in (*(edge.route for edge in self.chain), self.route) for hop in hops(route)]

    def steps(self) -> tuple[Step, ...]:
        told = [(hop.node, _describe(hop)) for hop in self.hops()]
        told += filter(None, [self.last_word])
        return tuple(dict.fromkeys(Step(module_of(node).locate(node), text) for node, text in told))


def _describe(hop: Hop) -> str:
    node = hop.node
    if hop.verb == "stored in":
        return f"stored in {brief(node)}"
    if hop.verb == "bound by":
        return f"kept by the bound method {brief(node)}"
    if isinstance(node, ast.Call):
        if hop.slot == "" and hop.verb == "pickled by":
            return f"pickled on its way back to {brief(node.func)}()"
        return (
            f"{hop.verb} {brief(node.func)}({f'{hop.slot}=...' if hop.slot and isinstance(hop.slot, str) else '...'})"
        )
    return f"{hop.verb} {f'{node.name}()' if isinstance(node, Definition) else 'a lambda'}"


def _is_open_to_eval(node: ast.AST) -> bool:
    """Whether it is given a name in a function that looks names up by their text."""
    if not assigned_name(node):
        return False
    names = module_of(node).scope.variable
    return any(scope_of(load) is scope_of(node) for name in ("eval", "locals") for load in names(name).loads)


class Router:
    def __init__(self, flow: Flow, graph: CallGraph) -> None:
        self._flow = flow
        self.pickling = Pickling(flow)
        self._timing = Timing(flow, graph)

    def holders(
        self, obj: AbstractObject, pickled: bool = True
    ) -> Iterator[tuple[AbstractObject, tuple[HeapEdge, ...]]]:
        """The object and all that keeps it, nearest first. With `pickled`, only holders that would pickle it."""
        seen = {obj}
        pending: deque[tuple[AbstractObject, tuple[HeapEdge, ...]]] = deque([(obj, ())])
        while pending and len(seen) < MAX_HOLDERS:
            current, chain = pending.popleft()
            yield current, chain
            for edge in current.holders if len(chain) < MAX_CHAIN else ():
                if edge.holder not in seen and (not pickled or self.pickling.carries(edge)):
                    seen.add(edge.holder)
                    pending.append((edge.holder, (*chain, edge)))

    def crossings(self, obj: AbstractObject) -> Iterator[Crossing]:
        """Every arrival at a boundary, whether or not that one has workers."""
        for holder, chain in self.holders(obj):
            for sink in holder.sinks:
                if sink.only and not (chain and chain[-1].key == sink.only):
                    continue
                if not sink.site.row.workers and any(edge.key == GUESSED for edge in chain):
                    continue
                launch_points = self.launch_points(sink.site) if chain else []
                if not any(self._timing.is_absent(edge, launch_points) for edge in chain):
                    yield Crossing(sink.site, chain, sink.route)

    def first(self, obj: AbstractObject, counts: Callable[[Crossing, Site], bool]) -> Crossing | None:
        return next((found for found in self.crossings(obj) if found.site and counts(found, found.site)), None)

    def launch_points(self, site: Site) -> list[ast.AST]:
        """The places where a boundary does its pickling; empty if they are not known."""
        if site.row.starts == "start":
            return self.starts(site.call)
        sends_receiver = Parameter("self") in site.row.pickles and not site.target.instance
        return [site.call] if site.row.waits or site.row.starts == "call" or sends_receiver else []

    def starts(self, process: ast.Call) -> list[ast.AST]:
        obj = self._flow.worklist.follow(self._flow.heap.made_at(process))
        return [node for node in obj.used(UseKind.ATTRIBUTE_READ) if getattr(node, "attr", "") == "start"]

    def made_for_loader(self, obj: AbstractObject) -> Crossing | None:
        """A dataset, transform or process that keeps the object, and that the project leaves to others to send."""
        for holder, chain in self.holders(obj):
            if holder.role and chain and not self._meets_boundary(holder) and self._escapes(holder):
                is_own = holder.cls and receiver_class(getattr(chain[-1].node, "value", chain[-1].node))
                node = holder.cls.node if holder.cls and is_own else holder.node
                name = holder.cls.name if holder.cls else brief(getattr(node, "func", node))
                fate = "is pickled when it starts" if holder.role == "process" else "a loader's workers receive"
                return Crossing(None, chain, None, (node, f"{name} is a {holder.role}, which {fate}"))
        return None

    def _meets_boundary(self, obj: AbstractObject) -> bool:
        """Whether the project decides its fate. A process whose `run()` is called directly stays in this one."""
        if obj.role == "process":
            return any(getattr(node, "attr", "") in ("start", "run") for node in obj.used(UseKind.ATTRIBUTE_READ))
        return any(sink.site.row.workers for holder, _ in self.holders(obj) for sink in holder.sinks)

    def _escapes(self, obj: AbstractObject) -> bool:
        """False for an object that the project makes for its own use, and hands to nobody."""
        is_applied_here = obj.role == "transform" and bool(obj.calls)
        for holder, _ in self.holders(obj, pickled=False):
            if holder.view == "self":
                continue
            if is_applied_here and holder.cls and not self._may_serve_loader(holder.cls):
                continue
            if holder.view == "any instance" or holder.pending or holder.used(UseKind.RETURNED, UseKind.UNKNOWN):
                return True
            if not is_applied_here and _is_open_to_eval(holder.node):
                return True
            kept = (node for node in holder.used(UseKind.STORED) if not (guard_of(node) or module_of(node).is_notebook))
            if not is_applied_here and any(kept):
                return True
        return False

    def _may_serve_loader(self, cls: Scope) -> bool:
        return any(self._flow.inference.classes.member(cls, name) for name in (*WORKER_METHODS, "__call__", "forward"))
