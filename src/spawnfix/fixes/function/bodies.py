"""The parts that a moved function has in each of its forms."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch, Splice
from spawnfix.fixes.function.forms import Form
from spawnfix.fixes.function.plan import FunctionPlan
from spawnfix.fixes.shared import moving, receivers
from spawnfix.fixes.shared.annotations import Type, Types, is_annotated
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.nodes import (
    Def,
    Function,
    block_of,
    defaults,
    is_store,
    is_within,
    line_of,
    parameters,
    parent,
    positional,
    scope_of,
    variable_of,
    walk,
)


class Capture(NamedTuple):
    """One value that moved code is given."""

    argument: str
    """As the place where the callable is built spells it."""
    name: str
    """In the moved code."""
    annotation: str
    mentions: Sequence[ast.AST]

    @property
    def declaration(self) -> str:
        return f"{self.name}: {self.annotation}" if self.annotation else self.name


def captures(plan: FunctionPlan, patch: Patch, node: Function) -> list[Capture]:
    """A method has its `self` anyway."""
    closure, found = plan.closure, list[Capture]()
    receiver, types = receivers.captured(closure), Types(patch.queries, node)

    def add(argument: str, name: str, kind: Type | None, mentions: Sequence[ast.AST]) -> None:
        annotation = types.spelt(kind, patch.source.string("{}")) if is_annotated(node) else ""
        found.append(Capture(argument, name, annotation, mentions))

    def fresh(*choices: str) -> str:
        return moving.fresh_local(
            closure.members, *(name for name in choices if name not in [item.name for item in found])
        )

    for variable, mentions in closure.captures.items():
        if variable is receiver and plan.fields:
            for field, reads in plan.fields.items():
                add(
                    f"{variable.name}.{field}",
                    moving.local_for_field(closure.members, field, [item.name for item in found]),
                    types.of(reads[0]),
                    reads,
                )
        elif variable is not receiver or plan.form is not Form.METHOD:
            is_self = variable.name == "self" and all(map(can_rename, mentions)) and not any(map(is_store, mentions))
            add(
                getattr(mentions[0], "id", variable.name),
                fresh("owner", "instance") if is_self else variable.name,
                types.of_variable(variable),
                mentions,
            )
    return found + [Capture("__class__", _class_name(plan), "", ())] * bool(plan.cell_uses)


def renamed(patch: Patch, captures: Iterable[Capture]) -> Iterator[Splice]:
    changed = (capture for capture in captures if capture.name != capture.argument)
    return (moving.over(patch.source, mention, capture.name) for capture in changed for mention in capture.mentions)


def _class_name(plan: FunctionPlan) -> str:
    return moving.fresh_local(plan.closure.members, "cls", "defining_class")


def common_edits(plan: FunctionPlan, patch: Patch, node: Function) -> Iterator[Splice]:
    source = patch.source
    yield from moving.mangled_names(source, node) if plan.form is not Form.METHOD else ()
    yield from moving.quoted_annotations(source, node, [node] if isinstance(node, Def) else [])
    for name in (name for name in plan.cell_uses if is_within(name, node)):
        if name.id == "super":
            yield moving.over(source, parent(name), f"super({_class_name(plan)}, {positional(node)[0].arg})")
        else:
            yield moving.over(source, name, _class_name(plan))
    for statement in (inner for inner in walk(node) if isinstance(inner, ast.Nonlocal)):
        scope = scope_of(statement)
        if not is_within(scope.resolve(scope.mangle(statement.names[0])).scope.node, node):
            start, end = source.start(statement), source.line_start((statement.end_lineno or 0) + 1)
            comment = source.text[source.end(statement) : end].strip()
            if len(block_of(statement)) == 1:
                yield moving.over(source, statement, "pass")
            elif comment:
                yield Splice(start, end, comment + "\n")
            else:
                blank = source.is_blank((statement.end_lineno or 0) + 1)
                yield Splice(
                    source.line_start(statement.lineno), source.line_start((statement.end_lineno or 0) + 1 + blank), ""
                )


def as_def(
    plan: FunctionPlan | None, patch: Patch, node: Function, name: str, edits: Iterable[Splice], indent: str
) -> cst.FunctionDef:
    """The function as a def of that name, without decorators, to be written at this indentation."""
    source = patch.source
    if isinstance(node, ast.Lambda):
        text = moving.edited_text(source, source.start(node), source.end(node), edits)
        start = source.start(node.body)
        while (before := source.text[source.start(node) : start].rstrip()).endswith(
            "("
        ) and "#" not in before.rpartition("\n")[2]:
            start = source.start(node) + len(before) - 1
        line = line_of(node.body) - source.text.count("\n", start, source.start(node.body))
        function = fragments.lambda_as_def(
            text,
            name,
            source.indent,
            len(source.indent_at(line)),
            start - source.line_start(line),
            not _only_prints(node),
        )
        return _typed(patch, node, function) if is_annotated(node) else function
    function = fragments.parse_definition(
        moving.definition_text(source, node, edits, False), cst.FunctionDef, source.indent
    )
    if not (plan and UseKind.DOC in plan.seen):
        function = fragments.with_docstrings_moved(function, source.indent_at(node.lineno), indent)
    margin = source.indent if plan and plan.form is Form.CLASS else indent
    function = fragments.with_continuations_moved(function, source.indent_at(node.lineno), margin)
    return function.with_changes(name=cst.Name(name), leading_lines=[])


def _typed(patch: Patch, node: ast.Lambda, function: cst.FunctionDef) -> cst.FunctionDef:
    types, string = Types(patch.queries, node), patch.source.string("{}")
    with patch.queries.gaps():  # A call that is missed costs only an annotation.
        calls = [call for call, _ in patch.queries.object_of(node).calls]
    signature = types.signature(node, calls)
    known = {item: types.of(default) for item, default in defaults(node).items()}
    known |= dict(zip(positional(node), signature.parameters, strict=False))
    texts = {item.arg: types.spelt(kind, string) for item, kind in known.items()}
    # To promise a type for what is computed from untyped values would not pass a strict check.
    is_whole = all(texts.get(item.arg) for item in parameters(node))
    return fragments.with_annotations(function, texts, types.spelt(signature.result, string) if is_whole else "")


def _only_prints(node: ast.Lambda) -> bool:
    callee = node.body.func if isinstance(node.body, ast.Call) else None
    return isinstance(callee, ast.Name) and callee.id == "print" and not variable_of(callee).bindings
