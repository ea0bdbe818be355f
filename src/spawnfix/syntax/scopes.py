"""The scope resolver: which variable each name means, by Python's own rules."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, Literal

from spawnfix.syntax.index import CHILD_FIELDS, global_set_by
from spawnfix.syntax.nodes import (
    Comprehension,
    Def,
    Function,
    decorator_names,
    end_of,
    parameters,
    positional,
    start_of,
    statement_of,
)

if TYPE_CHECKING:
    from spawnfix.syntax.module import Module

Kind = Literal["module", "function", "class", "comprehension", "type parameters"]


class Variable:
    """`bindings` holds names, parameters, definitions, import aliases, handlers and patterns.

    `del x` is one too, and so is the target of `globals()["x"] = ...`.
    """

    __slots__ = ("bindings", "loads", "name", "scope")

    def __init__(self, name: str, scope: Scope) -> None:
        self.name = name
        self.scope = scope
        self.bindings: list[ast.AST] = []
        self.loads: list[ast.Name] = []

    @property
    def is_global(self) -> bool:
        return self.scope.kind == "module"


class Scope:
    def __init__(self, node: ast.AST, kind: Kind, outer: Scope | None, module: Module) -> None:
        self.node = node
        self.kind = kind
        self.outer = outer
        self.module = module
        self.variables: dict[str, Variable] = {}
        self.declared: dict[str, ast.Global | ast.Nonlocal] = {}
        self.returns: list[ast.expr] = []
        self.is_generator = False
        self.name: str = getattr(node, "name", "<lambda>")
        self.mangler: str = self.name.lstrip("_") if kind == "class" else outer.mangler if outer else ""
        self.enclosing_function: Scope = (
            outer.enclosing_function if outer and kind not in ("module", "function") else self
        )
        """The function or module that runs this scope's code: comprehensions and class bodies run in line."""

    @property
    def function(self) -> Function:
        assert isinstance(self.node, Function)
        return self.node

    @property
    def owner(self) -> Scope | None:
        """The class of which this function is a method."""
        outer = self.outer.outer if self.outer and self.outer.kind == "type parameters" else self.outer
        return outer if outer and outer.kind == "class" and self.kind == "function" else None

    @property
    def takes_class(self) -> bool:
        implicit = ("__new__", "__init_subclass__", "__class_getitem__")
        return self.name in implicit or "classmethod" in decorator_names(self.node)

    @property
    def is_property(self) -> bool:
        return any(name.endswith("property") for name in decorator_names(self.node))

    @property
    def receiver(self) -> ast.arg | None:
        """A method's `self` or `cls`."""
        if not self.owner or not isinstance(self.node, Def) or "staticmethod" in decorator_names(self.node):
            return None
        return next(iter(positional(self.node)), None)

    def chain(self) -> Iterator[Scope]:
        scope: Scope | None = self
        while scope:
            yield scope
            scope = scope.outer

    def mangle(self, name: str) -> str:
        return f"_{self.mangler}{name}" if name[:2] == "__" and self.mangler and is_private(name) else name

    def variable(self, name: str) -> Variable:
        if name not in self.variables:
            self.variables[name] = Variable(name, self)
        return self.variables[name]

    def resolve(self, name: str) -> Variable:
        """Any name that no function or class binds is a variable of the module, perhaps one without bindings."""
        scope, sees_class = self, True
        while scope.outer:
            if scope.kind != "class" or sees_class:
                if scope.declared and isinstance(scope.declared.get(name), ast.Global):
                    return self.module.scope.variable(name)
                if name in scope.variables:
                    return scope.variables[name]
            sees_class = sees_class and scope.kind == "type parameters"
            scope = scope.outer
        return scope.variables.get(name) or scope.variable(name)


def is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


class Linker:
    """Gives each node its parent and scope, and each name its variable."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.bindings: list[tuple[Scope, str, Any]] = []
        self.loads: list[Any] = []

    def link(self, nodes: Iterable[ast.AST], above: ast.AST, scope: Scope) -> None:
        self._all(nodes, above, scope)
        for owner, name, _ in self.bindings:
            if name not in owner.declared:
                owner.variable(name)
        for owner, name, node in self.bindings:
            node._variable = owner.resolve(name)
            if not (isinstance(node._parent, ast.AnnAssign) and node._parent.value is None):
                node._variable.bindings.append(node)
        resolved: dict[tuple[Scope, str], Variable] = {}
        for node in self.loads:
            key = (node._scope, node.id)
            variable = resolved.get(key) or resolved.setdefault(key, node._scope.resolve(node._scope.mangle(node.id)))
            if variable.scope.kind == "class" and not _bound_before(variable, node):
                variable = self.module.scope.variable(variable.name)  # `x = x` in a class body reads the global
            node._variable = variable
            variable.loads.append(node)

    def _all(self, nodes: Iterable[Any], above: ast.AST, scope: Scope) -> None:
        for node in nodes:
            if type(node) in CHILD_FIELDS:
                self._visit(node, above, scope)

    def _bind(self, scope: Scope, name: str, node: ast.AST) -> None:
        self.bindings.append((scope, scope.mangle(name), node))

    def _visit(self, node: Any, above: ast.AST, scope: Scope) -> None:
        node._parent = above
        node._scope = scope
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self.loads.append(node)
            else:
                self._store(node, above, scope)
        elif kind is ast.Attribute:
            self.module.attributes.setdefault(node.attr, []).append(node)
            self._visit(node.value, node, scope)
        elif kind is not ast.Constant and (kind not in _SPECIAL or not self._special(node, scope)):
            for field in CHILD_FIELDS[kind]:
                child = getattr(node, field)
                if type(child) is list:
                    for item in child:
                        if type(item) in CHILD_FIELDS:
                            self._visit(item, node, scope)
                elif type(child) in CHILD_FIELDS:
                    self._visit(child, node, scope)

    def _store(self, name: ast.Name, above: ast.AST, scope: Scope) -> None:
        if isinstance(above, ast.AugAssign):
            self.loads.append(name)
        while isinstance(above, ast.NamedExpr) and scope.kind == "comprehension" and scope.outer:
            scope = scope.outer
        self._bind(scope, name.id, name)

    def _special(self, node: Any, scope: Scope) -> bool:
        """Handle a node that binds or opens a scope; true if its children are done too."""
        if isinstance(node, Function | ast.ClassDef):
            self._definition(node, scope)
            return True
        if isinstance(node, Comprehension):
            self._comprehension(node, scope)
            return True
        if isinstance(node, ast.Return):
            scope.returns += filter(None, [node.value])
        elif isinstance(node, (ast.Yield, ast.YieldFrom)):
            scope.enclosing_function.is_generator = True
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            if scope.kind != "module":
                scope.declared.update(dict.fromkeys(map(scope.mangle, node.names), node))
        elif isinstance(node, ast.Subscript):
            if name := global_set_by(node):
                self.bindings.append((self.module.scope, name, node))
        elif isinstance(node, ast.alias):
            self.module.imports.append(node)
            if node.name != "*":
                self._bind(scope, node.asname or node.name.partition(".")[0], node)
        elif type(node).__name__ == "TypeAlias":
            self._visit(node.name, node, scope)
            self._visit(node.value, node, self._type_parameters(node, scope))
            return True
        elif name := getattr(node, "name", None) or getattr(node, "rest", None):
            self._bind(scope, name, node)
        return False

    def _type_parameters(self, node: Any, scope: Scope) -> Scope:
        if not getattr(node, "type_params", None):
            return scope
        inner = Scope(node, "type parameters", scope, self.module)
        self._all(node.type_params, node, inner)
        return inner

    def _definition(self, node: Any, scope: Scope) -> None:
        self.module.definitions.append(node)
        if type(node) is not ast.Lambda:
            self._bind(scope, node.name, node)
            self._decorators(node, scope)
        header = self._type_parameters(node, scope)
        inner = node._own = Scope(node, "class" if type(node) is ast.ClassDef else "function", header, self.module)
        if inner.kind == "class":
            self._all(node.bases + node.keywords, node, header)
        else:
            node.args._parent, node.args._scope = node, scope
            self._all(node.args.defaults + node.args.kw_defaults, node.args, scope)
            self._all([getattr(node, "returns", None)], node, header)
            parameter: Any
            for parameter in parameters(node):
                parameter._parent, parameter._scope = node.args, inner
                self._bind(inner, parameter.arg, parameter)
                if parameter.annotation:
                    self._visit(parameter.annotation, parameter, header)
        if type(node) is ast.Lambda:
            inner.returns.append(node.body)
            self._visit(node.body, node, inner)
        elif not self.module.defers(node):
            self._all(node.body, node, inner)

    def _decorators(self, node: Any, scope: Scope) -> None:
        """Link `@a @b def f` as the calls `a(b(f))`, so that flow treats decorators as it does any call."""
        if not node.decorator_list:
            return
        node._decorations = []
        argument = node
        for decorator in reversed(node.decorator_list):
            call: Any = ast.copy_location(ast.Call(decorator, [argument], []), decorator)
            call._parent, call._scope = node, scope
            if argument is not node:
                argument._parent = call
            self._visit(decorator, call, scope)
            node._decorations.append(call)
            argument = call

    def _comprehension(self, node: Any, scope: Scope) -> None:
        inner = node._own = Scope(node, "comprehension", scope, self.module)
        for clause in node.generators:
            clause._parent, clause._scope = node, inner
            self._visit(clause.iter, clause, scope if clause is node.generators[0] else inner)
            self._all([clause.target, *clause.ifs], clause, inner)
        self._all([node.key, node.value] if type(node) is ast.DictComp else [node.elt], node, inner)


def _bound_before(variable: Variable, load: ast.Name) -> bool:
    def bound_at(binding: ast.AST) -> tuple[int, int]:
        statement = statement_of(binding)
        return end_of(statement if isinstance(statement, ast.Assign | ast.AnnAssign) else binding)

    return load in variable.bindings or any(bound_at(binding) <= start_of(load) for binding in variable.bindings)


_SPECIAL = frozenset(
    kind
    for kind in CHILD_FIELDS
    if issubclass(kind, Function | Comprehension | ast.ClassDef | ast.Return | ast.Yield | ast.YieldFrom | ast.alias)
    or kind.__name__ in ("Global", "Nonlocal", "ExceptHandler", "MatchAs", "MatchStar", "MatchMapping")
    or kind.__name__ in ("Subscript", "TypeAlias", "TypeVar", "ParamSpec", "TypeVarTuple")
)
