"""Which of a script's top-level statements may change places, so that its work can go under one guard."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator
from functools import cache, cached_property

from spawnfix.analysis.queries import (
    ITERATORS,
    ClassValue,
    FunctionValue,
    Instance,
    Library,
    Queries,
    evaluated,
    library_of,
    overlap,
    third_party,
)
from spawnfix.fixes.shared.script.slices import BackwardSlice, is_declaration, only_imports, package_of
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import (
    Definition,
    call_of,
    is_store,
    is_within,
    own_scope,
    parent,
    scope_of,
    targets_of,
)
from spawnfix.syntax.scopes import Variable

_ACT_ON_IMPORT = ("this", "antigravity", "__hello__", "__phello__")
"""The only standard modules that do."""


class Reordering:
    """Statements are known by their index in the module's body."""

    def __init__(self, queries: Queries, statements: BackwardSlice) -> None:
        self._queries = queries
        self._effects = queries.effects
        self._slice = statements
        self._body, self._sets, self._callees = statements.body, statements.sets, statements.callees
        self._objects = cache(self._find_objects)
        self.commutes = cache(self._commutes)

    def _commutes(self, earlier: int, later: int) -> bool:
        """Whether a statement that stays outside the guard may run before an earlier one, whatever that one is."""
        if earlier in self._slice.cut and not isinstance(self._body[later], Definition):
            return False
        if any(test(earlier, later) for test in (self._share_names, self._may_share_object, self._share_library)):
            return False
        if self._slice.is_setting(later):
            return self._setting_commutes(earlier, later)
        if self._may_meet_in_function(earlier, later):
            return False
        is_repeatable = not self._slice.obstacle(earlier) and not self._slice.is_setting(earlier)
        return is_repeatable or self._passes_work(earlier, later)

    def _share_names(self, earlier: int, later: int) -> bool:
        """Whether one needs, changes or would notice what the other binds."""
        first, second = self._sets[earlier], self._sets[later]
        if not second.changes.keys().isdisjoint([*first.reads, *first.changes]):
            return True
        if earlier in self._slice.dependencies_of(later) or overlap(first.process_reads, second.process_changes):
            return True
        if first.reads and not self._declares(earlier) and self._runs_hook(later):
            return True
        if self._slice.extends(later, {*first.reads, *self._objects(earlier)}):
            return True
        is_tested = not self._tested_before_exit(earlier).isdisjoint(second.reads)
        return self._is_listed(earlier, later) or (is_tested and not self._declares(later))

    def _runs_hook(self, index: int) -> bool:
        """Whether it defines a class, and a metaclass or a `__set_name__` of the project's is told of that."""
        statement, classes = self._body[index], self._queries.classes
        if not isinstance(statement, ast.ClassDef):
            return False
        members = (
            each for variable in own_scope(statement).variables.values() for each in self._queries.held_by(variable)
        )
        is_named = any(isinstance(each, Instance) and classes.method(each.cls, "__set_name__") for each in members)
        return is_named or bool(classes.metaclasses(own_scope(statement)))

    def _is_listed(self, earlier: int, later: int) -> bool:
        """Whether the earlier one would find more names, or later code would find their data in another order."""
        lists = any(map(self._slice.lists_definitions, self._sets[earlier].calls))
        if lists or earlier in self._showing_order or self._slice.has_own_module(earlier):
            return True
        are_data = bool(self._sets[earlier].changes) and not self._declares(later)
        return are_data and any(index >= later for index in self._showing_order)

    @cached_property
    def _showing_order(self) -> list[int]:
        """The statements that may run through the script's names, in the order of their first binding."""
        names = self._slice.module.global_variable
        calls = [*map(call_of, names("globals").loads)]
        calls += (
            call_of(load)
            for name in ("locals", "vars")
            for load in names(name).loads
            if scope_of(load).kind == "module"
        )
        tables = [*names("__annotations__").loads, *(call for call in calls if call and not call.args)]
        listed = [table for table in tables if _is_handed_on(table) or last_name(parent(table)) in DICT_VIEWS]
        return [index for index, touched in enumerate(self._sets) if not touched.nodes.keys().isdisjoint(listed)]

    def _share_library(self, earlier: int, later: int) -> bool:
        """Whether the later one may notice what the earlier one does to a library."""
        first, second = self._sets[earlier], self._sets[later]
        ours, theirs = ([self._callees(call) for call in each.calls] for each in (first, second))
        loggers = (call for call in second.calls if "logging.getLogger" in self._callees(call).paths)
        is_asked = any(isinstance(above := parent(call), ast.Attribute) and not call_of(above) for call in loggers)
        if is_asked and any(each.does(Does.LOGGING) for each in ours):
            return True
        if any(path.startswith("logging.config.") for each in ours for path in each.paths) and self._uses_logging(
            later
        ):
            return True  # Such a configuration disables the loggers that exist by then.
        if any(row.of == "recursion" for each in ours for row in each.rows) and any(each.targets for each in theirs):
            return True
        if any(row.of == "current" for each in theirs for row in each.rows) and not self._slice.is_setting(later):
            return True  # Mere arithmetic may change what it finds, such as the flags of a context.
        if not self._declares(earlier) and not self._objects(later).isdisjoint(self._lent(earlier)):
            return True
        if not self._declares(earlier) and any(
            library_of(path) in self._extended(later) for each in ours for path in each.paths
        ):
            return True
        is_import = any(isinstance(node, ast.alias) for node in second.nodes)
        if is_import and any(map(self._effects.library.lists_modules, first.library_reads)):
            return True
        read = {library_of(path) for node in second.library_reads for path in self._queries.paths(node)}
        return not read.isdisjoint(self._acted_on(earlier))

    def _extended(self, index: int) -> set[str]:
        """The installed libraries that may register a class as it is defined, since it extends one without a row."""
        statement = self._body[index]
        bases = (
            self._queries.classes.bases_without_row(own_scope(statement)) if isinstance(statement, ast.ClassDef) else []
        )
        return set(map(library_of, third_party(bases)))

    def _lent(self, index: int) -> Iterator[Variable]:
        """The objects that the settings above a statement give to a library, which may use them at any time."""
        for touched in (self._sets[each] for each in range(index) if self._slice.is_setting(each)):
            for variable, reads in self._effects.variables_read(touched.nodes).items():
                is_given = any(not isinstance(parent(read), ast.Attribute | ast.Subscript) for read in reads)
                yield from [variable] if is_given and not self._effects.is_immutable(reads[0]) else []

    def _setting_commutes(self, earlier: int, later: int) -> bool:
        """A setting passes only builtins that work on plain data."""
        first, second = self._sets[earlier], self._sets[later]
        is_plain = all(
            "builtins.open" not in each.paths and {*map(library_of, each.paths)} <= {"builtins"} and not each.unmodelled
            for each in map(self._callees, first.calls)
        )
        return (
            is_plain
            and not (self._is_about_output(earlier) and (second.patches or self._is_about_output(later)))
            and all(map(self._is_plain_data, first.reads.values()))
            and not self._slice.is_setting(earlier)
            and all(part != "folder" for part, _ in second.process_changes)
        )

    def _may_meet_in_function(self, earlier: int, later: int) -> bool:
        """Any object may run a function, as a lazy iterator does, that reads or changes a variable of the later one."""
        is_shared = any(map(self._is_read_by_function, self._rebound(later)))
        is_shared |= not self._declares(later) and any(map(self._is_changed_elsewhere, self._sets[later].reads))
        return is_shared and not self._declares(earlier) and bool(self._objects(earlier))

    def _passes_work(self, earlier: int, later: int) -> bool:
        first, second = self._sets[earlier], self._sets[later]
        callees = [self._callees(call) for call in first.calls]
        rows = [row for each in callees for row in each.rows]
        # Code that a library calls back may read what the later statement changes, or change what it reads.
        may_call_back = any(each.unmodelled or each.does(Does.LOCAL) for each in callees)
        if self._slice.obstacle(later) or (may_call_back and not all(map(only_imports, self._rebound(later)))):
            return False
        is_loading = any(row.of == "loading" for row in rows)
        if (may_call_back or is_loading) and any(map(self._is_changed_elsewhere, second.reads)):
            return False
        if any(isinstance(node, ast.alias) for node in second.nodes):
            return self._import_commutes(earlier, later)
        is_opaque = any(each.library_calls for each in callees)
        # To resolve a path follows the links that are there by then.
        may_link = any(row.does is Does.WRITES or (row.does is Does.ONCE and row.touches == "anything") for row in rows)
        is_opaque |= may_link and any(part == "folder" for part, _ in second.process_reads)
        may_stop = any(isinstance(node, ast.If | ast.Assert | ast.Try) for node in evaluated([self._body[earlier]]))
        return not second.process_reads or not (is_opaque or may_stop or first.process_changes)

    def _declares(self, index: int) -> bool:
        return is_declaration(self._body[index])

    def _rebound(self, index: int) -> list[Variable]:
        """The variables that it changes, and that had a value before."""
        return [variable for variable in self._sets[index].changes if self._slice.changers[variable][0] < index]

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
        touched = self._sets[index]
        patched = (kind for patch in touched.patches for kind in self._effects.library.types(patch.value))
        actions = (call for call in touched.calls if isinstance(parent(call), ast.Expr))
        return set(map(library_of, [*patched, *(path for call in actions for path in self._callees(call).paths)]))

    def _is_about_output(self, index: int) -> bool:
        return any(row.of == "output" for call in self._sets[index].calls for row in self._callees(call).rows)

    def _uses_logging(self, index: int) -> bool:
        return any(
            library_of(path) == "logging" for call in self._sets[index].calls for path in self._callees(call).paths
        )

    def _tested_before_exit(self, index: int) -> set[Variable]:
        """The data on which it depends whether the script goes on. What follows may fail without that test."""
        nodes = self._sets[index].nodes
        if not any(isinstance(node, ast.Assert | ast.Raise) or self._effects.is_exit(node) for node in nodes):
            return set()
        tests = evaluated(node.test for node in nodes if isinstance(node, ast.If | ast.Assert))
        return {item for item in self._with_origins(self._effects.variables_read(tests), index) if not _is_code(item)}

    def _with_origins(self, start: Iterable[Variable], index: int) -> set[Variable]:
        """These variables, and all from which the statements before this one make them."""
        variables = list(start)
        for variable in variables:
            makers = (self._sets[maker] for maker in self._slice.changers.get(variable, ()) if maker < index)
            variables += {item for maker in makers for item in (*maker.reads, *maker.changes)}.difference(variables)
        return set(variables)

    def _may_share_object(self, earlier: int, later: int) -> bool:
        """Whether what the two use has a common origin, which they are not shown to leave alone."""
        shared = self._objects(later) and self._objects(later) & self._objects(earlier)
        is_declared = self._declares(later)  # Then it only names the functions and classes that it uses.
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
            changed = [*self._queries.changed_by([*self._sets[earlier].nodes, *self._sets[later].nodes])]
        return bool(changed or gaps)

    def _find_objects(self, index: int) -> set[Variable]:
        reads = self._sets[index].reads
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
        statement, nodes = self._body[index], self._sets[index].nodes
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute | ast.Subscript))
        given = (node for node in names if not is_store(node) and _is_handed_on(node))
        kinds = {kind for node in given for kind in self._effects.library.types(node)}
        is_own = all(is_within(node, statement) for node in nodes)
        return is_own and all("(" in kind and kind not in ITERATORS for kind in kinds)

    def _import_commutes(self, earlier: int, later: int) -> bool:
        aliases = [node for node in self._sets[later].nodes if isinstance(node, ast.alias)]
        known = {
            package_of(node)
            for touched in self._sets[:earlier]
            for node in touched.nodes
            if isinstance(node, ast.alias)
        }
        own = [alias for alias in aliases if self._queries.imports.imported_stem(alias)]
        if any(alias.name == "*" for alias in aliases) and self._sets[earlier].calls:
            return False  # It may hide a name that the earlier statement uses.
        stored = {node.attr for node in self._sets[earlier].nodes if isinstance(node, ast.Attribute) and is_store(node)}
        if any(alias.name in stored for alias in aliases):
            return False
        if any(package_of(alias) in _ACT_ON_IMPORT for alias in aliases):
            return False
        if not own and all(package_of(alias) in {*known, *sys.stdlib_module_names} for alias in aliases):
            return True
        changed = (variable for item in self._slice.imported_by(later) for variable in self._effects.of(item).changes)
        if self._may_bear_on_imports(earlier) or not self._sets[earlier].reads.keys().isdisjoint(changed):
            return False
        return not any(self._does_work(statement) for statement in self._slice.imported_by(later))

    def _does_work(self, statement: ast.stmt) -> bool:
        touched = self._effects.of(statement)
        if touched.process_changes or touched.patches:
            return True
        if is_declaration(statement):
            return bool(self._slice.obstacle_in_declaration(touched))
        return bool(self._effects.obstacle_to_repeating(statement))

    def _may_bear_on_imports(self, index: int) -> bool:
        callees = [self._callees(call) for call in self._sets[index].calls]
        may_write = any(_may_write(row) for each in callees for row in each.rows)
        return self._slice.is_setting(index) or may_write or any(each.library_calls for each in callees)


def _is_code(variable: Variable) -> bool:
    return all(isinstance(node, Definition | ast.alias) for node in variable.bindings)


def _is_handed_on(node: ast.AST) -> bool:
    """False where it is only called, looked into, bound to a name or shown in a text."""
    above = parent(node)
    if targets := targets_of(above):
        return not all(isinstance(target, ast.Name) for target in targets)
    return not call_of(node) and not isinstance(above, ast.Attribute | ast.Subscript | ast.FormattedValue)


def _may_write(row: Effect) -> bool:
    is_open = row.does in (Does.ONCE, Does.LOCAL) and row.touches == "anything"
    return row.does is Does.WRITES or (is_open and library_of(row.call[0]) in sys.stdlib_module_names)
