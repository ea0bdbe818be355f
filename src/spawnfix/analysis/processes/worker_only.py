"""Which functions run only after an object has arrived in a worker. What they make is never pickled with it.

def __getitem__(self, index):
    self.file = self.file or h5py.File(self.path)    # opened in the worker, so the dataset still pickles
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from spawnfix.analysis import limits
from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, RoleKind, UseKind
from spawnfix.analysis.flow.roles import role_of
from spawnfix.analysis.inference.calls import real_call, slot_of
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.syntax.nodes import call_of, module_of, scope_of, walk
from spawnfix.syntax.scopes import Scope


class _Arrival(NamedTuple):
    """What is sent: objects of these classes, through this call if that is known."""

    classes: frozenset[Scope]
    call: ast.Call | None


class WorkerOnlyCode:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._answers = Answers(flow.inference.ledger, self._decide)

    def has(self, function: Scope, sent: Iterable[AbstractObject], site: Site | None = None) -> bool:
        """Another process's code does not count: that process may be the one that sends these objects."""
        families = (self._inference.classes.family(obj.cls) for obj in sent if obj.cls)
        return self._answers((function, _Arrival(frozenset[Scope]().union(*families), site.call if site else None)))

    def _decide(self, question: tuple[Scope, _Arrival]) -> bool:
        search = _Search(self._flow, question[1])
        return search.runs_only_in_worker(question[0]) and search.has_met_worker


class _Search:
    def __init__(self, flow: Flow, arrival: _Arrival) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._conventions = flow.inference.program.conventions
        self._arrival = arrival
        self._known: dict[Scope, bool] = {}
        self._handlers = 0
        """How many handed-on functions lie on the way that is being searched."""
        self.has_met_worker = False

    def runs_only_in_worker(self, function: Scope) -> bool:
        if function not in self._known:
            self._known[function] = True  # A cycle of calls adds no other way in.
            is_cut = self._inference.ledger.exceeds(limits.FUNCTIONS, len(self._known), function.node)
            if is_cut or not self._decide(function):
                # What was found meanwhile may have leant on that cycle.
                later = list(self._known)[list(self._known).index(function) :]
                for other in filter(self._known.__getitem__, later):
                    del self._known[other]
                self._known[function] = False
        return self._known[function]

    def _decide(self, function: Scope) -> bool:
        if function.kind != "function" or self._sends_itself(function):
            return False
        if not function.owner and scope_of(function.node).enclosing_function.kind == "function":
            return self._is_used_only_in_worker(function.node)
        if owner := function.owner:
            if function.name in self._conventions.dataset_methods or function.name == "__setstate__":
                return self._is_worker(True)
            if function.name == "__call__":
                return self._is_worker(self._are_in_worker(self._flow.any_instance(owner), function))
            role = role_of(owner, self._inference) if function.name == "run" else None
            if role and role.kind is RoleKind.PROCESS:
                return self._is_worker(owner in self._arrival.classes)
        mentions = self._outside_tests(self._inference.references.mentions(function))
        if not mentions:
            # Anyone may call a public method. But a table that the worker serves is not taken to be the parent's too
            # just because some other function, which nothing is seen to call, looks into it.
            return self._handlers > 0
        return all(self._is_worker_entry(mention, function) for mention in mentions)

    def _is_worker(self, answer: bool) -> bool:
        self.has_met_worker |= answer
        return answer

    def _outside_tests(self, nodes: Sequence[ast.expr]) -> Sequence[ast.expr]:
        """A test may call in the parent what the program calls only in workers."""
        return [node for node in nodes if module_of(node).path.stem not in self._conventions.test_files] or nodes

    def _is_in_worker(self, node: ast.AST) -> bool:
        return self.runs_only_in_worker(scope_of(node).enclosing_function)

    def _is_worker_entry(self, mention: ast.expr, function: Scope) -> bool:
        if call_of(mention) or function.is_property:
            return self._is_in_worker(mention)
        return self._is_used_only_in_worker(mention, function)

    def _is_used_only_in_worker(self, value: ast.AST, function: Scope | None = None) -> bool:
        """Whether a function that is handed on, as to a table of handlers, is made in a worker or called only there."""
        if self._is_in_worker(value):
            return True
        obj = self._flow.made_at(value)
        if not obj.calls or obj.used(UseKind.UNKNOWN):
            return False
        self._handlers += 1
        answer = self._are_in_worker(obj, function)
        self._handlers -= 1
        return answer

    def _are_in_worker(self, called: AbstractObject, function: Scope | None) -> bool:
        for call in self._outside_tests([call for call, _ in called.calls]):
            launch = real_call(call)
            is_ours = launch is self._arrival.call or (function and function.owner in self._arrival.classes)
            if not self._is_worker(bool(launch and is_ours and self._flow.sites.of(launch))) and not self._is_in_worker(
                call
            ):
                return False
        return True

    def _sends_itself(self, method: Scope) -> bool:
        """Whether it hands one of its object's methods to a boundary, and so is that object's parent."""
        for node in walk(method.node) if method.owner else ():
            if isinstance(node, ast.Attribute) and (cls := receiver_class(node.value)) and (passed := slot_of(node)):
                is_method = self._inference.classes.method(cls, node.attr)
                if is_method and self._flow.sites.of(passed[0]):
                    return True
        return False
