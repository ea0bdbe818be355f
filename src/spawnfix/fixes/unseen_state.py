"""State that a forked worker may inherit, but no finding shows. A fix that lets a launch run is then unsafe."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterable, Iterator

from spawnfix.analysis.queries import ClassValue, Culprit, Launch, Parent, Queries, evaluated, library_of
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import CACHES
from spawnfix.fixes.shared.script.slices import is_declaration
from spawnfix.models.schema import Does
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import (
    call_of,
    constant,
    decorations,
    is_store,
    is_within,
    module_of,
    parent,
    positional,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

_INHERITED = ("os", "sys")
"""Their calls mostly act on files or on the process, and a spawned worker finds those as the parent left them."""
_DIFFERING = (Does.VARIES, Does.DRAWS, Does.SHARED, Does.READS)


def assumptions(queries: Queries, launch: Launch, culprit: Culprit) -> list[str]:
    if not launch.site.row.default_context:
        return []
    with queries.gaps():  # The checks note where they stopped looking at this launch.
        sides = queries.parent_state.parent(launch)
        doubts = [*_library_state(sides), *_identities(sides), *_redirections(sides)]
        doubts += (*_decimal_contexts(queries, sides), *_finalizers(queries, sides), *_writes_on_import(queries, sides))
        if culprit.code is Code.MISSING_GUARD:
            work = {statement for statement in culprit.module.tree.body if not is_declaration(statement)}
            sides = queries.parent_state.parent(launch, work)
        doubts += (*_caches(queries, sides), *_singletons(queries, sides), *_plugins(queries, sides))
    return [
        f"`{ast.unparse(getattr(node, 'func', node))}` ({cite(node, culprit.node)}) {claim}"
        for node, claim in doubts[:1]
    ]


def _library_state(sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """Calls into the standard library that have no model, and that the parent makes for their effect."""
    for call in (call for call in _standard_calls(sides) if isinstance(parent(call), ast.Expr | ast.withitem)):
        paths = sides.effects.callees(call).library_calls
        libraries = {library_of(path) for path in paths}.difference(_INHERITED)
        is_mock = any(path.startswith("unittest.mock.patch") for path in paths)
        used = {*sides.worker.libraries, *(["decimal"] if sides.worker.arithmetic else [])}
        matters = _patches_what_is_read(call, sides) if is_mock else not libraries.isdisjoint(used)
        if matters and _only_in_parent(call, sides):
            yield call, "sets up nothing that workers depend on"


def _standard_calls(sides: Parent) -> Iterator[ast.Call]:
    for module in dict.fromkeys([module_of(sides.launch.site.call), *sides.scripts]):
        for alias in (alias for alias in module.imports if alias.name != "*"):
            if library_of(getattr(parent(alias), "module", None) or alias.name) not in sys.stdlib_module_names:
                continue
            for load in variable_of(alias).loads:
                callee: ast.AST = load
                while isinstance(parent(callee), ast.Attribute):
                    callee = parent(callee)
                if call := call_of(callee):
                    yield call


def _patches_what_is_read(call: ast.Call, sides: Parent) -> bool:
    names = {str(constant(node)).rpartition(".")[2] for node in call.args[:2] if constant(node)}
    names.update(filter(None, (getattr(node, "attr", None) or getattr(node, "id", None) for node in call.args[:1])))
    return any((getattr(node, "attr", None) or getattr(node, "id", None)) in names for node in sides.worker.nodes)


def _caches(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """A forked worker finds the parent's result in a cache. A spawned one computes its own."""
    for function in sides.worker.functions:
        if not any(CACHES.intersection(queries.called_paths(call)) for call in decorations(function.node)):
            continue
        body = (node for node in queries.call_graph.nodes(function) if isinstance(node, ast.Call))
        differs = any(sides.effects.callees(call).does(*_DIFFERING) for call in body)
        for call in queries.calls_of(function):
            is_parents = isinstance(call, ast.Call) and hasattr(call, "_parent") and call not in sides.worker.nodes
            if is_parents and (differs or _is_changed(queries, call)) and sides.sets_before_launch(call):
                yield call, "gives a worker, whose cache is empty, what it has given the parent"


def _singletons(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """Calling such a class gives a forked worker the instance that the parent has set up."""
    for cls in sides.worker.classes:
        if not any(_keeps_on_class(maker) for maker in _makers(queries, cls)):
            continue
        for call in filter(None, map(call_of, queries.loads(variable_of(cls.node)))):
            is_set_up = call.args or call.keywords or _is_changed(queries, call)
            if is_set_up and _only_in_parent(call, sides):
                yield call, "gives a worker, which makes its own instance, what it has given the parent"


def _makers(queries: Queries, cls: Scope) -> Iterator[Scope]:
    """Its `__new__`, and the `__call__` of its metaclass."""
    keywords = (item for member in queries.classes.lineage(cls) for item in getattr(member.node, "keywords", ()))
    metaclasses = (
        value.scope for item in keywords for value in queries.values(item.value) if isinstance(value, ClassValue)
    )
    yield from filter(None, (queries.classes.method(metaclass, "__call__") for metaclass in metaclasses))
    yield from filter(None, [queries.classes.method(cls, "__new__")])


def _keeps_on_class(maker: Scope) -> bool:
    """`cls.instance = ...` or `cls.instances[key] = ...`."""
    first = positional(maker.function)[:1]
    for load in (load for parameter in first for load in variable_of(parameter).loads):
        above = parent(load)
        if isinstance(above, ast.Attribute) and (
            is_store(above) or (isinstance(parent(above), ast.Subscript) and is_store(parent(above)))
        ):
            return True
    return False


def _plugins(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """A module that is imported by a computed name may fill a registry, which nothing else is seen to fill."""
    for call in _standard_calls(sides):
        is_import = isinstance(parent(call), ast.Expr) and queries.called_paths(call) == ["importlib.import_module"]
        if not is_import or not _only_in_parent(call, sides):
            continue
        for variable in sides.reads:
            changes = queries.effects.changes_of(variable)
            if any(item.is_shown and not item.rebinds and item.node not in sides.worker.nodes for item in changes):
                yield call, f"imports nothing that changes `{variable.name}`, which workers read"


def _is_changed(queries: Queries, call: ast.AST) -> bool:
    """`settings().debug = True`, also by way of a name."""
    above = parent(call)
    names = [target for target in getattr(above, "targets", ()) if isinstance(target, ast.Name)]
    changes = (change for name in names for change in queries.effects.changes_of(variable_of(name)))
    if any(change.is_shown and not change.rebinds for change in changes):
        return True
    method = call_of(above) if isinstance(above, ast.Attribute) else None
    return is_store(above) or bool(method and isinstance(parent(method), ast.Expr))


def _identities(sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """Fork keeps the addresses of objects, so a table by `id()` still works in a worker."""
    for call in sides.worker.calls:
        if sides.effects.callees(call).paths != ["builtins.id"] or isinstance(parent(call), ast.FormattedValue):
            continue
        for other in filter(None, map(call_of, module_of(call).global_variable("id").loads)):
            is_apart = scope_of(other).enclosing_function not in sides.worker.functions
            if is_apart and not isinstance(parent(other), ast.FormattedValue) and sides.sets_before_launch(other):
                yield other, "gives no number that a worker compares with the id of its own copy"


def _redirections(sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """A forked worker prints to the object that the parent has put in place of `sys.stdout`."""
    if not any(sides.effects.callees(call).paths == ["builtins.print"] for call in sides.worker.calls):
        return
    paths = sides.inference.paths
    for node in sides.own_nodes():
        is_set = isinstance(node, ast.Attribute) and is_store(node) and node.attr == "stdout"
        is_entered = isinstance(node, ast.Call) and isinstance(parent(node), ast.withitem)
        owner = paths(getattr(node, "value" if is_set else "func")) if is_set or is_entered else []
        if owner in (["sys"], ["contextlib.redirect_stdout"]) and _only_in_parent(node, sides):
            yield node, "need not get what workers print"


def _decimal_contexts(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """The check for patches sees `getcontext().prec = 3`, but not the same by way of a local name."""
    for call in _standard_calls(sides):
        is_local = isinstance(parent(call), ast.Assign) and scope_of(call).kind == "function"
        is_context = is_local and queries.called_paths(call) == ["decimal.getcontext"]
        if is_context and _only_in_parent(call, sides):
            yield call, "sets up nothing that workers depend on"


def _finalizers(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """A forked worker ends without freeing what it has inherited. A spawned one frees its copies."""
    for cls in sides.worker.classes:
        finalizer, maker = (queries.classes.method(cls, name) for name in ("__del__", "__init__"))
        if finalizer and maker not in sides.worker.functions:
            for call in _writes(sides, queries.call_graph.nodes(finalizer)):
                yield call, "does no harm when a worker frees its copy of the object"


def _writes_on_import(queries: Queries, sides: Parent) -> Iterator[tuple[ast.AST, str]]:
    """SF204 is about the script. The files that it imports run again in each worker as well."""
    aliases = (alias for script in sides.scripts for alias in script.outer.imports if sides.is_on_import(alias))
    stems = filter(None, map(queries.imports.imported_stem, aliases))
    for module in dict.fromkeys(filter(None, map(queries.imports.module_at, stems))):
        plain = (item for item in module.outer.statements if isinstance(item, ast.Expr | ast.Assign | ast.With))
        for call in _writes(sides, evaluated(plain)):
            if not sides.effects.callees(call).does(Does.SHARED):  # That result is handed over.
                yield call, "does no harm when each worker runs it again, on import"


def _writes(sides: Parent, nodes: Iterable[ast.AST]) -> Iterator[ast.Call]:
    return (node for node in nodes if isinstance(node, ast.Call) and sides.effects.callees(node).does(Does.WRITES))


def _only_in_parent(node: ast.AST, sides: Parent) -> bool:
    """What a `with` statement sets up lasts only for its block."""
    if isinstance(item := parent(node), ast.withitem) and not any(
        is_within(way, parent(item)) for way in sides.launching
    ):
        return False
    return node not in sides.worker.nodes and not sides.runs_on_import(node) and sides.sets_before_launch(node)
