"""The parts that a moved function has in each of its forms."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator

import libcst as cst

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch, Splice
from spawnfix.fixes.function.plan import FunctionPlan
from spawnfix.fixes.shared import moving
from spawnfix.syntax.nodes import (
    Def,
    Function,
    block_of,
    is_within,
    line_of,
    parent,
    positional,
    scope_of,
    variable_of,
    walk,
)


def arguments(plan: FunctionPlan) -> list[str]:
    """What is handed over where the callable is built."""
    return [variable.name for variable in plan.closure.captures] + ["__class__"] * bool(plan.cell_uses)


def parameters_for(plan: FunctionPlan) -> list[str]:
    """The names of those arguments in the moved code."""
    return [_class_name(plan) if name == "__class__" else name for name in arguments(plan)]


def _class_name(plan: FunctionPlan) -> str:
    return moving.fresh_local(plan.closure.members, "cls", "defining_class")


def common_edits(plan: FunctionPlan, patch: Patch, node: Function) -> Iterator[Splice]:
    source = patch.source
    yield from moving.mangled_names(source, node)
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
        return fragments.lambda_as_def(
            text,
            name,
            source.indent,
            len(source.indent_at(line)),
            start - source.line_start(line),
            not _only_prints(node),
        )
    function = fragments.parse_definition(
        moving.definition_text(source, node, edits, False), cst.FunctionDef, source.indent
    )
    if not (plan and UseKind.DOC in plan.seen):
        function = fragments.with_docstrings_moved(function, source.indent_at(node.lineno), indent)
    return function.with_changes(name=cst.Name(name), leading_lines=[])


def _only_prints(node: ast.Lambda) -> bool:
    callee = node.body.func if isinstance(node.body, ast.Call) else None
    return isinstance(callee, ast.Name) and callee.id == "print" and not variable_of(callee).bindings
