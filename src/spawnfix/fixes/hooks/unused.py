"""Whether workers can do without a value that is left out."""

from __future__ import annotations

import ast
from functools import cache

from spawnfix.analysis.queries import (
    ClassValue,
    Instance,
    UseKind,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.hooks.subject import Subject, follows_one_of
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.models.schema import How
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import (
    ancestors,
    constant,
    is_store,
    is_within,
    parent,
    root_of,
    scope_of,
    statement_of,
    taker_of,
    targets_of,
    variable_of,
    walk,
)

_BY_NAME = {"builtins.getattr", "builtins.hasattr", "builtins.vars"}


def check_unused(subject: Subject, is_closed: bool = False) -> None:
    """No worker may read the attribute. Of a closed handle it may ask whether that exists, since it still does."""
    because = "the parent may have closed it" if is_closed else "only the process that started it can use it"
    getters = subject.queries.calls_to(["operator.attrgetter"], subject.cls.module)
    by_text = {name: each for each in getters for path in each.args for name in str(constant(path)).split(".")}
    if use := by_text.get(subject.name) or subject.queries.in_templates(subject.timeline.worker_nodes).get(
        subject.name
    ):
        raise Declined(f"{because}, and a worker may use `{subject.name}` ({subject.cite(use)})", subject.remedy)
    # Flow follows an object through a library's containers, where inference loses it.
    reads = cache(lambda: subject.queries.instances_of(subject.cls).used(UseKind.ATTRIBUTE_READ))
    family = subject.queries.classes.family(subject.cls)
    finalizers = filter(None, (subject.queries.classes.method(member, "__del__") for member in family))
    for node in (*subject.timeline.worker_nodes, *(node for method in finalizers for node in walk(method.node))):
        if isinstance(node, ast.Attribute) and not is_store(node):
            owner, name = node.value, scope_of(node).mangle(node.attr)
        elif isinstance(node, ast.Call) and node.args and isinstance(node.func, ast.Name):
            called = _BY_NAME.intersection(subject.queries.called_paths(node))
            if not called or (called == {"builtins.hasattr"} and is_closed):
                continue
            owner, name = node.args[0], attribute_name(node) or "__dict__"
        elif isinstance(node, ast.MatchClass) and subject.name in subject.queries.classes.matched_by(node):
            owner, name = next(each.subject for each in ancestors(node) if isinstance(each, ast.Match)), subject.name
        else:
            continue
        if name not in (subject.name, "__dict__") or scope_of(node).enclosing_function.name == "__setstate__":
            continue
        if _is_set_anew(node):
            continue
        owners = subject.queries.values(owner)
        is_ours = any(isinstance(value, Instance) and value.cls in family for value in owners)
        is_ours = is_ours or (name == subject.name and node in reads())
        if name == subject.name and (is_ours or not subject.queries.is_known(owner)):
            raise Declined(f"{because}, and a worker may use `{name}` ({subject.cite(node)})", subject.remedy)
        if is_ours and name == "__dict__":
            subject.assumes.append(f"a worker does not come to `{subject.name}` on {subject.cite(node)}")


def is_closed(subject: Subject, source: Source) -> bool:
    """Whether the parent may have closed it by the launch."""
    source = source.file or source
    if source.recipe.how not in (How.OPEN, How.PART, How.CONNECT):
        return False
    obj = subject.object_of(source)
    calls = [read for read in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(read) in source.recipe.closes]
    blocks = [use for use in obj.used(UseKind.ENTERED) if not subject.timeline.is_launched_within(statement_of(use))]
    closing = calls + (blocks if source.recipe.how is not How.CONNECT else [])
    return any(subject.timeline.is_before_launch(use) and not _comes_last(subject, use) for use in closing)


def _comes_last(subject: Subject, closing: ast.AST) -> bool:
    """Whether only methods of its owner close it, and each owner has had all of its launches by then."""
    callers, pending, ends = subject.queries.call_graph.callers_of(closing), [closing], []
    for node in pending:
        function = scope_of(node).enclosing_function
        if not receiver_class(root_of(getattr(node, "func", node))):
            ends.append(node)
        elif function.name in ("__init__", "__post_init__", "__enter__"):
            return False
        else:
            inside = (way for way, inner in callers.items() if inner and scope_of(inner).enclosing_function is function)
            pending += (way for way in inside if way not in pending)
    return bool(ends) and all(_ends_own_object(subject, node) for node in ends)


def _ends_own_object(subject: Subject, end: ast.AST) -> bool:
    """`data.close()` on what its function has made and launched with, or the end of a `with` that makes it."""
    queries, timeline, home = subject.queries, subject.timeline, scope_of(end).enclosing_function
    owner = getattr(getattr(end, "func", end), "value", None)
    if isinstance(parent(end), ast.withitem) or isinstance(end, ast.withitem):
        made, names = getattr(end, "context_expr", end), [getattr(parent(end), "optional_vars", None)]
        loads = (load for name in names if isinstance(name, ast.Name) for load in variable_of(name).loads)
        return (
            _is_new_instance(subject, made)
            and timeline.is_launched_within(statement_of(end))
            and all(is_within(load, statement_of(end)) for load in loads)
        )
    if not isinstance(owner, ast.Name) or (variable := variable_of(owner)).scope is not home or variable.bindings[1:]:
        return False
    made = getattr(parent(variable.bindings[0]), "value", None)
    if not (made and _is_new_instance(subject, made)):
        return False
    own = [each for each in timeline.launches if scope_of(each.site.call).enclosing_function is home]
    points, graph = [point for each in own for point in each.launch_points], graph_of(home)
    takers = filter(None, map(taker_of, variable.loads))
    is_kept_here = all(
        call in [each.site.call for each in own] or queries.called_paths(call) == ["builtins.len"] for call in takers
    )
    is_kept_here &= all(taker_of(load) or isinstance(parent(load), ast.Attribute) for load in variable.loads)
    later = graph.after(graph.point(end), [graph.point(made)])
    return (
        is_kept_here
        and bool(points)
        and all(scope_of(point).enclosing_function is home and graph.point(point) not in later for point in points)
    )


def _is_new_instance(subject: Subject, node: ast.AST) -> bool:
    callees = subject.queries.values(node.func) if isinstance(node, ast.Call) else None
    return callees is not None and all(isinstance(each, ClassValue) for each in callees)


def _is_set_anew(read: ast.AST) -> bool:
    """Whether `self.name` has been assigned on every way through its method, and so is not what was sent."""
    if not isinstance(read, ast.Attribute) or not receiver_class(read.value):
        return False
    same = (node for node in walk(scope_of(read).enclosing_function.node) if attribute_name(node) == read.attr)
    stores = (node for node in same if isinstance(node, ast.Attribute) and targets_of(parent(node)))
    assigned: list[ast.AST] = [node for node in stores if is_store(node) and receiver_class(node.value)]
    is_tried = any(isinstance(above, ast.Try) for node in assigned for above in ancestors(node))
    return bool(assigned) and not is_tried and follows_one_of(read, assigned)
