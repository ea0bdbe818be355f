"""A script's top-level statements: which a worker may repeat, and what each depends on."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Container, Iterable, Iterator
from functools import cache

from spawnfix.analysis.queries import (
    Callees,
    ClassValue,
    ModuleValue,
    Obstacle,
    Queries,
    ReadWriteSet,
    evaluated,
    library_of,
    overlap,
)
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    ancestors,
    brief,
    is_guard,
    is_within,
    module_of,
    own_scope,
    parent,
    root_of,
    scope_of,
    statement_of,
    value_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

SETTINGS = (Does.SETUP, Does.LOGGING, Does.SETS)
"""What a worker repeats on purpose."""
_NAMESPACES = {"builtins.globals", "builtins.locals", "builtins.vars", "builtins.dir"}
_HARMLESS_IN_DEFINITIONS = (Does.PURE, Does.CONSTANT, Does.READS, Does.LOCAL, *SETTINGS)


class BackwardSlice:
    """Statements are known by their index in the module's body."""

    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self._effects = queries.effects
        self.module = module
        self.body = module.tree.body
        self.cut: set[int] = set()
        """The statements that could not be followed to their end. They are never repeated, and no data passes them."""
        self.sets = [self._read_write_set(index) for index in range(len(self.body))]
        self.changers: dict[Variable, list[int]] = defaultdict(list)
        for index, touched in enumerate(self.sets):
            for variable in touched.changes:
                self.changers[variable].append(index)
        self.dependencies_of = cache(lambda index: sorted(set(self._dependencies(index))))
        self.obstacle = cache(self._obstacle)
        self._classes_changed = cache(self._find_classes_changed)
        self._libraries_set = cache(self._set_by)

    def _read_write_set(self, index: int) -> ReadWriteSet:
        with self._queries.gaps() as gaps:
            found = self._effects.of(self.body[index])
        if gaps and not is_declaration(self.body[index]):
            self.cut.add(index)
            return found
        return self._effects.of(self.body[index])

    def callees(self, call: ast.Call) -> Callees:
        """For a call in one of the `sets`, whose gaps are accounted for."""
        with self._queries.gaps():
            return self._effects.callees(call)

    def closure(self, indexes: Iterable[int]) -> set[int]:
        pending = list(indexes)
        found = set(pending)
        for index in pending:
            pending += (new := [other for other in self.dependencies_of(index) if other not in found])
            found.update(new)
        return found

    def sources(self, variable: Variable, before: int) -> Iterator[int]:
        """The statements that make the value which the variable has when this one starts."""
        for index in reversed(self.changers[variable]):
            if index < before:
                yield index
                if any(_replaces(self.body[index], binding) for binding in variable.bindings):
                    return

    def _dependencies(self, index: int) -> Iterator[int]:
        for variable in self._reads(index):
            if not self._is_set_within(variable, index):
                yield from self.sources(variable, index)
        touched = self.sets[index]
        used = {library_of(path) for call in touched.calls for path in self.callees(call).paths}
        used.update(library_of(path) for node in touched.library_reads for path in self._queries.paths(node))
        if is_declaration(self.body[index]):  # An installed library's decorators and fields are made for import.
            used &= sys.stdlib_module_names
        if used:
            yield from (earlier for earlier in range(index) if not used.isdisjoint(self._libraries_set(earlier)))

    def _reads(self, index: int) -> Iterator[Variable]:
        touched = self.sets[index]
        yield from touched.reads
        # A lambda that script code makes takes the script's variables along, once it is fixed.
        lambdas = [node for node in evaluated([self.body[index]]) if isinstance(node, ast.Lambda)]
        for node in lambdas if not isinstance(self.body[index], Definition) else ():
            yield from self._effects.variables_read(self._queries.call_graph.nodes(own_scope(node)))
        if any(variable.scope.module is not self.module for variable in self.changers):
            yield from (
                variable for statement in self.imported_by(index) for variable in self._effects.of(statement).reads
            )

    def imported_by(self, index: int) -> list[ast.stmt]:
        """The top-level code of the project's modules that this statement may be the first to load."""
        earlier = {
            module for other in range(index) if isinstance(self.body[other], Import) for module in self._loads(other)
        }
        modules = sorted(self._loads(index) - earlier - {self.module}, key=lambda module: module.path)
        return [statement for module in modules for statement in module.outer.statements if not is_guard(statement)]

    def _loads(self, index: int) -> set[Module]:
        imports, found = self._queries.imports, set[Module]()
        for alias in (node for node in evaluated([self.body[index]]) if isinstance(node, ast.alias)):
            stem = imports.imported_stem(alias)
            if module := stem and imports.module_at(imports.submodule(stem, alias.name) or stem):
                found.update(imports.loaded_by(module))
        return found

    def _is_set_within(self, variable: Variable, index: int) -> bool:
        """Whether a statement sets a variable before each of its reads, as a loop does its target."""
        loads = [load for load in variable.loads if load in self.sets[index].nodes]
        outside = [binding for binding in variable.bindings if not is_within(binding, self.body[index])]
        if not loads or len(outside) == len(variable.bindings) or len(self.changers[variable]) > len(variable.bindings):
            return False
        return not any(reaches(variable, binding, load) for binding in outside for load in loads)

    def _set_by(self, index: int) -> set[str]:
        """The libraries whose state a statement may set."""
        touched = self.sets[index]
        found = {library_of(kind) for patch in self.patches(index) for kind in self._effects.library.types(patch.value)}
        for call in touched.calls if not is_declaration(self.body[index]) else ():
            callees = self.callees(call)
            if any(row.does is Does.SETUP and not row.is_cosmetic for row in callees.rows):
                found.update(map(library_of, callees.paths))
            found.update(map(library_of, callees.library_calls))
        return found - {"builtins", "sys"}

    def extends(self, index: int, definitions: Container[Variable]) -> bool:
        """As `@convert.register` changes a function, or a decorator that calls `setattr` changes a class."""
        if any(variable in definitions for variable in self._classes_changed(index)):
            return True
        owners = (root_of(call.func) for call in self.sets[index].unmodelled if isinstance(call.func, ast.Attribute))
        names = (name for name in owners if isinstance(name, ast.Name))
        homes = ((name, function) for name in names for function in self._queries.functions(name))
        defs = ((name, each.node) for name, each in homes if isinstance(each.node, Definition))
        return any(variable_of(node) in definitions for pair in defs for node in pair)

    def _find_classes_changed(self, index: int) -> list[Variable]:
        with self._queries.gaps():  # Those of the statement are accounted for.
            changed = [*self._queries.changed_by(self.sets[index].nodes)] if is_declaration(self.body[index]) else []
        classes = (each.scope.node for each in changed if isinstance(each, ClassValue))
        return [variable_of(node) for node in classes if node is not self.body[index]]

    def patches(self, index: int) -> list[ast.Attribute | ast.Subscript]:
        return [patch for patch in self.sets[index].patches if self._effects.bears_on_results(patch)]

    def is_setting(self, index: int) -> bool:
        touched = self.sets[index]
        calls = (self.callees(call) for call in touched.calls)
        return bool(touched.patches or touched.process_changes) or any(callees.does(*SETTINGS) for callees in calls)

    def _obstacle(self, index: int) -> Obstacle | None:
        """Why a worker must not run this one statement again."""
        statement, touched = self.body[index], self.sets[index]
        if is_guard(statement):
            return Obstacle(statement, "is a main guard, which a worker skips")
        if any(statement.lineno <= line <= (statement.end_lineno or 0) for line in self.module.document.magics):
            return Obstacle(statement, "uses a magic")
        if index in self.cut:
            return Obstacle(statement, "runs more code than could be followed")
        if is_declaration(statement):
            return self.obstacle_in_declaration(touched)
        return self._effects.obstacle_to_repeating(statement, SETTINGS) or self._outdated(index)

    def obstacle_in_declaration(self, touched: ReadWriteSet) -> Obstacle | None:
        """A library's decorators and fields are made to be run on import. Only what is known to be work counts."""
        for call in touched.calls:
            origin = touched.nodes[call]
            is_fallback = any(isinstance(above, ast.ExceptHandler) for above in ancestors(origin))
            if not is_fallback and not all(map(_is_harmless_in_definition, self.callees(call).rows)):
                return Obstacle(origin, f"calls {brief(call.func)}()")
        return None

    def _outdated(self, index: int) -> Obstacle | None:
        """Spawn passes the environment, the arguments and the folder on as the whole script has left them."""
        touched = self.sets[index]
        for part, node in (*touched.process_reads.items(), *touched.process_changes.items()):
            if part[0] == "path" or touched.is_moot(part):
                continue
            is_cumulative = part in touched.process_reads or part[0] != "environment"
            for later in self.sets[index if is_cumulative else index + 1 :]:
                if overlap([part], later.process_changes):
                    return Obstacle(touched.nodes[node], f"depends on the {_PARTS[part[0]]}, which the script changes")
        return None

    def lists_definitions(self, call: ast.Call) -> bool:
        """Whether it would notice a name or a class that is defined earlier than it was."""
        bindings = variable_of(call.func).bindings if isinstance(call.func, ast.Name) else []
        named = (getattr(parent(binding), "value", None) for binding in bindings)
        spelled = (*named, call.func, *call.args, *(item.value for item in call.keywords))
        if any(isinstance(node, ast.Attribute) and node.attr == "__subclasses__" for node in spelled):
            return True
        paths = self.callees(call).paths
        is_one_name = isinstance(parent(call), ast.Subscript)
        return "inspect.getmembers" in paths or (
            not call.args and not is_one_name and not _NAMESPACES.isdisjoint(paths)
        )

    def has_own_module(self, index: int) -> bool:
        """Whether it gets hold of the script as a module, and so may see any name that is defined by then."""
        queries, touched = self._queries, self.sets[index]
        itself = ModuleValue(queries.imports.stem(self.module))
        lookups = (node for node in touched.nodes if last_name(getattr(node, "value", None) or node) == "modules")
        held = (value for variable in touched.reads for value in queries.held_by(variable))
        return any(itself in queries.values(node) for node in lookups if isinstance(node, ast.expr)) or itself in held

    def is_light(self, index: int) -> bool:
        """It has no loop and runs none of the project's functions, so it costs a worker next to nothing."""
        statement, nodes = self.body[index], self.sets[index].nodes
        is_own = all(is_within(node, statement) for node in nodes)
        loops = (ast.For, ast.While, ast.comprehension, ast.Lambda, ast.With)
        return is_declaration(statement) or (is_own and not any(isinstance(node, loops) for node in nodes))


_PARTS = {"argv": "command line", "environment": "environment", "folder": "working folder"}


def _is_harmless_in_definition(row: Effect) -> bool:
    is_standard = library_of(row.call[0]) in sys.stdlib_module_names
    uses_files = row.touches == "files" or (is_standard and row.touches == "anything")
    return row.does in _HARMLESS_IN_DEFINITIONS and not (row.does is Does.LOCAL and uses_files)


def only_imports(variable: Variable) -> bool:
    """Whether all of its bindings import the same."""
    names = {getattr(binding, "name", "").partition(".")[0] for binding in variable.bindings}
    origins = {getattr(parent(binding), "module", None) for binding in variable.bindings}
    return all(isinstance(binding, ast.alias) for binding in variable.bindings) and len(names) == len(origins) == 1


def _replaces(statement: ast.stmt, binding: ast.AST) -> bool:
    """Whether the variable's earlier values no longer matter after this statement."""
    if module_of(binding) is not module_of(statement) or statement_of(binding) is not statement:
        return False
    if isinstance(binding, ast.alias) and "." in binding.name and not binding.asname:
        return False  # `import a.b` adds to `import a.c`.
    plain = isinstance(statement, ast.Assign | ast.AnnAssign | ast.With | Definition | Import)
    return plain and not isinstance(parent(binding), ast.NamedExpr)


def package_of(alias: ast.alias) -> str:
    statement = parent(alias)
    return ((statement.module or "") if isinstance(statement, ast.ImportFrom) else alias.name).partition(".")[0]


def is_declaration(statement: ast.stmt) -> bool:
    """An import or a definition, or a block that only chooses between some."""
    if isinstance(statement, Import | Definition):
        return True
    statements = [node for node in evaluated([statement]) if isinstance(node, ast.stmt)]
    statements = [node for node in statements if scope_of(node).kind == "module"]
    simple = [node for node in statements if not isinstance(node, ast.If | ast.Try | ast.Pass | ast.Raise)]
    others = [node for node in simple if not isinstance(node, Import | Definition)]
    if isinstance(statement, ast.Try) and isinstance(statement.body[0], Import):
        # What stands in for a missing module, or says that it is missing.
        is_flag = (isinstance(value_of(node), ast.Constant) for node in others)
        return all(
            flag or not any(is_within(node, part) for part in statement.body + statement.orelse + statement.finalbody)
            for node, flag in zip(others, is_flag, strict=True)
        )
    return len(simple) > 0 and not others and not is_guard(statement)
