"""SF401: a global or a class's attribute that workers read, and that has another value in a spawned one."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.altered_values import is_identity_test
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.checks.made_anew import made_anew
from spawnfix.analysis.effects.changes import Change
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import Library
from spawnfix.models.schema import Does, Serializer, Unpicklable
from spawnfix.project.observed import Address
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.captures import closures_between, workers_skip
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Definition,
    guard_of,
    is_special,
    is_store,
    is_within,
    module_of,
    parent,
    scope_of,
    start_of,
    statement_of,
    value_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable


def parent_globals(sides: Parent) -> Iterator[Culprit]:
    found = [each for item in variables_read(sides).items() for each in Global(sides, *item).culprits()]
    _join_repeated_set_up(sides, found)
    yield from found


def _join_repeated_set_up(sides: Parent, culprits: list[Culprit]) -> None:
    """A function that runs on import, and that the parent calls again, is one cause for all the globals it sets."""
    by_function: dict[Scope, list[Culprit]] = {}
    for culprit in culprits:
        function = scope_of(culprit.node).enclosing_function
        is_global = isinstance(culprit.node, ast.Name) and culprit.kind is not Difference.MADE_ANEW
        if is_global and function.kind == "function" and sides.runs_on_import(culprit.node):
            by_function.setdefault(function, []).append(culprit)
    for function, group in (item for item in by_function.items() if item[1][1:]):
        first = min(group, key=lambda culprit: start_of(culprit.node))
        subject = f"{first.subject}, with all else that {function.name}() sets when it is called again,"
        for culprit in group:
            culprit.node, culprit.subject, culprit.steps = first.node, subject, first.steps


def variables_read(sides: Parent) -> dict[Variable, list[ast.AST]]:
    """Those that a worker has to find for itself. The code of a notebook has to move first."""
    importable = (item for item in sides.reads.items() if not workers_skip(item[0].scope.module))
    own = ((variable, [read for read in reads if not _is_captured(read, sides)]) for variable, reads in importable)
    return {variable: reads for variable, reads in own if reads}


def is_pythons_own(variable: Variable) -> bool:
    """A special name such as `__name__` or `__slots__`, and not a global such as `__version__`."""
    return is_special(variable.name) and not (variable.is_global and variable.bindings)


def repeats_import(sides: Parent, node: ast.AST) -> bool:
    """Whether it is an import that binds what another, which workers run too, has bound."""
    others = variable_of(node).bindings if isinstance(node, ast.alias) and node.name != "*" else []
    return any(sides.is_on_import(other) and _source(other) == _source(node) for other in others)


def _source(binding: ast.AST) -> tuple[object, ...]:
    statement = parent(binding)
    return type(binding), *(
        getattr(node, key, None) for node in (binding, statement) for key in ("name", "module", "level")
    )


def _is_captured(read: ast.AST, sides: Parent) -> bool:
    """A function that script code makes takes the script's variables along, once it is fixed itself."""
    if not isinstance(read, ast.Name):
        return False
    if sides.launch.site.row.serializer is Serializer.CLOUDPICKLE and variable_of(read).is_global:
        return False  # It needs no fix there, and dill sends it without its globals.
    closures = closures_between(read, variable_of(read))
    return bool(closures) and (bool(guard_of(read)) or closures[-1] in sides.worker.entries)


class Global:
    """One variable that workers read."""

    def __init__(self, sides: Parent, variable: Variable, reads: list[ast.AST]) -> None:
        self._sides = sides
        self._variable = variable
        self._reads = reads
        self._changes = sides.effects.shown_changes_of(variable) if not is_pythons_own(variable) else []
        self._in_worker = [change for change in self._changes if change.node in sides.worker.nodes]

    def culprits(self) -> Iterator[Culprit]:
        missed = [change for change in self._changes if self._is_missed(change)]
        remade = None if missed else made_anew(self._sides, self._variable) or self._seen_to_differ()
        if not (missed or remade) or self._is_set_by_worker(missed):
            return
        variable = self._variable
        node = remade or min(missed, key=_precedence).node
        name = f"{variable.scope.name}.{variable.name}" if variable.scope.kind == "class" else variable.name
        steps = self._sides.steps(self._reads[0], f"`{variable.name}` is read here, in a worker")
        if isinstance(node, Definition) and scope_of(node).kind == "module":
            kind = "class" if isinstance(node, ast.ClassDef) else "function"
            yield Culprit(Code.DEFINED_UNDER_GUARD, node, f"{kind} `{node.name}`", steps=steps)
            return
        is_code = any(isinstance(binding, Definition) for binding in variable.bindings)
        is_patch = (is_code or variable.scope.kind == "class") and any(change.rebinds for change in missed)
        code = Code.PARENT_ONLY_PATCH if is_patch else Code.PARENT_ONLY_GLOBAL
        culprit = Culprit(code, node, f"`{name}`", steps=steps, variable=variable)
        if remade:
            culprit.kind = Difference.MADE_ANEW
        elif is_code and not is_patch:
            culprit.subject = f"the cached result of `{name}`"
        elif variable.scope.kind == "function":
            culprit.subject = f"`{name}`, which {variable.scope.name}() keeps between calls,"
        elif not self._has_first_value():
            culprit.kind = Difference.ABSENT
        elif self._is_for_messages():
            culprit.kind = Difference.MESSAGES
        yield culprit

    def is_independent_of(self, changes: list[Change]) -> bool:
        """Whether workers do the same with or without these changes of the parent's."""
        if not any(change.rebinds for change in changes) and self._is_only_written():
            return True
        is_unseen = all(change.rebinds for change in changes) and all(map(self._is_imported_early, self._reads))
        return is_unseen or self._is_surely_set_by_worker()

    def _is_missed(self, change: Change) -> bool:
        sides, node = self._sides, change.node
        if self._variable.scope.kind == "function" and not self._outlives_call(change):
            return False
        if sides.is_on_import(node):
            return not isinstance(node, Definition | ast.alias) and sides.is_changed_after_launch(node, self._variable)
        if self._variable.scope.kind == "class" and node in self._variable.bindings:
            return False
        if repeats_import(sides, node):
            return False
        if change.rebinds and all(map(self._is_imported_early, self._reads)):
            return False  # A forked worker does not see the new value under that name either.
        if not change.rebinds and (self._is_only_written() or (self._is_handle() and not self._sets_value(node))):
            return False
        if (change in self._in_worker and self._fills_cache(node)) or self._is_use(node):
            return False
        return sides.sets_before_launch(node) or self._is_only_source(change)

    def _outlives_call(self, change: Change) -> bool:
        """Whether it changes a default, or a variable that a closure keeps after its function has returned."""
        variable, worker = self._variable, self._sides.worker
        if variable.scope not in worker.functions:
            return scope_of(change.node).enclosing_function is not variable.scope
        values = self._sides.inference.variable(variable)
        return not change.rebinds and any(
            is_within(getattr(value, "node", None) or change.node, variable.scope.function.args) for value in values
        )

    def _is_imported_early(self, read: ast.AST) -> bool:
        """Whether it reads a name that a default or `from module import name` has bound on import."""
        sides = self._sides
        if sides.is_loaded_late(module_of(read)):
            return False
        if scope_of(read).enclosing_function.kind == "module":
            return True
        if not isinstance(read, ast.Name) or variable_of(read) is self._variable:
            return False
        return all(map(sides.is_on_import, variable_of(read).bindings or module_of(read).star_imports))

    def _is_only_source(self, change: Change) -> bool:
        """Nothing is seen to call it, as with a plugin's hook; but nothing else would ever give the global a value."""
        node, variable = change.node, self._variable
        if node not in variable.bindings or module_of(node) is not module_of(self._sides.launch.site.call):
            return False
        if node in self._sides.worker.nodes or scope_of(node).enclosing_function.kind != "function":
            return False
        firsts = (
            getattr(parent(binding), "value", binding)
            for binding in filter(self._sides.is_on_import, variable.bindings)
        )
        is_unset = all(isinstance(value, ast.Constant) and value.value is None for value in firsts)
        return is_unset and len(self._sides.ways_to(node)) == 1

    def _is_only_written(self) -> bool:
        """As a list is to which a worker only appends: what the parent has put there is never seen."""
        stores = (change.node for change in self._changes if change not in self._in_worker and not change.rebinds)
        if any(self._is_shared(getattr(parent(store), "value", store)) for store in stores if is_store(store)):
            return False
        statements = [statement_of(read) for read in self._reads]
        written = {statement_of(change.node) for change in self._in_worker if self._is_blind_write(change.node)}
        return written.issuperset(statements) and len(set(statements)) == len(statements)

    def _is_shared(self, value: ast.AST) -> bool:
        """Whether it may be a library's object, such as a manager's list, through which a write gets out."""
        library = self._sides.effects.library
        return any(isinstance(each, Library) for each in self._sides.inference.values(value)) and not (
            library.is_immutable(value)
        )

    def _is_blind_write(self, node: ast.AST) -> bool:
        # Where its error is caught, `remove` or `+=` tells what was there.
        is_caught = self._sides.worker.may_catch(node)
        if is_caught and isinstance(parent(node), ast.AugAssign):
            return False
        if isinstance(node, ast.Call):
            callees = self._sides.effects.callees(node)
            changed = {parameter for row in callees.rows for parameter in row.changes}
            only_changes = not callees.targets and len(changed) == 1
            return isinstance(parent(node), ast.Expr) and only_changes and not is_caught
        if self._sides.effects.execution.run_by(node):  # A `__setitem__` or a setter may read the rest.
            return False
        return is_store(node) and not isinstance(parent(node), ast.Delete) and last_name(node) != "__dict__"

    def _is_use(self, node: ast.AST) -> bool:
        """A library's method that workers call too, such as `reporter.report()`, is no set-up of the parent's."""
        only_tells = len(self._in_worker) == len(self._reads)  # Workers take no result from it, as from a logger.
        methods = (getattr(getattr(each.node, "func", None), "attr", None) for each in self._in_worker if only_tells)
        if not isinstance(node, ast.Call) or not (node in self._sides.worker.nodes or last_name(node.func) in methods):
            return False
        callees = self._sides.effects.callees(node)
        return not callees.targets and not any(row.changes for row in callees.rows)

    def _is_handle(self) -> bool:
        """A file, a lock or a connection, which each process has for itself: calls on it set no state to hand over."""
        inference = self._sides.inference
        paths = [path.removesuffix("()") for path in inference.paths(self._reads[0])]
        return bool(paths) and all(inference.catalog.rows(Unpicklable, path) for path in paths)

    def _sets_value(self, change: ast.AST) -> bool:
        """`local.user = ...` or `variable.set(...)`, whose value a forked worker has."""
        rows = self._sides.effects.callees(change).rows if isinstance(change, ast.Call) else []
        return (isinstance(change, ast.Attribute) and is_store(change)) or any(row.does is Does.PURE for row in rows)

    def _fills_cache(self, change: ast.AST) -> bool:
        """As in `if key not in cache: cache[key] = compute(key)`, which a worker does for itself when it needs to."""
        function = scope_of(change).enclosing_function
        reads = [read for read in self._reads if scope_of(read).enclosing_function is function]
        statement = statement_of(change)
        value = value_of(statement)
        if isinstance(statement, ast.AugAssign) or (value and any(is_within(read, value) for read in reads)):
            return False
        if self._hands_out(change, reads):
            return False
        names = (node for node in evaluated([value]) if isinstance(node, ast.Name)) if value else iter(())
        if isinstance(change, ast.Name) and any(variable_of(name).scope is function for name in names):
            return False  # The first caller chooses the value for all.
        if isinstance(change, ast.Call) and self._sides.effects.callees(change).targets:
            return not isinstance(statement, ast.Expr)
        return any(start_of(read) < start_of(statement) for read in reads) or not isinstance(
            statement, ast.Assign | ast.AnnAssign | ast.Expr
        )

    def _hands_out(self, change: ast.AST, reads: list[ast.AST]) -> bool:
        """As `next(ids)` and `codes.setdefault(key, len(codes))` do, whose results depend on all earlier uses."""
        if isinstance(change, ast.Subscript):
            return not is_store(change)
        if not isinstance(change, ast.Call) or isinstance(parent(change), ast.Expr):
            return False
        if targets := self._sides.effects.callees(change).targets:
            bodies = (self._sides.effects.execution.body(target.function) for target in targets)
            return any(self._counts_own_items(node) for body in bodies for node in body)
        return last_name(change.func) != "setdefault" or sum(is_within(read, change) for read in reads) > 1

    def _counts_own_items(self, node: ast.AST) -> bool:
        """`len(self.words)` or `next(self.ids)`, as a value that a method keeps or returns."""
        if not isinstance(node, ast.Call) or not isinstance(
            statement_of(node), ast.Assign | ast.AnnAssign | ast.Return
        ):
            return False
        is_own = any(isinstance(item, ast.Attribute) and receiver_class(item.value) for item in node.args)
        return is_own and self._sides.inference.paths(node.func) in (["builtins.len"], ["builtins.next"])

    def _seen_to_differ(self) -> ast.AST | None:
        """Its first binding or read, if a run has shown it to differ by a change that is out of sight."""
        sides, variable = self._sides, self._variable
        name = f"{variable.scope.name}.{variable.name}" if variable.scope.kind == "class" else variable.name
        for read in sides.inference.program.workspace.observed.reads if variable.scope.kind != "function" else ():
            if (read.home, read.variable, read.launch) == (
                variable.scope.module.path,
                name,
                Address.of(sides.launch.site.call),
            ):
                return [*variable.bindings, *self._reads][0]
        return None

    def _is_surely_set_by_worker(self) -> bool:
        """Whether a worker gives it a whole new value before any read."""
        sides = self._sides
        stores = [change.node for change in self._in_worker if change.rebinds and self._overwrites(change.node)]
        for node in (*stores, *(change.node for change in self._in_worker if self._starts_afresh(change.node))):
            function, statement = scope_of(node).enclosing_function, statement_of(node)
            is_first = function in sides.set_up_code or function in sides.worker.entries
            is_first = is_first and all(map(sides.worker.always_runs, function.body[:1]))
            # A test may ask whether it has been given a value, or has the parent's own by fork.
            is_sure = sides.effects.definite_assignment([node], sides.worker.calls_of).holds_after(function)
            is_plain = is_sure or function.name == "__setstate__" or self._is_under_own_test(statement)
            if (
                is_first
                and is_plain
                and self._serves_all(function)
                and (function in sides.set_up_code or node not in stores or self._takes_argument(node))
            ):
                return True
        assignment = sides.effects.definite_assignment(stores, sides.worker.calls_of)
        return bool(stores) and all(map(assignment.holds_at, self._reads))

    def _serves_all(self, setter: Scope) -> bool:
        """False if the launch may have another target, which reads the variable and has no part in this function."""
        sides = self._sides
        targets = [] if setter in sides.set_up_code else sides.graph.worker_entries(sides.launch.site)
        changers = {scope_of(change.node).enclosing_function for change in self._in_worker}
        readers = {scope_of(read).enclosing_function for read in self._reads}
        reached = (sides.graph.closure([target]) for target in targets if not target.owner)
        return all(readers.isdisjoint(each) or not changers.isdisjoint(each) for each in reached)

    def _is_under_own_test(self, statement: ast.stmt) -> bool:
        branch = parent(statement)
        test = branch.test if isinstance(branch, ast.If) else None
        return (
            isinstance(test, ast.Compare)
            and is_identity_test(test)
            and any(parent(read) is test for read in self._reads)
        )

    def _starts_afresh(self, change: ast.AST) -> bool:
        """Whether it refills the object, with nothing read before but whether that is the parent's own."""
        function = scope_of(change).enclosing_function
        earlier = (read for read in self._reads if start_of(read) < start_of(statement_of(change)))
        own = (read for read in earlier if scope_of(read).enclosing_function is function)
        is_first = all(isinstance(test := parent(read), ast.Compare) and is_identity_test(test) for read in own)
        if isinstance(change, ast.Call) and self._sides.effects.callees(change).targets:
            return False  # The project's own `clear` may keep a part.
        rebindings = (each.node for each in self._sides.effects.changes_of(self._variable) if each.rebinds)
        if isinstance(change, ast.Subscript) and not all(map(self._sides.is_on_import, rebindings)):
            return False  # The worker's own object may be None, or an array of another size.
        return _refills(change, self._reads) and is_first and not self._may_be_shared()

    def _may_be_shared(self) -> bool:
        """Shared memory, or a view of it, is filled for the others to see."""
        values, callees = self._sides.inference.variable(self._variable), self._sides.effects.callees
        made = (value.node for value in values if isinstance(value, Library) and value.node)
        calls = (node for node in evaluated(made) if isinstance(node, ast.Call))
        return any(row.is_shared_memory for call in calls for row in callees(call).rows)

    def _is_set_by_worker(self, missed: list[Change]) -> bool:
        """More lenient: a finding needs more than a doubt, and set-up code is there to make up for spawn."""
        sides = self._sides
        stores = [change.node for change in self._in_worker if change.rebinds and self._overwrites(change.node)]
        set_up = sides.set_up_code
        if any(scope_of(store).enclosing_function in set_up or self._takes_argument(store) for store in stores):
            return True
        in_place = [change for change in self._in_worker if not change.rebinds]
        if (
            not any(change.rebinds and scope_of(change.node).kind == "module" for change in missed)
            or self._has_first_value()
        ):
            for change in in_place:
                function = scope_of(change.node).enclosing_function
                if function in set_up and (change in missed or not _sets_one_item(change.node)):
                    return True
                if function in sides.worker.entries and self._starts_afresh(change.node) and self._serves_all(function):
                    return True
        assignment = sides.effects.definite_assignment(stores, sides.worker.calls_of)
        return bool(stores) and all(map(assignment.holds_at, self._reads))

    def _takes_argument(self, store: ast.AST) -> bool:
        """As in a process's target that starts with `global options; options = parent_options`."""
        function, statement = scope_of(store).enclosing_function, parent(store)
        value = value_of(statement) if statement in function.body else None
        is_parameter = isinstance(value, ast.Name) and any(
            isinstance(item, ast.arg) for item in variable_of(value).bindings
        )
        return is_parameter and function in self._sides.worker.entries

    def _is_for_messages(self) -> bool:
        """Whether a spawned worker finds a logger there, or the standard error stream."""
        firsts = filter(self._sides.is_on_import, self._variable.bindings)
        values = [value for binding in firsts for value in self._sides.inference.assigned(binding, None)]
        is_redirected = Library("sys.stdout") in self._sides.inference.variable(self._variable)
        is_log = all(isinstance(value, Library) and value.path in ("sys.stderr", "logging") for value in values)
        return is_log and not is_redirected

    def _has_first_value(self) -> bool:
        return any(map(self._sides.is_on_import, self._variable.bindings))

    def _overwrites(self, store: ast.AST) -> bool:
        """False where the worker looks at the old value first, as in `if not warned: warned = True`."""
        function = scope_of(store).enclosing_function
        value = getattr(parent(store), "value", None)
        if isinstance(parent(store), ast.AugAssign) or (
            value and self._variable in self._sides.effects.of(value).reads
        ):
            return False
        graph = graph_of(function)
        reads = [read for read in self._reads if scope_of(read).enclosing_function is function]
        calls = (node for node in evaluated(function.body) if isinstance(node, ast.Call))
        earlier = (call for call in calls if start_of(call) < start_of(store) and len(reads) < len(self._reads))
        reads += (call for call in earlier if self._variable in self._sides.effects.of(call).reads)
        return not any(graph.can_follow(read, store) and start_of(read) < start_of(store) for read in reads)


def _precedence(change: Change) -> tuple[bool, bool, str, tuple[int, int]]:
    """Where the parent gives a global its value says more than where it alters that value."""
    return not change.is_shown, not change.rebinds, str(module_of(change.node).path), start_of(change.node)


def _sets_one_item(node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) or (isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant))


def _refills(node: ast.AST, reads: list[ast.AST]) -> bool:
    """`x[:] = ...`, `x.clear()` or `x.__dict__.update(y.__dict__)`, where `x` is one of these, and no part of it."""
    if isinstance(node, ast.Subscript):
        return node.value in reads and isinstance(node.slice, ast.Slice) and not (node.slice.lower or node.slice.upper)
    method = node.func if isinstance(node, ast.Call) else None
    if not isinstance(method, ast.Attribute):
        return False
    tables = [method.value, *getattr(node, "args", ())]
    if list(map(last_name, tables)) == ["__dict__", "__dict__"]:
        return getattr(method.value, "value", None) in reads
    return method.attr == "clear" and method.value in reads
