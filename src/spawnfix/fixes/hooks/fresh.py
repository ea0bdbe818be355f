"""Whether a new lock, queue or the like is in the state in which fork would have copied the old one."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import (
    AbstractObject,
    Instance,
    UseKind,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.hooks.subject import OUT_OF_SIGHT, Subject
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.models.schema import How, Recipe
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    ancestors,
    call_of,
    constant,
    is_store,
    is_within,
    parent,
    scope_of,
    statement_of,
    taker_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_MANAGING = ("__enter__", "__exit__")


def check_fresh(subject: Subject, source: Source) -> None:
    """A new one differs only if the parent has changed the old, and a worker looks."""
    obj, recipe = subject.object_of(source), source.recipe
    uses = [
        *obj.used(UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET, UseKind.FUNCTION),
        *(use for use in obj.used(*OUT_OF_SIGHT) if not _has_recipe(subject, use)),
    ]
    # Whoever waits for a lock that was held at the launch would wait for ever under fork.
    acting = (use for use in uses if is_store(use) or attribute_name(use) not in recipe.looks)
    changes = [use for use in acting if not _is_brief(subject, use, source)]
    reads = [use for use in uses if not _is_brief(subject, use, source) or _has_arguments(use)]
    changes += (use for use in obj.used(UseKind.ENTERED) if subject.timeline.may_launch_within(statement_of(use)))
    changes += (*_stackings(obj), *(_computed_reads(subject) if reads else ()))
    changes += _lendings(subject, obj) if reads else ()
    orders = {change: subject.timeline.is_before_launch(change) for change in changes} if reads else {}
    wrapping = (use for use in obj.used(UseKind.ENTERED) if _calls_parameter(statement_of(use)))
    orders |= {use: orders.get(use) or None for use in wrapping}
    early = sorted((change for change in orders if orders[change] is not False), key=lambda at: not orders[at])
    # What could be left out is made anew only because a worker may use it, if not in a way that can be followed.
    is_needed = any(row.how is How.OMIT for row in subject.queries.catalog.rows(Recipe, source.path))
    handed_on = {use for use in changes if isinstance(use, ast.Attribute) and taker_of(use)}  # as a thread's target is
    in_workers = (use for use in reads if is_needed or use in handed_on or use in subject.timeline.worker_nodes)
    if not early or not (read := next(in_workers, None)):
        return
    if orders[early[0]]:
        reason = (
            f"the parent may change `{subject.name}` before the launch ({subject.cite(early[0])}), and a worker "
            f"reads it ({subject.cite(read)})"
        )
        raise Declined(reason, subject.remedy)
    subject.assumes.append(f"{subject.cite(early[0])} has not changed `{subject.name}` when a worker starts")


def _lendings(subject: Subject, obj: AbstractObject) -> Iterator[ast.AST]:
    """Where the standard library gets it among the arguments for a callback, or in an object that it may call."""
    for holder in (edge.holder for edge in obj.holders):
        if isinstance(holder.node, ast.Tuple) or (
            holder.cls and subject.queries.classes.method(holder.cls, "__call__")
        ):
            yield from holder.used(UseKind.UNMODELLED)


def _computed_reads(subject: Subject) -> Iterator[ast.Call]:
    """`getattr(self, name)` may give any attribute."""
    family = subject.queries.classes.family(subject.cls)
    for call in subject.queries.calls_to(["builtins.getattr"], subject.cls.module):
        owners = subject.queries.values(call.args[0]) if call.args[1:] and constant(call.args[1]) is None else ()
        if any(isinstance(value, Instance) and value.cls in family for value in owners):
            yield call


def _has_recipe(subject: Subject, call: ast.AST) -> bool:
    """As `Condition(lock)` has, which is then made again from the new lock."""
    called = subject.queries.called_paths(call) if isinstance(call, ast.Call) else []
    return any(subject.queries.catalog.rows(Recipe, path) for path in called)


def _is_brief(subject: Subject, use: ast.AST, source: Source) -> bool:
    """Whether it is one of an `acquire` and a `release` in one function, with no launch between them."""
    function, pair = scope_of(use).enclosing_function, source.recipe.held_between
    if attribute_name(use) not in pair:
        return False
    if function.owner and function.name in _MANAGING and _is_held_by_blocks(subject, function.owner, source):
        return True
    own = [other for other in subject.object_of(source).used(UseKind.ATTRIBUTE_READ) if is_within(other, function.node)]
    starts, ends = ([other for other in own if attribute_name(other) == name] for name in pair)
    if not starts or not ends or isinstance(function.node, ast.Lambda):
        return False
    graph = graph_of(function)
    held = {point for start in starts for point in graph.after(graph.point(start), [*map(graph.point, ends)])}
    is_in_finally = all(
        any(step in getattr(parent(step), "finalbody", ()) for step in [*ancestors(end)][:-1]) for end in ends
    )
    unreleased = held - set(map(graph.point, ends))
    if any(isinstance(point, ast.Return) or point in graph.ends for point in unreleased) and not is_in_finally:
        return False  # It may still be held when the function returns.
    ways = subject.timeline.ways(subject.timeline.starts)
    return not any(scope_of(way).enclosing_function is function and graph.point(way) in held for way in ways)


def _is_held_by_blocks(subject: Subject, cls: Scope, source: Source) -> bool:
    """Whether the class takes it for the length of a `with` block, and no such block launches."""
    reads = subject.object_of(source).used(UseKind.ATTRIBUTE_READ)
    for name, call in zip(_MANAGING, source.recipe.held_between, strict=True):
        method = subject.queries.classes.method(cls, name)
        own = [read for read in reads if method and is_within(read, method.node)]
        if not method or [attribute_name(read) for read in own] != [call] or statement_of(own[0]) not in method.body:
            return False
    instances = subject.queries.instances_of(cls)
    by_hand = any(attribute_name(read) in _MANAGING for read in instances.used(UseKind.ATTRIBUTE_READ))
    blocks = [*map(statement_of, instances.used(UseKind.ENTERED))]
    return not (by_hand or _stackings(instances) or any(map(subject.timeline.may_launch_within, blocks)))


def _has_arguments(method: ast.AST) -> bool:
    call = call_of(method)
    return bool(call and (call.args or call.keywords))


def _calls_parameter(block: ast.stmt) -> bool:
    """As a decorator's wrapper does. What it wraps may launch."""
    callees = (variable_of(node) for node in walk(block) if isinstance(node, ast.Name) and call_of(node))
    return any(isinstance(binding, ast.arg) for variable in callees for binding in variable.bindings)


def _stackings(obj: AbstractObject) -> list[ast.AST]:
    """The calls that enter it for as long as an `ExitStack` lasts."""
    takers = (parent(node) for node, _ in obj.seen)
    return [call for call in takers if attribute_name(getattr(call, "func", call)) == "enter_context"]
