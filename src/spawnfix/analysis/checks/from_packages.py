"""Results of installed packages that hold something which cannot be pickled.

To ask about every call of a library would parse most of it. So this works back from what each launch is given, and asks
about the calls that it meets. Like any candidate, each is then followed forwards to confirm its route.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator, Set

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    Container,
    FunctionValue,
    Instance,
    Library,
    Partial,
    Unknown,
    Value,
    in_any_context,
)
from spawnfix.analysis.processes.launches import Launches
from spawnfix.rules.codes import Code
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import brief, is_store, module_of, parent, walk


class FromPackages:
    def __init__(self, flow: Flow, launches: Launches) -> None:
        self._inference = flow.inference
        self._packages = flow.inference.program.packages
        self._launches = launches
        self._among = Answers(flow.inference.ledger, self._find)

    def of(self, module: Module) -> Iterator[Candidate]:
        if self._packages:
            with self._inference.ledger.collecting():  # What this misses is as unknown as without an environment.
                found = self._among(self._inference.imports.related(module))
            yield from (candidate for candidate in found if module_of(candidate.node) is module)

    def _find(self, related: Set[Module]) -> list[Candidate]:
        modules = (module for module in self._inference.program.modules.values() if module in related)
        launches = [self._launches.of(site) for module in modules for site in self._launches.sites_in(module)]
        sites = (site for launch in launches for site in (launch.site, *launch.tasks) if site.pickles)
        pending = list(dict.fromkeys(in_any_context(value) for site in sites for value in self._given(site)))
        seen, found = set(pending), dict[ast.AST, Candidate]()
        for value in pending:
            if candidate := self._candidate(value):
                found.setdefault(candidate.node, candidate)
            inner = [part for part in dict.fromkeys(map(in_any_context, self._inside(value))) if part not in seen]
            seen.update(inner)
            pending += inner
        return list(found.values())

    def _given(self, site: Site) -> Iterator[Value]:
        for parameter in (*site.row.pickles, *site.row.items):
            if parameter.name == "*":
                yield from self._arguments(site.call)
            elif parameter.name == "self" and isinstance(site.call.func, ast.Attribute):
                yield from self._inference.values(site.call.func.value)
            else:
                yield from self._inference.arguments.of(site.call, parameter, site.context, site.target.shift)

    def _arguments(self, call: ast.Call) -> Iterator[Value]:
        for node in (*call.args, *(keyword.value for keyword in call.keywords)):
            yield from self._inference.values(node)

    def _inside(self, value: Value) -> Iterator[Value]:
        inference = self._inference
        if isinstance(value, Container):
            yield from inference.items.of([value], None)
        elif isinstance(value, FunctionValue) and value.receiver:
            yield value.receiver
        elif isinstance(value, Instance | Library | Partial) and value.node:
            yield from self._arguments(value.node)
        for cls in inference.classes.lineage(value.cls) if isinstance(value, Instance) else ():
            initializer = inference.classes.method(cls, "__init__")
            for node in walk(initializer.node) if initializer else ():
                if isinstance(node, ast.Attribute) and is_store(node) and receiver_class(node.value):
                    yield from inference.assigned(node, None)

    def _candidate(self, value: Value) -> Candidate | None:
        if isinstance(value, Library) and value.node:
            return self._result(value.node, None, Origin(value.node))
        match isinstance(value, Unknown) and is_store(value.node) and parent(parent(value.node)):
            case ast.Assign([ast.Tuple(targets)], ast.Call() as call):  # as in `model, preprocess = clip.load()`
                for index, target in enumerate(targets):
                    if value == Unknown(target, getattr(value, "context", None)):
                        return self._result(call, index, Origin(call, starts=(target,)))
        return None

    def _result(self, call: ast.Call, index: int | None, origin: Origin) -> Candidate | None:
        assert self._packages
        for path in self._inference.calls.paths(call):
            if held := self._packages.held(path, index):
                subject = f"the result of {brief(call)}, which holds {held.what},"
                return Candidate(Code.UNPICKLABLE_VALUE, call, subject, origin, held=held)
        return None
