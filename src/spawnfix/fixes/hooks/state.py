"""Whether a value that is made again in the worker is as good as the copy that fork would give it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase

from spawnfix.analysis.queries import (
    Constant,
    FieldKind,
    UseKind,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks import paths
from spawnfix.fixes.hooks.contents import Shape, Source, source_of
from spawnfix.fixes.hooks.fresh import check_fresh
from spawnfix.fixes.hooks.subject import Subject
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.models.schema import How, Recipe, Scalar
from spawnfix.rules import remedies
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    assigned_name,
    call_of,
    constant,
    guard_of,
    is_store,
    is_within,
    module_of,
    parent,
    scope_of,
    statement_of,
)

_READING = ("read", "readline", "readlines", "readinto", "peek", "seek", "tell", "fileno")


def check(subject: Subject, source: Source) -> None:
    source = source.file or source
    how = source.recipe.how
    if isinstance(source.node, ast.Call):
        _check_arguments(subject, source.recipe, source.node)
    if how is How.NEW:
        check_fresh(subject, source)
    elif how is How.OPEN:
        paths.check_stays(subject.queries, subject.timeline, source, subject.culprit, subject.assumes)
        _check_settings(subject, source)
        _check_path_unread(subject, source)
    elif how is How.CONNECT:
        subject.assumes.append(
            f"a new connection serves a worker as `{subject.name}` does: it needs no session, transaction or "
            "setting of the parent's"
        )
    elif how is How.PART:
        for value in subject.queries.values(getattr(getattr(source.node, "func", None), "value", source.node)):
            if whole := source_of(subject.queries, value, source.node):
                check(subject, whole)
    else:
        _check_not_replaced(subject, source)


def _check_arguments(subject: Subject, recipe: Recipe, call: ast.Call) -> None:
    advice = remedies.PRIVATE_DATABASE if recipe.how is How.CONNECT else remedies.WRITABLE
    for parameter, options in (*recipe.only_if.items(), *recipe.if_given.items(), *recipe.unless.items()):
        given = subject.queries.given(call, parameter)
        known = [value.value for value in given if isinstance(value, Constant)]
        if parameter in recipe.unless:
            is_wrong = any(_is_one_of(value, options) for value in known)
        else:
            is_missing = not given and parameter in recipe.only_if
            is_wrong = is_missing or not all(_is_one_of(value, options) for value in known)
            if len(known) < len(given):
                subject.assumes.append(f"{subject.cite(call)} opens it only for reading")
        if is_wrong:
            raise Declined(*advice)


def _check_settings(subject: Subject, source: Source) -> None:
    """A file that is opened again has the options of the call that opened it, and none that were set later."""
    obj, reading = subject.object_of(source), (*source.recipe.looks, *source.recipe.closes, *_READING)
    reads = obj.used(UseKind.ATTRIBUTE_READ)
    uses = [use for use in reads if source.recipe.has_position or isinstance(parent(call_of(use) or use), ast.Expr)]
    others = [*obj.used(UseKind.ATTRIBUTE_SET), *(use for use in uses if attribute_name(use) not in reading)]
    for call in filter(None, map(call_of, reads)):  # What a method gives may be the handle's own record of a part.
        is_part = any(row.gives == "part" for row in subject.queries.effects.callees(call).rows)
        shown = (change.node for change in subject.queries.effects.changes_of_result(call) if change.is_shown)
        others += (node for node in shown if is_part or isinstance(node, ast.Attribute))
    for part in (read for read in reads if isinstance(read, ast.Attribute) and not call_of(read)):
        changes = (change.node for change in subject.queries.effects.changes_of_result(part))
        others += (node for node in changes if is_store(node) or isinstance(parent(node), ast.Expr))
    if setting := next((use for use in others if subject.timeline.is_before_launch(use) is not False), None):
        subject.assumes.append(f"{subject.cite(setting)} sets nothing on `{subject.name}` that a worker needs")


def _check_path_unread(subject: Subject, source: Source) -> None:
    """The new handle tells its absolute path, where the old one told the path as it was given."""
    reads = subject.object_of(source).used(UseKind.ATTRIBUTE_READ)
    recipe, nodes = source.recipe, subject.timeline.worker_nodes
    found = [read for read in reads if attribute_name(read) == recipe.path_is and read in nodes]
    found += (node for name, node in subject.queries.in_templates(nodes).items() if name == recipe.path_is)
    for node in (node for node in nodes if recipe.item_path_is and isinstance(node, ast.Attribute)):
        found += [node] if f"{last_name(node.value)}.{node.attr}" == recipe.item_path_is else []
    for read in found:
        subject.assumes.append(f"it does no harm that {subject.cite(read)} gets the absolute path in a worker")


def check_sharing(subject: Subject, source: Source, store: ast.AST, shape: Shape, has_position: bool) -> None:
    """Each object that arrives makes one of its own, though they may have shared one."""
    recipe = source.recipe
    if recipe.how is not How.NEW and not recipe.once and not has_position:
        return
    obj, given = subject.object_of(source), getattr(parent(store), "value", None)
    keepers = {edge.node for edge in obj.holders if edge.key.kind is FieldKind.ATTRIBUTE}
    is_own = scope_of(source.node).enclosing_function is scope_of(store).enclosing_function
    is_process = any(launch.site.target.instance for launch in subject.timeline.launches)
    is_global = any(variable.is_global for variable in obj.variables)
    is_repeated = shape is not Shape.SINGLE and (assigned_name(source.node) or isinstance(given, ast.BinOp))
    if len(keepers) > 1 or is_global or is_repeated or not (is_own or isinstance(given, ast.Call) or is_process):
        subject.assumes.append(f"nothing else in a worker needs the very same object as `{subject.name}`")
    elif recipe.once and (way := next(_other_openings(subject, source), None)):
        subject.assumes.append(f"a worker does not have it open already, by {subject.cite(way)}")


def _other_openings(subject: Subject, source: Source) -> Iterator[ast.AST]:
    for way in subject.timeline.ways([source.node]):
        if scope_of(way).enclosing_function.kind == "module" and not guard_of(way):
            yield way
    site = subject.culprit.crossing.site if subject.culprit.crossing else None
    if site and site.row.when == "always":
        yield site.call


def _check_not_replaced(subject: Subject, source: Source) -> None:
    for node in _replacements(subject, source):
        order = subject.timeline.is_before_launch(node)
        if order:
            reason = f"{subject.cite(node)} may have replaced it, and a worker would find the original"
            raise Declined(reason, subject.remedy)
        if order is None and not subject.queries.is_test(module_of(node)):
            subject.assumes.append(f"{subject.cite(node)} has not replaced it when a worker starts")


def _replacements(subject: Subject, source: Source) -> Iterator[ast.AST]:
    """`sys.stdout = ...` or a call that does so; for a module, `sys.modules[...] = ...`."""
    queries, related = subject.queries, subject.queries.imports.related(subject.cls.module)
    owner, _, name = (source.path if source.recipe.how is How.LOOK_UP else "sys.modules").rpartition(".")
    mention = Mention.SET if source.recipe.how is How.LOOK_UP else Mention.READ
    for module in filter(related.__contains__, queries.mentioning(mention.of(name))):
        for node in module.attributes(name, mention):
            if owner not in queries.paths(node.value):
                continue
            if is_store(node) or (is_store(parent(node)) and _may_name(subject, parent(node), source)):
                yield node
    for call in queries.calls_to(source.recipe.replaced_by, subject.cls.module):
        block = statement_of(call)
        is_made_within = any(is_within(way, block) for way in subject.timeline.ways([source.node]))
        if not isinstance(parent(call), ast.withitem) or is_made_within or subject.timeline.may_launch_within(block):
            yield call


def _may_name(subject: Subject, item: ast.AST, source: Source) -> bool:
    key = constant(getattr(item, "slice", None))
    named = source.node.args[:1] if isinstance(source.node, ast.Call) else []
    known = [*subject.queries.paths(source.node), *map(constant, named)]
    return key is None or key in known or not all(known) or not known


def _is_one_of(value: object, options: tuple[Scalar, ...]) -> bool:
    return value in options or any(
        isinstance(value, str) and isinstance(option, str) and fnmatchcase(value, option) for option in options
    )
