"""Whether workers can do without a value that is left out."""

from __future__ import annotations

import ast
from functools import cache

from spawnfix.analysis.queries import (
    Instance,
    UseKind,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.hooks.subject import Subject, follows_one_of
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.models.schema import How
from spawnfix.syntax.nodes import (
    ancestors,
    constant,
    is_store,
    parent,
    scope_of,
    statement_of,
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
    return any(map(subject.timeline.is_before_launch, closing))


def _is_set_anew(read: ast.AST) -> bool:
    """Whether `self.name` has been assigned on every way through its method, and so is not what was sent."""
    if not isinstance(read, ast.Attribute) or not receiver_class(read.value):
        return False
    same = (node for node in walk(scope_of(read).enclosing_function.node) if attribute_name(node) == read.attr)
    stores = (node for node in same if isinstance(node, ast.Attribute) and isinstance(parent(node), ast.Assign))
    assigned: list[ast.AST] = [node for node in stores if is_store(node) and receiver_class(node.value)]
    is_tried = any(isinstance(above, ast.Try) for node in assigned for above in ancestors(node))
    return bool(assigned) and not is_tried and follows_one_of(read, assigned)
