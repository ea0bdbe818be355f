"""The rule for a class whose attributes come from the variables around it, and that is called once, right away.

Its instance can have them instead. The variables are then captures of `__init__`, and the next round moves the class.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass

from spawnfix.analysis.queries import (
    Culprit,
    Queries,
    UseKind,
)
from spawnfix.fixes.shared import class_state, copying, lifetimes, outsiders
from spawnfix.fixes.shared.observers import Observations, attribute_name
from spawnfix.fixes.shared.placement import is_ready_above
from spawnfix.fixes.shared.plan import Plan
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    assigned_name,
    block_of,
    call_of,
    constant,
    has_own_lines,
    is_store,
    is_within,
    own_scope,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

_HOOKS = (
    *("__new__", "__slots__", "__setattr__", "__getattribute__", "__getstate__", "__setstate__", "__reduce__"),
    *("__reduce_ex__", "__copy__", "__deepcopy__"),
)
_NOT_MOVED = (ast.Lambda, ast.NamedExpr, ast.Yield, ast.YieldFrom, ast.Await, ast.GeneratorExp)


@dataclass(eq=False)
class SetOnInstance(Plan):
    settings: list[ast.Assign]
    calls_base: bool

    @property
    def discards(self) -> list[ast.AST]:
        return [self.culprit.node]


def plan(queries: Queries, culprit: Culprit, node: ast.ClassDef, seen: Observations) -> Plan | None:
    """None where this does not apply."""
    scope, classes = own_scope(node), queries.classes
    settings = [item for item in node.body if isinstance(item, ast.Assign) and _captured(item.value, node)]
    if not settings or not _is_called_at_once(node) or not _is_plain(queries, scope) or UseKind.COPY in seen:
        return None
    if not all(_can_move(queries, setting, scope) for setting in settings):
        return None
    names = {name.id for setting in settings if (name := assigned_name(setting.value))}
    instances = lifetimes.instances(queries, node)
    for instance in instances:
        if any(_tells_apart(queries, use.node, use.kind, names) for use in instance.uses):
            return None
    captured = [variable for setting in settings for variable in _captured(setting.value, node)]
    copying.check(queries, queries.object_of(node), captured, variable_of(node).loads[0], captured)
    assumed = list(class_state.check(queries, node, seen, (), apart_from=settings))
    for use in filter(None, (outsiders.first(queries, instance) for instance in instances)):
        assumed.append(f"{outsiders.describe(use, node)} takes an instance's attributes as it does those of its class")
    calls_base = bool(classes.member(scope, "__init__"))
    return SetOnInstance(culprit, settings, calls_base, assumes=next(iter(assumed), ""))


def _outer_names(value: ast.expr, node: ast.ClassDef) -> Iterator[ast.Name]:
    names = (name for name in walk(value) if isinstance(name, ast.Name))
    return (name for name in names if not is_within(variable_of(name).scope.node, node))


def _captured(value: ast.expr, node: ast.ClassDef) -> list[Variable]:
    """The variables that would be missing at module level. Imports and definitions can move along with the class."""
    variables = (variable_of(name) for name in _outer_names(value, node))
    data = (item for item in variables if any(isinstance(each, ast.Name | ast.arg) for each in item.bindings))
    return [variable for variable in data if not is_ready_above(variable, node)]


def _is_called_at_once(node: ast.ClassDef) -> bool:
    """So its attributes are worked out at the same moment as before, and just as often."""
    variable, block = variable_of(node), block_of(node)
    call = call_of(variable.loads[0]) if len(variable.loads) == len(variable.bindings) == 1 else None
    if not call or call.args or call.keywords:
        return False
    statement = statement_of(call)
    is_whole = isinstance(statement, ast.Assign | ast.AnnAssign | ast.Return) and statement.value is call
    return is_whole and block[block.index(node) + 1 :][:1] == [statement]


def _is_plain(queries: Queries, scope: Scope) -> bool:
    """Whether all of its lineage is in sight, and none of it has a way of its own with attributes."""
    classes, node = queries.classes, scope.node
    assert isinstance(node, ast.ClassDef)
    lineage = classes.lineage(scope)
    bases = (base for cls in lineage for base in getattr(cls.node, "bases", ()))
    return (
        not classes.library_bases(scope)
        and all(map(queries.is_known, bases))
        and not any(getattr(cls.node, "decorator_list", None) for cls in lineage)
        and not any(method.takes_class for cls in lineage for method in cls.methods)
        and not any(classes.member(scope, hook) for hook in _HOOKS)
        and not any(classes.stores(cls, "__dict__") for cls in lineage)
        and "__init__" not in scope.variables
        and all(isinstance(statement, Def) or has_own_lines(statement) for statement in node.body)
    )


def _can_move(queries: Queries, setting: ast.Assign, scope: Scope) -> bool:
    name = assigned_name(setting.value)
    if not name or name.id.startswith("__") or len(variable_of(name).bindings) > 1:
        return False
    if any(scope_of(load).enclosing_function is scope.enclosing_function for load in variable_of(name).loads):
        return False
    for part in walk(setting.value):
        is_text = isinstance(part, ast.Constant | ast.JoinedStr)
        if isinstance(part, _NOT_MOVED) or (is_text and getattr(part, "end_lineno", 0) != getattr(part, "lineno", 0)):
            return False
        if isinstance(part, ast.Name) and not _means_same_in_method(part, scope):
            return False
    inherited = queries.classes.member(scope, name.id, scope)
    values = [*queries.values(setting.value), *(queries.held_by(inherited) if inherited else ())]
    return not any(class_state.binds(queries, value) for value in values) and not _is_called(queries, name.id, scope)


def _means_same_in_method(name: ast.Name, cls: Scope) -> bool:
    """There a name skips the class, and `x = x` no longer skips the function around it."""
    variable = variable_of(name)
    is_outer = name.id not in ("self", "super") and variable is scope_of(cls.node).resolve(name.id)
    return is_outer or variable.scope.kind == "comprehension"


def _is_called(queries: Queries, name: str, scope: Scope) -> bool:
    """A value of an unknown kind may be a function."""
    if any(constant(part) == name for cls in queries.classes.lineage(scope) for part in walk(cls.node)):
        return True  # as by `getattr(self, "name")`
    related = queries.imports.related(scope.module)
    modules = (module for module in queries.mentioning(Mention.READ.of(name)) if module in related)
    return any(call_of(read) for module in modules for read in module.attributes(name, Mention.READ))


def _tells_apart(queries: Queries, use: ast.AST, kind: UseKind, names: set[str]) -> bool:
    """Whether this use of the instance may notice where an attribute is kept. `dir` lists both."""
    if class_state.is_class_of_receiver(queries, use):
        return getattr(parent(use), "attr", "") not in ("__name__", "__qualname__")
    if kind is UseKind.FUNCTION:
        return not (isinstance(use, ast.Call) and queries.called_paths(use) == ["builtins.dir"])
    if attribute_name(use) in _HOOKS:  # Those of `object` give the instance's own attributes.
        return True
    is_deleted = is_store(use) and isinstance(parent(use), ast.Delete)
    is_deleted = is_deleted or (isinstance(use, ast.Call) and queries.called_paths(use) == ["builtins.delattr"])
    return is_deleted and attribute_name(use) in (None, *names)
