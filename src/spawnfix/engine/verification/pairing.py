"""Lays a construct's old code beside its new. They must have one shape, apart from how they refer to variables."""

from __future__ import annotations

import ast
from collections.abc import Container, Sequence
from typing import Any

from spawnfix.syntax.nodes import (
    Def,
    Function,
    defaults,
    own_scope,
    parameters,
    positional,
    root_of,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

_NOT_COMPARED = {"annotation", "ctx", "type_comment", "kind"}
"""An annotation may be quoted."""


class Pairing:
    def __init__(self, moved_names: Container[Variable]) -> None:
        self._moved_names = moved_names
        self.nodes: dict[ast.AST, ast.AST] = {}
        self.references: list[tuple[ast.expr, ast.expr]] = []
        """Each old name or chain of attributes, with what stands in its place. These are left to the caller."""
        self.defaults: list[tuple[ast.expr, ast.arg]] = []
        """Each old default with its new parameter, which may get it in another way."""
        self.added: list[ast.stmt] = []
        """The statements of functions and classes that have no old counterpart."""

    def constructs(self, old: Function | ast.ClassDef, new: Function | ast.ClassDef) -> bool:
        """A function's decorators stay where it stood, so they are left out."""
        self.nodes[old] = new
        if isinstance(old, ast.ClassDef):
            return isinstance(new, ast.ClassDef) and self._classes(old, new)
        if isinstance(new, ast.ClassDef) or isinstance(old, ast.AsyncFunctionDef) != isinstance(
            new, ast.AsyncFunctionDef
        ):
            return False
        return self._parameters(old, new) and self._bodies(old, new)

    def _classes(self, old: ast.ClassDef, new: ast.ClassDef) -> bool:
        only = new.bases[0] if len(new.bases) == 1 else None
        if isinstance(only, ast.Starred) and not all(isinstance(base, ast.Starred) for base in old.bases):
            self.references.append((ast.Tuple(old.bases, ast.Load()), only.value))
        elif not self.code(old.bases, new.bases):
            return False
        is_alike = self.code(old.keywords, new.keywords) and self.code(old.decorator_list, new.decorator_list)
        return is_alike and self._blocks(old.body, new.body)

    def _parameters(self, old: Function, new: Function) -> bool:
        """New ones may stand among the old, which keep their names, kinds and order."""
        by_name = {parameter.arg: parameter for parameter in parameters(new)}
        for parameter in parameters(old):
            twin = by_name.get(parameter.arg) or by_name.get(variable_of(parameter).name)
            if not twin and parameter is own_scope(old).receiver:
                twin = own_scope(new).receiver
            if not twin:
                return False
            self.nodes[parameter] = twin
            if default := defaults(old).get(parameter):
                self.defaults.append((default, twin))
        twins = [self.nodes[parameter] for parameter in positional(old)]
        stars = [(old.args.vararg, new.args.vararg), (old.args.kwarg, new.args.kwarg)]
        is_in_order = twins == [parameter for parameter in positional(new) if parameter in twins]
        return is_in_order and all((one and self.nodes[one]) is two for one, two in stars)

    def _bodies(self, old: Function, new: Function) -> bool:
        if isinstance(old, Def):
            return isinstance(new, Def) and self._blocks(old.body, new.body)
        if isinstance(new, ast.Lambda):
            return self.code(old.body, new.body)
        *prologue, last = new.body
        self.added += prologue
        return isinstance(last, ast.Return | ast.Expr) and self.code(old.body, last.value)

    def _blocks(self, old: Sequence[ast.stmt], new: Sequence[ast.stmt]) -> bool:
        """The old statements must all be there in order. They are sought from the end, as new ones come first."""
        wanted = _acting(old)
        for statement in reversed(_acting(new)):
            trial = Pairing(self._moved_names)
            if wanted and trial.code(wanted[-1], statement):
                wanted.pop()
                self.nodes |= trial.nodes
                self.references += trial.references
                self.defaults += trial.defaults
                self.added += trial.added
            else:
                self.added.append(statement)
        return not wanted

    def code(self, old: Any, new: Any) -> bool:
        """For nodes, lists of nodes and plain values."""
        if isinstance(old, list):
            if not isinstance(new, list):
                return False
            old, new = _acting(old), _acting(new)
            return len(old) == len(new) and all(map(self.code, old, new))
        if not isinstance(old, ast.AST):
            return type(old) is type(new) and old == new
        if is_reference(old) and (is_reference(new) or self._is_moved_name(old) or _is_script_name(old, new)):
            self.nodes[old] = new
            self.references.append((old, new))  # type: ignore[arg-type]
            return True
        return type(old) is type(new) and self._of_one_type(old, new)

    def _of_one_type(self, old: ast.AST, new: Any) -> bool:
        if isinstance(old, Def | ast.ClassDef):
            is_named_alike = old.name == new.name or variable_of(old).name == new.name
            are_decorated_alike = isinstance(old, ast.ClassDef) or self.code(old.decorator_list, new.decorator_list)
            return is_named_alike and are_decorated_alike and self.constructs(old, new)
        if isinstance(old, ast.Lambda):
            return self.constructs(old, new)
        if isinstance(old, ast.Call) and (self._is_moved_name(old.func) or _is_bare_super(old)):
            given = new.args[len(new.args) - len(old.args) :]  # Captures, or the class and the receiver, come first.
            return self.code([old.func, *old.args, *old.keywords], [new.func, *given, *new.keywords])
        self.nodes[old] = new
        if isinstance(old, ast.Attribute):
            return is_same_attribute(old, new) and self.code(old.value, new.value)
        fields = (field for field in old._fields if field not in _NOT_COMPARED)
        return all(self.code(getattr(old, field, None), getattr(new, field, None)) for field in fields)

    def _is_moved_name(self, node: ast.AST) -> bool:
        return isinstance(node, ast.Name) and variable_of(node) in self._moved_names


def is_reference(node: object) -> bool:
    return isinstance(node, ast.AST) and isinstance(root_of(node), ast.Name)


def is_same_attribute(old: ast.Attribute, new: ast.Attribute) -> bool:
    return scope_of(old).mangle(old.attr) == scope_of(new).mangle(new.attr)


def _is_script_name(old: ast.AST, new: object) -> bool:
    return isinstance(old, ast.Name) and old.id == "__name__" and getattr(new, "value", None) == "__main__"


def _is_bare_super(call: ast.Call) -> bool:
    return isinstance(call.func, ast.Name) and call.func.id == "super" and not call.args


def _acting(nodes: Sequence[Any]) -> list[Any]:
    """Without docstrings, `...`, `pass` and `nonlocal`, which a move may take away or put elsewhere."""
    return [
        node
        for node in nodes
        if not isinstance(node, ast.Pass | ast.Nonlocal)
        and not (isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant))
    ]
