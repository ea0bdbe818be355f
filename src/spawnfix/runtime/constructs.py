"""The lambdas, functions and classes of one file under the names that Python gives them, and its assignments."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum
from typing import NamedTuple

from spawnfix.project.documents import Document
from spawnfix.results import Location
from spawnfix.syntax.index import build_index, last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Function,
    ancestors,
    guard_of,
    own_scope,
    positional,
    scope_of,
    start_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope


class ConstructKind(Enum):
    LAMBDA = "lambda"
    FUNCTION = "function"
    CLASS = "class"


_KINDS: dict[type, ConstructKind] = {
    ast.Lambda: ConstructKind.LAMBDA,
    ast.FunctionDef: ConstructKind.FUNCTION,
    ast.AsyncFunctionDef: ConstructKind.FUNCTION,
    ast.ClassDef: ConstructKind.CLASS,
}
_CLASS_MAKERS = {"namedtuple", "NamedTuple", "TypedDict", "type", "new_class", "make_dataclass"}
_CLASS_MAKERS |= {"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"}
_COMPREHENSION = re.compile(r"<(?:listcomp|setcomp|dictcomp|genexpr)>\.")


@dataclass(frozen=True)
class Construct:
    kind: ConstructKind
    qualname: str
    location: Location
    node: ast.stmt | ast.expr
    first_line: int
    """What its code object gives: the line of the first decorator, if it has one."""
    label: str
    """The variable, attribute or keyword that receives it."""
    is_guarded: bool
    is_nested: bool

    @property
    def name(self) -> str:
        return self.qualname.rpartition(".")[2]


class Store(NamedTuple):
    """An assignment to an attribute, or a field in a class body."""

    attribute: str
    owner: str
    """The qualified name of the class, if the assignment is to a method's own instance."""
    location: Location
    is_placeholder: bool


def plain_qualname(qualname: str) -> str:
    """Without comprehensions, which Python 3.12 stopped naming."""
    return _COMPREHENSION.sub("", qualname)


class FileIndex:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._module = Module(document, build_index(document.text))
        self.lines = self._module.lines
        nodes = [node for node in walk(self._module.tree) if isinstance(node, ast.stmt | ast.expr)]
        nodes.sort(key=start_of)
        self.nodes = nodes
        self.constructs = list(filter(None, map(self._construct, nodes)))
        self.stores = [store for node in nodes for store in self._stores(node)]

    def start_of(self, line: int) -> Location:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return self.document.locate(line, len(text) - len(text.lstrip()) + 1)

    def locate(self, node: ast.AST) -> Location:
        return self._module.locate(node)

    def _construct(self, node: ast.stmt | ast.expr) -> Construct | None:
        if isinstance(node, ast.Call) and (name := _made_class(node)):
            kind = ConstructKind.CLASS
        elif type(node) in _KINDS:
            kind, name = _KINDS[type(node)], _qualname(own_scope(node))
        else:
            return None
        return Construct(
            kind,
            name,
            self._module.locate(node),
            node,
            first_line=min(each.lineno for each in (node, *getattr(node, "decorator_list", ()))),
            label=_label(node),
            is_guarded=guard_of(node) is not None,
            is_nested=any(isinstance(scope.node, Function) for scope in _named_scopes(scope_of(node))),
        )

    def _stores(self, node: ast.AST) -> Iterator[Store]:
        if not isinstance(node, ast.Assign | ast.AnnAssign):
            return
        is_placeholder = node.value is None or isinstance(node.value, ast.Constant)
        scope = scope_of(node)
        for target in _targets(node):
            if isinstance(target, ast.Attribute):
                yield Store(target.attr, _class_of(target.value), self._module.locate(target), is_placeholder)
            elif isinstance(node, ast.AnnAssign) and isinstance(scope.node, ast.ClassDef):
                yield Store(target.id, _qualname(scope), self._module.locate(target), is_placeholder)


def _named_scopes(scope: Scope) -> Iterator[Scope]:
    """This one and those around it that are functions or classes."""
    return (each for each in scope.chain() if type(each.node) in _KINDS and own_scope(each.node) is each)


def _qualname(scope: Scope) -> str:
    outer = next(_named_scopes(scope_of(scope.node)), None)
    if not outer or isinstance(outer.declared.get(outer.mangle(scope.name)), ast.Global):
        return scope.name
    return _qualname(outer) + ("." if isinstance(outer.node, ast.ClassDef) else ".<locals>.") + scope.name


def _class_of(owner: ast.expr) -> str:
    """The qualified name of the class, if this is a method's first parameter."""
    if isinstance(owner, ast.Name):
        variable = variable_of(owner)
        method = variable.scope
        if method.owner and any(first in variable.bindings for first in positional(method.function)[:1]):
            return _qualname(method.owner)
    return ""


def _targets(assignment: ast.Assign | ast.AnnAssign) -> list[ast.Name | ast.Attribute]:
    wholes = assignment.targets if isinstance(assignment, ast.Assign) else [assignment.target]
    parts = (part for whole in wholes for part in walk(whole))
    return [part for part in parts if isinstance(part, ast.Name | ast.Attribute) and isinstance(part.ctx, ast.Store)]


def _label(node: ast.AST) -> str:
    for above in ancestors(node):
        if isinstance(above, ast.keyword):
            return above.arg or ""
        if isinstance(above, ast.Assign | ast.AnnAssign):
            return next(map(last_name, reversed(_targets(above))), "")
        if type(above) in _KINDS:
            break
    return ""


def _made_class(call: ast.Call) -> str | None:
    """The name in a call such as `namedtuple("Point", ...)`."""
    maker = last_name(call.func)
    first = call.args[0] if call.args else None
    if maker in _CLASS_MAKERS and isinstance(first, ast.Constant) and len(call.args) + len(call.keywords) > 1:
        return first.value if isinstance(first.value, str) else None
    return None
