"""The types that are written down for a value, or that follow from where it goes, as annotations for moved code."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import NamedTuple

from spawnfix.analysis.queries import ClassValue, EachItem, FunctionValue, Queries, Target, receiver_class
from spawnfix.fixes.shared.placement import is_ready_above
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Def,
    constant,
    declares_types,
    module_of,
    own_scope,
    parameters,
    parent,
    positional,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

Type = ast.expr
"""An annotation of the file's, or a new node that names a builtin or one of its classes."""
_OPTIONAL = ("Optional", "Union", "Final", "ClassVar")
_COLLECTIONS = (
    "list",
    "set",
    "frozenset",
    "sequence",
    "iterable",
    "iterator",
    "collection",
    "tuple",
    "dict",
    "mapping",
)


class Signature(NamedTuple):
    parameters: list[Type | None]
    result: Type | None


class Types:
    """Only what the one file says counts: another's annotations name things that this one may not import."""

    def __init__(self, queries: Queries, construct: ast.AST) -> None:
        self._queries = queries
        self._construct = construct
        self._module = module_of(construct)

    def spelt(self, kind: Type | None, string: str = '"{}"') -> str:
        """For a definition above the construct. Empty where the type cannot be named there."""
        if kind is None:
            return ""
        if not hasattr(kind, "_parent"):
            is_builtin = not self._module.global_variable(ast.unparse(kind)).bindings
            return (
                ast.unparse(kind)
                if is_builtin or self._is_ready(self._module.global_variable(ast.unparse(kind)))
                else string.format(ast.unparse(kind))
            )
        variables = [variable_of(node) for node in walk(kind) if isinstance(node, ast.Name)]
        if module_of(kind) is not self._module:
            is_builtin = all(
                item.is_global and not item.bindings and not self._module.global_variable(item.name).bindings
                for item in variables
            )
            return ast.unparse(kind) if is_builtin and not isinstance(constant(kind), str) else ""
        if not all(variable.is_global for variable in variables):
            return ""
        if isinstance(text := constant(kind), str):
            return string.format(text)
        return (
            ast.unparse(kind)
            if all(map(self._is_ready, variables))
            else string.format(ast.unparse(kind).replace(string[0], "'\""[string[0] == "'"]))
        )

    def _is_ready(self, variable: Variable) -> bool:
        is_lazy = any(alias.name == "annotations" for alias in self._module.imports)
        return is_lazy or is_ready_above(variable, self._construct)

    def of_variable(self, variable: Variable, seen: frozenset[Variable] = frozenset()) -> Type | None:
        for binding in variable.bindings:
            if isinstance(binding, ast.arg) and binding is variable.scope.receiver and variable.scope.owner:
                return None if variable.scope.takes_class else self._named(variable.scope.owner)
            if isinstance(binding, ast.arg):
                return binding.annotation if binding in _single(variable.scope) else None
            if isinstance(statement := parent(binding), ast.AnnAssign):
                return _without_qualifier(statement.annotation)
        if not variable.bindings or variable in seen:
            return None
        match parent(variable.bindings[0]):  # A type checker goes by the first, too.
            case ast.Assign(_, value) | ast.NamedExpr(_, value) if len(variable.bindings) == 1 or constant(value):
                return self.of(value, seen | {variable})
            case ast.For(_, items) | ast.comprehension(_, items):
                return self._item_of(items, seen | {variable})
        return None

    def of(self, value: ast.expr, seen: frozenset[Variable] = frozenset()) -> Type | None:
        if isinstance(value, ast.Constant):
            return None if value.value in (None, ...) else ast.Name(type(value.value).__name__)
        if isinstance(value, ast.JoinedStr):
            return ast.Name("str")
        if isinstance(value, ast.Name):
            return self.of_variable(variable_of(value), seen)
        if isinstance(value, ast.Attribute) and (cls := receiver_class(value.value)):
            return self._of_field(cls, value.attr, seen)
        if isinstance(value, ast.BinOp):
            kinds = {
                ast.unparse(kind) if kind else "" for kind in (self.of(value.left, seen), self.of(value.right, seen))
            }
            if kinds <= {"int", "float"} and not isinstance(value.op, ast.Pow):
                return ast.Name("float" if "float" in kinds or isinstance(value.op, ast.Div) else "int")
            return ast.Name("str") if kinds == {"str"} else None
        if isinstance(value, ast.Compare) and isinstance(value.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot):
            return ast.Name("bool")
        return self._of_call(value) if isinstance(value, ast.Call) else None

    def _of_call(self, call: ast.Call) -> Type | None:
        match self._queries.values(call.func):
            case [ClassValue(cls)]:
                return self._named(cls)
            case [FunctionValue(function)] if (
                isinstance(function.node, ast.FunctionDef) and not function.node.decorator_list
            ):
                return function.node.returns
        if self._queries.called_paths(call) == ["builtins.print"]:
            return ast.Name("None")
        kinds = [
            kind.removeprefix("builtins.").removesuffix("()") for kind in self._queries.effects.library.types(call)
        ]
        return ast.Name(kinds[0]) if len(kinds) == 1 and kinds[0] in ("int", "float", "str", "bool", "bytes") else None

    def _named(self, cls: Scope) -> Type | None:
        """A generic class would need its arguments."""
        is_generic = any(isinstance(base, ast.Subscript) for base in getattr(cls.node, "bases", ()))
        is_here = cls.module is self._module and scope_of(cls.node).kind == "module"
        return ast.Name(cls.name) if is_here and not is_generic and not getattr(cls.node, "type_params", None) else None

    def _of_field(self, cls: Scope, name: str, seen: frozenset[Variable]) -> Type | None:
        for member in self._queries.classes.lineage(cls):
            declared = (
                item for item in member.body if isinstance(item, ast.AnnAssign) and last_name(item.target) == name
            )
            for statement in (*declared, *map(parent, self._queries.classes.stores(member, name))):
                if isinstance(statement, ast.AnnAssign):
                    return _without_qualifier(statement.annotation)
                if isinstance(statement, ast.Assign) and not isinstance(statement.value, ast.Attribute | ast.BinOp):
                    return self.of(statement.value, seen)
        return None

    def _item_of(self, items: ast.expr, seen: frozenset[Variable] = frozenset()) -> Type | None:
        if isinstance(items, ast.List | ast.Tuple | ast.Set):
            kinds = [self.of(item, seen) for item in items.elts]
            return kinds[0] if len({kind and ast.unparse(kind) for kind in kinds}) == 1 else None
        if isinstance(items, ast.Call) and self._queries.called_paths(items) == ["builtins.range"]:
            return ast.Name("int")
        whole = self._resolved(self.of(items, seen))
        return next(_arguments(whole), None) if last_name(whole or items).lower() in _COLLECTIONS else None

    def signature(self, function: ast.Lambda, calls: list[ast.Call]) -> Signature:
        """By the type that its place asks for, or else by what its one call gives it."""
        expected = self._resolved(self._expected(function))
        listed = list(_arguments(expected)) if expected and last_name(expected) == "Callable" else []
        given: list[Type | None] = []
        if len(listed) == 2 and isinstance(listed[0], ast.List):
            given = [*listed[0].elts]
        elif len(calls) == 1 and not any(type(item) is ast.Starred for item in calls[0].args):
            given = [
                self._item_of(item.value) if isinstance(item, EachItem) else self.of(item) for item in calls[0].args
            ]
        return Signature(given[: len(positional(function))], listed[1] if len(listed) == 2 else self.of(function.body))

    def _expected(self, value: ast.AST) -> Type | None:
        above = parent(value)
        if isinstance(above, ast.AnnAssign):
            return above.annotation
        if isinstance(above, ast.Assign):
            return self.of(above.targets[0], frozenset()) if isinstance(above.targets[0], ast.Attribute) else None
        if isinstance(above, ast.Return):
            return getattr(scope_of(above).node, "returns", None)
        if isinstance(above, ast.IfExp | ast.BoolOp):
            return self._expected(above)
        if isinstance(above, ast.List | ast.Dict):
            whole = self._resolved(self._expected(above))
            return [None, *_arguments(whole)][-1]
        call = parent(above) if isinstance(above, ast.keyword) else above
        match self._queries.callees(call) if isinstance(call, ast.Call) else []:
            case [Target() as target] if isinstance(call, ast.Call):
                named = [
                    item for item in parameters(target.function.function) if item.arg == getattr(above, "arg", None)
                ]
                if value in call.args:
                    named = positional(target.function.function)[target.shift + call.args.index(value) :]
                return named[0].annotation if named else None
        return None

    def _resolved(self, kind: Type | None) -> Type | None:
        """Past an alias, and past the `None` of an optional type."""
        if (
            isinstance(kind, ast.Name)
            and hasattr(kind, "_variable")
            and len(bindings := variable_of(kind).bindings) == 1
        ):
            value = getattr(parent(bindings[0]), "value", None) if isinstance(bindings[0], ast.Name) else None
            return self._resolved(value) if isinstance(value, ast.Subscript | ast.BinOp) else kind
        options = (
            [kind.left, kind.right]
            if isinstance(kind, ast.BinOp)
            else list(_arguments(kind))
            if kind and last_name(kind) in _OPTIONAL
            else []
        )
        others = [option for option in options if not isinstance(option, ast.Constant)]
        return self._resolved(others[0]) if len(others) == 1 else kind


def _arguments(kind: Type | None) -> Iterator[Type]:
    if isinstance(kind, ast.Subscript):
        yield from kind.slice.elts if isinstance(kind.slice, ast.Tuple) else [kind.slice]


def _without_qualifier(kind: Type) -> Type | None:
    return next(_arguments(kind), None) if last_name(kind) in ("Final", "ClassVar") else kind


def _single(function: Scope) -> list[ast.arg]:
    """The annotation of `*args` or `**kwargs` is that of its items."""
    given = function.function.args
    return [item for item in parameters(function.function) if item not in (given.vararg, given.kwarg)]


def is_annotated(construct: ast.AST) -> bool:
    """Whether it, or the function around it, has annotations. At module level any function of the file counts.

    In a script without functions, a variable's annotation does."""
    functions = [scope.node for scope in own_scope(construct).chain() if isinstance(scope.node, Def)]
    if scope_of(construct).enclosing_function.kind == "module":
        functions += (node for node in module_of(construct).outer.definitions if isinstance(node, Def))
        if not functions:
            return declares_types(module_of(construct).tree)
    return any(node.returns or any(item.annotation for item in parameters(node)) for node in functions)
