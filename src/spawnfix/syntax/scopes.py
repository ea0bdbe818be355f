"""The scope resolver: which variable each name means, by Python's own rules."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from spawnfix.syntax.compact import compact
from spawnfix.syntax.index import CHILD_FIELDS, global_set_by
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Comprehension,
    Def,
    Function,
    call_of,
    decorator_names,
    end_of,
    own_scope,
    parameters,
    positional,
    start_of,
    statement_of,
)

if TYPE_CHECKING:
    from spawnfix.syntax.module import Module

_FRAME_READERS = frozenset({"super", "locals", "vars"})

Kind = Literal["module", "function", "class", "comprehension", "type parameters"]


class Variable:
    __slots__ = ("_bindings", "_has_all_bindings", "_has_all_loads", "_loads", "is_global", "name", "scope")

    def __init__(self, name: str, scope: Scope) -> None:
        self.name = name
        self.scope = scope
        self.is_global = scope.kind == "module"
        self._bindings: list[ast.AST] = []
        self._loads: list[ast.Name] = []
        self._has_all_bindings = self._has_all_loads = False

    @property
    def bindings(self) -> list[ast.AST]:
        """Names, parameters, definitions, import aliases, handlers and patterns; also `del x` and `globals()["x"]`."""
        if not self._has_all_bindings:
            self._has_all_bindings = True
            self._complete(Mention.GLOBAL, self._bindings)
        return self._bindings

    @property
    def loads(self) -> list[ast.Name]:
        """Those in its own module."""
        if not self._has_all_loads:
            self._has_all_loads = True
            self._complete(Mention.NAME, self._loads)
        return self._loads

    @property
    def spelling(self) -> str:
        """The name as the code writes it, which for a private one is not mangled."""
        private = self.name.removeprefix(f"_{self.scope.mangler}")
        return private if self.scope.mangle(private) == self.name else self.name

    def _complete(self, mention: Mention, nodes: list[Any]) -> None:
        if not self.is_global:
            self.scope.module.parse_body(self.scope.node)
            return
        unmangled = self.name[max(self.name.find("__", 1), 0) :] if self.name[:1] == "_" else self.name
        self.scope.module.parts_with(*map(mention.of, {self.name, unmangled}))
        # Bodies are parsed in any order. Top-level code comes first, as it runs first.
        nodes.sort(key=lambda node: (node._scope.enclosing_function.kind != "module", start_of(node)))


@dataclass(eq=False, slots=True)
class Part:
    """An outermost function's body, or all of a module that lies outside such bodies."""

    statements: list[ast.stmt]
    attributes: dict[str, list[ast.Attribute]] = field(default_factory=dict)
    definitions: list[ast.AST] = field(default_factory=list)
    imports: list[ast.alias] = field(default_factory=list)
    imports_by_name: dict[str, list[ast.alias]] = field(default_factory=dict)
    deferred: set[ast.AST] = field(default_factory=set)
    """The functions whose bodies are parts of their own."""


class Scope:
    def __init__(self, node: ast.AST, kind: Kind, outer: Scope | None, module: Module) -> None:
        self.node = node
        self.kind = kind
        self.outer = outer
        self.module = module
        self._variables: dict[str, Variable] = {}
        self.declared: dict[str, ast.Global | ast.Nonlocal] = {}
        self._returns: list[ast.expr] = []
        self._is_generator = False
        self._frame_readers: tuple[ast.Call, ...] = ()
        self.name: str = getattr(node, "name", "<lambda>")
        self.mangler: str = self.name.lstrip("_") if kind == "class" else outer.mangler if outer else ""
        self.enclosing_function: Scope = (
            outer.enclosing_function if outer and kind not in ("module", "function") else self
        )
        """The function or module that runs this scope's code: comprehensions and class bodies run in line."""

    @property
    def variables(self) -> dict[str, Variable]:
        """For a module, use `Module.bound_globals`: functions may bind more."""
        self.module.parse_body(self.node)
        return self._variables

    @cached_property
    def members(self) -> dict[str, Variable]:
        """The variables that a class's body binds."""
        return {name: variable for name, variable in self.variables.items() if variable.bindings}

    @cached_property
    def methods(self) -> tuple[Scope, ...]:
        bindings = (binding for variable in self.members.values() for binding in variable.bindings)
        return tuple(own_scope(binding) for binding in bindings if isinstance(binding, Def))

    @cached_property
    def class_methods(self) -> tuple[Scope, ...]:
        return tuple(method for method in self.methods if method.takes_class and method.receiver)

    @property
    def returns(self) -> list[ast.expr]:
        self.module.parse_body(self.node)
        return self._returns

    @property
    def is_generator(self) -> bool:
        self.module.parse_body(self.node)
        return self._is_generator

    @property
    def frame_readers(self) -> tuple[ast.Call, ...]:
        """Each `super()`, `locals()` and `vars()`: calls that read variables without naming them."""
        self.module.parse_body(self.node)
        return self._frame_readers

    @property
    def body(self) -> list[ast.stmt]:
        """Its statements. A lambda and a comprehension have none."""
        self.module.parse_body(self.node)
        return self.node.body if isinstance(self.node, Def | ast.ClassDef | ast.Module) else []

    @property
    def function(self) -> Function:
        assert isinstance(self.node, Function)
        return self.node

    @cached_property
    def owner(self) -> Scope | None:
        """The class of which this function is a method."""
        outer = self.outer.outer if self.outer and self.outer.kind == "type parameters" else self.outer
        return outer if outer and outer.kind == "class" and self.kind == "function" else None

    @cached_property
    def takes_class(self) -> bool:
        implicit = ("__new__", "__init_subclass__", "__class_getitem__")
        return self.name in implicit or "classmethod" in decorator_names(self.node)

    @cached_property
    def is_property(self) -> bool:
        return any(name.endswith("property") for name in decorator_names(self.node))

    @cached_property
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
        if name not in self._variables:
            self._variables[name] = Variable(name, self)
        return self._variables[name]

    def resolve(self, name: str) -> Variable:
        """Any name that no function or class binds is a variable of the module, perhaps one without bindings."""
        self.module.parse_body(self.node)
        return self._resolve(name)

    def _resolve(self, name: str) -> Variable:
        scope, sees_class = self, True
        while scope.outer:
            if scope.kind != "class" or sees_class:
                if scope.declared and isinstance(scope.declared.get(name), ast.Global):
                    return list(scope.chain())[-1].variable(name)
                if name in scope._variables:
                    return scope._variables[name]
            sees_class = sees_class and scope.kind == "type parameters"
            scope = scope.outer
        return scope.variable(name)


def is_private(name: str) -> bool:
    return name.startswith("__") and not name.endswith("__")


class Linker:
    """Gives each node its parent and scope, and each name its variable."""

    def __init__(self, top: Scope, defers: Callable[[Def], bool] = lambda function: False) -> None:
        """`defers` tells whether a function's body is only a placeholder."""
        self.top = top
        self.module = top.module
        self.defers = defers
        self.part = Part([])
        self.bindings: list[tuple[Scope, str, Any]] = []
        self.loads: list[Any] = []

    def link(self, statements: list[ast.stmt], above: ast.AST, scope: Scope) -> Part:
        self.part.statements = statements
        self._all(statements, above, scope)
        for owner, name, _ in self.bindings:
            if name not in owner.declared:
                owner.variable(name)
        for owner, name, node in self.bindings:
            node._variable = owner._resolve(name)
            if not (isinstance(node._parent, ast.AnnAssign) and node._parent.value is None):
                node._variable._bindings.append(node)
        resolved: dict[tuple[Scope, str], Variable] = {}
        for node in self.loads:
            key = (node._scope, node.id)
            variable = resolved.get(key) or resolved.setdefault(key, node._scope._resolve(node._scope.mangle(node.id)))
            if variable.scope.kind == "class" and not _bound_before(variable, node):
                variable = self.top.variable(variable.name)  # `x = x` in a class body reads the global
            node._variable = variable
            if node.id in _FRAME_READERS and (call := call_of(node)) and (node.id == "super" or not call.args):
                node._scope.enclosing_function._frame_readers += (call,)
            variable._loads.append(node)
        return self.part

    def _all(self, nodes: Iterable[Any], above: ast.AST, scope: Scope) -> None:
        for node in nodes:
            if type(node) in CHILD_FIELDS:
                self._visit(node, above, scope)

    def _bind(self, scope: Scope, name: str, node: ast.AST) -> None:
        self.bindings.append((scope, scope.mangle(name), node))

    def _visit(self, node: Any, above: ast.AST, scope: Scope) -> None:
        compact(node)
        node._parent = above
        node._scope = scope
        kind = type(node)
        if kind is ast.Name:
            if type(node.ctx) is ast.Load:
                self.loads.append(node)
            else:
                self._store(node, above, scope)
        elif kind is ast.Attribute:
            self.part.attributes.setdefault(node.attr, []).append(node)
            self._visit(node.value, node, scope)
        elif kind is not ast.Constant and (kind not in _SPECIAL or not self._special(node, scope)):
            for name in CHILD_FIELDS[kind]:
                child = getattr(node, name)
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
        if isinstance(node, (Function, ast.ClassDef)):
            self._definition(node, scope)
            return True
        if isinstance(node, Comprehension):
            self._comprehension(node, scope)
            return True
        if isinstance(node, ast.Return):
            scope._returns += filter(None, [node.value])
        elif isinstance(node, (ast.Yield, ast.YieldFrom)):
            scope.enclosing_function._is_generator = True
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            if scope.kind != "module":
                scope.declared.update(dict.fromkeys(map(scope.mangle, node.names), node))
        elif isinstance(node, ast.Subscript):
            if name := global_set_by(node):
                self.bindings.append((self.top, name, node))
        elif isinstance(node, ast.alias):
            self.part.imports.append(node)
            self.part.imports_by_name.setdefault(node.name, []).append(node)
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
        self.part.definitions.append(node)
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
                compact(parameter)
                parameter._parent, parameter._scope = node.args, inner
                self._bind(inner, parameter.arg, parameter)
                if parameter.annotation:
                    self._visit(parameter.annotation, parameter, header)
        if type(node) is ast.Lambda:
            inner._returns.append(node.body)
            self._visit(node.body, node, inner)
        elif inner.kind == "function" and self.defers(node):
            self.part.deferred.add(node)
        else:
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
        return end_of(statement if isinstance(statement, (ast.Assign, ast.AnnAssign)) else binding)

    return load in variable._bindings or any(bound_at(binding) <= start_of(load) for binding in variable._bindings)


_SPECIAL = frozenset(
    kind
    for kind in CHILD_FIELDS
    if issubclass(kind, Function | Comprehension | ast.ClassDef | ast.Return | ast.Yield | ast.YieldFrom | ast.alias)
    or kind.__name__ in ("Global", "Nonlocal", "ExceptHandler", "MatchAs", "MatchStar", "MatchMapping")
    or kind.__name__ in ("Subscript", "TypeAlias", "TypeVar", "ParamSpec", "TypeVarTuple")
)
