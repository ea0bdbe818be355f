"""Which code runs before what, and which code runs in a worker: a call graph, built only where it is asked about."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.flow.objects import UseKind
from spawnfix.analysis.flow.steps import Flow
from spawnfix.analysis.flow.worklist import FIRST_STEPS
from spawnfix.analysis.inference.classes import methods, receiver_class
from spawnfix.analysis.inference.values import (
    ClassValue,
    Container,
    FunctionValue,
    Instance,
    Library,
    Partial,
    Target,
    Value,
)
from spawnfix.analysis.processes.pickling import WORKER_METHODS
from spawnfix.models.schema import Parameter
from spawnfix.syntax.nodes import Function, call_of, guard_of, is_store, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Scope

MAX_CALL_DEPTH = 7
MAX_FUNCTIONS = 120
MAX_STEPS = 5000
"""What one question may cost. Only those about the core of a large framework come near it."""
_CALLED_IMPLICITLY = (*WORKER_METHODS, "__call__", "__setstate__")


class CallGraph:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._callees: dict[Scope, list[Scope]] = {}
        self._nodes: dict[Scope, list[ast.AST]] = {}
        self._ways: dict[ast.AST, dict[ast.AST, ast.AST | None]] = {}

    def nodes(self, function: Scope) -> list[ast.AST]:
        """The nodes that a call of this function may evaluate, those of inner functions included."""
        if function not in self._nodes:
            body = function.body or function.returns
            self._nodes[function] = [inner for part in body for inner in walk(part) if hasattr(inner, "_parent")]
        return self._nodes[function]

    def callers_of(self, node: ast.AST) -> dict[ast.AST, ast.AST | None]:
        """The node and every call that can lead to it, each with the next one on the way."""
        if node not in self._ways:
            ways = self._ways[node] = {node: None}
            pending, seen = [(node, 0)], set[Scope]()
            limit = self._flow.worklist.spent + MAX_STEPS
            for inner, depth in pending:
                function = scope_of(inner).enclosing_function
                if depth == MAX_CALL_DEPTH or len(seen) == MAX_FUNCTIONS or self._flow.worklist.spent > limit:
                    break
                if function.kind == "function" and function not in seen and not _is_guarded_in_its_function(inner):
                    seen.add(function)
                    calls = dict.fromkeys((call for call in self._entries(function) if call not in ways), inner)
                    ways.update(calls)
                    pending += [(call, depth + 1) for call in calls]
        return self._ways[node]

    def _entries(self, function: Scope) -> Iterator[ast.AST]:
        references = self._inference.references
        yield from (context.call for context in references.contexts(function) if context.call)
        if function.owner and function.name in ("__iter__", "__enter__", "__call__"):
            instances = self._flow.worklist.follow(self._flow.heap.any_instance(function.owner), 4 * FIRST_STEPS)
            if function.name == "__iter__":
                yield from instances.used(UseKind.ITERATED)
            elif function.name == "__call__":
                yield from (call for call, _ in instances.calls)
            else:
                yield from instances.used(UseKind.ENTERED)

    def called_in(self, nodes: Iterable[ast.AST]) -> Iterator[Scope]:
        """The project's functions that these nodes call, or hand to others who will."""
        inference = self._inference
        for node in nodes:
            if isinstance(node, ast.Call):
                yield from (callee.function for callee in inference.calls.callees(node) if isinstance(callee, Target))
            elif isinstance(node, (ast.Name, ast.Attribute)) and not is_store(node) and not call_of(node):
                yield from self._named(node)

    def _named(self, node: ast.Name | ast.Attribute) -> Iterator[Scope]:
        inference = self._inference
        if isinstance(node, ast.Name):
            if all(isinstance(item, Function | ast.alias) for item in variable_of(node).bindings):
                yield from inference.references.functions(node)
        elif cls := receiver_class(node.value):
            yield from filter(None, [inference.classes.method(cls, node.attr)])

    def closure(self, entries: Iterable[Scope]) -> dict[Scope, Scope | None]:
        """These functions and all that they call, each with its caller."""
        found: dict[Scope, Scope | None] = dict.fromkeys(entries)
        pending = list(found)
        limit = self._flow.worklist.spent + MAX_STEPS
        for function in pending:
            if function not in self._callees:
                if self._flow.worklist.spent > limit:
                    continue
                self._callees[function] = list(dict.fromkeys(self.called_in(self.nodes(function))))
            for callee in self._callees[function]:
                if callee not in found and len(found) < MAX_FUNCTIONS:
                    found[callee] = function
                    pending.append(callee)
        return found

    def worker_entries(self, site: Site) -> list[Scope]:
        """The functions that the workers of this boundary call."""
        found: list[Scope] = []
        seen: set[Value] = set()
        for parameter in site.row.runs:
            for value in self._inference.arguments.of(site.call, parameter, site.context, site.target.shift):
                found += self._entries_of(value, seen)
        if site.row.pickles[:1] == (Parameter("self"),) and isinstance(site.call.func, ast.Attribute):
            for value in self._inference.values(site.call.func.value, site.context):
                if isinstance(value, Instance):
                    found += filter(None, [self._inference.classes.method(value.cls, "run")])
        return list(dict.fromkeys(found))

    def _entries_of(self, value: Value, seen: set[Value]) -> Iterator[Scope]:
        if value in seen or len(seen) > MAX_FUNCTIONS:
            return
        seen.add(value)
        inference = self._inference
        inner: Iterable[Value] = ()
        if isinstance(value, FunctionValue):
            yield value.scope
        elif isinstance(value, ClassValue):
            yield from (method for method in methods(value.scope) if method.name == "__init__")
        elif isinstance(value, Instance):
            yield from filter(None, (inference.classes.method(value.cls, name) for name in _CALLED_IMPLICITLY))
        elif isinstance(value, Container):
            inner = inference.items.of([value], None)
        wraps = isinstance(value, Instance) and inference.classes.library_bases(value.cls)
        if (isinstance(value, (Library, Partial)) or wraps) and (call := getattr(value, "node", None)):
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            if isinstance(value, Partial):
                arguments = arguments[:1]
            inner = [item for node in arguments for item in inference.values(node, getattr(value, "frame", None))]
        for item in inner:
            yield from self._entries_of(item, seen)


def _is_guarded_in_its_function(node: ast.AST) -> bool:
    """Whether a guard within the node's own function protects it."""
    guard = guard_of(node)
    return guard is not None and scope_of(guard) is scope_of(node).enclosing_function
