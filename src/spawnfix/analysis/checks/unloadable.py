"""Candidates that pickle refuses, or cannot load again, for less plain reasons than being local."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Iterator

from spawnfix.analysis.checks.archives import archives_in
from spawnfix.analysis.checks.candidates import Candidate, class_origin
from spawnfix.analysis.checks.constructors import unbuildable_in
from spawnfix.analysis.checks.decorated import Decorators
from spawnfix.analysis.checks.refilled import refilled_in
from spawnfix.analysis.effects.changes import CACHES
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import STATE_HOOKS, Hierarchy, receiver_class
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
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, is_private


def _is_redefined_in_loop(node: ast.AST) -> bool:
    is_importable = scope_of(node).kind == "module" and not guard_of(node)
    return is_importable and isinstance(parent(node), ast.For) and not decorations(node)


def _hides_no_name(cache: ast.Call) -> bool:
    """False for a decorator, and for a helper that may serve as one: its result takes over the function's name."""
    if isinstance(getattr(parent(cache), "targets", [None])[0], ast.Attribute):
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


def _unprotected(body: list[ast.stmt]) -> Iterator[ast.stmt]:
    """These statements, with those of a `try` in its place, unless that may catch a `RecursionError`."""
    for statement in body:
        handlers = statement.handlers if isinstance(statement, ast.Try) else []
        types = [kind for handler in handlers for kind in getattr(handler.type, "elts", [handler.type])]
        classes = (getattr(builtins, getattr(kind, "id", ""), Exception) for kind in types)
        if isinstance(statement, ast.Try) and not issubclass(RecursionError, tuple(filter(inspect.isclass, classes))):
            yield from statement.body
        else:
            yield statement


def answers_any_name(method: Scope) -> bool:
    """Whether it only gives a literal, or looks the name up as a key, which gives a default or a `KeyError`."""
    match [node for node in method.body if not isinstance(node, ast.Expr)]:
        case [ast.Return(ast.Constant() | ast.Subscript(slice=ast.Name()) | ast.Call(ast.Attribute(_, "get")))]:
            return True
    return False


def has_state(classes: Hierarchy, cls: Scope) -> bool:
    """Pickle asks for `__setstate__` only if the instance has attributes. A dict's are items as a rule."""
    nodes = (node for method in cls.methods for node in walk(method.node) if isinstance(node, ast.Attribute))
    own = [node for node in nodes if receiver_class(node.value) and scope_of(node).name == "__init__"]
    is_redirected = classes.member(cls, "__setattr__")
    return any(node.attr == "__dict__" or (is_store(node) and not is_redirected) for node in own)


class Unloadable:
    def __init__(self, flow: Flow, router: Router) -> None:
        self._flow = flow
        self._decorators = Decorators(flow, router)
        self._classes = flow.inference.classes

    def of(self, module: Module) -> Iterator[Candidate]:
        for word in filter(is_private, module.listed(Listing.DUNDER_READS)):
            yield from self._private_methods(module, word)
        for cls in module.classes() if module.mentions(Mention.NAME.of("__getattr__")) else ():
            yield from self._failing_lookup(cls)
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

    def _failing_lookup(self, cls: Scope) -> Iterator[Candidate]:
        if any(self._classes.member(cls, hook) for hook in (*STATE_HOOKS[:2], "__setstate__")):
            return
        for method in cls.methods:
            if method.name != "__getattr__":
                continue
            if self._forwards_unguarded(method):
                subject = f"`{cls.name}`, whose __getattr__ recurses until its attributes are set,"
            elif answers_any_name(method) and has_state(self._classes, cls):
                subject = f"`{cls.name}`, whose __getattr__ never raises AttributeError,"
            else:
                continue
            origin = Origin(cls.node, View.ANY_INSTANCE)
            yield Candidate(Code.CANNOT_LOAD, method.node, subject, origin, kind=Defect.FAILING_GETATTR)

    def _forwards_unguarded(self, method: Scope, passed: tuple[Scope, ...] = ()) -> bool:
        """Whether it reads an instance's attribute before any test, as `return getattr(self.inner, name)` does."""
        assert method.owner
        classes, cls = self._classes, method.owner
        if classes.member(cls, "__new__"):
            return False  # That may set the attribute before pickle asks.
        for statement in _unprotected(method.body):
            is_plain = isinstance(statement, ast.Return | ast.Assign | ast.Expr)
            first = statement.test if isinstance(statement, ast.If) else statement if is_plain else None
            if not first or any(isinstance(node, ast.BoolOp | ast.IfExp | ast.Lambda) for node in walk(first)):
                return False
            for node in walk(first):
                if isinstance(node, ast.Attribute) and receiver_class(node.value) and not is_store(node):
                    helper = classes.method(cls, cls.mangle(node.attr))
                    is_run = helper and helper not in (method, *passed) and (call_of(node) or helper.is_property)
                    if helper and is_run and self._forwards_unguarded(helper, (method, *passed)):
                        return True
                    is_set = any(classes.stores(member, node.attr) for member in classes.lineage(cls))
                    is_own = is_set or not (classes.library_bases(cls) or node.attr.endswith("__"))
                    if is_own and not classes.member(cls, cls.mangle(node.attr)):
                        return True
            if not is_plain or any(isinstance(node, ast.Call) for node in walk(statement)):
                return False  # It may have raised by now.
        return False
