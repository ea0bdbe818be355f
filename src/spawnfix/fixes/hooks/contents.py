"""All that one attribute may hold when its object is pickled."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

from spawnfix.analysis.queries import (
    ClassValue,
    Constant,
    Container,
    Culprit,
    Library,
    ModuleValue,
    Queries,
    Unknown,
    Value,
    argument_node,
    is_factory_of_field,
    receiver_class,
)
from spawnfix.fixes.hooks.home import GET, SET
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import How, Parameter, Recipe
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import call_of, parent, scope_of, statement_of, variable_of, walk
from spawnfix.syntax.scopes import Scope

MODULE = Recipe((), How.IMPORT)
"""For what an `import` statement binds."""


class Shape(Enum):
    SINGLE = auto()
    LIST = auto()
    DICT = auto()


@dataclass(frozen=True)
class Source:
    """One place where a value with a recipe is made."""

    recipe: Recipe
    path: str
    node: ast.expr
    """The call, the field's factory or the name. For an item of a file, the look-up."""
    file: Source | None = None
    """For an item: the file that it is a part of."""


@dataclass
class Contents:
    sources: list[tuple[Source, ast.AST]] = field(default_factory=list)
    """Each with the store that puts it there."""
    others: list[ast.AST] = field(default_factory=list)
    """The stores of values that have no recipe."""
    has_hopeless: bool = False
    """One of those cannot be pickled either."""
    shapes: set[Shape] = field(default_factory=set)
    may_be_none: bool = False
    may_be_absent: bool = True


def recipes_of(queries: Queries, culprit: Culprit) -> list[Recipe]:
    assert culprit.obj
    node = culprit.obj.node
    if culprit.kind is ValueKind.MODULE and not isinstance(node, ast.Call):
        return [MODULE]
    values = queries.values(node.func if isinstance(node, ast.Call) else node)
    paths = [value.path for value in values if isinstance(value, Library)]
    paths += (path for value in values if isinstance(value, ClassValue) for path in _bases(queries, value))
    paths += queries.effects.callees(node).paths if isinstance(node, ast.Call) else []
    return next(filter(None, ([*queries.catalog.rows(Recipe, path)] for path in paths)), [])


def _bases(queries: Queries, cls: ClassValue) -> list[str]:
    return queries.classes.library_bases(cls.scope)


def of(queries: Queries, timeline: Timeline, cls: Scope, name: str) -> Contents:
    found, stores, launching = Contents(), [], timeline.ways(timeline.starts)
    assignments = list(_assignments(queries, cls, name))
    for store, values in assignments:
        function = scope_of(store).enclosing_function
        if function.name in (GET, SET) or (timeline.is_workers_own(store) and not timeline.is_before_launch(store)):
            continue
        stores.append(store)
        others = [other for other, given in assignments if other is not store and given]
        if function.name == "__init__" and _sets(queries, function, others, launching, since=store):
            continue  # The constructor goes on to replace it.
        for value in values:
            _add(queries, found, value, store)
    is_deleted = any(isinstance(getattr(store, "ctx", None), ast.Del) for store in stores)
    found.may_be_absent = is_deleted or not is_always_set(queries, cls, stores, launching)
    return found


def _assignments(queries: Queries, cls: Scope, name: str) -> Iterator[tuple[ast.AST, list[Value]]]:
    for store in queries.stores(cls, name):
        values = [] if isinstance(store.ctx, ast.Del) else list(queries.assigned(store))
        given = getattr(parent(store), "value", None)
        if isinstance(given, ast.BoolOp) and isinstance(given.op, ast.Or):  # as in `lock or Lock()`
            values = [value for value in values if value != Constant(None) or value in queries.values(given.values[-1])]
        yield store, values
    for member in queries.classes.family(cls):
        fields = queries.classes.record_fields(member) or ()
        if name in fields and not queries.classes.method(member, "__init__"):
            yield from _fields(queries, member, Parameter(name, fields.index(name)))


def _fields(queries: Queries, cls: Scope, parameter: Parameter) -> Iterator[tuple[ast.AST, list[Value]]]:
    """What a dataclass's constructor stores: its argument, or else the default."""
    for call in filter(None, map(call_of, queries.loads(variable_of(cls.node)))):
        if given := argument_node(call, parameter):
            yield call, list(queries.values(given))
    for target in cls.variables[parameter.name].bindings if parameter.name in cls.variables else ():
        default = getattr(parent(target), "value", None)
        if isinstance(default, ast.Call) and queries.called_paths(default) == ["dataclasses.field"]:
            factories = (item.value for item in default.keywords if is_factory_of_field(item.value))
            made = [Library(f"{path}()", node) for node in factories for path in queries.paths(node)]  # type: ignore[arg-type]
            plain = argument_node(default, Parameter("default"))
            yield target, [*made, *(queries.values(plain) if plain else ())]
        else:
            yield target, list(queries.assigned(target))


def _add(queries: Queries, found: Contents, value: Value, store: ast.AST) -> None:
    if value == Constant(None):
        found.may_be_none = True
        return
    shape = _shape(queries, value)
    found.shapes.add(shape)
    for item in [value] if shape is Shape.SINGLE else queries.items([value]):
        if source := source_of(queries, item, store):
            found.sources.append((source, store))
        else:
            found.others.append(store)
            made = queries.candidate_at(node) if (node := getattr(item, "node", None)) else None
            found.has_hopeless |= made is not None and not made.is_code


def _shape(queries: Queries, value: Value) -> Shape:
    node = value.node if isinstance(value, Container) else None
    paths = queries.called_paths(node) if isinstance(node, ast.Call) else []
    if isinstance(node, ast.List | ast.ListComp) or paths == ["builtins.list"]:
        return Shape.LIST
    return Shape.DICT if isinstance(node, ast.Dict | ast.DictComp) or paths == ["builtins.dict"] else Shape.SINGLE


def source_of(queries: Queries, value: Value, place: ast.AST) -> Source | None:
    node = getattr(value, "node", None)
    named: Any = getattr(parent(place), "value", place)
    if isinstance(value, Unknown) and isinstance(node, ast.Call):  # as in `(root / name).open()`
        called = queries.effects.callees(node).paths
        value = Library(f"{called[0]}()", node) if len(called) == 1 and "(" in called[0] else value
    if isinstance(value, Library):
        path = value.path.removesuffix("()")
        rows = [row for row in queries.catalog.rows(Recipe, path) if (row.how is How.LOOK_UP) == (path == value.path)]
        if rows:
            return Source(min(rows, key=lambda row: row.how is How.OMIT), path, node or named)
    if isinstance(value, ModuleValue) or (isinstance(value, Library) and not node and _is_module(queries, named)):
        return Source(MODULE, getattr(value, "path", ""), named)
    whole = _looked_into(node)
    files = [source_of(queries, each, place) for each in queries.values(whole)] if whole else []
    if node and files and all(files) and (file := files[0]) and (file := file.file or file).recipe.item_key_is:
        places = {seen for seen, _ in queries.object_of(file.node).seen}
        return Source(file.recipe, file.path, node, file) if node in places else None
    return None


def _is_module(queries: Queries, expression: ast.AST) -> bool:
    """Whether each name that the expression may give is a module's."""
    if isinstance(expression, ast.IfExp | ast.BoolOp):
        parts = getattr(expression, "values", None) or [getattr(expression, side) for side in ("body", "orelse")]
        return all(isinstance(part, ast.Constant) or _is_module(queries, part) for part in parts)
    paths = queries.paths(expression)
    candidate = queries.candidate_at(expression)
    is_named = candidate is not None and candidate.kind is ValueKind.MODULE
    return is_named or all("." not in path or queries.catalog.is_module(path) for path in paths)


def _looked_into(node: ast.AST | None) -> ast.expr | None:
    """The `file` of `file[key]` or `file.get(key)`."""
    match node:
        case ast.Subscript(whole) | ast.Call(ast.Attribute(whole, "get")):
            return whole
    return None


def is_always_set(queries: Queries, cls: Scope, stores: list[ast.AST], later: list[ast.AST]) -> bool:
    """Whether the constructor has run one of these stores by the time it ends, or comes to one of the later nodes."""
    classes = queries.classes
    makers = (scope_of(node) for member in classes.family(cls) for node in member.module.attributes("__new__"))
    if any(scope.owner in classes.family(cls) and scope.name not in ("__new__", "__copy__") for scope in makers):
        return False  # A method makes an instance without the constructor.
    for member in (cls, *classes.descendants(cls)):
        lineage = classes.lineage(member)
        if not classes.method(member, "__init__") and any(scope_of(store) in lineage for store in stores):
            continue  # a dataclass's field
        method = classes.method(member, "__init__") or classes.method(member, "__post_init__")
        if not method or not _sets(queries, method, stores, later):
            return False
    return True


def _sets(
    queries: Queries, method: Scope, stores: list[ast.AST], later: list[ast.AST], since: ast.AST | None = None
) -> bool:
    graph = graph_of(method)
    own = [store for store in stores if scope_of(store) is method and receiver_class(getattr(store, "value", store))]
    for statement in (statement for statement in method.body if isinstance(statement, ast.Expr)):
        is_upward = getattr(getattr(statement.value, "func", None), "attr", "") == method.name
        bases = queries.functions(statement.value.func) if is_upward and isinstance(statement.value, ast.Call) else []
        if bases and all(base is not method and _sets(queries, base, stores, later) for base in bases):
            own.append(statement)
    points = {statement_of(store) for store in own}
    exits = [*graph.ends, *(node for node in walk(method.node) if isinstance(node, ast.Return)), *later]
    ends = {graph.point(node) for node in exits if node is graph.entry or scope_of(node) is method}
    start = graph.point(since) if since else graph.entry
    return bool(points) and ends.isdisjoint({start, *graph.after(start, points, unwinding=False)} - points)
