"""What a closure that captures a method's `self` can take instead: a few of its fields, or a place in its class."""

from __future__ import annotations

import ast
import sys
from collections.abc import Collection

from spawnfix.analysis.queries import FunctionValue, Instance, Queries, Use, UseKind, library_of, receiver_class
from spawnfix.fixes.shared.closures import Closure
from spawnfix.fixes.shared.observers import attribute_name, passing_of
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    call_of,
    decorations,
    guard_of,
    has_own_lines,
    is_store,
    is_within,
    own_scope,
    parent,
    scope_of,
    statement_of,
    taker_of,
    targets_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

Fields = dict[str, list[ast.Attribute]]
"""The reads of each field."""
_MOST_FIELDS = 3
"""More would make the place where the callable is built harder to read than a method does."""
_HOOKS = (
    "__getattr__",
    "__getattribute__",
    "__setattr__",
    "__getstate__",
    "__setstate__",
    "__reduce__",
    "__reduce_ex__",
)
_WHOLE_OBJECT = ("__init__", "__class__", "__dict__", "__setattr__")
_PLAIN_USES = (
    *(UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET, UseKind.STORED, UseKind.RETURNED),
    *(UseKind.ITERATED, UseKind.COMPARED, UseKind.ENTERED),
)


def captured(closure: Closure) -> Variable | None:
    """The `self` among its captures."""
    for variable in closure.captures:
        method = variable.scope
        if variable.bindings == [method.receiver] and method.owner and not method.takes_class:
            return variable
    return None


def fields(queries: Queries, closure: Closure, apart_from: Collection[ast.AST] = ()) -> Fields:
    """Empty unless all that it does with `self` is to read a few fields that never change.

    `apart_from` has the methods of a local class that get the whole object in any case."""
    receiver, found = captured(closure), Fields()
    cls = closure.members[0] if isinstance(closure.members[0], ast.ClassDef) else None
    for mention in closure.captures[receiver] if receiver else ():
        if any(is_within(mention, method) for method in apart_from):
            continue
        read = parent(mention)
        if not isinstance(read, ast.Attribute) or not can_rename(read) or not is_final_field(queries, read, cls):
            return {}
        found.setdefault(read.attr, []).append(read)
    owner = receiver and receiver.scope.owner
    return found if owner and len(found) <= _MOST_FIELDS and not _acts_when_freed(queries, owner) else {}


def _acts_when_freed(queries: Queries, cls: Scope) -> bool:
    """Whether it, or a part of it, has a finalizer. The closure may be all that keeps it alive."""
    classes = [*queries.classes.family(cls)]
    for member in classes:
        if queries.classes.method(member, "__del__"):
            return True
        for call in (node for method in member.methods for node in walk(method.node) if isinstance(node, ast.Call)):
            is_scoped = isinstance(parent(call), ast.withitem)
            if not is_scoped and queries.leaves_work_for_exit(call):
                return True
            is_stored = any(isinstance(target, ast.Attribute) for target in targets_of(parent(call)))
            parts = (value.cls for value in (queries.values(call) if is_stored else ()) if isinstance(value, Instance))
            classes += [part for part in parts if part not in classes]
    return False


def is_final_field(queries: Queries, read: ast.Attribute, construct: ast.AST | None = None) -> bool:
    """Whether `self.name` is set once, by the constructor, before the construct is made.

    By default that is the function around this read."""
    cls, name, classes = receiver_class(read.value), read.attr, queries.classes
    if not cls or is_store(read) or name.startswith("__") or not _is_plain(queries, cls):
        return False
    if any(name in member.members for member in classes.family(cls)) or passing_of(queries, "setattr", cls.module):
        return False
    related = queries.imports.related(cls.module)
    setting = filter(related.__contains__, queries.mentioning(Mention.SET.of(name)))
    setters = {receiver_class(store.value) for module in setting for store in module.attributes(name, Mention.SET)}
    if None in setters or (not setters.issubset(classes.family(cls)) and _may_get_mixin(queries, cls)):
        return False
    stores = [store for member in classes.family(cls) for store in classes.stores(member, name)]
    followed = (use.node for use in _uses(queries, cls) or () if use.kind is UseKind.ATTRIBUTE_SET)
    stores += (
        store for store in followed if isinstance(store, ast.Attribute) and store.attr == name and store not in stores
    )
    if len(stores) != 1 or (maker := scope_of(stores[0])) is not classes.method(cls, "__init__"):
        return False
    if not all(map(_is_bases_initializer, queries.loads(variable_of(maker.node)))):
        return False  # It may run again, as after `reset = __init__`.
    if parent(statement_of(stores[0])) is not maker.node or not _is_always_run(queries, cls, maker):
        return False
    if any(isinstance(node, ast.Return) and scope_of(node) is maker for node in walk(maker.node)):
        return False
    graph, closure = graph_of(maker), construct or scope_of(read).enclosing_function.node
    with queries.gaps() as gaps:
        ways = [
            way for way in queries.call_graph.callers_of(closure) if scope_of(way).enclosing_function.name == "__init__"
        ]
    early = (way for way in ways if scope_of(way).enclosing_function.owner in classes.family(cls))
    is_set = all(
        scope_of(way).enclosing_function is maker
        and not graph.can_follow(way, stores[0])
        and graph.point(way) is not graph.point(stores[0])
        for way in early
    )
    return is_set and not gaps


def _may_get_mixin(queries: Queries, cls: Scope) -> bool:
    """Whether a class of its family is handed on as a value, and so may become a base at run time."""
    loads = (load for member in queries.classes.family(cls) for load in queries.loads(variable_of(member.node)))
    for load in loads:
        is_named = isinstance(parent(load), ast.Attribute | ast.ClassDef | ast.arg | Def)
        is_tested = (taker := taker_of(load)) and queries.effects.callees(taker).only_tests
        if not (call_of(load) or is_named or is_tested):
            return True
    return False


def _is_always_run(queries: Queries, cls: Scope, maker: Scope) -> bool:
    """A subclass with an `__init__` of its own may skip this one."""
    return all(queries.classes.method(member, "__init__") is maker for member in queries.classes.descendants(cls))


def _is_plain(queries: Queries, cls: Scope) -> bool:
    """Whether all code that gets an instance is in sight, and sets its attributes only by their names."""
    if any(hook in member.variables for member in queries.classes.family(cls) for hook in _HOOKS):
        return False
    members = (variable for member in queries.classes.family(cls) for variable in member.variables.values())
    kept = [value for member in members for value in queries.held_by(member)]
    if any(isinstance(value, Instance) and queries.classes.method(value.cls, "__set__") for value in kept):
        return False  # A descriptor gets the instance without any call that could be followed.
    if any(isinstance(value, FunctionValue) and value.scope.owner not in queries.classes.family(cls) for value in kept):
        return False  # So does a method that is borrowed from elsewhere.
    uses = _uses(queries, cls)
    return uses is not None and all(
        use.kind in _PLAIN_USES
        and attribute_name(use.node) not in _WHOLE_OBJECT
        and not (_is_by_computed_name(use) or _is_changed_by_base(queries, use))
        for use in uses
        if not _is_bases_initializer(use.node)
    )


def _is_changed_by_base(queries: Queries, use: Use) -> bool:
    """By an inherited method that is known to change the object, or by a standard one of which nothing is known."""
    if not isinstance(use.node, ast.Attribute) or not (call := call_of(use.node)):
        return False
    callees = queries.effects.callees(call)
    is_standard = any(library_of(path) in sys.stdlib_module_names for path in callees.unmodelled)
    is_item = all(library_of(path) in ("builtins", "collections") for path in callees.paths)
    return not is_item and (is_standard or use.node.value in queries.effects.library.changed_arguments(call))


def is_set_unnamed(queries: Queries, cls: Scope) -> bool:
    """Whether code may set any attribute of a finished instance, through `setattr`, its `__dict__` or a library."""

    def may_set(use: Use) -> bool:
        if use.kind is UseKind.UNMODELLED and isinstance(use.node, ast.Call):  # as in `parse_args(namespace=self)`
            return any(map(receiver_class, queries.effects.library.changed_arguments(use.node)))
        is_by_name = use.kind is UseKind.ATTRIBUTE_SET and _is_by_computed_name(use)
        return is_by_name or attribute_name(use.node) == "__dict__"

    uses = _uses(queries, cls)
    later = (use for use in uses or () if scope_of(use.node).enclosing_function.name not in ("__init__", *_HOOKS))
    return uses is None or any(map(may_set, later))


def _uses(queries: Queries, cls: Scope) -> list[Use] | None:
    """Of the instances of its whole family. None if they could not all be followed."""
    with queries.gaps() as gaps:
        root = queries.classes.lineage(cls)[-1]
        found = [use for member in dict.fromkeys([cls, root]) for use in queries.instances_of(member).uses]
    return None if gaps else found


def _is_by_computed_name(use: Use) -> bool:
    """`setattr(x, name, ...)` or `getattr(x, name)`. The former is not looked for by its name either."""
    is_call = isinstance(use.node, ast.Call) and use.kind in (UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET)
    return is_call and (use.kind is UseKind.ATTRIBUTE_SET or attribute_name(use.node) is None)


def _is_bases_initializer(node: ast.AST) -> bool:
    """`super().__init__` in an `__init__`, which runs once."""
    is_on_self = isinstance(node, ast.Attribute) and receiver_class(node.value)
    return attribute_name(node) == "__init__" == scope_of(node).enclosing_function.name and not is_on_self


def is_plain_method(queries: Queries, cls: Scope, name: str) -> bool:
    """Whether `self.name` is a bound method that pickle finds again by that name."""
    family = queries.classes.family(cls)
    bindings = [item for member in family if name in member.variables for item in member.variables[name].bindings]
    are_defs = bool(bindings) and all(isinstance(item, Def) and not item.decorator_list for item in bindings)
    is_replaced = any(queries.classes.stores(member, name) for member in family)
    is_replaced = is_replaced or bool(queries.mentioning(Mention.SET_FROM_OUTSIDE.of(name)))
    return are_defs and not name.startswith("__") and not is_replaced and _is_plain(queries, cls)


def can_be_method(queries: Queries, closure: Closure) -> bool:
    """Whether it can stand beside the method that makes it, and nothing would come upon it there."""
    receiver = captured(closure)
    if not receiver or len(closure.members) > 1 or closure.own:
        return False
    method, cls = receiver.scope, receiver.scope.owner
    assert cls
    if scope_of(cls.node).kind != "module" or guard_of(cls.node) or parent(method.node) is not cls.node:
        return False
    if getattr(cls.node, "keywords", None) or not has_own_lines(statement_of(method.node)):
        return False
    # Pickle looks a bound method up on an instance that may not have its attributes yet.
    family = queries.classes.family(cls)
    if any(
        hook in member.variables for member in family for hook in ("__getattribute__", "__reduce__", "__reduce_ex__")
    ):
        return False
    return receiver.name not in own_scope(closure.members[0]).variables and not _is_listed(queries, cls)


def _is_listed(queries: Queries, cls: Scope) -> bool:
    """Whether some code may come upon a new private method. An installed library is taken to pass over those."""
    lineage = queries.classes.lineage(cls)
    if queries.classes.metaclasses(cls) or not all(map(_keeps_class_closed, lineage)):
        return True
    wrappings = (call for member in queries.classes.family(cls) for call in decorations(member.node))
    if any(queries.effects.callees(call).targets for call in wrappings):
        return True
    mentions = [load for member in queries.classes.family(cls) for load in queries.loads(variable_of(member.node))]
    if any(getattr(parent(mention), "attr", "") == "__dict__" for mention in mentions):
        return True
    takers = (queries.called_paths(call) for call in map(taker_of, mentions) if call)
    if any(
        path.startswith(("inspect.", "builtins.vars", "builtins.dir", "builtins.getattr"))
        for paths in takers
        for path in paths
    ):
        return True
    uses = _uses(queries, cls)
    return uses is None or any(
        (use.kind in (UseKind.FUNCTION, UseKind.UNMODELLED) and attribute_name(use.node) != "__dict__")
        or (use.kind is UseKind.ATTRIBUTE_READ and _is_by_computed_name(use))
        for use in uses
    )


def _keeps_class_closed(cls: Scope) -> bool:
    """Whether its `__init_subclass__`, if it has one, only registers a new class and uses its fields by name."""
    hook = cls.variables.get("__init_subclass__")
    for method in hook.bindings if hook else ():
        receiver = own_scope(method).receiver if isinstance(method, Def) and not method.decorator_list else None
        if not receiver or not all(map(_is_registration, variable_of(receiver).loads)):
            return False
    return True


def _is_registration(mention: ast.Name) -> bool:
    match parent(mention):
        case ast.Attribute(_, name) as read:
            return not call_of(read) and (not name.startswith("__") or name in ("__name__", "__module__"))
        case ast.Assign(targets):
            return all(isinstance(target, ast.Subscript) for target in targets)
    return False
