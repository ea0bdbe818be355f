"""A class, a function, a module and an enum's member are sent by name, without what the parent has done to them."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.changes import CACHE_METHODS
from spawnfix.analysis.effects.execution import evaluated, is_rooted_at_global
from spawnfix.analysis.inference.calls import slot_of
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import ClassValue, FunctionValue, Instance, Library, ModuleValue, Value
from spawnfix.analysis.parity.calls import calls_in
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    constant,
    given_to,
    is_special,
    is_store,
    module_of,
    parent,
    scope_of,
    start_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

_SET_NOTHING = (*CACHE_METHODS, "__new__")
_GIVING_CLASSES = ("__subclasses__", "__mro__", "__bases__", "mro")


def doubts(sides: Sides) -> Iterator[Doubt]:
    for node in sides.in_parent:
        if node in sides.reported_nodes or node in sides.worker.nodes or node in sides.known_changes:
            continue
        if (owner := _changed_by(sides, node)) and _is_sent_by_name(sides, owner):
            yield Doubt(node, "sets nothing that workers read")
    yield from _kept_on_code(sides)
    yield from _through_tables(sides)
    yield from _late_code(sides)
    yield from _of_main_module(sides)
    yield from _search_paths(sides)


def _kept_on_code(sides: Sides) -> Iterator[Doubt]:
    """A change in place to what a function or an enum's member has as an attribute."""
    for node, target in sides.parent_mutations:
        while isinstance(target, ast.Attribute | ast.Subscript) and node not in sides.worker.nodes:
            name = getattr(target, "attr", "")
            is_read = name in sides.attributes_read or name == "__kwdefaults__"
            owners = sides.inference.values(target.value) if is_read else ()
            is_variable = any(isinstance(owner, ModuleValue | ClassValue) for owner in owners)
            if owners and not is_variable and _is_sent_by_name(sides, target.value):
                yield Doubt(node, "sets nothing that workers read")
            target = target.value


def _through_tables(sides: Sides) -> Iterator[Doubt]:
    """A change to `vars(owner)` or `owner.__dict__`."""
    handed = {
        change.node for each in filter(None, sides.reported_variables) for change in sides.effects.changes_of(each)
    }
    for node, target in sides.parent_mutations:
        is_shown = not isinstance(node, ast.Call) or any(row.changes for row in sides.effects.callees(node).rows)
        owner = sides.inference.attributes.table_owner(target) if is_shown and node not in sides.worker.nodes else None
        if owner and parent(target) not in handed and _is_sent_by_name(sides, owner) and _is_read(sides, owner):
            yield Doubt(node, "sets nothing that workers read")


def _is_read(sides: Sides, owner: ast.expr) -> bool:
    """False for a module of the project's from which workers take nothing."""
    read = {ModuleValue(sides.inference.imports.stem(variable.scope.module)) for variable in sides.parent.reads}
    return any(value in read or not isinstance(value, ModuleValue) for value in sides.inference.values(owner))


def _changed_by(sides: Sides, node: ast.AST) -> ast.expr | None:
    """The object on which it may set something that workers read."""
    if isinstance(node, ast.Attribute) and is_store(node):
        is_read = node.attr in sides.attributes_read or _is_method_hook(node) or _is_for_base(sides, node)
        return node.value if is_read or _is_handed_on(sides, node.value) or _is_searched(sides, node.value) else None
    if not isinstance(node, ast.Call):
        return None
    callees = sides.effects.callees(node)
    if callees.paths == ["builtins.setattr"] and node.args[2:]:
        return node.args[0] if constant(node.args[1]) in (None, *sides.attributes_read) else None
    changed = (item for item in sides.effects.library.changed_arguments(node) if parent(item) is not node.func)
    pairs = ((item, value) for item in filter(is_rooted_at_global, changed) for value in sides.inference.values(item))
    if given := next((item for item, value in pairs if isinstance(value, ClassValue | ModuleValue)), None):
        return given
    # A method that its metaclass or wrapper gives it.
    if isinstance(node.func, ast.Attribute) and node.func.attr not in _SET_NOTHING and not callees.targets:
        values = sides.inference.values(node.func.value)
        scopes = (value.scope for value in values if isinstance(value, ClassValue | FunctionValue))
        is_used = any(scope in sides.worker.classes or scope in sides.worker.functions for scope in scopes)
        is_used = is_used or (isinstance(parent(node), ast.Expr) and any(_is_loaded(sides, item) for item in values))
        is_for_effect = isinstance(parent(node), ast.Expr | Definition) or bool(node.args and not callees.rows)
        return (
            node.func.value if is_used and is_for_effect and all(not row.is_cosmetic for row in callees.rows) else None
        )
    return None


def _is_for_base(sides: Sides, store: ast.Attribute) -> bool:
    """Whether it is on a class of the workers' that extends a library's, whose code may read any attribute."""
    values = sides.inference.values(store.value) if is_rooted_at_global(store) else ()
    classes = (value.scope for value in values if isinstance(value, ClassValue))
    return any(cls in sides.worker.classes and sides.inference.classes.library_bases(cls) for cls in classes)


def _is_handed_on(sides: Sides, owner: ast.expr) -> bool:
    """Whether it is a class or a module that workers give to a library, which may read any attribute."""
    values = sides.inference.values(owner) if is_rooted_at_global(owner) else ()
    names = [variable_of(value.scope.node) for value in values if isinstance(value, ClassValue)]
    reads = [read for name in names for read in sides.parent.reads.get(name, ())]
    if modules := {value for value in values if isinstance(value, ModuleValue)}:
        given = filter(is_rooted_at_global, (node for call in sides.worker_calls for node in given_to(call)))
        reads += (node for node in given if not modules.isdisjoint(sides.inference.values(node)))
    passed = filter(None, map(slot_of, reads))
    callees = (sides.effects.callees(call) for call, _ in passed)
    return any(each.paths and not each.only_tests for each in callees)


def _is_searched(sides: Sides, owner: ast.expr) -> bool:
    """Whether workers look up a computed name on this class or module, or on an instance."""
    values, classes = sides.inference.values, sides.inference.classes
    calls = (call for call in sides.worker_calls if last_name(call.func) in ("getattr", "hasattr") and call.args[1:])
    searched = [value for call in calls if constant(call.args[1]) is None for value in values(call.args[0])]
    searched += [
        ClassValue(cls) for each in searched if isinstance(each, Instance) for cls in classes.lineage(each.cls)
    ]
    return bool(searched) and is_rooted_at_global(owner) and any(value in searched for value in values(owner))


def _is_method_hook(store: ast.Attribute) -> bool:
    """A special method, which syntax runs without naming it."""
    return is_special(store.attr) and store.attr not in ("__name__", "__qualname__", "__doc__", "__module__")


def _is_sent_by_name(sides: Sides, owner: ast.expr) -> bool:
    for value in sides.inference.values(owner):
        is_code = isinstance(value, ClassValue | FunctionValue) and _is_importable(value.scope)
        if is_code or isinstance(value, ModuleValue) or _is_loaded(sides, value):
            return True
        if isinstance(value, Library) and value.node and sides.effects.library.is_immutable(value.node):
            return True  # What counts as a constant, and yet takes an attribute, is a class.
    if cls := receiver_class(owner):
        return sides.inference.classes.is_enum(cls) or "builtins.type" in sides.inference.classes.library_bases(cls)
    # A member is what its class gives: by an attribute, a call, an item or a loop.
    sources: list[ast.AST] = [owner]
    for statement in map(parent, variable_of(owner).bindings) if isinstance(owner, ast.Name) else ():
        sources += filter(None, [getattr(statement, "iter", None), getattr(statement, "value", None)])
    names = [node for node in evaluated(sources) if isinstance(node, ast.Name | ast.Attribute)]
    if any(last_name(name) in _GIVING_CLASSES for name in names):
        return True
    values = (value for name in names for value in sides.inference.values(name))
    return any(isinstance(value, ClassValue) and sides.inference.classes.is_enum(value.scope) for value in values)


def _is_loaded(sides: Sides, value: Value) -> bool:
    """A module that is imported by a computed name."""
    return isinstance(value, Library) and value.path.endswith("()") and bool(value.node and _loads(sides, value.node))


def _is_importable(definition: Scope) -> bool:
    return scope_of(definition.node).enclosing_function.kind == "module"


def _late_code(sides: Sides) -> Iterator[Doubt]:
    """What only the parent imports or defines may show in a table of modules or subclasses, or in a registry."""
    own = [node for node in sides.in_parent if node not in sides.worker.nodes]
    computed = [call for call in sides.parent_calls if call not in sides.worker.nodes and _loads(sides, call)]
    made = (call for call in calls_in(own) if call.args[2:] and sides.inference.paths(call.func) == ["builtins.type"])
    late = [*computed, *made, *(node for node in own if isinstance(node, ast.alias) or getattr(node, "bases", None))]
    tables = (
        node
        for node in sides.worker.nodes
        if isinstance(node, ast.Attribute) and node.attr in ("__subclasses__", "modules") and not is_store(parent(node))
    )
    is_listed = any(node.attr == "__subclasses__" or "sys.modules" in sides.inference.paths(node) for node in tables)
    if late and (is_listed or any(_asks_package(sides, call) for call in sides.worker_calls)):
        yield Doubt(late[0], "adds no module or subclass that workers look for")
    for variable in sides.parent.reads if computed else ():
        changes = (item.node for item in sides.effects.changes_of(variable) if item.is_shown and not item.rebinds)
        is_open = any(node not in sides.worker.nodes and not sides.parent.is_on_import(node) for node in changes)
        if is_open and variable not in sides.reported_variables:
            yield Doubt(computed[0], f"imports nothing that changes `{variable.name}`, which workers read")


def _of_main_module(sides: Sides) -> Iterator[Doubt]:
    """What the script has bound under its guard is missing there in a worker."""
    for node in sides.worker.nodes:
        is_looked_up = isinstance(node, ast.Subscript) and constant(node.slice) == "__main__"
        is_looked_up |= isinstance(node, ast.ImportFrom) and node.module == "__main__"
        bindings = variable_of(node).bindings if isinstance(node, ast.Name) else ()
        if is_looked_up or any(isinstance(each, ast.alias) and each.name == "__main__" for each in bindings):
            yield Doubt(node, "has all that a worker looks for in it")


def _asks_package(sides: Sides, call: ast.Call) -> bool:
    """Whether it looks for an attribute of one of the project's packages, which has each submodule that is loaded."""
    is_lookup = sides.effects.callees(call).paths in (["builtins.getattr"], ["builtins.hasattr"]) and call.args
    stems = (
        each.stem
        for each in (sides.inference.values(call.args[0]) if is_lookup else ())
        if isinstance(each, ModuleValue)
    )
    return any(module.path.stem == "__init__" for module in filter(None, map(sides.inference.imports.module_at, stems)))


def _search_paths(sides: Sides) -> Iterator[Doubt]:
    """A worker that imports gets the parent's `sys.path` at the launch, and then makes the changes on import again."""
    attempts = evaluated(item for item in sides.on_import if isinstance(item, ast.Try))
    optional = (node for node in attempts if isinstance(node, ast.alias))
    may_have_failed = any(map(sides.inference.imports.imported_stem, optional))
    imports_late = any(isinstance(node, ast.alias) for node in sides.worker.nodes)
    is_repeated = ("path", None) in sides.effects.touched_by(evaluated(sides.on_import)).process_changes
    for node in sides.in_parent:
        if _changes_path(sides, node):
            method = last_name(parent(node))
            reorders = imports_late and (is_repeated or method not in ("append", "insert"))
            if may_have_failed or reorders or (method != "append" and _with_namesake(sides)):
                yield Doubt(node, "decides on no module that workers import")
    for node in (node for node in evaluated(sides.on_import) if _changes_path(sides, node)) if is_repeated else ():
        earlier = (alias for alias in module_of(node).outer.imports if start_of(alias) < start_of(node))
        modules = map(sides.inference.imports.imported_module, earlier)
        if last_name(parent(node)) != "append" and not _with_namesake(sides).isdisjoint(modules):
            yield Doubt(node, "decides on no module that is imported above it")


def _changes_path(sides: Sides, node: ast.AST) -> bool:
    return isinstance(node, ast.Attribute) and ("path", None) in sides.effects.touched_by([node]).process_changes


def _with_namesake(sides: Sides) -> set[Module]:
    """The files that workers read, and for whose name a folder that comes first may offer another."""
    homes = {variable.scope.module for variable in sides.parent.reads}.difference(sides.parent.scripts)
    others = {other.path.name for other in sides.inference.program.modules.values() if other not in homes}
    return {home for home in homes if home.path.name in others and home.path.name != "__init__.py"}


def _loads(sides: Sides, call: ast.Call) -> bool:
    return any(row.of == "loading" for row in sides.effects.callees(call).rows)
