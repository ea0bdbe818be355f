"""SF105: in `options = options()`, the class gets a name of its own, and the value keeps the old one."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

from spawnfix.analysis.queries import Culprit, Instance, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.shared import discovery
from spawnfix.fixes.shared.class_state import is_class_of_receiver
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.plan import Phase, Plan
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    is_within,
    line_of,
    own_scope,
    parent,
    scope_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import is_private

_NAMES = ("__name__", "__qualname__")


@dataclass(eq=False)
class RenameClass(Plan):
    phase: ClassVar[Phase] = Phase.RENAME

    uses: list[ast.Name]
    """The loads that mean the class."""


def plan(queries: Queries, culprit: Culprit) -> Plan:
    node = culprit.node
    assert isinstance(node, ast.ClassDef)
    variable, remedy = variable_of(node), advice.advice_for(culprit).remedy
    graph, body = graph_of(variable.scope), variable.scope.module.tree.body
    others = [binding for binding in variable.bindings if binding is not node]
    rebinding = next((item for item in others if parent(item) in body and line_of(item) > node.lineno), None)
    if node not in body or not rebinding or not isinstance(parent(rebinding), ast.Assign | ast.AnnAssign):
        raise Declined(f"`{node.name}` may still be the class when the file has been imported", remedy)
    if any(is_private(getattr(inner, "attr", getattr(inner, "name", None)) or "") for inner in walk(node)):
        raise Declined("its private names are mangled with the name of the class", remedy)

    uses = [load for load in variable.loads if _is_for_super(queries, load, node)]
    for load in (load for load in variable.loads if scope_of(load).enclosing_function is graph.scope):
        if not is_within(load, node) and graph.reaches(variable, node, load):
            if any(graph.reaches(variable, other, load) for other in others):
                raise Declined(f"`{node.name}` on {cite(load)} may be the class or the value", remedy)
            uses.append(load)
    # Until the value is assigned, a function that reads the name finds the class.
    for statement in body[body.index(node) : body.index(top_statement(rebinding)) + 1]:
        reads = queries.effects.variables_read(queries.effects.of(statement).nodes).get(variable, ())
        if read := next((read for read in reads if read not in uses), None):
            raise Declined(f"`{node.name}` on {cite(read, node)} may be the class or the value", remedy)
    if stuck := next((use for use in uses if not can_rename(use)), None):
        raise Declined(f"`{node.name}` on {cite(stuck)} cannot be renamed within its f-string", remedy)
    return RenameClass(culprit, uses, assumes=_about_name(queries, node) or discovery.assumption(queries, node, False))


def _is_for_super(queries: Queries, load: ast.Name, cls: ast.ClassDef) -> bool:
    call = parent(load)
    is_first = isinstance(call, ast.Call) and call.args[:1] == [load] and queries.paths(call.func) == ["builtins.super"]
    return is_first and is_within(load, cls)


def _about_name(queries: Queries, node: ast.ClassDef) -> str:
    """A repr may differ after any fix, but code that asks for the name may go by it."""
    instances = queries.instances_of(own_scope(node)).used(UseKind.FUNCTION, UseKind.ATTRIBUTE_READ)
    reads = [
        *queries.object_of(node).used(UseKind.NAME, UseKind.QUALNAME),
        *(use for use in instances if is_class_of_receiver(queries, use)),
        *_name_reads(queries, node),
    ]
    if reads:
        return f"{cite(reads[0], node)} does not depend on the name of the class"
    has_hook = node.decorator_list or node.keywords or queries.classes.member(own_scope(node), "__init_subclass__")
    is_record = [path for item in node.decorator_list for path in queries.paths(getattr(item, "func", item))]
    is_plain = not has_hook or (is_record == ["dataclasses.dataclass"] and not node.keywords and not node.bases)
    return "" if is_plain else "no decorator, metaclass or base goes by the name of the class"


def _name_reads(queries: Queries, node: ast.ClassDef) -> Iterator[ast.AST]:
    """In the code that Python gives the class itself: its class methods, and its descriptors' `__set_name__`.

    A template, as in `"{0.__class__.__name__}".format(self)`, reads it too.
    """
    classes, lineage = queries.classes, queries.classes.lineage(own_scope(node))
    values = (value for cls in lineage for member in cls.variables.values() for value in queries.held_by(member))
    hooks = (classes.method(value.cls, "__set_name__") for value in values if isinstance(value, Instance))
    for method in (*filter(None, hooks), *(item for cls in lineage for item in cls.methods if item.takes_class)):
        yield from (part for part in walk(method.node) if getattr(part, "attr", "") in _NAMES)
    templates = queries.in_templates(part for cls in lineage for part in walk(cls.node))
    yield from (templates[name] for name in _NAMES if name in templates)
