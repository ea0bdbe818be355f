"""Candidates that pickle refuses, or cannot load again, for less plain reasons than being local."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.archives import archives_in
from spawnfix.analysis.checks.candidates import Candidate, class_origin
from spawnfix.analysis.checks.constructors import unbuildable_in
from spawnfix.analysis.checks.decorated import Decorators
from spawnfix.analysis.checks.failing_lookups import failing_lookups_in
from spawnfix.analysis.checks.refilled import refilled_in
from spawnfix.analysis.effects.changes import CACHES
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import Container, Instance
from spawnfix.analysis.processes.routes import Router
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect, ValueKind
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Feature, Listing, Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    call_of,
    decorations,
    guard_of,
    is_store,
    own_scope,
    parent,
    scope_of,
    targets_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, is_private


def _is_redefined_in_loop(node: ast.AST) -> bool:
    is_importable = scope_of(node).kind == "module" and not guard_of(node)
    return is_importable and isinstance(parent(node), ast.For) and not decorations(node)


def _hides_no_name(cache: ast.Call) -> bool:
    """False for a decorator, and for a helper that may serve as one: its result takes over the function's name."""
    if any(isinstance(target, ast.Attribute) for target in targets_of(parent(cache))):
        return True
    wrapped = cache.args[0] if cache.args else None
    is_own = isinstance(wrapped, ast.Call | ast.Attribute) or (
        isinstance(wrapped, ast.Name) and variable_of(wrapped).is_global
    )
    return is_own and scope_of(cache).kind == "function" and not isinstance(parent(cache), ast.Call | Def)


def _is_renamed(method: Scope) -> bool:
    """As by `__work.__name__ = "_Job__work"` in its class."""
    stores = (above for above in map(parent, variable_of(method.node).loads) if is_store(above))
    return any(getattr(store, "attr", "") == "__name__" for store in stores)


class Unloadable:
    def __init__(self, flow: Flow, router: Router) -> None:
        self._flow = flow
        self._decorators = Decorators(flow, router)
        self._classes = flow.inference.classes

    def of(self, module: Module) -> Iterator[Candidate]:
        for word in filter(is_private, module.listed(Listing.DUNDER_READS)):
            yield from self._private_methods(module, word)
        yield from failing_lookups_in(self._classes, module)
        yield from unbuildable_in(self._classes, module)
        yield from self._caches(module)
        yield from archives_in(self._flow, module)
        yield from refilled_in(self._classes, module)
        yield from self._decorators.hidden_by(module)
        if module.mentions(Feature.LOCAL_DEFINITION.word):
            yield from self._redefined(module)
            yield from self._hidden_classes(module)

    def _redefined(self, module: Module) -> Iterator[Candidate]:
        if workers_skip(module):
            return
        for node in filter(_is_redefined_in_loop, module.outer.definitions):
            if isinstance(node, ast.ClassDef):
                subject, origin = (
                    f"class `{node.name}`",
                    class_origin(node, self._classes.library_bases(own_scope(node))),
                )
            elif isinstance(node, Def):
                subject, origin = f"function `{node.name}`", Origin(node)
            else:
                continue
            yield Candidate(Code.HIDDEN_FUNCTION, node, subject, origin, kind=Defect.REDEFINED_IN_LOOP)

    def _hidden_classes(self, module: Module) -> Iterator[Candidate]:
        """After `options = options()`, pickle finds the instance where it looks for the class."""
        inference = self._flow.inference
        for node in module.outer.definitions:
            if not isinstance(node, ast.ClassDef) or scope_of(node).kind != "module" or workers_skip(module):
                continue
            targets = [item for item in variable_of(node).bindings if isinstance(item, ast.Name)]
            later = [
                item
                for item in targets
                if scope_of(item) is module.scope and graph_of(module.scope).can_follow(node, item)
            ]
            values = [value for target in later for value in inference.assigned(target, None)]
            if values and all(isinstance(value, Instance | Container) for value in values) and not guard_of(node):
                origin = class_origin(node, self._classes.library_bases(own_scope(node)))
                yield Candidate(Code.HIDDEN_FUNCTION, node, f"class `{node.name}`", origin, kind=Defect.HIDDEN_BY_VALUE)

    def _private_methods(self, module: Module, name: str) -> Iterator[Candidate]:
        """A bound method is found again by its unmangled name, which its object does not have."""
        for node in module.attributes(name):
            cls = receiver_class(node.value)
            method = cls and self._classes.method(cls, cls.mangle(name))
            is_bound = method and method.receiver and not method.is_property and not is_store(node)
            if method and is_bound and not call_of(node) and not _is_renamed(method):
                yield Candidate(
                    Code.CANNOT_LOAD,
                    node,
                    f"the private method `{name}`",
                    Origin(node),
                    kind=Defect.MANGLED_NAME,
                )

    def _caches(self, module: Module) -> Iterator[Candidate]:
        """`self.get = lru_cache(...)(self._get)` or `lru_cache(...)(partial(f, x))`: no name leads to the result."""
        named = ["lru_cache", *["cache"] * module.mentions(Mention.NAME.of("functools"))]
        for mention in (mention for name in named for mention in module.uses_of(name)):
            maker = call_of(mention)
            cache = maker and (call_of(maker) or maker)
            if cache and _hides_no_name(cache) and CACHES.intersection(self._flow.inference.calls.paths(cache)):
                subject, kind = "a function under lru_cache", ValueKind.CACHED_FUNCTION
                yield Candidate(Code.UNPICKLABLE_VALUE, cache, subject, Origin(cache), kind=kind)
