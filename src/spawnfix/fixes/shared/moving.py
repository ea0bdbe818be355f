"""What every moved construct needs: its text with some names respelt, and its old place tidied up."""

from __future__ import annotations

import ast
import keyword
import re
from collections.abc import Collection, Iterable, Iterator

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import imports
from spawnfix.editing.editor import spliced
from spawnfix.editing.patch import Patch, Splice
from spawnfix.editing.source import SourceText
from spawnfix.fixes.shared.closures import Closure
from spawnfix.fixes.shared.placement import is_ready_above, unready_annotations
from spawnfix.fixes.shared.spelling import private_names
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    decorations,
    is_type_expression,
    is_within,
    line_of,
    parent,
    scope_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable


def over(source: SourceText, node: ast.AST, text: str) -> Splice:
    return Splice(source.start(node), source.end(node), text)


def edited_text(source: SourceText, start: int, end: int, edits: Iterable[Splice]) -> str:
    """An edit that lies within another, or outside this range, is dropped."""
    kept: list[Splice] = []
    for edit in sorted(edits, key=lambda edit: (edit.start, edit.start != edit.end, -edit.end)):
        if start <= edit.start and edit.end <= end and (not kept or kept[-1].end <= edit.start):
            kept.append(edit)
    return spliced(source.text[start:end], kept, start)


def definition_text(source: SourceText, node: Definition, edits: Iterable[Splice], decorators: bool) -> str:
    first = source.first_line(node) if decorators else line_of(node)
    text = edited_text(source, source.line_start(first), source.line_start(source.last_line(node) + 1), edits)
    return text if text.endswith(("\n", "\r")) else text + "\n"


def comments_above(source: SourceText, statement: ast.stmt) -> str:
    return "".join(
        line.strip() + "\n" for line in source.lines[source.lead_line(statement) - 1 : source.first_line(statement) - 1]
    )


def mangled_names(source: SourceText, construct: ast.AST) -> Iterator[Splice]:
    scope = scope_of(construct)
    for node, name in private_names(construct) if scope.mangler else ():
        start = source.end(node) - len(name) if isinstance(node, ast.Attribute) else source.start(node)
        yield Splice(start, start + len(name), scope.mangle(name))


def quoted_annotations(
    source: SourceText, construct: ast.AST, signatures: Iterable[ast.AST], hoisted: Collection[Variable] = ()
) -> Iterator[Splice]:
    """Annotations are evaluated with their definition, and above the construct some names do not exist yet."""
    for annotation in unready_annotations(construct, signatures, hoisted):
        if aliases := _local_aliases(annotation, construct):
            yield from (over(source, name, source.of(value)) for name, value in aliases.items())
            continue
        text = source.of(annotation)
        yield over(source, annotation, source.string(ast.unparse(annotation) if "\n" in text else text))


def _local_aliases(annotation: ast.expr, construct: ast.AST) -> dict[ast.Name, ast.expr]:
    """What each of its local names stands for, if all are type aliases that can be written out instead."""
    found = {}
    for name in (node for node in walk(annotation) if isinstance(node, ast.Name)):
        if not is_ready_above(variable := variable_of(name), construct):
            value = getattr(parent(variable.bindings[0]), "value", None) if len(variable.bindings) == 1 else None
            if not (value and is_type_expression(value) and value.lineno == value.end_lineno):
                return {}
            if not all(is_ready_above(variable_of(n), construct) for n in walk(value) if isinstance(n, ast.Name)):
                return {}
            found[name] = value
    return found


def repeated_imports(closure: Closure, within: ast.AST) -> list[str]:
    used = [variable for variable, names in closure.imports.items() if any(is_within(name, within) for name in names)]
    aliases = sorted((variable.bindings[0] for variable in used), key=line_of)
    return [imports.of_alias(alias).statement for alias in aliases if isinstance(alias, ast.alias)]


def assign_instead(patch: Patch, node: Definition, value: str, through: ast.stmt | None = None) -> None:
    """`name = value` where the definition stood. A function's decorators stay there; a class's move with it."""
    source = patch.source
    indent, decorators = source.indent_at(line_of(node)), node.decorator_list if isinstance(node, Def) else []
    start, end = source.line_start(source.first_line(node)), source.line_start(line_of(node))
    between = edited_text(source, start, end, [over(source, item, "") for item in decorators]) if decorators else ""
    comments = "".join(f"{indent}{comment}\n" for comment in re.findall(r"#[^\r\n]*", between))
    for decorator in reversed(decorators):
        is_primary = isinstance(decorator, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
        value = f"{source.of(decorator)}({value})" if is_primary else f"({source.of(decorator)})({value})"
    last = source.last_line(through or node)
    is_bare = decorators and _is_only_registered(patch, node)
    text = f"{indent}{value}\n" if is_bare else assignment(source, node, node.name, value)
    patch.replace_lines(source.lead_line(node), last, comments + text)


def _is_only_registered(patch: Patch, node: Definition) -> bool:
    """Whether nothing needs its local name: no code reads it, and the project's own decorators keep it, not weakly."""
    variable, queries = variable_of(node), patch.queries
    if variable.loads or variable.scope.kind != "function" or variable.scope.frame_readers:
        return False
    with queries.gaps() as gaps:
        obj = queries.object_of(node)
        is_own = all(not queries.effects.callees(call).paths for call in decorations(node))
    is_weak = not queries.imports.related(patch.source.module).isdisjoint(
        queries.mentioning(Mention.NAME.of("weakref"))
    )
    return is_own and bool(obj.holders) and not (gaps or is_weak or obj.used(UseKind.UNKNOWN, UseKind.UNMODELLED))


def assignment(source: SourceText, beside: ast.stmt, name: str, value: str) -> str:
    return f"{source.indent_at(line_of(beside))}{name} = {value}\n"


def fresh_local(within: Iterable[ast.AST], *choices: str) -> str:
    """A name for a new parameter or variable that the moved code does not use."""
    nodes = (node for outer in within for node in walk(outer))
    taken = {variable_of(node).name for node in nodes if hasattr(node, "_variable")}
    numbered = (f"{choices[-1]}_{number}" for number in range(2, len(taken) + 3))
    return next(name for name in (*choices, *numbered) if name not in taken)


def local_for_field(within: Iterable[ast.AST], field: str, taken: Collection[str]) -> str:
    """The name under which moved code gets what it read as `self.field`."""
    choices = (field.lstrip("_"), f"own_{field.lstrip('_')}", f"own_{field}_{len(taken)}")
    usable = (name for name in choices if name.isidentifier() and not keyword.iskeyword(name))
    return fresh_local(within, *(name for name in usable if name not in taken))


def hoist_imports(patch: Patch, variables: Iterable[Variable], construct: ast.AST) -> None:
    """Moves local imports to module level."""
    aliases = [alias for variable in variables if isinstance(alias := variable.bindings[0], ast.alias)]
    imports.remove(patch, aliases)
    for alias in aliases:
        variable, new = variable_of(alias), imports.of_alias(alias)
        patch.claim(variable.name)
        if not variable.is_global and patch.source.module.global_variable(variable.name).bindings:
            continue
        if imports.is_standard(alias):
            patch.imports.append((new, top_statement(construct)))
        elif not patch.name_of_shared(new.statement):
            patch.shared[new.statement] = variable.name
            patch.hoist(construct, new.statement)
