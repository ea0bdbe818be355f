"""SF302: pickle asks a new, empty object for `__setstate__`, and its `__getattr__` does not say that it has none."""

from __future__ import annotations

import ast
import builtins
import inspect
from collections.abc import Iterator

from spawnfix.analysis.checks.candidates import Candidate
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import STATE_HOOKS, Hierarchy, receiver_class
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    call_of,
    is_docstring,
    is_store,
    scope_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


def failing_lookups_in(classes: Hierarchy, module: Module) -> Iterator[Candidate]:
    if module.mentions(Mention.NAME.of("__getattr__")):
        yield from filter(None, (failing_lookup(classes, cls) for cls in module.classes()))


def failing_lookup(classes: Hierarchy, cls: Scope) -> Candidate | None:
    """Only for the class that defines the method."""
    method = next((method for method in cls.methods if method.name == "__getattr__"), None)
    if not method or any(classes.member(cls, hook) for hook in (*STATE_HOOKS[:2], "__setstate__")):
        return None
    if _forwards_unguarded(classes, method):
        subject = f"`{cls.name}`, whose __getattr__ recurses until its attributes are set,"
    elif _answers_any_name(method) and _has_state(classes, cls):
        subject = f"`{cls.name}`, whose __getattr__ never raises AttributeError,"
    else:
        return None
    origin = Origin(cls.node, View.ANY_INSTANCE)
    return Candidate(Code.CANNOT_LOAD, method.node, subject, origin, kind=Defect.FAILING_GETATTR)


def _forwards_unguarded(classes: Hierarchy, method: Scope, passed: tuple[Scope, ...] = ()) -> bool:
    """Whether it reads an instance's attribute before any test, as `return getattr(self.inner, name)` does."""
    assert method.owner
    cls = method.owner
    if classes.member(cls, "__new__"):
        return False  # That may set the attribute before pickle asks.
    for statement in _unprotected(method.body):
        is_plain = isinstance(statement, ast.Return | ast.Assign | ast.AnnAssign | ast.Expr)
        first = statement.test if isinstance(statement, ast.If) else statement if is_plain else None
        if not first or any(isinstance(node, ast.BoolOp | ast.IfExp | ast.Lambda) for node in walk(first)):
            return False
        for node in walk(first):
            if isinstance(node, ast.Attribute) and receiver_class(node.value) and not is_store(node):
                helper = classes.method(cls, cls.mangle(node.attr))
                is_run = helper and helper not in (method, *passed) and (call_of(node) or helper.is_property)
                if helper and is_run and _forwards_unguarded(classes, helper, (method, *passed)):
                    return True
                is_set = any(classes.stores(member, node.attr) for member in classes.lineage(cls))
                is_own = is_set or not (classes.library_bases(cls) or node.attr.endswith("__"))
                if is_own and not classes.member(cls, cls.mangle(node.attr)):
                    return True
        if not is_plain or any(isinstance(node, ast.Call) for node in walk(statement)):
            return False  # It may have raised by now.
    return False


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


def _answers_any_name(method: Scope) -> bool:
    """Whether it only gives a literal, or looks the name up as a key, which gives a default or a `KeyError`."""
    match [node for node in method.body if not is_docstring(node)]:
        case [ast.Return(ast.Constant() | ast.Subscript(slice=ast.Name()) | ast.Call(ast.Attribute(_, "get")))]:
            return True
    return False


def _has_state(classes: Hierarchy, cls: Scope) -> bool:
    """Pickle asks for `__setstate__` only if the instance has attributes. A dict's are items as a rule."""
    nodes = (node for method in cls.methods for node in walk(method.node) if isinstance(node, ast.Attribute))
    own = [node for node in nodes if receiver_class(node.value) and scope_of(node).name == "__init__"]
    is_redirected = classes.member(cls, "__setattr__")
    return any(node.attr == "__dict__" or (is_store(node) and not is_redirected) for node in own)
