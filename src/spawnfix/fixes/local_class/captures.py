"""Whether what a local class captures can become leading arguments of its constructor, and stay out of sight."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator

from spawnfix.analysis.queries import (
    AbstractObject,
    ClassValue,
    Constant,
    Container,
    Library,
    Queries,
    UseKind,
    library_of,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import copying, lifetimes, outsiders
from spawnfix.fixes.shared.class_state import is_class_of_receiver
from spawnfix.fixes.shared.closures import Closure, cite, frame_reader
from spawnfix.fixes.shared.observers import Observations, attribute_name, passing_of
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.models.schema import Base, Caller, Carrier
from spawnfix.syntax.nodes import (
    Def,
    call_of,
    given_to,
    is_within,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

BY_HAND = "move it to module level, and pass what it needs to its constructor"
_HOOKS = (
    *("__new__", "__slots__", "__getstate__", "__setstate__"),
    *("__reduce__", "__reduce_ex__", "__deepcopy__", "__copy__"),
)
_AS_CLASS = (
    *(UseKind.CLASS, UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET, UseKind.NAME, UseKind.QUALNAME, UseKind.DOC),
    *(UseKind.SIGNATURE, UseKind.BOUND, UseKind.FUNCTION, UseKind.WRAPS),
)

_LISTING = ("__getstate__", "__reduce__", "__reduce_ex__", "__dir__")
_COPY_ATTRIBUTES = frozenset({"functools.update_wrapper", "functools.wraps()"})


def stored(node: ast.ClassDef, closure: Closure) -> list[Variable]:
    """Those that a method other than `__init__` reads."""
    initializers = initializers_of(node)
    return [
        variable
        for variable, names in closure.captures.items()
        if not all(any(is_within(name, initializer) for initializer in initializers) for name in names)
    ]


def misnamed_receivers(queries: Queries, node: ast.ClassDef, closure: Closure) -> list[ast.arg]:
    """Those that are not called `self` only because the class captures one. Empty unless all can be called so now."""
    outer = next((variable for variable in closure.captures if variable.name == "self"), None)
    if not outer or not all(map(can_rename, closure.captures[outer])):
        return []
    methods = [own_scope(item) for item in node.body if isinstance(item, Def)]
    receivers = [
        method.receiver
        for method in methods
        if method.receiver and not method.takes_class and method.receiver.arg != "self"
    ]
    keywords = {item.arg for item in walk(module_of(node).tree) if isinstance(item, ast.keyword)}
    for receiver in receivers:
        variable = variable_of(receiver)
        method = variable.scope.function
        variables = {variable_of(inner) for inner in walk(method) if hasattr(inner, "_variable")}
        is_hidden = any(other.name == "self" and other is not outer for other in variables)
        is_named = method.args.kwarg or receiver.arg in keywords or frame_reader(queries, method)
        if is_hidden or is_named or variable.bindings != [receiver] or not all(map(can_rename, variable.loads)):
            return []
    return receivers


def keywords_given(obj: AbstractObject, uses: list[ast.Name]) -> set[str | None]:
    given = {keyword.arg for call, _ in obj.calls for keyword in call.keywords}
    return given if all(map(call_of, uses)) else {*given, None}


def has_plain_attributes(queries: Queries, base: str) -> bool:
    """A process, a dataset, a visitor or the like, by its model: it neither lists nor intercepts attributes."""
    is_standard = library_of(base) in sys.stdlib_module_names - {"builtins", "collections", "typing"}
    if is_standard and any(row.hooks == "none" for row in queries.catalog.rows(Base, base)):
        return True
    has_role = any(row.role in ("process", "dataset") for row in queries.catalog.rows(Carrier, base))
    return has_role or any(row.function and row.args and row.kwargs for row in queries.catalog.rows(Caller, base))


def check(
    queries: Queries, node: ast.ClassDef, closure: Closure, seen: Observations, uses: list[ast.Name], owns_name: bool
) -> Iterator[str]:
    """Raises Declined unless the class is good for nothing but calling. Yields what it has to assume."""
    obj, is_only_called = queries.object_of(node), all(map(call_of, uses))
    as_class = [kind for kind in _AS_CLASS if not is_only_called]
    use = next((seen[kind] for kind in (UseKind.INSTANCE_TEST, *as_class) if kind in seen), None)
    obstacle = (
        _in_constructor(queries, node)
        or _in_methods(queries, node, closure)
        or _in_instances(queries, node, stored(node, closure), seen)
        or (use and f"it is used as a class on {cite(use, node)}")
        or (not owns_name and f"`{node.name}` names other things too")
    )
    if obstacle:
        raise Declined(f"it captures {_listed(list(closure.captures))}, and {obstacle}", BY_HAND)
    for name in uses:
        copying.check(queries, obj, closure.captures, name, _read_at_once(node, closure, name))
    if not is_only_called:
        yield outsiders.only_call(queries, obj, node)
        for factory in obj.used(UseKind.RETURNED):
            if isinstance(factory, Def) and outsiders.is_offered(queries, factory):
                yield f"no code outside the project subclasses what `{factory.name}` returns, or tests for it"
    for base in queries.classes.library_bases(own_scope(node)):
        # A standard class with a model is a container, such as a Namespace, which shows all of its attributes.
        is_known = outsiders.is_modelled(queries, base) and library_of(base) not in sys.stdlib_module_names
        if not has_plain_attributes(queries, base) and not is_known:
            yield f"its base `{base}` neither makes instances of it nor lists their attributes"
    if kept := stored(node, closure):
        for use in filter(
            None, (outsiders.first(queries, instance) for instance in lifetimes.instances(queries, node))
        ):
            yield f"{outsiders.describe(use, node)} ignores the private attributes that will hold {_listed(kept)}"
        values = (value for variable in kept for value in queries.held_by(variable))
        if (use := seen.get(UseKind.COPY)) and not all(isinstance(value, Constant) for value in values):
            yield f"the copy that {outsiders.describe(use, node)} makes need not share {_listed(kept)}"


def _read_at_once(node: ast.ClassDef, closure: Closure, use: ast.Name) -> list[Variable]:
    """Those that only `__init__` itself reads, where this use is a call whose arguments rebind nothing."""
    call = call_of(use)
    if not call or any(isinstance(part, ast.NamedExpr | ast.Yield | ast.Await) for part in walk(call)):
        return []
    initializers = initializers_of(node)
    return [
        variable
        for variable, names in closure.captures.items()
        if all(scope_of(name).node in initializers for name in names)
    ]


def _listed(variables: list[Variable]) -> str:
    return ", ".join(f"`{variable.name}`" for variable in variables)


def initializers_of(node: ast.ClassDef) -> list[ast.AST]:
    variable = own_scope(node).variables.get("__init__")
    return variable.bindings if variable else []


def _in_constructor(queries: Queries, node: ast.ClassDef) -> str:
    scope, classes = own_scope(node), queries.classes
    if (
        any(base.partition(".")[0] in ("enum", "typing", "builtins") for base in classes.library_bases(scope))
        or node.decorator_list
        or classes.record_fields(scope) is not None
        or any(isinstance(base, ast.Call) for base in node.bases)
    ):
        return "its constructor is not its own to extend"
    if hook := next((name for name in _HOOKS if classes.member(scope, name)), None):
        return f"its `{hook}` would not know about them"
    initializers = initializers_of(node)
    are_plain = all(
        isinstance(item, Def) and own_scope(item).receiver and not item.decorator_list and not variable_of(item).loads
        for item in initializers
    )
    return "" if are_plain and len(initializers) <= 1 else "its `__init__` is not a plain method"


def _in_methods(queries: Queries, node: ast.ClassDef, closure: Closure) -> str:
    scope = own_scope(node)
    for name in (name for names in closure.captures.values() for name in names):
        method = next((inner for inner in scope_of(name).chain() if inner.owner is scope), None)
        if not method or not method.receiver or method.takes_class or method.node not in node.body:
            return f"{cite(name)} has no instance to find them on"
        if method.name in ("__getattr__", "__getattribute__"):
            return f"pickle calls its `{method.name}` before an instance has them"
    for inner in walk(node):
        names_itself = isinstance(inner, ast.Name) and variable_of(inner) is variable_of(node)
        if isinstance(inner, ast.Nonlocal) or (names_itself and not _is_for_super(queries, inner)):
            return f"{cite(inner)} would not work without the closure"
    for cls in queries.classes.lineage(scope):
        calls = (inner for inner in walk(cls.node) if isinstance(inner, ast.Call))
        if maker := next((call for call in calls if is_class_of_receiver(queries, call.func)), None):
            if cls is scope:
                return f"{cite(maker)} would not work without the closure"
            return f"its base makes instances without them, on {cite(maker, node)}"
    return ""


def _is_for_super(queries: Queries, node: ast.AST) -> bool:
    call = parent(node)
    return isinstance(call, ast.Call) and call.func is not node and queries.paths(call.func) == ["builtins.super"]


def _is_of_base(queries: Queries, read: ast.AST) -> bool:
    """`super().name` or `Base.name(self)`, which mean a base's."""
    owner = getattr(read, "value", read)
    if isinstance(owner, ast.Call):
        return queries.paths(owner.func) == ["builtins.super"]
    return all(isinstance(value, ClassValue | Library) for value in queries.values(owner))


def _in_instances(queries: Queries, node: ast.ClassDef, kept: list[Variable], seen: Observations) -> str:
    if kept and (store := next(iter(queries.stores(own_scope(node), "__dict__")), None)):
        return f"{cite(store, node)} would drop them with an instance's other attributes"
    if kept and (lister := passing_of(queries, "vars", module_of(node))):
        return f"{cite(lister, node)} may see them among an instance's attributes"
    for call in (part for part in walk(node) if kept and isinstance(part, ast.Call) and given_to(part)):
        if receiver_class(given_to(call)[0]) and not _COPY_ATTRIBUTES.isdisjoint(queries.called_paths(call)):
            return f"{cite(call, node)} may overwrite them with the attributes of another instance"
    for instance in lifetimes.instances(queries, node):
        for use in instance.used(UseKind.FUNCTION, UseKind.ATTRIBUTE_READ):
            if is_class_of_receiver(queries, use):
                is_named = isinstance(parent(use), ast.Attribute | ast.Compare | ast.FormattedValue)
                name = attribute_name(parent(use))
                is_method = name == "__init__" or bool(kept and name and queries.classes.method(own_scope(node), name))
                if (not is_named or is_method) and not _is_for_super(queries, use):
                    return f"{cite(use, node)} gets the class, and may call it without them"
            elif kept and attribute_name(parent(use)) == "__func__":
                return f"{cite(use, node)} may run a method on an object without them"
            elif attribute_name(use) == "__init__" and not _is_of_base(queries, use):
                return f"{cite(use, node)} calls its `__init__` without them"
            elif kept and (use in instance.used(UseKind.FUNCTION) or attribute_name(use) in _LISTING):
                return f"{cite(use, node)} would see them among an instance's attributes"
    is_shared = any(isinstance(value, Container) for variable in kept for value in queries.held_by(variable))
    if is_shared and (copy := seen.get(UseKind.COPY)):
        return f"{outsiders.describe(copy, node)} would copy them with an instance"
    return ""
