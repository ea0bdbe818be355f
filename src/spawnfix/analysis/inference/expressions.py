"""Works backwards from an expression to the functions, classes and objects that it may be. On demand, and memoised."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator, Sequence

from spawnfix.analysis import limits
from spawnfix.analysis.imports import Imports
from spawnfix.analysis.inference.arguments import Arguments
from spawnfix.analysis.inference.attributes import Attributes
from spawnfix.analysis.inference.calls import Calls
from spawnfix.analysis.inference.classes import Hierarchy
from spawnfix.analysis.inference.containers import MAPPINGS, SEQUENCES, Items
from spawnfix.analysis.inference.operators import Operators
from spawnfix.analysis.inference.references import References
from spawnfix.analysis.inference.returns import Returns
from spawnfix.analysis.inference.solver import Solver
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    Constant,
    Container,
    FunctionValue,
    Instance,
    Library,
    ModuleValue,
    Unknown,
    Value,
    Values,
    context_for,
    in_any_context,
)
from spawnfix.analysis.program import Program
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Comprehension,
    Function,
    children,
    constant,
    is_literal,
    module_of,
    own_scope,
    parent,
    scope_of,
    start_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

_JOINS = (ast.Add, ast.BitOr)


class Inference:
    def __init__(self, program: Program, below: Inference | None = None) -> None:
        """`below` finds the callers of functions. Without it, a parameter is what its annotation says, or unknown."""
        self.program = program
        self.catalog = program.catalog
        self.ledger = program.ledger
        self.imports: Imports = below.imports if below else Imports(program)
        self.below = below.references if below else None
        self.ask = Solver(program.ledger).ask
        self.classes = Hierarchy(self)
        self.attributes = Attributes(self)
        self.items = Items(self)
        self.calls: Calls = Calls(self, below.calls if below else None)
        self.arguments = Arguments(self)
        self.returns = Returns(self)
        self.operators: Operators = Operators(self, below.operators if below else None)
        self.references: References = References(self)
        self._exporters: dict[tuple[Module, str], Variable | None] = below._exporters if below else {}

    @classmethod
    def of(cls, program: Program) -> Inference:
        """To find a method's callers, one must infer receivers, and to infer a parameter, one must find callers.

        Three layers break that circle, each taking its callers from the one below. The middle one finds the calls on
        `self` and on objects made nearby, and the top one also those on objects that were passed in.
        """
        return cls(program, cls(program, cls(program)))

    def values(self, node: ast.AST, context: CallContext | None = None) -> Values:
        """Empty only within a question that was cut short, or in the middle of a cycle."""
        if type(node) is ast.Constant:
            return (Constant(node.value),)
        if context and isinstance(node, ast.Name) and variable_of(node).is_global:
            context = None
        return self.ask(node, self._values, node, context)

    def _values(self, node: ast.AST, context: CallContext | None) -> Values:
        return self.bounded(self._evaluate(node, context), node, context) or (Unknown(node, context),)

    def bounded(self, values: Iterable[Value], place: ast.AST, context: CallContext | None = None) -> Values:
        """The same values, or fewer that stand for them all, or else the first of them and a gap."""
        if type(values) is tuple:  # A single value, or another question's answer.
            return values
        found = tuple(values)
        if len(found) < 2 or len(found := tuple(dict.fromkeys(found))) <= limits.VALUES_IN_CONTEXT.most:
            return found
        # Literals and unknowns lead nowhere, so one unknown can stand for them all.
        known = [value for value in found if not isinstance(value, (Unknown, Constant))]
        rest = [Unknown(place, context)] if len(known) < len(found) else []
        merged = dict.fromkeys(map(in_any_context, known))
        if len(merged) > limits.VALUES.most:  # Any instance of a class stands for those that each line makes.
            merged = dict.fromkeys(Instance(value.cls) if isinstance(value, Instance) else value for value in merged)
        if len(merged) > limits.VALUES.most:
            merged, rest = dict.fromkeys(self._without_data(merged)), [Unknown(place, context)]
        return (*self.ledger.capped(limits.VALUES, merged, place), *rest)

    def _without_data(self, values: Iterable[Value]) -> Iterator[Value]:
        """Less the rows of a literal table, and all but one of a library's results that keep and start nothing."""
        paths = set()
        for value in values:
            if isinstance(value, Library) and not self.catalog.knows(value.path.partition("()")[0]):
                yield from () if value.path in paths else [value]
                paths.add(value.path)
            elif not (isinstance(value, Container) and _is_written_out(value.node)):
                yield value

    def paths(self, node: ast.AST, context: CallContext | None = None) -> list[str]:
        """The access paths of the library objects that this expression may be."""
        return [value.path for value in self.values(node, context) if isinstance(value, Library)]

    def _evaluate(self, node: ast.AST, context: CallContext | None) -> Iterable[Value]:
        if isinstance(node, ast.Name):
            return self.variable(variable_of(node), context, node)
        if isinstance(node, ast.Attribute):
            return self.attributes.of(self.values(node.value, context), scope_of(node).mangle(node.attr), node)
        if isinstance(node, ast.Call):
            return self.returns.of(node, context)
        if isinstance(node, Function):
            return (FunctionValue(own_scope(node), context),)
        if isinstance(node, ast.ClassDef):
            return (ClassValue(own_scope(node)),)
        if isinstance(node, ast.Subscript):
            return self._subscript(node, context)
        if isinstance(node, (ast.List, ast.Tuple, ast.Set, ast.Dict, Comprehension)):
            return (Container(node, context),)
        if isinstance(node, ast.IfExp):
            return [*self.values(node.body, context), *self.values(node.orelse, context)]
        if isinstance(node, ast.BoolOp):
            return (value for option in node.values for value in self.values(option, context))
        if isinstance(node, (ast.NamedExpr, ast.Await)):
            return self.values(node.value, context)
        if isinstance(node, ast.BinOp | ast.UnaryOp | ast.Compare):
            return [*self._containers(node, context), *self.operators.results(node, context)]
        return ()

    def _subscript(self, node: ast.Subscript, context: CallContext | None) -> Iterable[Value]:
        whole = self.values(node.value, context)
        if whole == (Library("sys.modules"),) and getattr(node.slice, "id", "") == "__name__":
            return (ModuleValue(self.imports.stem(module_of(node))),)
        if len(whole) == 1 and isinstance(cls := whole[0], ClassValue) and self.classes.is_enum(cls.scope):
            return (Instance(cls.scope),)
        if isinstance(node.slice, ast.Slice) or all(map(self._is_generic, whole)):
            return whole
        return self.items.of(whole, constant(node.slice))

    def _is_generic(self, value: Value) -> bool:
        """Whether it is a class that a subscript only gives the types of its contents, as in `Box[int]`."""
        if isinstance(value, ClassValue):
            is_table = any(self.classes.member(each, "__getitem__") for each in self.classes.metaclasses(value.scope))
            is_own = self.classes.is_enum(value.scope) or self.classes.member(value.scope, "__class_getitem__")
            return not (is_table or is_own)
        return isinstance(value, Library) and (value.path in MAPPINGS or value.path in SEQUENCES)

    def _containers(self, node: ast.AST, context: CallContext | None) -> Iterable[Value]:
        """Those whose items the result of an operator has."""
        if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Mult):  # as in `[None] * size`
            return (Container(side, context) for side in (node.left, node.right) if isinstance(side, ast.List))
        if isinstance(node, ast.BinOp) and isinstance(node.op, _JOINS):
            found = (value for operand in _operands(node) for value in self.values(operand, context))
            return [value for value in found if isinstance(value, Container)]
        return ()

    def variable(
        self, variable: Variable, context: CallContext | None = None, load: ast.AST | None = None
    ) -> Sequence[Value]:
        if variable.is_global:
            module = variable.scope.module
            exporter = self.exporter(module, variable.name)
            if not exporter:
                return list(self._unbound(module, variable.name))
            variable = exporter
        context = context_for(variable.scope, context)
        bindings = variable.bindings
        if len(bindings) > 1 and load and module_of(load) is variable.scope.module:
            bindings = [binding for binding in bindings if reaches(variable, binding, load)]
        if variable.is_global and variable.scope.module.star_imports:
            bindings = [*bindings, *self._overriding(variable)]
        if len(bindings) == 1:
            return self.assigned(bindings[0], context)
        return [value for binding in bindings for value in self.assigned(binding, context)]

    def _overriding(self, variable: Variable) -> Iterator[ast.AST]:
        """The bindings that a later star import puts in its place, as `from local_settings import *` does."""
        first, module = variable.bindings[0], variable.scope.module
        is_replaceable = isinstance(first, ast.Name) and not variable.name.startswith("_")
        for alias in module.star_imports if is_replaceable else ():
            source = self.imports.imported_module(alias) if start_of(alias) > start_of(first) else None
            if source and (other := self._find_exporter(source, variable.name, {module})):
                yield from other.bindings

    def exporter(self, module: Module, name: str) -> Variable | None:
        """The bound global that this name means in a module: its own, or one that a star import brings."""
        key = (module, name)
        if key not in self._exporters:
            self._exporters[key] = self._find_exporter(module, name, set())
        return self._exporters[key]

    def _find_exporter(self, module: Module, name: str, seen: set[Module]) -> Variable | None:
        seen.add(module)
        # A package may bring in a thousand files by star imports, and only one of them has to be parsed.
        may_bind = len(seen) == 1 or module.mentions(Mention.NAME.of(name))
        if may_bind and (variable := module.global_variable(name)).bindings:
            # A package's file may take the name from the package, which then has it from another of its files.
            aliases = [binding for binding in variable.bindings if isinstance(binding, ast.alias) and len(seen) > 1]
            stems = (self.imports.imported_stem(alias) for alias in aliases if alias.name == name)
            if not any(stem and self.imports.module_at(stem) in seen - {module} for stem in stems):
                return variable
        for alias in () if name.startswith("_") else reversed(module.star_imports):
            stem = self.imports.imported_stem(alias)
            source = self.imports.module_at(stem) if stem else None
            if source and source not in seen and (found := self._find_exporter(source, name, seen)):
                return found
        return None

    def _unbound(self, module: Module, name: str) -> Iterator[Value]:
        if hasattr(builtins, name):
            yield Library("builtins." + name)
            return
        for alias in module.star_imports:
            if not self.imports.imported_stem(alias):
                path = self.catalog.resolve(f"{getattr(parent(alias), 'module', '')}.{name}")
                if self.catalog.knows(path):
                    yield Library(path)

    def assigned(self, target: ast.AST, context: CallContext | None) -> Values:
        """What a binding, or any other target of an assignment, is given."""
        return self.ask(target, self._assigned, target, context)

    def _assigned(self, target: ast.AST, context: CallContext | None) -> Values:
        return self.bounded(self._assign(target, context), target, context) or (Unknown(target, context),)

    def _assign(self, target: ast.AST, context: CallContext | None) -> Iterable[Value]:
        above = parent(target)
        if isinstance(target, ast.arg):
            return self.arguments.parameter(target, context)
        if isinstance(target, ast.alias):
            return self._imported(target)
        if isinstance(target, (Function, ast.ClassDef)):
            return self.values(target, context)  # Most decorators hand on the function or something that calls it.
        if isinstance(above, (ast.Assign, ast.AnnAssign, ast.NamedExpr)) and above.value:
            return self.values(above.value, context)
        if isinstance(above, ast.AugAssign) and isinstance(target, ast.Name):
            before = self.variable(variable_of(target), context, target)
            joined = (value for value in (*before, *self.values(above.value, context)) if isinstance(value, Container))
            return [*joined, *self.operators.results(above, context)]
        if isinstance(above, ast.withitem):
            return self.returns.entered(above.context_expr, context)
        if isinstance(above, (ast.For, ast.comprehension)):
            return self.items.iterated(above.iter, context)
        if isinstance(above, (ast.Tuple, ast.List)) and isinstance(target, ast.expr):
            starred = any(isinstance(element, ast.Starred) for element in above.elts)
            loop = parent(above)
            if isinstance(loop, (ast.For, ast.comprehension)) and isinstance(loop.iter, ast.Call):
                paired = self.items.paired(loop.iter, above.elts.index(target), context)
                if paired is not None:
                    return paired
            return self.items.of(self.assigned(above, context), None if starred else above.elts.index(target))
        return ()

    def _imported(self, alias: ast.alias) -> Iterable[Value]:
        statement = parent(alias)
        if isinstance(statement, ast.ImportFrom):
            if stem := self.imports.imported_stem(alias):
                return self.attributes.of([ModuleValue(stem)], alias.name, alias)
            return () if statement.level else [Library(self.catalog.resolve(f"{statement.module}.{alias.name}"))]
        dotted = alias.name if alias.asname else alias.name.partition(".")[0]
        stem = self.imports.find(dotted, scope_of(alias).module)
        return [ModuleValue(stem) if stem else Library(self.catalog.resolve(dotted))]


def _is_written_out(node: ast.AST) -> bool:
    """Whether it is a literal, or a display of such. An empty display is there to be filled."""
    if isinstance(node, ast.List | ast.Tuple | ast.Set | ast.Dict):
        parts = children(node)
        return bool(parts) and all(map(_is_written_out, parts))
    return is_literal(node)


def _operands(chain: ast.expr) -> list[ast.expr]:
    """Those of `a + b + c`, in order. It nests to the left, and a long one would reach the limit on depth."""
    rights = []
    while isinstance(chain, ast.BinOp) and isinstance(chain.op, _JOINS):
        rights.append(chain.right)
        chain = chain.left
    return [chain, *reversed(rights)]
