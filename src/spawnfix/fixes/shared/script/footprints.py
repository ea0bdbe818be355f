"""What running a statement reads and changes, through the project's functions too."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from spawnfix.analysis.queries import (
    ClassValue,
    Container,
    Instance,
    Library,
    ModuleValue,
    Queries,
    Target,
    Value,
    methods,
)
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    MUTATORS,
    Def,
    Definition,
    decorations,
    is_store,
    own_scope,
    parameters,
    parent,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

MAX_FUNCTIONS = 300
_CHANGES_RECEIVER = re.compile(r"(partial_)?fit|(add|set|update|register|build|load|put|insert)(_|$)|.*[^_]_$")
_ONLY_SHOWS = re.compile(
    r"(print|show|plot|save|dump|to_|write|log|display|head|tail|info|describe|summary|hist|debug|warn|error|exception"
    r"|critical|exit|close|flush|join|wait|acquire|release|start)"
)
_CHANGES_ARGUMENT = re.compile(r"shuffle|setattr|delattr|next|heap(push|pop|ify)|insort|copyto|fill_diagonal|.*[^_]_$")
_CALLS_ARGUMENT = {"map", "filter", "reduce", "starmap", "sorted", "sort", "min", "max", "apply", "applymap", "timeit"}
_SHARES_PARTS = re.compile(r"(get|setdefault|values|items|parameters|view|reshape|ravel|to)$|add_")


@dataclass
class Footprint:
    nodes: list[ast.AST]
    """All that is evaluated, in the statement and in the functions that it calls."""
    reads: dict[Variable, ast.AST] = field(default_factory=dict)
    changes: dict[Variable, ast.AST] = field(default_factory=dict)
    """The globals, of any module, that it rebinds or changes in place."""

    @property
    def calls(self) -> list[ast.Call]:
        return [node for node in self.nodes if isinstance(node, ast.Call)]


def evaluated(roots: Iterable[ast.AST]) -> list[ast.AST]:
    """These nodes and all below them, without the bodies of functions."""
    found = list(roots)
    for node in found:
        if isinstance(node, Def | ast.Lambda):
            header = [*node.args.defaults, *node.args.kw_defaults, getattr(node, "returns", None)]
            found += filter(None, [*header, *(parameter.annotation for parameter in parameters(node))])
            found += getattr(node, "decorator_list", ())
        else:
            found += (child for child in ast.iter_child_nodes(node) if hasattr(child, "_parent"))
    return found + [call for node in found for call in decorations(node)]


def body_of(function: Scope) -> list[ast.AST]:
    return evaluated(function.body or function.returns)


class Footprints:
    """For the top-level statements of one module."""

    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self._known: dict[ast.stmt, Footprint] = {}
        self._aliases = self._find_aliases(evaluated(module.tree.body))
        self._holders: dict[Value, list[Variable]] = defaultdict(list)
        for variable in module.bound_globals():
            for value in self._queries.held_by(variable) if len(variable.bindings) == 1 else ():
                if isinstance(value, Container | Instance):
                    self._holders[value].append(variable)
                if isinstance(value, Instance):
                    self._holders[ClassValue(value.cls)].append(variable)

    def of(self, statement: ast.stmt) -> Footprint:
        if statement not in self._known:
            nodes = self._with_callees(evaluated([statement]))
            reads = self._queries.parent_state.globals_read(nodes + self._run_implicitly(nodes))
            self._known[statement] = Footprint(nodes, reads, self._changes(nodes))
        return self._known[statement]

    def _with_callees(self, nodes: list[ast.AST]) -> list[ast.AST]:
        seen: set[Scope] = set()
        for node in nodes:
            for function in self._run_by(node) if isinstance(node, ast.Call) else ():
                if function not in seen and len(seen) < MAX_FUNCTIONS:
                    seen.add(function)
                    nodes += body_of(function)
        return nodes

    def _run_by(self, call: ast.Call) -> Iterator[Scope]:
        queries = self._queries
        called = [target.function for target in self._targets(call)]
        for value in queries.values(call.func):
            if isinstance(value, Instance):
                called += filter(None, [queries.classes.method(value.cls, "forward")])
        if not called and last_name(call.func) in _CALLS_ARGUMENT and not self._queries.sites(call):
            called = self._functions_given(call)
        for function in called:
            yield function
            yield from self.wrappers(function.node)

    def _functions_given(self, call: ast.Call) -> list[Scope]:
        given = [node for node in (*call.args, *(item.value for item in call.keywords)) if isinstance(node, ast.expr)]
        return [function for node in given for function in self._queries.functions(node)]

    def wrappers(self, definition: ast.AST) -> Iterator[Scope]:
        """The inner functions of its decorators, which run when it is called."""
        for decoration in decorations(definition):
            for target in self._targets(decoration):
                inner = self._queries.call_graph.nodes(target.function)
                yield from (own_scope(node) for node in inner if isinstance(node, Def | ast.Lambda))

    def _targets(self, call: ast.Call) -> list[Target]:
        return [callee for callee in self._queries.callees(call) if isinstance(callee, Target)]

    def _run_implicitly(self, nodes: list[ast.AST]) -> list[ast.AST]:
        """Code that may run with no call in sight: callbacks, and the operators and properties of new objects."""
        functions = [own_scope(node) for node in nodes if isinstance(node, ast.Lambda)]
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            if scope_of(call).enclosing_function.kind == "module":
                functions += self._functions_given(call)
            for value in self._queries.values(call.func):
                for cls in self._queries.classes.lineage(value.scope) if isinstance(value, ClassValue) else ():
                    functions += (method for method in methods(cls) if method.name[:2] == "__" or method.is_property)
        graph = self._queries.call_graph
        return [node for function in graph.closure(functions) for node in graph.nodes(function)]

    def _changes(self, nodes: list[ast.AST]) -> dict[Variable, ast.AST]:
        found: dict[Variable, ast.AST] = {}
        for node in nodes:
            if hasattr(node, "_variable") and (is_store(node) or not isinstance(node, ast.Name)):
                found.setdefault(variable_of(node), node)
        local_aliases = self._find_aliases(
            [node for node in nodes if scope_of(node).enclosing_function.kind == "function"]
        )
        pending = [
            (variable, node)
            for node in nodes
            for part in self._mutated(node)
            for variable in (*self._roots(part), *self._holding(part))
        ]
        passed = self._passed(nodes)
        seen: set[Variable] = set()
        for variable, node in pending:
            if variable not in seen:
                seen.add(variable)
                found.setdefault(variable, node)
                for table in (self._aliases, local_aliases, passed):
                    pending += ((other, node) for other in table.get(variable, ()))
        return {variable: node for variable, node in found.items() if variable.is_global}

    def _holding(self, part: ast.AST) -> list[Variable]:
        """The script's globals that are this very object, however they came by it, or an instance of this class."""
        is_global = all(variable.is_global for variable in self._roots(part))
        values = self._queries.values(part) if is_global else ()
        return [variable for value in values for variable in self._holders.get(value, ())]

    def _mutated(self, node: ast.AST) -> Iterator[ast.AST]:
        """The expressions whose object this node changes in place."""
        if isinstance(node, ast.Attribute | ast.Subscript) and is_store(node):
            yield node if self._is_module(node.value) else node.value
        elif isinstance(node, ast.AugAssign) and isinstance(node.value, ast.List | ast.Set | ast.Dict):
            yield node.target
        elif isinstance(node, ast.Call) and not self._targets(node) and not self._queries.sites(node):
            name = last_name(node.func)
            if isinstance(node.func, ast.Attribute) and not self._is_module(node.func.value):
                is_dropped = isinstance(parent(node), ast.Expr) and not _ONLY_SHOWS.match(name)
                if is_dropped or name in MUTATORS or _CHANGES_RECEIVER.match(name):
                    yield node.func.value
            if _CHANGES_ARGUMENT.fullmatch(name):
                yield from node.args[:1]
            yield from (keyword.value for keyword in node.keywords if keyword.arg in ("out", "namespace"))

    def _is_module(self, node: ast.AST) -> bool:
        """Or anything else that is a library's own, and not made by the program."""
        values = self._queries.values(node)
        return all(
            isinstance(value, ModuleValue) or (isinstance(value, Library) and "(" not in value.path) for value in values
        )

    def _roots(self, node: ast.AST) -> Iterator[Variable]:
        """The variables whose object this expression is, or is a part of."""
        if isinstance(node, ast.Name):
            variable = variable_of(node)
            if not variable.is_global:
                yield variable
            elif not self._is_module(node):
                yield from (variable, *self._queries.parent_state.globals_read([node]))
        elif isinstance(node, ast.Attribute):
            owners = [value for value in self._queries.values(node.value) if isinstance(value, ModuleValue)]
            for module in filter(None, (self._queries.imports.module_at(owner.stem) for owner in owners)):
                yield self._queries.exporter(module, node.attr) or module.global_variable(node.attr)
            yield from self._roots(node.value)
        elif isinstance(node, ast.Subscript | ast.Starred):
            yield from self._roots(node.value)
        elif isinstance(node, ast.Call):
            if last_name(node.func) in ("enumerate", "zip", "vars", "reversed", "sorted", "getattr"):
                yield from (variable for argument in node.args for variable in self._roots(argument))
            elif isinstance(node.func, ast.Attribute) and _SHARES_PARTS.match(node.func.attr):
                yield from self._roots(node.func.value)

    def _find_aliases(self, nodes: Collection[ast.AST]) -> dict[Variable, list[Variable]]:
        """For each variable, those that change along with its object."""
        found: dict[Variable, list[Variable]] = defaultdict(list)
        for node in nodes:
            if isinstance(node, ast.Assign):
                targets, value = node.targets, node.value
            elif isinstance(node, ast.For):
                targets, value = [node.target], node.iter
            else:
                continue
            names = [inner for inner in evaluated(targets) if isinstance(inner, ast.Name) and is_store(inner)]
            for variable in map(variable_of, names):
                found[variable] += self._roots(value)
                if len(targets) > 1:
                    found[variable] += map(variable_of, names)
                for part in _held(value):
                    found[variable_of(part)].append(variable)
        return found

    def _passed(self, nodes: list[ast.AST]) -> dict[Variable, list[Variable]]:
        """For each parameter, the variables whose objects these calls give it."""
        found: dict[Variable, list[Variable]] = defaultdict(list)
        for call in (node for node in nodes if isinstance(node, ast.Call)):
            for target in self._targets(call):
                named = parameters(target.function.function)
                pairs = list(zip(named[target.shift :], call.args, strict=False))
                pairs += [(item, given.value) for item in named for given in call.keywords if given.arg == item.arg]
                if target.receiver and named and getattr(target.receiver, "node", None) is not call:
                    pairs.append((named[0], call.func.value if isinstance(call.func, ast.Attribute) else call.func))
                for parameter, argument in pairs:
                    if not isinstance(argument, Definition):
                        found[variable_of(parameter)] += self._roots(argument)
        return found


def _held(value: ast.AST) -> Iterator[ast.Name]:
    """The names whose very objects this value is or keeps."""
    if isinstance(value, ast.Name):
        yield value
    elif isinstance(value, ast.List | ast.Tuple | ast.Dict):
        for part in value.values if isinstance(value, ast.Dict) else value.elts:
            yield from _held(part)
