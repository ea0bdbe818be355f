"""The project's own objects: each change that the parent may make to what workers read must be accounted for."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile

from spawnfix.analysis.checks.parent_globals import Global, is_pythons_own, repeats_import, variables_read
from spawnfix.analysis.effects.changes import CACHE_METHODS, Change
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.library import ITERATORS, UNKNOWN, library_of
from spawnfix.analysis.effects.names import HINT_READERS
from spawnfix.analysis.inference.returns import ANY_MODULE
from spawnfix.analysis.inference.values import Container, Library
from spawnfix.analysis.parity.calls import calls_in, receiver_of, standard
from spawnfix.analysis.parity.heap import ImportedObjects
from spawnfix.analysis.parity.imports import is_harmless
from spawnfix.analysis.parity.mutations import DISPLAYS, Mutation
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.analysis.parity.values import LaterValues
from spawnfix.models.schema import Does, Unpicklable
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import (
    Def,
    ancestors,
    call_of,
    decorator_names,
    end_of,
    is_literal,
    is_store,
    module_of,
    parent,
    scope_of,
    statement_of,
    value_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_LEAVES_ALONE = "does not change `{}`, which workers read"
_NOT_NEEDED = "need not have that value in a worker, which may read it"
_NAMESPACE_READERS = frozenset({"builtins.eval", "builtins.exec", "builtins.globals"})
_REFILLS = "gives a worker, which has to work it out again, what it has given the parent"


def doubts(sides: Sides, later: LaterValues, objects: ImportedObjects) -> Iterator[Doubt]:
    yield from _variables(sides, later)
    yield from _cached_functions(sides, later)
    yield from _cached_properties(sides, later, objects)
    yield from _unfollowed(sides, objects)
    yield from _factories(sides)
    yield from _bound_methods(sides)
    yield from _closure_variables(sides)
    yield from _read_by_text(sides)
    yield from _read_by_hints(sides)
    yield from _generators(sides)
    yield from _sources(sides, objects)


def _variables(sides: Sides, later: LaterValues) -> Iterator[Doubt]:
    for variable, reads in _reads(sides).items():
        if variable in sides.reported_variables or not (changes := parents_changes(sides, variable)):
            continue
        state = Global(sides.parent, variable, reads)
        if state.is_independent_of(changes):
            continue
        is_function = all(isinstance(binding, Def) for binding in variable.bindings)
        for change in changes:
            if is_function and change.node in sides.reported_nodes:  # Its attributes are handed over one by one.
                continue
            if _only_adds_key(change) and all(isinstance(parent(read), ast.Subscript) for read in reads):
                continue
            if change.node not in sides.worker.nodes or _only_adds_key(change):
                is_assigned = change.node in variable.bindings
                yield Doubt(change.node, _NOT_NEEDED if is_assigned else _LEAVES_ALONE.format(variable.name))
            elif not _fills_alike(sides, later, change) or not all(_is_lookup(read, change) for read in reads):
                yield Doubt(change.node, _REFILLS)


def _is_lookup(read: ast.AST, filling: Change) -> bool:
    """Whether it asks for one entry, and so does not see which are there, other than to fill in what is missing."""
    if filling.rebinds:  # A lazy global is its one entry.
        return True
    above = parent(read)
    is_beside = scope_of(read).enclosing_function is scope_of(filling.node).enclosing_function
    if isinstance(above, ast.Compare):
        return is_beside and read in above.comparators and isinstance(above.ops[0], ast.In | ast.NotIn)
    is_method = is_beside and isinstance(above, ast.Attribute) and above.attr not in DICT_VIEWS
    return is_method or isinstance(above, ast.Subscript)


def _only_adds_key(change: Change) -> bool:
    """As a lookup in a `defaultdict` may. A worker that makes the same lookup gets the same."""
    return not change.is_shown and isinstance(change.node, ast.Subscript) and not is_store(change.node)


def _reads(sides: Sides) -> dict[Variable, list[ast.AST]]:
    """With the attributes of the workers' classes that they may read on an object whose class is not known."""
    found = variables_read(sides.parent)
    members: dict[str, list[ast.AST]] = {name: [] for cls in sides.worker.classes for name in cls.variables}
    for node in sides.worker.nodes:
        if isinstance(node, ast.Attribute) and not is_store(node) and node.attr in members:
            members[node.attr].append(node)
    for cls in sides.worker.classes:
        found |= {item: members[name] for name, item in cls.variables.items() if members[name] and item not in found}
    return found


def parents_changes(sides: Sides, variable: Variable) -> list[Change]:
    changes = sides.effects.changes_of(variable) if not is_pythons_own(variable) else []
    later = (change for change in changes if change.node not in variable.bindings or variable.is_global)
    later = (change for change in later if not repeats_import(sides.parent, change.node))
    possible = (
        change for change in later if change.is_shown or change.rebinds or not _is_only_read(sides, change.node)
    )
    return [change for change in possible if _may_come_first(sides, change.node)]


def _may_come_first(sides: Sides, node: ast.AST) -> bool:
    return sides.parent.sets_before_launch(node) or _is_unplaced(sides, node) or _is_in_other_test(sides, node)


def _is_in_other_test(sides: Sides, node: ast.AST) -> bool:
    """Whether a test that does not launch runs it, beside one that does."""

    def tests(ways: Iterable[ast.AST]) -> set[Scope]:
        homes = (scope_of(way).enclosing_function for way in ways)
        return {home for home in homes if home.name in sides.inference.program.conventions.test_functions}

    launching = tests(sides.parent.launching)
    others = tests(sides.parent.ways_to(node)) - launching if launching else ()
    return any(other.outer is test.outer for other in others for test in launching)


def _is_unplaced(sides: Sides, node: ast.AST) -> bool:
    """Whether the parent runs it in a callback, a property or an operator, of which the call graph has no callers."""
    ways = sides.parent.graph.callers_of(node) if node in sides.in_parent else ()
    homes = {scope_of(way).enclosing_function for way in ways}
    return bool(homes) and homes.isdisjoint(scope_of(way).enclosing_function for way in sides.parent.launching)


def _is_only_read(sides: Sides, use: ast.AST) -> bool:
    """For a use that is not shown to be a change. By convention, an installed library leaves its arguments alone."""
    if getattr(parent(use), "iter", None) is use:  # A loop moves a handle on.
        makers = (path.removesuffix("()") for path in sides.inference.paths(use))
        return not any(sides.inference.catalog.rows(Unpicklable, maker) for maker in makers)
    if not isinstance(use, ast.Call):
        is_operand = isinstance(parent(use), ast.BinOp)  # of a special method that changes its object
        return not (is_store(use) or isinstance(use, ast.Subscript) or is_operand)
    calls = calls_in(sides.reached([use])) if sides.effects.callees(use).targets else [use]
    return not any(_may_change(sides, call) for call in calls)


def _may_change(sides: Sides, call: ast.Call) -> bool:
    """A standard call that has no row or is given a changing function, or an unknown object's that gives no result."""
    if any(row.changes for _, row in sides.effects.library.passed_functions([call])) or _may_add_keys(sides, call):
        return True
    paths = [UNKNOWN if path.startswith(ANY_MODULE) else path for path in sides.effects.callees(call).unmodelled]
    is_unknown = isinstance(parent(call), ast.Expr) and UNKNOWN in map(library_of, paths)
    return is_unknown or any(library_of(path) != "builtins" for path in standard(paths))


def _may_add_keys(sides: Sides, call: ast.Call) -> bool:
    """Only the builtin functions are known to look nothing up in a `defaultdict` that they are given."""
    is_builtin = (library_of(path) == "builtins" and "(" not in path for path in sides.effects.callees(call).paths)
    given = (value for node in call.args for value in sides.inference.values(node))
    made = (value.node for value in given if isinstance(value, Container) and isinstance(value.node, ast.Call))
    return not all(is_builtin) and any("collections.defaultdict" in sides.inference.calls.paths(node) for node in made)


def _fills_alike(sides: Sides, later: LaterValues, change: Change) -> bool:
    """Whether code that both sides run stores the same in each: only what its key decides, at any time."""
    function = scope_of(change.node).enclosing_function
    is_delegated = isinstance(change.node, ast.Call) and sides.effects.callees(change.node).targets
    if not is_delegated and (entry := _entry(change.node)):
        table, key, value = entry
        if key and is_literal(value):  # Such a table only tells which keys have been seen.
            return False
        if _inputs(
            [value, *_deciding(change.node)], function, {*_whole_variables(key), *_whole_variables(_root(table))}
        ):
            return False
    return _is_timeless(sides, later, function)


def _entry(change: ast.AST) -> tuple[ast.expr, ast.expr | None, ast.expr] | None:
    """Where a change stores, under which key, and what."""
    if isinstance(change, ast.Call) and isinstance(change.func, ast.Attribute):
        if change.func.attr == "setdefault" and len(change.args) == 2:
            return change.func.value, change.args[0], change.args[1]
        return (change.func.value, None, change) if isinstance(parent(change), ast.Expr) else None
    statement = statement_of(change)
    if not ((value := value_of(statement)) and isinstance(change, ast.expr) and is_store(change)):
        return None
    return change, change.slice if isinstance(change, ast.Subscript) else None, value


def _root(place: ast.expr) -> ast.expr:
    return _root(place.value) if isinstance(place, ast.Attribute | ast.Subscript) else place


def _whole_variables(key: ast.expr | None) -> Iterator[Variable]:
    """Those that a key tells in full. `name.lower()` does not tell `name`."""
    if isinstance(key, ast.Tuple):
        yield from (variable for part in key.elts for variable in _whole_variables(part))
    elif isinstance(key, ast.Name):
        yield (variable := variable_of(key))
        made = [parent(binding) for binding in variable.bindings]
        if len(made) == 1 and isinstance(parts := value_of(made[0]), ast.Tuple):
            yield from (variable_of(part) for part in parts.elts if isinstance(part, ast.Name))


def _inputs(roots: list[ast.AST], function: Scope, known: set[Variable]) -> list[Variable]:
    """The function's parameters on which these nodes depend, other than through `known`."""
    found: dict[Variable, None] = {}
    pending, last = list(roots), end_of(roots[0])
    for root in pending:
        for variable in (variable_of(node) for node in evaluated([root]) if isinstance(node, ast.Name)):
            if variable.scope is function and variable not in found and variable not in known:
                found[variable] = None
                uses = (*variable.bindings, *(load for load in variable.loads if end_of(load) < last))
                for use in (use for use in uses if not isinstance(use, ast.arg)):  # A load may fill it in place.
                    pending += (getattr(statement_of(use), "iter", statement_of(use)), *_deciding(use))
    return [item for item in found if any(isinstance(binding, ast.arg) for binding in item.bindings)]


def _deciding(node: ast.AST) -> list[ast.expr]:
    """The tests and the loops' sources that it stands under, within its function."""
    around = takewhile(lambda above: not isinstance(above, Def), ancestors(node))
    return [head for above in around if (head := getattr(above, "test", None) or getattr(above, "iter", None))]


def _is_timeless(sides: Sides, later: LaterValues, function: Scope) -> bool:
    nodes = sides.reached(function.body or function.returns)
    reads = sides.effects.variables_read(nodes)
    changed = (item for item in sides.reported_variables.intersection(reads) if item and _changes_twice(sides, item))
    is_affected = any(changed) or _reads_changed_field(sides, nodes) or _feels_block(sides, nodes)
    return not is_affected and not later.first_difference(nodes)


def _feels_block(sides: Sides, nodes: list[ast.AST]) -> bool:
    """Whether it uses a library that a `with` of the parent's may set up for a while, as `localcontext()` does."""
    managers = (sides.effects.callees(call) for call in sides.parent_calls if isinstance(parent(call), ast.withitem))
    settings = (path for each in managers if each.library_calls or each.does(Does.SETUP) for path in each.paths)
    used = {library_of(path) for call in calls_in(nodes) for path in sides.effects.callees(call).paths}
    return not used.isdisjoint(map(library_of, settings))


def _reads_changed_field(sides: Sides, nodes: list[ast.AST]) -> bool:
    """Whether it reads an attribute, and other code of the parent's may change one of that name, or what it holds."""

    def containers(places: Iterable[ast.AST]) -> set[ast.AST]:
        values = (value for place in places for value in sides.inference.values(place))
        return {value.node for value in values if isinstance(value, Container)}

    reads, own = [node for node in nodes if isinstance(node, ast.Attribute)], set(nodes)
    changes = [each for each in sides.parent_mutations if each.node not in own] if reads else []
    names = {node.attr for each in changes for node in each if isinstance(node, ast.Attribute)}
    if any(read.attr in names for read in reads):
        return True
    return not containers(reads).isdisjoint(containers(each.target for each in changes))


def _changes_twice(sides: Sides, variable: Variable) -> bool:
    """By two statements, or by one that may run twice."""
    changes = sides.effects.shown_changes_of(variable)
    ways = [way for change in changes for way in sides.parent.ways_to(change.node)]
    is_looped = any(graph_of(scope_of(way)).can_follow(way, way) for way in ways)
    homes = {scope_of(way).enclosing_function for way in ways}
    return is_looped or len(homes) < len(ways) or len(changes) > 1


def _cached_functions(sides: Sides, later: LaterValues) -> Iterator[Doubt]:
    """A forked worker finds the parent's results in the cache."""
    for function in filter(sides.effects.is_cached, sides.worker.functions):
        mentions = sides.inference.references.mentions(function)
        uses = (call_of(node) or node for node in mentions if last_name(parent(node)) not in CACHE_METHODS)
        early = [use for use in uses if sides.parent.sets_before_launch(use) or sides.parent.is_on_import(use)]
        asking = [node for node in mentions if node in sides.worker.nodes and last_name(parent(node)) == "cache_info"]
        if early and asking:
            yield Doubt(parent(asking[0]), "need not count the parent's calls")
        elif early and not _is_timeless(sides, later, function):
            yield Doubt(early[0], _REFILLS)
        elif calls_in(early) and not _is_for_result(sides, function):
            yield Doubt(calls_in(early)[0], "need not keep workers from doing the same again")


def _is_for_result(sides: Sides, function: Scope) -> bool:
    """False for one that is cached so that it runs only once."""
    return bool(function.returns) and all(is_harmless(sides, call) for call in calls_in(sides.reached(function.body)))


def _cached_properties(sides: Sides, later: LaterValues, objects: ImportedObjects) -> Iterator[Doubt]:
    """The result is kept on the instance, so it is lost if a worker makes that instance for itself."""
    cached = {item.name: item for item in sides.worker.functions if "cached_property" in decorator_names(item.node)}
    for node in sides.in_parent if cached else ():
        if isinstance(node, ast.Attribute) and node.attr in cached and any(objects.hit_by(Mutation(node, node.value))):
            yield from () if _is_timeless(sides, later, cached[node.attr]) else [Doubt(node, _REFILLS)]


def _factories(sides: Sides) -> Iterator[Doubt]:
    """A field's factory that is some object's method, such as a counter's, moves that object on."""
    for cls in sides.worker.classes:
        for factory in sides.effects.execution.factories(cls):
            owners = sides.inference.values(factory.value) if isinstance(factory, ast.Attribute) else ()
            if any(getattr(owner, "node", None) for owner in owners):
                yield Doubt(factory, "gives a worker the same, however often the parent has called it")


def _bound_methods(sides: Sides) -> Iterator[Doubt]:
    """Whoever gets a method such as `items.append` changes its object without naming it."""
    library = sides.effects.library
    for variable in (item for item in sides.parent.reads if item not in sides.reported_variables):
        for use in map(parent, sides.inference.references.loads(variable)):
            if not isinstance(use, ast.Attribute) or call_of(use) or not sides.parent.is_on_import(statement_of(use)):
                continue
            rows = (row for path in library.types(use) if "(" in path for row in library.rows(path))
            if (is_store(use) and use.attr == "default_factory") or any(row.changes for row in rows):
                yield Doubt(use, _LEAVES_ALONE.format(variable.name))


def _closure_variables(sides: Sides) -> Iterator[Doubt]:
    """A worker makes its own closure on import, without what the parent has assigned by `nonlocal`."""
    for node in sides.in_parent:
        if isinstance(node, ast.Name) and is_store(node) and not (variable := variable_of(node)).is_global:
            is_outer = variable.scope.kind == "function" and variable.scope is not scope_of(node).enclosing_function
            is_read = is_outer and any(load in sides.worker.nodes for load in variable.loads)
            if is_read and sides.parent.runs_on_import(variable.scope.body[0]):
                yield Doubt(node, _LEAVES_ALONE.format(variable.name))


def _generators(sides: Sides) -> Iterator[Doubt]:
    """Any use may move one on, as may a later use of whatever an import has put it in."""
    for variable in (item for item in sides.parent.reads if item not in sides.reported_variables):
        values = filter(None, (getattr(parent(binding), "value", None) for binding in variable.bindings))
        kinds = {kind for value in values if isinstance(value, ast.Call) for kind in sides.effects.library.types(value)}
        if sides.effects.lazy_values(variable) or kinds & ITERATORS - {"builtins.open()"}:
            for load in sides.inference.references.loads(variable):
                is_put_away = isinstance(parent(load), DISPLAYS) and sides.parent.is_on_import(load)
                if is_put_away or load in sides.in_parent:
                    yield Doubt(load, _LEAVES_ALONE.format(variable.name))


def _sources(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    """A method without arguments that both sides call on a library's global object may move that object on."""
    asked = {last_name(call.func) for call in sides.unsurveyed_calls if not call.args}
    for call in (call for call in sides.parent_calls if last_name(call.func) in asked and not call.args):
        receiver = receiver_of(call, sides.effects.callees(call))
        for variable, made in objects.hit_by(Mutation(call, receiver)) if receiver else ():
            yield from [Doubt(call, _LEAVES_ALONE.format(variable.name))] if isinstance(made, Library) else []


def _read_by_text(sides: Sides) -> Iterator[Doubt]:
    """`eval(text)` and `globals()` may read any global of their file."""
    calls = (call for call in sides.worker.calls if not _NAMESPACE_READERS.isdisjoint(sides.inference.paths(call.func)))
    for call in (call for call in calls if len(call.args) < 2 or is_literal(call.args[1])):
        for variable in module_of(call).bound_globals():
            if variable not in sides.reported_variables and parents_changes(sides, variable):
                yield Doubt(call, f"does not read `{variable.name}`, which the parent changes")


def _read_by_hints(sides: Sides) -> Iterator[Doubt]:
    """`get_type_hints` evaluates annotations that are kept as text, with the globals as they are then."""
    calls = (
        call for call in sides.worker_calls if any(path in HINT_READERS for path in sides.effects.callees(call).paths)
    )
    if not (call := next(calls, None)):
        return
    for module in dict.fromkeys(each.module for each in (*sides.worker.functions, *sides.worker.classes)):
        hints = filter(
            None, (getattr(node, part, None) for node in walk(module.tree) for part in ("annotation", "returns"))
        )
        names = {name for hint in hints for name in re.findall(r"\w+", ast.unparse(hint))}
        for variable in (each for each in module.bound_globals() if each.name in names):
            if variable not in sides.reported_variables and parents_changes(sides, variable):
                yield Doubt(call, f"does not read `{variable.name}`, which the parent changes")


def _unfollowed(sides: Sides, objects: ImportedObjects) -> Iterator[Doubt]:
    for mutation in sides.parent_mutations if objects.of else ():
        if mutation.node not in sides.known_changes:
            for variable, _ in objects.hit_by(mutation):
                yield Doubt(mutation.node, _LEAVES_ALONE.format(variable.name))
