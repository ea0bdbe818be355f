"""Works backwards from an expression to the functions, classes and objects that it may be. On demand, and memoised."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator

from spawnfix.analysis.arguments import Arguments
from spawnfix.analysis.attributes import Attributes
from spawnfix.analysis.calls import Calls
from spawnfix.analysis.classes import Hierarchy
from spawnfix.analysis.containers import Items
from spawnfix.analysis.control import reaches
from spawnfix.analysis.modules import Module
from spawnfix.analysis.nodes import (
    Comprehension,
    Function,
    constant,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
)
from spawnfix.analysis.program import Program
from spawnfix.analysis.references import References
from spawnfix.analysis.returns import Returns
from spawnfix.analysis.scopes import Variable
from spawnfix.analysis.values import (
    ClassValue,
    Constant,
    Container,
    Frame,
    FunctionValue,
    Library,
    ModuleValue,
    Unknown,
    Value,
    Values,
    frame_for,
)

MAX_VALUES = 48
MAX_NESTING = 36
MAX_STEPS = 3000
"""What one question may cost. Objects that wrap each other in many ways would need millions."""


def distinct(values: Iterable[Value]) -> Values:
    found = tuple(dict.fromkeys(values))
    if len(found) > MAX_VALUES:
        found = tuple(sorted(found, key=lambda value: isinstance(value, (Unknown, Constant)))[:MAX_VALUES])
    return found


class Evaluator:
    def __init__(self, program: Program) -> None:
        self.program = program
        self.catalog = program.catalog
        self.classes = Hierarchy(self)
        self.attributes = Attributes(self)
        self.items = Items(self)
        self.calls = Calls(self)
        self.arguments = Arguments(self)
        self.returns = Returns(self)
        self.references = References(self)
        self._known: dict[tuple[ast.AST, Frame | None], Values] = {}
        self._assigned: dict[tuple[ast.AST, Frame | None], Values] = {}
        self._exporters: dict[tuple[Module, str], Variable | None] = {}
        self._nesting = self._deadline = 0

    def values(self, node: ast.AST, frame: Frame | None = None) -> Values:
        if isinstance(node, ast.Name) and variable_of(node).is_global:
            frame = None
        key = (node, frame)
        if key not in self._known:
            meter = self.program.meter
            if not self._nesting:
                self._deadline = meter.steps + MAX_STEPS
            is_spent = self._nesting > MAX_NESTING or meter.steps > self._deadline
            if is_spent and not isinstance(node, (ast.Name, ast.Attribute)):
                return (Unknown(node, frame),)
            self._known[key] = ()  # what a cycle sees
            self._nesting += 1
            meter.steps += 1
            try:
                self._known[key] = distinct(self._evaluate(node, frame)) or (Unknown(node, frame),)
            finally:
                self._nesting -= 1
        return self._known[key]

    def paths(self, node: ast.AST, frame: Frame | None = None) -> list[str]:
        """The access paths of the library objects that this expression may be."""
        return [value.path for value in self.values(node, frame) if isinstance(value, Library)]

    def _evaluate(self, node: ast.AST, frame: Frame | None) -> Iterable[Value]:
        if isinstance(node, ast.Name):
            return self.variable(variable_of(node), frame, node)
        if isinstance(node, ast.Attribute):
            return self.attributes.of(self.values(node.value, frame), node.attr)
        if isinstance(node, ast.Call):
            return self.returns.of(node, frame)
        if isinstance(node, ast.Constant):
            return (Constant(node.value),)
        if isinstance(node, Function):
            return (FunctionValue(own_scope(node), frame),)
        if isinstance(node, ast.ClassDef):
            return (ClassValue(own_scope(node)),)
        if isinstance(node, ast.Subscript):
            whole = self.values(node.value, frame)
            return whole if isinstance(node.slice, ast.Slice) else self.items.of(whole, constant(node.slice))
        if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict | Comprehension):
            return (Container(node, frame),)
        if isinstance(node, ast.IfExp):
            return self.values(node.body, frame) + self.values(node.orelse, frame)
        if isinstance(node, ast.BoolOp):
            return (value for option in node.values for value in self.values(option, frame))
        if isinstance(node, (ast.NamedExpr, ast.Await)):
            return self.values(node.value, frame)
        if isinstance(node, ast.BinOp) and isinstance(node.op, (ast.Add, ast.BitOr)):
            sides = self.values(node.left, frame) + self.values(node.right, frame)
            return (value for value in sides if isinstance(value, Container))
        return ()

    def variable(self, variable: Variable, frame: Frame | None = None, load: ast.AST | None = None) -> Iterator[Value]:
        if variable.is_global:
            module = variable.scope.module
            exporter = self.exporter(module, variable.name)
            if not exporter:
                yield from self._unbound(module, variable.name)
                return
            variable = exporter
        frame = frame_for(variable.scope, frame)
        for binding in list(variable.bindings):
            if not load or module_of(load) is not variable.scope.module or reaches(variable, binding, load):
                yield from self.assigned(binding, frame)

    def exporter(self, module: Module, name: str) -> Variable | None:
        """The bound global that this name means in a module: its own, or one that a star import brings."""
        key = (module, name)
        if key not in self._exporters:
            self._exporters[key] = None
            variable = module.global_variable(name)
            if variable.bindings:
                self._exporters[key] = variable
            elif not name.startswith("_"):
                stems = (self.program.imported_stem(alias) for alias in reversed(module.imports) if alias.name == "*")
                sources = [source for stem in stems if stem and (source := self.program.module_at(stem))]
                self._exporters[key] = next(filter(None, (self.exporter(source, name) for source in sources)), None)
        return self._exporters[key]

    def _unbound(self, module: Module, name: str) -> Iterator[Value]:
        if hasattr(builtins, name):
            yield Library("builtins." + name)
            return
        for alias in module.imports:
            if alias.name == "*" and not self.program.imported_stem(alias):
                path = self.catalog.resolve(f"{getattr(parent(alias), 'module', '')}.{name}")
                if self.catalog.knows(path):
                    yield Library(path)

    def assigned(self, target: ast.AST, frame: Frame | None) -> Values:
        """What a binding, or any other target of an assignment, is given."""
        key = (target, frame)
        if key not in self._assigned:
            self._assigned[key] = ()
            self._assigned[key] = distinct(self._assign(target, frame)) or (Unknown(target, frame),)
        return self._assigned[key]

    def _assign(self, target: ast.AST, frame: Frame | None) -> Iterable[Value]:
        above = parent(target)
        if isinstance(target, ast.arg):
            return self.arguments.parameter(target, frame)
        if isinstance(target, ast.alias):
            return self._imported(target)
        if isinstance(target, Function | ast.ClassDef):
            return self.values(target, frame)  # Most decorators hand on the function or something that calls it.
        if isinstance(above, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and above.value:
            return self.values(above.value, frame)
        if isinstance(above, ast.AugAssign) and isinstance(target, ast.Name):
            before = self.variable(variable_of(target), frame, target)
            return (value for value in (*before, *self.values(above.value, frame)) if isinstance(value, Container))
        if isinstance(above, ast.withitem):
            return self.returns.entered(above.context_expr, frame)
        if isinstance(above, (ast.For, ast.comprehension)):
            return self.items.iterated(above.iter, frame)
        if isinstance(above, (ast.Tuple, ast.List)) and isinstance(target, ast.expr):
            starred = any(isinstance(element, ast.Starred) for element in above.elts)
            loop = parent(above)
            if isinstance(loop, (ast.For, ast.comprehension)) and isinstance(loop.iter, ast.Call):
                paired = self.items.paired(loop.iter, above.elts.index(target), frame)
                if paired is not None:
                    return paired
            return self.items.of(self.assigned(above, frame), None if starred else above.elts.index(target))
        return ()

    def _imported(self, alias: ast.alias) -> Iterable[Value]:
        statement = parent(alias)
        if isinstance(statement, ast.ImportFrom):
            if stem := self.program.imported_stem(alias):
                return self.attributes.of([ModuleValue(stem)], alias.name)
            return () if statement.level else [Library(self.catalog.resolve(f"{statement.module}.{alias.name}"))]
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        stem = self.program.find(dotted, scope_of(alias).module)
        return [ModuleValue(stem) if stem else Library(self.catalog.resolve(dotted))]
