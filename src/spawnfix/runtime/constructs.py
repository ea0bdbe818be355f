"""The lambdas, functions and classes of one file under the names that Python gives them, and its assignments."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from spawnfix.project.documents import Document
from spawnfix.results import Location
from spawnfix.syntax.parse import parse, split_lines

Kind = Literal["lambda", "function", "class"]
_DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
_CLASS_MAKERS = {"namedtuple", "NamedTuple", "TypedDict", "type", "new_class", "make_dataclass"}
_CLASS_MAKERS |= {"Enum", "IntEnum", "StrEnum", "Flag", "IntFlag"}
_COMPREHENSION = re.compile(r"<(?:listcomp|setcomp|dictcomp|genexpr)>\.")


@dataclass(frozen=True)
class Construct:
    kind: Kind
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


class _Scope(NamedTuple):
    prefix: str = ""
    declared_global: frozenset[str] = frozenset()
    owner: str = ""
    instance: str | None = None
    """The name of `self`; None directly in a class body."""
    is_guarded: bool = False
    is_nested: bool = False


def plain_qualname(qualname: str) -> str:
    """Without comprehensions, which Python 3.12 stopped naming."""
    return _COMPREHENSION.sub("", qualname)


class FileIndex:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.lines = split_lines(document.text)
        self.constructs: list[Construct] = []
        self.stores: list[Store] = []
        pending: list[tuple[ast.AST, _Scope, str]] = [(parse(document.text), _Scope(), "")]
        while pending:  # no recursion, since a long chain of operators is a deep tree
            pending += reversed(list(self._visit(*pending.pop())))

    def start_of(self, line: int) -> Location:
        text = self.lines[line - 1] if 0 < line <= len(self.lines) else ""
        return self.document.locate(line, len(text) - len(text.lstrip()) + 1)

    def _locate(self, node: ast.stmt | ast.expr) -> Location:
        before = self.lines[node.lineno - 1].encode("utf-8", "replace")[: node.col_offset]
        return self.document.locate(node.lineno, len(before.decode("utf-8", "replace")) + 1)

    def _visit(self, node: ast.AST, scope: _Scope, label: str) -> Iterator[tuple[ast.AST, _Scope, str]]:
        inner = scope
        body: Sequence[ast.AST] = ()
        if isinstance(node, (*_DEFINITIONS, ast.Lambda)):
            inner = self._define(node, scope, label)
            body = node.body if isinstance(node.body, list) else [node.body]
            label = ""
        elif isinstance(node, ast.If) and _is_guard(node.test):
            inner, body = scope._replace(is_guarded=True), list(node.body)
        elif isinstance(node, ast.Call) and (name := _made_class(node)):
            self._add("class", name, node, node.lineno, label, scope)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            label = self._assign(node, scope)
        elif isinstance(node, ast.keyword):
            label = node.arg or ""
        inside = set(map(id, body))
        for child in ast.iter_child_nodes(node):
            yield child, inner if id(child) in inside else scope, label

    def _define(
        self, node: ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda, scope: _Scope, label: str
    ) -> _Scope:
        if isinstance(node, ast.Lambda):
            qualname = scope.prefix + "<lambda>"
            self._add("lambda", qualname, node, node.lineno, label, scope)
            return scope._replace(prefix=qualname + ".<locals>.", is_nested=True)
        qualname = node.name if node.name in scope.declared_global else scope.prefix + node.name
        first_line = min(each.lineno for each in (node, *node.decorator_list))
        self._add("class" if isinstance(node, ast.ClassDef) else "function", qualname, node, first_line, "", scope)
        scope = scope._replace(declared_global=frozenset(_declared_global(node.body)))
        if isinstance(node, ast.ClassDef):
            return scope._replace(prefix=qualname + ".", owner=qualname, instance=None)
        if scope.instance is None:
            scope = scope._replace(instance=next((each.arg for each in node.args.posonlyargs + node.args.args), ""))
        return scope._replace(prefix=qualname + ".<locals>.", is_nested=True)

    def _add(
        self, kind: Kind, name: str, node: ast.stmt | ast.expr, first_line: int, label: str, scope: _Scope
    ) -> None:
        self.constructs.append(
            Construct(kind, name, self._locate(node), node, first_line, label, scope.is_guarded, scope.is_nested)
        )

    def _assign(self, node: ast.Assign | ast.AnnAssign, scope: _Scope) -> str:
        label = ""
        is_placeholder = node.value is None or isinstance(node.value, ast.Constant)
        targets = node.targets if isinstance(node, ast.Assign) else [node.target]
        for target in (part for whole in targets for part in ast.walk(whole)):
            if isinstance(target, ast.Attribute) and isinstance(target.ctx, ast.Store):
                is_own = isinstance(target.value, ast.Name) and target.value.id == scope.instance
                label = target.attr
                self.stores.append(Store(label, scope.owner if is_own else "", self._locate(target), is_placeholder))
            elif isinstance(target, ast.Name) and isinstance(target.ctx, ast.Store):
                label = target.id
                if scope.owner and scope.instance is None and isinstance(node, ast.AnnAssign):
                    self.stores.append(Store(label, scope.owner, self._locate(target), is_placeholder))
        return label


def _declared_global(body: list[ast.stmt]) -> Iterator[str]:
    pending: list[ast.AST] = list(body)
    while pending:
        node = pending.pop()
        if isinstance(node, ast.Global):
            yield from node.names
        elif not isinstance(node, (*_DEFINITIONS, ast.expr)):
            pending += ast.iter_child_nodes(node)


def _is_guard(test: ast.expr) -> bool:
    return any(isinstance(node, ast.Constant) and node.value == "__main__" for node in ast.walk(test))


def _made_class(call: ast.Call) -> str | None:
    """The name in a call such as `namedtuple("Point", ...)`."""
    maker = getattr(call.func, "id", None) or getattr(call.func, "attr", None)
    first = call.args[0] if call.args else None
    if maker in _CLASS_MAKERS and isinstance(first, ast.Constant) and len(call.args) + len(call.keywords) > 1:
        return first.value if isinstance(first.value, str) else None
    return None
