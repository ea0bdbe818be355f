"""A script's top-level statements: which a worker may repeat, what each depends on, and which may change places."""

from __future__ import annotations

import ast
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache

from spawnfix.analysis.queries import (
    ITERATORS,
    Callees,
    ClassValue,
    FunctionValue,
    Library,
    Obstacle,
    Queries,
    ReadWriteSet,
    evaluated,
    library_of,
    overlap,
)
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    ancestors,
    brief,
    call_of,
    is_guard,
    is_store,
    is_within,
    module_of,
    own_scope,
    parent,
    root_of,
    scope_of,
    statement_of,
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
        self._cut: set[int] = set()
        """The statements that could not be followed to their end. They are never repeated, and no data passes them."""
        self.sets = [self._read_write_set(index) for index in range(len(self.body))]
        self.changers: dict[Variable, list[int]] = defaultdict(list)
        for index, touched in enumerate(self.sets):
            for variable in touched.changes:
                self.changers[variable].append(index)
        self.dependencies_of = cache(lambda index: sorted(set(self._dependencies(index))))
        self.obstacle = cache(self._obstacle)
        self.commutes = cache(self._commutes)
        self._objects = cache(self._find_objects)
        self._libraries_set = cache(self._set_by)

    def _read_write_set(self, index: int) -> ReadWriteSet:
        with self._queries.gaps() as gaps:
            found = self._effects.of(self.body[index])
        if gaps and not is_declaration(self.body[index]):
            self._cut.add(index)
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
        if index in self._cut:
            return Obstacle(statement, "runs more code than could be followed")
        if is_declaration(statement):
            return self._obstacle_in_declaration(touched)
        return self._effects.obstacle_to_repeating(statement, SETTINGS) or self._outdated(index)

    def _obstacle_in_declaration(self, touched: ReadWriteSet) -> Obstacle | None:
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
        is_anchored = any(load in touched.nodes for load in self.module.global_variable("__file__").loads)
        for part, node in (*touched.process_reads.items(), *touched.process_changes.items()):
            if part[0] == "path" or (part[0] == "folder" and is_anchored):
                continue
            is_cumulative = part in touched.process_reads or part[0] != "environment"
            for later in self.sets[index if is_cumulative else index + 1 :]:
                if overlap([part], later.process_changes):
                    return Obstacle(touched.nodes[node], f"depends on the {_PARTS[part[0]]}, which the script changes")
        return None

    def _commutes(self, earlier: int, later: int) -> bool:
        """Whether a statement that stays outside the guard may run before an earlier one, whatever that one is."""
        first, second = self.sets[earlier], self.sets[later]
        is_touched = not second.changes.keys().isdisjoint([*first.reads, *first.changes])
        if is_touched or earlier in self.dependencies_of(later) or overlap(first.process_reads, second.process_changes):
            return False
        if self._may_share_object(earlier, later):
            return False
        # `@convert.register` changes a function, in a way that no model tells.
        owners = (root_of(call.func) for call in second.unmodelled if isinstance(call.func, ast.Attribute))
        functions = (name for name in owners if isinstance(name, ast.Name) and self._queries.functions(name))
        if any(variable_of(name) in first.reads for name in functions):
            return False
        if earlier in self._cut and not isinstance(self.body[later], Definition):
            return False
        if any(map(self.lists_definitions, first.calls)):
            return False
        loggers = (call for call in second.calls if "logging.getLogger" in self.callees(call).paths)
        is_asked = any(isinstance(above := parent(call), ast.Attribute) and not call_of(above) for call in loggers)
        if is_asked and any(self.callees(call).does(Does.LOGGING) for call in first.calls):
            return False
        sets_limit = any(row.of == "recursion" for call in first.calls for row in self.callees(call).rows)
        if sets_limit and any(self.callees(call).targets for call in second.calls):
            return False
        if not is_declaration(self.body[later]) and not self._tested_before_exit(earlier).isdisjoint(second.reads):
            return False
        callees = [self.callees(call) for call in first.calls]
        if any(path.startswith("logging.config.") for each in callees for path in each.paths) and self._uses_logging(
            later
        ):
            return False  # Such a configuration disables the loggers that exist by then.
        is_current = any(row.of == "current" for call in second.calls for row in self.callees(call).rows)
        if is_current and not self.is_setting(later):
            return False  # Mere arithmetic may change what it finds, such as the flags of a context.
        read = {library_of(path) for node in second.library_reads for path in self._queries.paths(node)}
        if not read.isdisjoint(self._acted_on(earlier)):
            return False
        if self.is_setting(later):
            is_plain = all(
                "builtins.open" not in each.paths
                and {*map(library_of, each.paths)} <= {"builtins"}
                and not each.unmodelled
                for each in callees
            )
            return (
                is_plain
                and not (self._is_about_output(earlier) and (second.patches or self._is_about_output(later)))
                and all(map(self._is_plain_data, first.reads.values()))
                and not self.is_setting(earlier)
                and all(part != "folder" for part, _ in second.process_changes)
            )
        old = [variable for variable in second.changes if self.changers[variable][0] < later]
        is_shared = any(map(self._is_read_by_function, old))
        is_shared |= not is_declaration(self.body[later]) and any(map(self._is_changed_elsewhere, second.reads))
        if is_shared and not is_declaration(self.body[earlier]) and self._objects(earlier):
            return False  # Any object may run such a function, as by a lazy iterator or a dict's factory.
        if not self.obstacle(earlier) and not self.is_setting(earlier):
            return True
        # Code that a library calls back may read what the later statement changes, or change what it reads.
        may_call_back = any(each.unmodelled or each.does(Does.LOCAL) for each in callees)
        if self.obstacle(later) or (may_call_back and not all(map(only_imports, old))):
            return False
        is_loading = any(row.of == "loading" for each in callees for row in each.rows)
        if (may_call_back or is_loading) and any(map(self._is_changed_elsewhere, second.reads)):
            return False
        if any(isinstance(node, ast.alias) for node in second.nodes):
            return self._import_commutes(earlier, later)
        is_opaque = any(each.library_calls for each in callees)
        # To resolve a path follows the links that are there by then.
        rows = [row for each in callees for row in each.rows]
        may_link = any(row.does is Does.WRITES or (row.does is Does.ONCE and row.touches == "anything") for row in rows)
        is_opaque |= may_link and any(part == "folder" for part, _ in second.process_reads)
        may_stop = any(isinstance(node, ast.If | ast.Assert | ast.Try) for node in evaluated([self.body[earlier]]))
        return not second.process_reads or not (is_opaque or may_stop or first.process_changes)

    def _is_plain_data(self, read: ast.AST) -> bool:
        """Whether no setting bears on it. The operators of a library's value, such as a `Decimal`, may use one."""
        libraries = {library_of(kind) for kind in self._effects.library.types(read) if "(" in kind}
        return self._effects.is_immutable(read) and libraries <= {"builtins"}

    def _is_changed_elsewhere(self, variable: Variable) -> bool:
        """By a function, or by another file than its own."""
        changes = (change.node for change in self._effects.changes_of(variable) if change.is_shown)
        return variable.is_global and any(scope_of(node).enclosing_function is not variable.scope for node in changes)

    def _is_read_by_function(self, variable: Variable) -> bool:
        homes = (scope_of(load).enclosing_function for load in self._queries.loads(variable))
        return not only_imports(variable) and any(home.kind == "function" for home in homes)

    def _acted_on(self, index: int) -> set[str]:
        """The libraries that a statement patches, or calls for no result."""
        touched = self.sets[index]
        patched = (kind for patch in touched.patches for kind in self._effects.library.types(patch.value))
        actions = (call for call in touched.calls if isinstance(parent(call), ast.Expr))
        return set(map(library_of, [*patched, *(path for call in actions for path in self.callees(call).paths)]))

    def _is_about_output(self, index: int) -> bool:
        return any(row.of == "output" for call in self.sets[index].calls for row in self.callees(call).rows)

    def _uses_logging(self, index: int) -> bool:
        return any(
            library_of(path) == "logging" for call in self.sets[index].calls for path in self.callees(call).paths
        )

    def _tested_before_exit(self, index: int) -> set[Variable]:
        """The data on which it depends whether the script goes on. What follows may fail without that test."""
        nodes = self.sets[index].nodes
        if not any(isinstance(node, ast.Assert | ast.Raise) or self._effects.is_exit(node) for node in nodes):
            return set()
        tests = evaluated(node.test for node in nodes if isinstance(node, ast.If | ast.Assert))
        return {item for item in self._with_origins(self._effects.variables_read(tests), index) if not _is_code(item)}

    def _with_origins(self, start: Iterable[Variable], index: int) -> set[Variable]:
        """These variables, and all from which the statements before this one make them."""
        variables = list(start)
        for variable in variables:
            makers = (self.sets[maker] for maker in self.changers.get(variable, ()) if maker < index)
            variables += {item for maker in makers for item in (*maker.reads, *maker.changes)}.difference(variables)
        return set(variables)

    def _may_share_object(self, earlier: int, later: int) -> bool:
        """Whether what the two use has a common origin, which they are not shown to leave alone."""
        shared = self._objects(later) and self._objects(later) & self._objects(earlier)
        is_declared = is_declaration(self.body[later])  # Then it only names the functions and classes that it uses.
        origins = (variable for variable in shared if not (is_declared and _is_code(variable)))
        loads = [load for variable in origins for load in self._queries.loads(variable)[:1]]
        if (
            not is_declared
            and not all(map(self._only_looks, (earlier, later)))
            and not all(map(self._is_stateless, loads))
        ):
            return True
        if all(map(self._effects.is_immutable, loads)):
            return False
        with self._queries.gaps() as gaps:
            changed = [*self._queries.changed_by([*self.sets[earlier].nodes, *self.sets[later].nodes])]
        return bool(changed or gaps)

    def _find_objects(self, index: int) -> set[Variable]:
        reads = self.sets[index].reads
        return self._with_origins((item for item in reads if not self._is_stateless(reads[item])), index)

    def _is_stateless(self, read: ast.AST) -> bool:
        """A constant, or a library's name. The project's code may keep state, as in a default or on a class."""
        values = self._queries.values(read)
        if all(isinstance(value, Library) and not value.node for value in values):
            return True
        is_code = any(isinstance(value, FunctionValue | ClassValue) for value in values)
        return not is_code and self._effects.is_immutable(read)

    def _only_looks(self, index: int) -> bool:
        """Whether it runs none of the project's code, and hands on nothing but data that stays as it is when read."""
        statement, nodes = self.body[index], self.sets[index].nodes
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.Subscript))
        given = (node for node in names if not is_store(node) and _is_handed_on(node))
        kinds = {kind for node in given for kind in self._effects.library.types(node)}
        is_own = all(is_within(node, statement) for node in nodes)
        return is_own and all("(" in kind and kind not in ITERATORS for kind in kinds)

    def lists_definitions(self, call: ast.Call) -> bool:
        """Whether it would notice a name or a class that is defined earlier than it was."""
        if isinstance(call.func, ast.Attribute) and call.func.attr == "__subclasses__":
            return True
        paths = self.callees(call).paths
        is_one_name = isinstance(parent(call), ast.Subscript)
        return "inspect.getmembers" in paths or (
            not call.args and not is_one_name and not _NAMESPACES.isdisjoint(paths)
        )

    def _import_commutes(self, earlier: int, later: int) -> bool:
        aliases = [node for node in self.sets[later].nodes if isinstance(node, ast.alias)]
        known = {
            package_of(node) for touched in self.sets[:earlier] for node in touched.nodes if isinstance(node, ast.alias)
        }
        own = [alias for alias in aliases if self._queries.imports.imported_stem(alias)]
        if any(alias.name == "*" for alias in aliases) and self.sets[earlier].calls:
            return False  # It may hide a name that the earlier statement uses.
        stored = {node.attr for node in self.sets[earlier].nodes if isinstance(node, ast.Attribute) and is_store(node)}
        if any(alias.name in stored for alias in aliases):
            return False
        if not own and all(package_of(alias) in {*known, *sys.stdlib_module_names} for alias in aliases):
            return True
        changed = (variable for item in self.imported_by(later) for variable in self._effects.of(item).changes)
        if self._may_bear_on_imports(earlier) or not self.sets[earlier].reads.keys().isdisjoint(changed):
            return False
        return not any(self._does_work(statement) for statement in self.imported_by(later))

    def _does_work(self, statement: ast.stmt) -> bool:
        touched = self._effects.of(statement)
        if touched.process_changes or touched.patches:
            return True
        if is_declaration(statement):
            return bool(self._obstacle_in_declaration(touched))
        return bool(self._effects.obstacle_to_repeating(statement))

    def _may_bear_on_imports(self, index: int) -> bool:
        callees = [self.callees(call) for call in self.sets[index].calls]
        may_write = any(_may_write(row) for each in callees for row in each.rows)
        return self.is_setting(index) or may_write or any(each.library_calls for each in callees)

    def is_light(self, index: int) -> bool:
        """It has no loop and runs none of the project's functions, so it costs a worker next to nothing."""
        statement, nodes = self.body[index], self.sets[index].nodes
        is_own = all(is_within(node, statement) for node in nodes)
        loops = (ast.For, ast.While, ast.comprehension, ast.Lambda, ast.With)
        return is_declaration(statement) or (is_own and not any(isinstance(node, loops) for node in nodes))


_PARTS = {"argv": "command line", "environment": "environment", "folder": "working folder"}


def _is_code(variable: Variable) -> bool:
    return all(isinstance(node, Definition | ast.alias) for node in variable.bindings)


def _is_handed_on(node: ast.AST) -> bool:
    """False where it is only called, looked into, bound to a name or shown in a text."""
    above = parent(node)
    if isinstance(above, ast.Assign):
        return not all(isinstance(target, ast.Name) for target in above.targets)
    return not call_of(node) and not isinstance(above, ast.Attribute | ast.Subscript | ast.FormattedValue)


def _is_harmless_in_definition(row: Effect) -> bool:
    is_standard = library_of(row.call[0]) in sys.stdlib_module_names
    uses_files = row.touches == "files" or (is_standard and row.touches == "anything")
    return row.does in _HARMLESS_IN_DEFINITIONS and not (row.does is Does.LOCAL and uses_files)


def _may_write(row: Effect) -> bool:
    is_open = row.does in (Does.ONCE, Does.LOCAL) and row.touches == "anything"
    return row.does is Does.WRITES or (is_open and library_of(row.call[0]) in sys.stdlib_module_names)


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
        is_flag = (isinstance(node, ast.Assign) and isinstance(node.value, ast.Constant) for node in others)
        return all(
            flag or not any(is_within(node, part) for part in statement.body + statement.orelse + statement.finalbody)
            for node, flag in zip(others, is_flag, strict=True)
        )
    return len(simple) > 0 and not others and not is_guard(statement)
