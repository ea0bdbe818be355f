"""The rule for local classes, and classes under the main guard."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from spawnfix.analysis.queries import Culprit, Queries, UseKind, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.factory import plan as factories
from spawnfix.fixes.made_class import plan as made_classes
from spawnfix.fixes.mixin import plan as mixins
from spawnfix.fixes.shared import class_state, closures, copying, lifetimes, portability
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.observers import Observations, observations
from spawnfix.fixes.shared.placement import can_hoist_import, is_ready_above, may_keep_name, unready_annotations
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.captures import is_parent_only
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    Import,
    ancestors,
    block_of,
    call_of,
    guard_of,
    has_own_lines,
    is_within,
    own_scope,
    parent,
    scope_of,
    start_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_BY_HAND = "move it to module level, and pass what it needs to its constructor"
_HOOKS = (
    "__new__",
    "__slots__",
    "__getstate__",
    "__setstate__",
    "__reduce__",
    "__reduce_ex__",
    "__deepcopy__",
    "__copy__",
)


@dataclass(eq=False)
class ClassPlan(Plan):
    closure: Closure
    hoisted_imports: list[Variable]
    registrations: list[ast.stmt]
    """Statements right below the class that complete it."""
    owns_name: bool
    keeps_name: bool
    shows_name: bool
    has_setattr: bool
    after: ast.stmt | None
    """The statement that it must follow, where its usual place is too early."""


def plan(queries: Queries, culprit: Culprit) -> Plan:
    node = culprit.node
    if isinstance(node, ast.Call):
        return made_classes.plan(queries, culprit, node)
    assert isinstance(node, ast.ClassDef)
    if scope_of(node).kind == "class":  # It moves with the class around it.
        return Plan(culprit, needs=[queries.culprit_at(scope_of(node).node)])
    if found := factories.plan(queries, culprit, node):
        return found
    closure = _closure(node)
    seen = observations(queries, queries.object_of(node))
    if any(is_within(name, base) for names in closure.captures.values() for name in names for base in node.bases):
        return mixins.plan(queries, culprit, node, closure)
    class_state.check(queries, node, seen)
    hoisted = [variable for variable in closure.imports if can_hoist_import(variable)]
    after = _last_prerequisite(node)
    _check_creation(node, closure, hoisted, after)
    _check_fields(queries, node, hoisted)
    variable, registrations = variable_of(node), list(_registrations(node))
    uses = [load for load in variable.loads if not any(is_within(load, part) for part in (node, *registrations))]
    owns_name = len(variable.bindings) == 1 and all(map(can_rename, variable.loads))
    keeps_name = len(variable.bindings) == 1 and may_keep_name(queries, variable)
    if not keeps_name and not all(can_rename(name) for name in closure.own.get(variable, ())):
        raise Declined(f"its name `{node.name}` is taken at module level", "rename it")
    if variable.is_global and not keeps_name and not all(map(guard_of, uses)):
        raise Declined(f"its name `{node.name}` has another meaning outside the guard", "rename it")
    if closure.captures:
        _check_captures(queries, node, closure, seen, uses, owns_name)
    needs, brings = portability.companions(queries, culprit, closure)
    bases = queries.classes.library_bases(own_scope(node))
    shows_name = UseKind.NAME in seen or any(
        base.startswith(("enum.", "typing.Named")) or base.endswith(("Error", "Exception")) for base in bases
    )
    has_setattr = bool(queries.classes.member(own_scope(node), "__setattr__")) or any(
        not base.startswith(("multiprocessing.", "threading.", "builtins.", "collections."))
        and not base.endswith("Dataset")
        for base in bases
    )
    return ClassPlan(
        culprit,
        closure,
        hoisted,
        registrations,
        owns_name,
        keeps_name,
        shows_name,
        has_setattr,
        after,
        needs=needs,
        brings=brings,
    )


def _closure(node: ast.ClassDef) -> Closure:
    closure = Closure([node])
    mentions = closures.taken_along(node)
    for name in _header_names(node):
        variable = variable_of(name)
        if not variable.is_global or (guard_of(node) and is_parent_only(variable)):
            mentions.setdefault(variable, []).append(name)
    # Workers may know a class under the guard by name alone, so its methods go on reading globals: see SF401.
    leaves_globals = variable_of(node).is_global and not all(map(guard_of, variable_of(node).loads))
    for variable, names in mentions.items():
        evaluated = [name for name in names if not _in_annotation(name)]
        if evaluated or closures.is_imported(variable):
            closure.add(variable, evaluated, leaves_globals)
    closure.sort()
    return closure


def _header_names(node: ast.ClassDef) -> Iterator[ast.Name]:
    for part in (*node.decorator_list, *node.bases, *node.keywords):
        yield from (
            name
            for name in walk(part)
            if isinstance(name, ast.Name) and scope_of(name).enclosing_function is scope_of(node).enclosing_function
        )


def _in_annotation(name: ast.AST) -> bool:
    steps = pairwise([name, *ancestors(name)])
    return any(step in (getattr(above, "annotation", None), getattr(above, "returns", None)) for step, above in steps)


def _check_creation(node: ast.ClassDef, closure: Closure, hoisted: list[Variable], after: ast.stmt | None) -> None:
    """What the class statement itself evaluates must be at hand where it moves to."""
    for name in walk(node):
        if (
            not isinstance(name, ast.Name)
            or scope_of(name).enclosing_function is not scope_of(node).enclosing_function
            or _in_annotation(name)
        ):
            continue
        variable = variable_of(name)
        if is_within(variable.scope.node, node) or variable in hoisted or variable in closure.helpers:
            continue
        if variable in closure.imports:
            reason = f"it needs `{name.id}` on {cite(name)}, which is imported only on {cite(variable.bindings[0])}"
            raise Declined(reason, "move that import to the top of the file, then run spawnfix again")
        if not is_ready_above(variable, node) and not (
            after and (found := _defined_later(variable, node)) and found.lineno <= after.lineno
        ):
            raise Declined(
                f"its definition uses `{name.id}` on {cite(name)}, which has no value at module level above it",
                _BY_HAND,
            )


def _check_fields(queries: Queries, node: ast.ClassDef, hoisted: list[Variable]) -> None:
    """A library's base, such as a pydantic model, may evaluate the annotations that would have to become strings."""
    bases = queries.classes.library_bases(own_scope(node))
    if any(base.partition(".")[0] not in sys.stdlib_module_names for base in bases):
        fields = [statement for statement in node.body if isinstance(statement, ast.AnnAssign)]
        if annotation := next(unready_annotations(node, fields, hoisted), None):
            what = f"the annotation `{ast.unparse(annotation)}` on {cite(annotation)} has no value at module level"
            raise Declined(f"{what}, and its base may read it", "move it to module level with what it names")


def _defined_later(variable: Variable, node: ast.ClassDef) -> Definition | None:
    """The top-level definition of a name, if nothing can call the class's function before that is reached."""
    found = variable.bindings[0] if variable.is_global and len(variable.bindings) == 1 else None
    body = variable.scope.module.tree.body
    if not isinstance(found, Definition) or found not in body:
        return None
    between = body[body.index(top_statement(node)) : body.index(found) + 1]
    return found if between and all(isinstance(item, Definition | Import) for item in between) else None


def _last_prerequisite(node: ast.ClassDef) -> ast.stmt | None:
    """A base may be defined further down, or be the very class around this one. The class then goes below that."""
    later = (_defined_later(variable_of(name), node) for name in _header_names(node))
    return max(filter(None, later), key=start_of, default=None)


def _registrations(node: ast.ClassDef) -> Iterator[ast.stmt]:
    """`Manager.register("name", Thing)`, with arguments that mean the same at module level."""
    block = block_of(node)
    for statement in block[block.index(node) + 1 :]:
        call = statement.value if isinstance(statement, ast.Expr) else None
        callee = call.func if isinstance(call, ast.Call) else None
        if not (
            isinstance(callee, ast.Attribute) and callee.attr == "register" and last_name(callee.value) == node.name
        ):
            return
        names = (name for name in walk(statement) if isinstance(name, ast.Name) and name is not callee.value)
        is_constant = not any(isinstance(part, ast.Call | ast.Lambda) and part is not call for part in walk(statement))
        if not (
            is_constant and has_own_lines(statement) and all(is_ready_above(variable_of(name), node) for name in names)
        ):
            return
        yield statement


def _check_captures(
    queries: Queries, node: ast.ClassDef, closure: Closure, seen: Observations, uses: list[ast.Name], owns_name: bool
) -> None:
    """Captures become leading arguments of the constructor, so the class must be good for nothing but calling."""
    scope, classes = own_scope(node), queries.classes
    listed = ", ".join(f"`{variable.name}`" for variable in closure.captures)

    def decline(obstacle: str) -> Declined:
        return Declined(f"it captures {listed}, and {obstacle}", _BY_HAND)

    bases = classes.library_bases(scope)
    is_special = any(base.startswith(("enum.", "typing.", "builtins.")) for base in bases)
    if (
        is_special
        or node.decorator_list
        or classes.record_fields(scope) is not None
        or any(isinstance(base, ast.Call) for base in node.bases)
    ):
        raise decline("its constructor is not its own to extend")
    if hook := next((name for name in _HOOKS if classes.member(scope, name)), None):
        raise decline(f"its `{hook}` would not know about them")
    initializers = scope.variables["__init__"].bindings if "__init__" in scope.variables else []
    if len(initializers) > 1 or not all(
        isinstance(item, Def) and own_scope(item).receiver and not item.decorator_list for item in initializers
    ):
        raise decline("its `__init__` is not a plain method")
    for name in (name for names in closure.captures.values() for name in names):
        method = next((inner for inner in scope_of(name).chain() if inner.owner is scope), None)
        if not method or not method.receiver or method.takes_class or method.node not in node.body:
            raise decline(f"{cite(name)} has no instance to find them on")
    for inner in walk(node):
        if isinstance(inner, ast.Nonlocal) or _makes_own_instance(inner, node):
            raise decline(f"{cite(inner)} would not work without the closure")
    for base in classes.lineage(scope)[1:]:
        if maker := next((inner for inner in walk(base.node) if _calls_own_class(inner)), None):
            raise decline(f"its base makes instances without them, on {cite(maker, node)}")
    instances = (item for item in lifetimes.holders(queries, queries.object_of(node)) if item.cls is scope)
    if use := next(
        (
            use
            for item in instances
            for use in item.used(UseKind.FUNCTION)
            if last_name(getattr(use, "func", use)) != "type"
        ),
        None,
    ):
        raise decline(f"{cite(use, node)} would see them among an instance's attributes")
    is_only_called = all(map(call_of, uses))
    for kind in (
        UseKind.CLASS,
        UseKind.INSTANCE_TEST,
        UseKind.ATTRIBUTE_READ,
        UseKind.ATTRIBUTE_SET,
        UseKind.NAME,
        UseKind.SIGNATURE,
        UseKind.BOUND,
    ):
        if kind in seen and (kind == UseKind.INSTANCE_TEST or not is_only_called):
            raise decline(f"it is used as a class on {cite(seen[kind], node)}")
    if not owns_name:
        raise decline(f"`{node.name}` names other things too")
    for use in uses:
        copying.check(queries, queries.object_of(node), closure.captures, use)


def _makes_own_instance(inner: ast.AST, cls: ast.ClassDef) -> bool:
    if isinstance(inner, ast.Name) and variable_of(inner) is variable_of(cls):
        return last_name(getattr(parent(inner), "func", inner)) != "super"
    return _calls_own_class(inner)


def _calls_own_class(node: ast.AST) -> bool:
    """`type(self)(...)`, `self.__class__(...)` or `cls(...)`."""
    if not isinstance(node, ast.Call):
        return False
    callee = node.func
    is_type = isinstance(callee, ast.Call) and last_name(callee.func) == "type"
    is_cls = receiver_class(callee) is not None and scope_of(variable_of(callee).bindings[0]).takes_class
    return is_type or is_cls or last_name(callee) == "__class__"
