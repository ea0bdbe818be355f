"""Whether a worker can be sent a variable's value, and takes it in before it reads the variable."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import (
    Candidate,
    Change,
    ClassValue,
    Constant,
    Container,
    Culprit,
    Fails,
    Instance,
    Library,
    Parent,
    Queries,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.initializer.timing import starts_at_once
from spawnfix.models.schema import Does, How, Recipe, Unpicklable
from spawnfix.rules.kinds import Defect, ValueKind
from spawnfix.rules.remedies import ALTERATIONS, WRITE_IN_PARENT
from spawnfix.syntax.control_flow import reaches
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    call_of,
    given_to,
    guard_of,
    is_special,
    module_of,
    parent,
    results_of,
    scope_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_DESCRIPTORS = frozenset({"builtins.staticmethod", "builtins.classmethod", "builtins.property"})
_OF_CLASS = (Defect.CONSTRUCTOR_ARGUMENTS, Defect.FROZEN_SLOTS, Defect.FAILING_GETATTR)


def classes_to_fix(queries: Queries, variable: Variable) -> list[Culprit]:
    return [queries.culprit_at(each.node) for each in queries.unpicklable_in(variable) if each.kind in _OF_CLASS]


def cite_from(node: ast.AST, beside: Module) -> str:
    module = module_of(node)
    return module.cite(node) if module is beside else f"{module.path.name}, {module.cite(node)}"


def check(queries: Queries, sides: Parent, variable: Variable, changes: list[Change], is_whole: bool = True) -> str:
    """Raises Declined, or returns what has to be assumed. Unless `is_whole`, its open files stay behind."""
    name, home, assumes = variable.name, variable.scope.module, ""
    remake = f"let each worker make its own `{name}`, {advice.in_worker(sides.launch.site)}"
    if any(isinstance(binding, ast.alias) for binding in variable.bindings):
        raise Declined(f"`{name}` may be a module, which cannot be sent", "import it in the worker")
    for call in queries.calls_to(["os.register_at_fork", "multiprocessing.util.register_after_fork"], home):
        if variable in queries.effects.of(call).changes:
            raise Declined(f"a hook that runs at each fork changes `{name}` ({cite_from(call, home)})", remake)
    for candidate, is_value in queries.unpicklable_in(variable).items() if is_whole else ():
        may_pass = candidate.is_code or candidate.is_version_dependent or _gets_hooks(queries, candidate)
        may_pass = may_pass or candidate.kind in _OF_CLASS
        if (
            candidate.fails is Fails.ALWAYS
            and not may_pass
            and not (is_value and _is_container(queries, sides, variable))
        ):
            what = f"{candidate.subject.rstrip(',')} ({cite_from(candidate.node, home)})"
            raise Declined(f"`{name}` is or holds {what}, which cannot be sent to a worker", _remedy(candidate, remake))
    if altered := queries.parent_state.altered.held_by(variable, sides):
        reason, remedy = ALTERATIONS[altered.kind]
        raise Declined(f"`{name}` is or holds {altered.subject} ({cite_from(altered.node, home)}): {reason}", remedy)
    reads = sides.reads.get(variable, [])
    if read := next((read for read in reads if read not in sides.worker.nodes), None):
        reason = f"a worker reads `{name}` ({cite_from(read, home)}) while it imports its code"
        raise Declined(reason, f"read `{name}` in the function that needs it; then run spawnfix again")
    if late := next(_changes_by_late_imports(queries, sides, changes), None):
        reason = f"a worker changes `{name}` ({cite_from(late, home)}) as it imports a file, after any hand-over"
        raise Declined(reason, f"import {module_of(late).path.name} at the top of the script; then run spawnfix again")
    for value in (
        value for read in reads[:1] for value in queries.values(read) if isinstance(value, Library) and value.node
    ):
        maker = value.path.removesuffix("()")
        kinds = [row.what for row in queries.catalog.rows(Unpicklable, maker) if row.to == "any" and not row.since]
        if kinds or (is_whole and _opens_files(queries, value)):
            what = f"{next(iter(kinds), 'a handle')} ({cite_from(value.node or reads[0], home)})"
            raise Declined(f"`{name}` is or holds {what}, which cannot be sent", remake)
        is_known = queries.effects.library.rows(maker) or queries.effects.is_immutable(value.node or reads[0])
        may_fail = any(row.of == "pickling" for row in queries.effects.library.rows(maker))
        if (
            may_fail
            or _has_array_items(queries, value)
            or (not is_known and any(map(sides.is_on_import, variable.bindings)))
        ):
            assumes = f"`{name}` can be pickled"
        if value.node and queries.parent_state.altered.may_lie_over_memory(value.node):
            assumes = f"`{name}` is a copy of the shared memory from which it is made, and no view"
    if reads and any(map(sides.is_on_import, variable.bindings)) and queries.unknown_makers(reads[0]):
        assumes = f"`{name}` can be pickled"  # Workers that never come to read it do not fail so far.
    for read in reads if len(changes) > 1 else ():
        function = scope_of(read).enclosing_function
        if queries.effects.is_cached(function) and sides.sets_before_launch(read):
            assumes = f"{function.name}() has cached no result from an earlier value of `{name}`"
    unpickling = sides.graph.closure(_run_by_pickle(queries, sides))
    if read := next(
        (read for read in (*reads, *variable.loads) if scope_of(read).enclosing_function in unpickling), None
    ):
        raise Declined(f"a worker reads `{name}` ({cite_from(read, home)}) while it unpickles its arguments", remake)
    stores = [change.node for change in changes if change.rebinds and isinstance(change.node, ast.Attribute)]
    for store in (*stores, *variable.bindings) if not variable.is_global else ():
        if _may_be_descriptor(queries, getattr(parent(store), "value", store)):
            raise Declined(f"to read `{name}` does not give back what {cite_from(store, home)} stores there", remake)
    metaclasses = queries.classes.metaclasses(variable.scope) if variable.scope.kind == "class" else []
    if any(queries.classes.member(each, hook) for each in metaclasses for hook in ("__setattr__", name)):
        raise Declined(f"to set `{name}` runs code of its class's metaclass", remake)
    for store in stores if not variable.is_global else ():
        is_inexact = any(map(receiver_class, walk(store.value))) and _may_get_subclass(queries, store, variable.scope)
        if is_inexact or queries.values(store.value) != (ClassValue(variable.scope),):
            raise Declined(f"{cite_from(store, home)} may set `{name}` on a subclass", remake)
    return assumes


def _remedy(candidate: Candidate, remake: str) -> str:
    """Workers that each open a file for writing would empty it."""
    return f"if it is only read, {remake}; else {WRITE_IN_PARENT}" if candidate.kind is ValueKind.HANDLE else remake


def _may_get_subclass(queries: Queries, store: ast.Attribute, cls: Scope) -> bool:
    """False if the class has none, or the store is on the `cls` of a method that is only called on the class itself."""
    method = scope_of(store)
    if not queries.classes.descendants(cls):
        return False
    if not (method.takes_class and isinstance(store.value, ast.Name)) or is_special(method.name):
        return True
    loads = queries.loads(member := variable_of(method.node))
    owners = [load.value for load in loads if isinstance(load, ast.Attribute) and call_of(load)]
    are_exact = all(not receiver_class(owner) and queries.values(owner) == (ClassValue(cls),) for owner in owners)
    return not (owners and len(owners) == len(loads) and are_exact) or bool(queries.doubtful_loads(member))


def _changes_by_late_imports(queries: Queries, sides: Parent, changes: list[Change]) -> Iterator[ast.AST]:
    """Those by the top-level code of a file that a worker loads only to unpickle its tasks."""
    homes = filter(sides.is_loaded_late, {entry.module for entry in sides.worker.entries})
    loaded = {module for home in homes for module in queries.imports.loaded_by(home)}
    for change in (change for change in changes if change.is_shown and not change.rebinds):
        for way in sides.ways_to(change.node):
            is_top = scope_of(way).kind == "module" and module_of(way) in loaded
            if is_top and not guard_of(way) and sides.is_loaded_late(module_of(way)):
                yield way


def _run_by_pickle(queries: Queries, sides: Parent) -> Iterator[Scope]:
    """An initializer runs before the tasks are unpickled, but after the keys of its own arguments are hashed."""
    has_initializer = bool(sides.launch.site.row.initializer)
    hooks = ("__hash__",) if has_initializer else ("__hash__", "__setstate__")
    yield from (function for function in sides.worker.functions if function.name in hooks)
    for cls in () if has_initializer else sides.worker.classes:
        for reducer in filter(None, (queries.classes.method(cls, name) for name in ("__reduce__", "__reduce_ex__"))):
            makers = (result.elts[0] for result in results_of(reducer) if isinstance(result, ast.Tuple) and result.elts)
            yield from (function for maker in makers for function in queries.functions(maker))
            yield from queries.effects.execution.constructors(cls)


def _is_container(queries: Queries, sides: Parent, variable: Variable) -> bool:
    """Whether each binding that may be in force at the launch gives it a list, a set or the like."""
    stores = (change.node for change in queries.effects.changes_of(variable) if change.rebinds)
    last = (
        store for store in stores if store not in variable.bindings or reaches(variable, store, sides.launch.site.call)
    )
    values = [value for store in last for value in queries.assigned(store)]
    made = (value for value in values if not isinstance(value, Constant))
    is_plain = all(isinstance(value, Container) and not isinstance(value.node, ast.GeneratorExp) for value in made)
    return starts_at_once(sides.launch) and bool(values) and is_plain


def _gets_hooks(queries: Queries, candidate: Candidate) -> bool:
    """A lock that an object makes for itself. Once that object is sent, the next round gives it pickling hooks."""
    match targets_of(parent(candidate.node)), candidate.node:
        case [ast.Attribute(owner)], ast.Call() as call if receiver_class(owner):
            rows = [row for path in queries.called_paths(call) for row in queries.catalog.rows(Recipe, path)]
            return bool(rows) and all(row.how is How.NEW and row.held_between for row in rows)
    return False


def _may_be_descriptor(queries: Queries, value: ast.AST) -> bool:
    """As `staticmethod(f)` is. A plain function is one too, but a read through its class gives it back."""
    is_wrapped = isinstance(value, ast.Call) and not _DESCRIPTORS.isdisjoint(queries.called_paths(value))
    classes = (each.cls for each in queries.values(value) if isinstance(each, Instance))
    return is_wrapped or any(queries.classes.member(cls, "__get__") for cls in classes)


def _has_array_items(queries: Queries, value: Library) -> bool:
    """Whether it is shared memory with items of a type such as `c_int * 3`, for which pickle finds no name."""
    assert value.node
    is_shared = any(row.is_shared_memory for row in queries.effects.callees(value.node).rows)
    kinds = (kind for first in given_to(value.node)[:1] if is_shared for kind in queries.values(first))
    return any(
        isinstance(getattr(kind, "node", None), ast.BinOp) or getattr(kind, "path", "").endswith("._type_")
        for kind in kinds
    )


def _opens_files(queries: Queries, value: Library) -> bool:
    """Whether it is parsed options, among which argparse may have put an open file."""
    assert value.node
    if not any(row.does is Does.READS and row.of == "argv" for row in queries.effects.callees(value.node).rows):
        return False
    kinds = (
        node.value for node in walk(module_of(value.node).tree) if isinstance(node, ast.keyword) and node.arg == "type"
    )
    return any({"argparse.FileType()", "builtins.open"}.intersection(queries.paths(node)) for node in kinds)
