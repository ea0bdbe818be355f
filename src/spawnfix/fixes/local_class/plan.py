"""The rule for local classes, and classes under the main guard."""

from __future__ import annotations

import ast
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

from spawnfix.analysis.queries import Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.class_settings import plan as class_settings
from spawnfix.fixes.factory import plan as factories
from spawnfix.fixes.local_class import captures
from spawnfix.fixes.made_class import plan as made_classes
from spawnfix.fixes.mixin import plan as mixins
from spawnfix.fixes.shared import (
    class_state,
    closures,
    constants,
    discovery,
    lifetimes,
    outsiders,
    portability,
    probes,
    receivers,
)
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.observers import observations
from spawnfix.fixes.shared.placement import can_hoist_import, is_ready_above, may_keep_name, unready_annotations
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.captures import is_parent_only
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    ancestors,
    block_of,
    guard_of,
    has_own_lines,
    is_within,
    module_of,
    own_scope,
    scope_of,
    start_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable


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
    stored: list[Variable]
    """The captures that its instances keep. Only `__init__` reads the others."""
    keywords: set[str | None]
    """Those that its calls pass. None stands for any."""
    fields: receivers.Fields
    """Those of a captured `self` that its instances keep in place of all of it."""
    misnamed_receivers: list[ast.arg]


def plan(queries: Queries, culprit: Culprit) -> Plan:
    node = culprit.node
    if isinstance(node, ast.Call):
        return made_classes.plan(queries, culprit, node)
    assert isinstance(node, ast.ClassDef)
    if scope_of(node).kind == "class":  # It moves with the class around it.
        return Plan(culprit, needs=[queries.culprit_at(scope_of(node).node)])
    probes.check(queries, queries.object_of(node))
    if found := factories.plan(queries, culprit, node):
        return found
    closure = _closure(queries, node)
    seen = observations(queries, queries.object_of(node))
    if any(is_within(name, base) for names in closure.captures.values() for name in names for base in node.bases):
        return mixins.plan(queries, culprit, node, closure)
    if found := class_settings.plan(queries, culprit, node, seen):
        return found
    closures.check_imports(queries, closure)
    hoisted = [variable for variable in closure.imports if can_hoist_import(queries, variable)]
    after = _last_prerequisite(node)
    _check_creation(node, closure, hoisted, after)
    _check_fields(queries, node, hoisted)
    later = [variable for variable in map(variable_of, _header_names(node)) if _defined_later(variable, node)]
    assumed = list(class_state.check(queries, node, seen, [*hoisted, *closure.helpers, *later]))
    variable, registrations = variable_of(node), list(_registrations(queries, node))
    uses = [load for load in variable.loads if not any(is_within(load, part) for part in (node, *registrations))]
    owns_name = len(variable.bindings) == 1 and all(map(can_rename, variable.loads))
    keeps_name = len(variable.bindings) == 1 and may_keep_name(queries, variable)
    if not keeps_name and not all(can_rename(name) for name in closure.own.get(variable, ())):
        raise Declined(f"its name `{node.name}` is taken at module level", "rename it")
    if variable.is_global and not keeps_name and not all(map(guard_of, uses)):
        raise Declined(f"its name `{node.name}` has another meaning outside the guard", "rename it")
    stored = captures.stored(node, closure)
    if closure.captures:
        assumed += captures.check(queries, node, closure, seen, uses, owns_name)
    if not variable.is_global:
        assumed.append(discovery.assumption(queries, node, is_private=not keeps_name))
    needs, brings = portability.companions(queries, culprit, closure)
    bases = queries.classes.library_bases(own_scope(node))
    # A base may show the name, as an exception's or a process's does, and so may a class method.
    reads_name = any(isinstance(part, ast.Attribute) and part.attr == "__name__" for part in walk(node))
    shows_name = UseKind.NAME in seen or bool(node.bases) or reads_name or _is_handed_out(queries, node)
    has_setattr = bool(queries.classes.member(own_scope(node), "__setattr__")) or not all(
        captures.has_plain_attributes(queries, base) for base in bases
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
        stored,
        captures.keywords_given(queries.object_of(node), uses),
        receivers.fields(queries, closure, apart_from=captures.initializers_of(node)),
        captures.misnamed_receivers(queries, node, closure),
        needs=needs,
        brings=brings,
        assumes=next(filter(None, assumed), ""),
    )


def _is_handed_out(queries: Queries, node: ast.ClassDef) -> bool:
    objects = [queries.object_of(node), *lifetimes.instances(queries, node)]
    return any(outsiders.first(queries, obj) for obj in objects)


def _closure(queries: Queries, node: ast.ClassDef) -> Closure:
    closure = Closure([node])
    mentions = closures.taken_along(node)
    for name in _header_names(node):
        variable = variable_of(name)
        if not variable.is_global or (guard_of(node) and is_parent_only(variable)):
            mentions.setdefault(variable, []).append(name)
    # Workers may know a class under the guard by name alone, so its methods go on reading globals: see SF401.
    leaves_globals = variable_of(node).is_global and (
        not all(map(guard_of, variable_of(node).loads)) or _is_pickled_under_fork(queries, node)
    )
    for variable, names in mentions.items():
        evaluated = [name for name in names if not _in_annotation(name)]
        if evaluated or closures.is_imported(variable):
            closure.add(variable, evaluated, leaves_globals)
    closure.sort()
    return closure


def _is_pickled_under_fork(queries: Queries, node: ast.ClassDef) -> bool:
    """As a pool's tasks and results are. They would come back with copies of the script's variables."""
    sites = (crossing.site for crossing in queries.crossings(queries.object_of(node)))
    return any(site.row.when == "always" for site in sites if site)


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
                captures.BY_HAND,
            )


def _check_fields(queries: Queries, node: ast.ClassDef, hoisted: list[Variable]) -> None:
    """Annotations that would have to become strings may be read: by a base such as a pydantic model, or by name."""
    fields = [statement for statement in node.body if isinstance(statement, ast.AnnAssign)]
    if annotation := next(unready_annotations(node, fields, hoisted), None):
        bases = queries.classes.library_bases(own_scope(node))
        is_by_base = any(base.partition(".")[0] not in sys.stdlib_module_names for base in bases)
        read = next(iter(queries.annotation_readers(module_of(node))), None)
        if reader := "its base" if is_by_base else read and cite(read, node):
            what = f"the annotation `{ast.unparse(annotation)}` on {cite(annotation)} has no value at module level"
            raise Declined(f"{what}, and {reader} may read it", "move it to module level with what it names")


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


def _registrations(queries: Queries, node: ast.ClassDef) -> Iterator[ast.stmt]:
    """`Manager.register("name", Thing)`, with arguments that mean the same at module level."""
    if "multiprocessing.managers.BaseManager" not in queries.classes.library_bases(own_scope(node)):
        return
    block = block_of(node)
    for statement in block[block.index(node) + 1 :]:
        match statement:
            case ast.Expr(ast.Call(ast.Attribute(ast.Name() as owner, "register"), args, keywords)) if (
                variable_of(owner) is variable_of(node)
                and has_own_lines(statement)
                and not any(isinstance(part, ast.Lambda) for part in walk(statement))
                and not any(constants.obstacle(queries, value, node) for value in (*args, *(k.value for k in keywords)))
            ):
                yield statement
            case _:
                return
