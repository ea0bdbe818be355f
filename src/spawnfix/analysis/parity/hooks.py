"""Fork runs no pickling hook. What a class's own hooks make of an attribute must be what the parent had."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.failing_lookups import failing_lookup
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.library import CODE
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import ClassValue, Instance, Library
from spawnfix.analysis.parity.calls import calls_in
from spawnfix.analysis.parity.mutations import builds, mutations
from spawnfix.analysis.parity.objects import parents_changes
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.analysis.parity.values import LaterValues
from spawnfix.analysis.processes.hooks import Fate, HookReader
from spawnfix.models.schema import Does
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    constant,
    given_to,
    is_clear,
    is_literal,
    is_store,
    parameters,
    parent,
    results_of,
    root_of,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_REDUCERS = ("__reduce__", "__reduce_ex__")


def doubts(sides: Sides, later: LaterValues) -> Iterator[Doubt]:
    classes = sides.inference.classes
    for cls in sides.worker.classes:
        found = [*_made_otherwise(sides, cls), *_answers_for_hooks(sides, cls)]
        if classes.state_hook(cls) or classes.member(cls, "__setstate__"):
            found += (*_left_out(sides, cls), *_converted(sides, cls), *_overwritten(sides, cls))
            found += (*_made_again(sides, later, cls), *_made_as_base(sides, cls))
            found += (*_given_and_lost(sides, cls), *_changes(sides, cls))
        if found and sides.is_sent(Origin(cls.node, View.ANY_INSTANCE)):
            yield from found


def _made_otherwise(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """Pickle calls a `__new__` of the project's, and a reducer that is registered for the class."""
    maker = sides.inference.classes.method(cls, "__new__")
    reads = sides.effects.variables_read(evaluated(maker.body)) if maker else {}
    if maker and not all(map(sides.effects.is_constant, reads)):
        yield Doubt(maker.node, "gives pickle a new, empty object")
    for call, _ in sides.parent.calls_doing(Does.SETUP, lambda path, row: row.of == "pickling"):
        if given_to(call) and ClassValue(cls) in sides.inference.values(given_to(call)[0]):
            yield Doubt(call, f"registers a function that passes on all of a `{cls.name}`")


def _answers_for_hooks(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """Pickle asks a new object for `__setstate__`, and uses whatever a `__getattr__` that never fails gives."""
    classes = sides.inference.classes
    method = classes.method(cls, "__getattr__")
    if method and not classes.member(cls, "__setstate__"):
        calls = [path for call in calls_in(evaluated(method.body)) for path in sides.inference.paths(call.func)]
        may_fail = any(isinstance(node, ast.Raise | ast.Subscript) for node in evaluated(method.body))
        is_reported = method.owner and failing_lookup(classes, method.owner)
        if not may_fail and "builtins.getattr" not in calls and not is_reported:
            yield Doubt(method.node, "has no answer for `__setstate__`")


def _converted(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """An attribute for which the hook computes another value, unless it is a handle that `__setstate__` makes again."""
    classes, restored = sides.inference.classes, {store.attr for store in _restored(sides, cls)}
    for name in sorted(map(str, sides.attributes_read)):
        stores = [store for member in classes.lineage(cls) for store in classes.stores(member, name)]
        if stores and (name not in restored or any(_is_data(sides, store) for store in stores if builds(store))):
            entry = HookReader(sides.inference, cls, name).read()
            if entry.fate is not Fate.KEPT and entry.stand_in and not _is_display(entry.stand_in):
                yield Doubt(entry.stand_in, f"serves a worker as `{name}` does")


def _is_data(sides: Sides, store: ast.Attribute) -> bool:
    """Whether it is given only what pickle takes as it is."""
    value, library = getattr(parent(store), "value", None), sides.effects.library
    if value is None or is_literal(value):  # As a rule, that stands in for a handle which is opened later.
        return False
    return library.is_immutable(value) and CODE not in library.types(value)


def _fate(sides: Sides, cls: Scope, name: str) -> Fate:
    return HookReader(sides.inference, cls, name).read().fate


def _left_out(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """What the parent sets once the instance is built, a worker can only get through the hook."""
    needed = sides.attributes_read - {store.attr for store in _restored(sides, cls) if not _is_fixed(store)}
    lineage = sides.inference.classes.lineage(cls)
    for node in (node for mutation in sides.parent_mutations for node in mutation):
        if isinstance(node, ast.Attribute) and node.attr in needed and not builds(node):
            values = sides.inference.values(node.value)
            is_its = any(isinstance(value, Instance) and value.cls in lineage for value in values)
            if is_its and _fate(sides, cls, node.attr) is not Fate.KEPT:
                yield Doubt(node, f"sets nothing that the pickling hooks of `{cls.name}` leave out")


def _given_and_lost(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """What the constructor makes of its arguments, where a worker gets a blank or builds the object from fewer."""
    classes = sides.inference.classes
    hook, maker = classes.state_hook(cls), classes.method(cls, "__init__")
    fields = classes.record_fields(cls) or ()
    for arguments in (each for each in _constructor_arguments(sides, cls) if not maker and fields[len(each.elts) :]):
        yield Doubt(arguments, f"leaves out no field of `{cls.name}` that differs from its default")
    if not hook or not maker:
        return
    given = parameters(maker.function)[1:]
    if hook.name == "__getstate__":
        restored = [store for store in _restored(sides, cls) if not _is_blank(store)]
    elif any(len(arguments.elts) < len(given) for arguments in _constructor_arguments(sides, cls)):
        restored = _restored(sides, cls)
    else:
        return
    needed = sides.attributes_read - {store.attr for store in restored}
    makers = filter(None, (classes.method(member, "__init__") for member in classes.lineage(cls)))
    nodes = evaluated(statement for each in dict.fromkeys(makers) for statement in each.body)
    for store in (node for node in nodes if isinstance(node, ast.Attribute) and is_store(node)):
        is_given = _uses_variables(store, scope_of(store).enclosing_function)
        is_lost = is_given and builds(store) and store.attr in needed and _fate(sides, cls, store.attr) is not Fate.KEPT
        if is_lost and not _is_handle(sides, store):
            yield Doubt(store, f"sets nothing that the pickling hooks of `{cls.name}` leave out")


def _constructor_arguments(sides: Sides, cls: Scope) -> Iterator[ast.Tuple]:
    """The second part of what its `__reduce__` returns."""
    hooks = filter(None, (sides.inference.classes.method(cls, name) for name in _REDUCERS))
    for result in (result for hook in hooks for result in results_of(hook) if isinstance(result, ast.Tuple)):
        for arguments in (part for part in result.elts[1:2] if isinstance(part, ast.Tuple)):
            yield from () if any(isinstance(item, ast.Starred) for item in arguments.elts) else [arguments]


def _is_blank(store: ast.Attribute) -> bool:
    """Whether it gets a display, or a literal other than the None that marks a handle as not yet opened."""
    return _is_fixed(store) and not (is_clear(store) and constant(getattr(parent(store), "value", None)) is None)


def _is_handle(sides: Sides, store: ast.Attribute) -> bool:
    """Whether it is given only what a library has made, which is what hooks are written to leave out."""
    return all(isinstance(value, Library) for value in sides.inference.assigned(store, None))


def _changes(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """A hook may change its own variables, and `__setstate__` may set attributes and fill new ones."""
    for name in ("__getstate__", "__setstate__", *_REDUCERS):
        hook = sides.inference.classes.method(cls, name)
        for node, target in mutations(sides.inference, sides.effects, evaluated(hook.body)) if hook else ():
            is_part = isinstance(target, ast.Attribute) and target.attr != "__dict__"
            is_kept = is_part and _fate(sides, cls, getattr(target, "attr", "")) is Fate.KEPT
            if receiver_class(root_of(target)) and (is_kept or (name != "__setstate__" and not is_part)):
                yield Doubt(node, f"changes nothing of a `{cls.name}` that is sent")


def _overwritten(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """An attribute that is sent, and that `__setstate__` then gives a value from elsewhere."""
    for store in _restored(sides, cls):
        method = scope_of(store).enclosing_function
        if (
            not _uses_variables(store, method)
            and store.attr in sides.attributes_read
            and _fate(sides, cls, store.attr) is Fate.KEPT
        ):
            yield Doubt(store, "gets the value that it has in the parent")


def _made_again(sides: Sides, later: LaterValues, cls: Scope) -> Iterator[Doubt]:
    """A `__reduce__` that names the class has each worker run its constructor."""
    classes = sides.inference.classes
    hook, maker = classes.state_hook(cls), classes.method(cls, "__init__")
    if not hook or not maker or hook.name == "__getstate__":
        return
    names = {node.attr for node in walk(maker.node) if isinstance(node, ast.Attribute) and is_store(node)}
    is_rebuilt = any(name in sides.attributes_read and _fate(sides, cls, name) is not Fate.KEPT for name in names)
    nodes = sides.reached(maker.body) if is_rebuilt else []
    read = sides.effects.variables_read(nodes)
    # It is built again before a worker has taken the parent's state in.
    reads = (read[item][0] for item in read if _is_counted(sides, item, nodes) or parents_changes(sides, item))
    if differing := later.first_difference(nodes) or next(reads, None):
        yield Doubt(differing, f"gives the same when a worker builds its `{cls.name}` again")


def _is_counted(sides: Sides, variable: Variable, nodes: list[ast.AST]) -> bool:
    """Whether this code changes it, and so reads another value each time."""
    return any(change.is_shown and change.node in nodes for change in sides.effects.changes_of(variable))


def _made_as_base(sides: Sides, cls: Scope) -> Iterator[Doubt]:
    """An inherited `__reduce__` has to ask the instance for its class."""
    hook = sides.inference.classes.state_hook(cls)
    if hook and hook.name != "__getstate__" and hook.scope is not cls:
        names = {last_name(node) for binding in hook.bindings for node in walk(binding)}
        if names.isdisjoint(("type", "__class__", "super")):
            yield Doubt(hook.bindings[0], f"rebuilds a `{cls.name}` as an instance of that class")


def _restored(sides: Sides, cls: Scope) -> list[ast.Attribute]:
    method = sides.inference.classes.method(cls, "__setstate__")
    nodes = sides.reached(method.body) if method else ()
    return [node for node in nodes if isinstance(node, ast.Attribute) and is_store(node) and receiver_class(node.value)]


def _is_fixed(store: ast.Attribute) -> bool:
    """Whether it gets a literal or a display, and so nothing that stands for the parent's value."""
    value = getattr(parent(store), "value", None)
    return value is not None and _is_display(value)


def _is_display(value: ast.AST) -> bool:
    return is_literal(value) or isinstance(value, ast.List | ast.Dict | ast.Set)


def _uses_variables(store: ast.Attribute, method: Scope) -> bool:
    """Whether the value mentions a variable of the method's own, other than `self`."""
    names = (variable_of(node) for node in walk(statement_of(store)) if isinstance(node, ast.Name))
    return any(variable.scope is method and method.receiver not in variable.bindings for variable in names)
