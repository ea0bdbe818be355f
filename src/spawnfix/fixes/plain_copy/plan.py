"""The rule for a dict's view or `os.environ`: a copy serves if it is only read, and the original stays as it is."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from spawnfix.analysis.queries import AbstractObject, Culprit, Instance, Queries, UseKind, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.iterables import READING_METHODS, other_uses
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import Does, Effect, How, Recipe
from spawnfix.rules.kinds import ValueKind
from spawnfix.syntax.index import DICT_VIEWS
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import constant, given_to, is_store, module_of, parent, scope_of, value_of, variable_of, walk
from spawnfix.syntax.scopes import Variable


@dataclass(eq=False)
class PlainCopy(Plan):
    view: ast.AST
    into: str
    """The builtin that makes the copy."""

    @property
    def modules(self) -> list[Module]:
        return [module_of(self.view)]


def plan(queries: Queries, culprit: Culprit) -> Plan | None:
    assert culprit.obj
    view = culprit.obj.node
    is_view = culprit.kind is ValueKind.DICT_VIEW and getattr(getattr(view, "func", None), "attr", "") in DICT_VIEWS
    rows = [row for path in queries.paths(view) for row in queries.catalog.rows(Recipe, path) if row.how is How.COPY]
    if not (is_view or rows):
        return None
    into, obj, timeline = "list" if is_view else "dict", queries.object_of(view), Timeline(queries, culprit)
    if scope_of(view).resolve(into).bindings:
        raise Declined(f"`{into}` is not the builtin there", f"rename that `{into}`; then run spawnfix again")
    if use := next(other_uses(queries, obj, is_mapping=not is_view), None):
        reason = f"{cite(use, culprit.node)} may do more with it than read its items, and a {into} would differ"
        raise Declined(reason, f"send the {'dict itself' if is_view else 'values that are needed'} instead")
    owner = getattr(getattr(view, "func", None), "value", None)
    is_lent = isinstance(owner, ast.Call) and "builtins.vars" in queries.called_paths(owner)
    is_lent = is_lent or getattr(owner, "attr", "") == "__dict__"
    assumes = "no attribute of that object is set while the view is in use" if is_lent else ""
    if owner and "types.MappingProxyType()" in queries.paths(owner):
        assumes = "the dict behind that proxy does not change while the view is in use"
    if owner and any(isinstance(value, Instance) for value in queries.values(owner)):
        assumes = assumes or f"no method of `{ast.unparse(owner)}` changes it while the view is in use"
    is_dict = not owner or queries.effects.library.types(owner) <= {"builtins.dict()", "collections.Counter()"}
    if not is_dict and not assumes and any(isinstance(parent(node), ast.Compare) for node, _ in obj.seen):
        assumes = f"`{ast.unparse(owner or view)}` finds its keys as a plain dict does"
    readers = [node for node, _ in obj.seen if node is not view and not timeline.is_workers_own(node)]
    for change in _changes_of_dict(queries, view) if is_view else _changes_of_process(queries, view):
        is_later = timeline.precedes([view], [change])
        if timeline.is_workers_own(change) and any(is_store(part) for part in (change, parent(change))):
            is_later = None
        elif is_later is False or timeline.precedes([change], [*timeline.starts, *readers]) is False:
            continue
        if is_later:
            reason = f"it would show the change on {cite(change, culprit.node)}, and a copy would not"
            raise Declined(reason, f"make the copy, with {into}(...), where it is read or sent")
        if not _is_part_of_construction(queries, change) or _is_kept_by_object(obj):
            assumes = assumes or f"{cite(change, culprit.node)} changes nothing while it is in use"
    return PlainCopy(culprit, view, into, assumes=assumes)


def _is_part_of_construction(queries: Queries, node: ast.AST) -> bool:
    """Whether it is in an `__init__`, or in a helper that only those call."""
    function = scope_of(node).enclosing_function
    calls = queries.calls_of(function) if function.kind == "function" and function.name != "__init__" else []
    return all(scope_of(way).enclosing_function.name == "__init__" for way in calls or [node])


def _is_kept_by_object(obj: AbstractObject) -> bool:
    return any(edge.holder.cls for edge in obj.holders)


def _changes_of_dict(queries: Queries, view: ast.AST) -> Iterator[ast.AST]:
    assert isinstance(view, ast.Call) and isinstance(view.func, ast.Attribute)
    for variable in _wholes(queries, view.func.value):  # All that is not shown to leave it alone, under whatever name.
        changes = (item.node for item in queries.effects.changes_of(variable) if not item.rebinds)
        yield from (node for node in changes if not _only_reads_dict(node, view.func.value))
    whole: ast.AST = view.func.value
    while isinstance(whole, ast.Attribute | ast.Subscript):
        whole = whole.value
    if cls := receiver_class(whole):  # Under its own spelling, whatever is known of the dict.
        nodes = (node for member in queries.classes.family(cls) for node in walk(member.node))
        same = (node for node in nodes if isinstance(node, ast.expr) and ast.dump(node) == ast.dump(view.func.value))
        yield from (parent(node) for node in same if isinstance(parent(node), ast.Subscript) and is_store(parent(node)))
    made = (getattr(value, "node", None) for value in queries.values(view.func.value))
    for obj in map(queries.result_of, dict.fromkeys(filter(None, made))):
        yield from (use for use in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(use) not in READING_METHODS)
        yield from obj.used(UseKind.UNKNOWN)
        # A lookup adds its key to a `defaultdict`.
        is_plain = not isinstance(obj.node, ast.Call) or queries.called_paths(obj.node) != ["collections.defaultdict"]
        for above in (parent(node) for node, _ in obj.seen):
            is_set = isinstance(above, ast.Subscript) and (is_store(above) or not is_plain)
            if is_set or isinstance(above, ast.AugAssign):
                yield above


def _wholes(queries: Queries, part: ast.expr) -> Iterator[Variable]:
    """The variables whose objects it may be, or be a part of."""
    pending = [part]
    for node in pending:
        sources: list[ast.expr] = []
        if isinstance(node, ast.Attribute | ast.Subscript):
            sources = [node.value]
        elif isinstance(node, ast.Call) and any(row.gives != "new" for row in queries.effects.callees(node).rows):
            sources = [*node.args, *([node.func] if isinstance(node.func, ast.Attribute) else [])]
        elif isinstance(node, ast.Name) and not receiver_class(node):
            yield variable_of(node)
            values = filter(None, map(value_of, map(parent, variable_of(node).bindings)))
            sources = [value for value in values if isinstance(value, ast.Subscript) or _picks(queries, value)]
        pending += [source for source in sources if source not in pending]


def _picks(queries: Queries, value: ast.expr) -> bool:
    return isinstance(value, ast.Call) and any(row.gives == "part" for row in queries.effects.callees(value).rows)


def _only_reads_dict(use: ast.AST, mapping: ast.expr) -> bool:
    """That it has views shows it to be a dict, even where inference does not."""
    method = getattr(use, "func", None)
    is_reading = isinstance(method, ast.Attribute) and method.attr in READING_METHODS
    return is_reading and isinstance(method, ast.Attribute) and ast.dump(method.value) == ast.dump(mapping)


def _changes_of_process(queries: Queries, view: ast.AST) -> Iterator[ast.AST]:
    """For `os.environ`, which any file can name."""
    (path, *_), related = queries.paths(view), queries.imports.related(module_of(view))
    name, parts = path.rpartition(".")[2], {row.of for row in queries.effects.library.object_rows(view)}
    modules = queries.mentioning(Mention.READ.of(name)) + queries.mentioning(Mention.NAME.of(name))
    for use in (use for module in dict.fromkeys(modules) if module in related for use in module.uses_of(name)):
        above = parent(use)
        is_read = isinstance(above, ast.Attribute) and above.attr in READING_METHODS
        is_read |= (
            isinstance(above, ast.Compare | ast.For | ast.comprehension | ast.Dict)
            or getattr(above, "arg", "") == "env"
        )
        is_read |= isinstance(above, ast.Subscript) and not is_store(above)
        is_read |= isinstance(above, ast.Call) and queries.effects.callees(above).does(Does.PURE)
        if use is not view and path in queries.paths(use) and not is_read:
            yield above if hasattr(above, "lineno") else use
    patches = queries.calls_to(["unittest.mock.patch.dict"], module_of(view))
    yield from (call for call in patches if given_to(call) and constant(given_to(call)[0]) == path)
    rows = (row for row in queries.catalog.all(Effect) if row.does is Does.SETS and row.of in parts)
    yield from queries.calls_to([each for row in rows for each in row.call], module_of(view))
