"""Names in moved code that must be spelt differently at module level, and whether their text can be edited."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite, enclosing_class
from spawnfix.syntax.nodes import Definition, ancestors, end_of, module_of, parent, scope_of, start_of, walk
from spawnfix.syntax.scopes import is_private


def private_names(construct: ast.AST) -> Iterator[tuple[ast.AST, str]]:
    """Each `__name` inside that the class around the construct mangles, or that a new class around it would."""
    outer = enclosing_class(construct)
    for node in walk(construct):
        names = [getattr(node, field, None) for field in ("id", "attr", "name", "asname")]
        if isinstance(node, ast.arg):
            names.append(node.arg)
        elif isinstance(node, ast.Global | ast.Nonlocal):
            names += node.names
        name = next((name for name in names if isinstance(name, str) and is_private(name)), None)
        if name and node is not construct and hasattr(node, "_scope") and enclosing_class(node) is outer:
            yield node, name


def check_private_names(construct: ast.AST) -> None:
    for node, name in private_names(construct) if scope_of(construct).mangler else ():
        if not isinstance(node, ast.Name | ast.Attribute | ast.arg) or not can_rename(node):
            raise Declined(f"`{name}` on {cite(node)} would no longer be mangled", "give it one leading underscore")


def in_f_string(node: ast.AST) -> bool:
    return any(type(above).__name__ in ("JoinedStr", "TemplateStr") for above in ancestors(node))


def can_rename(node: ast.AST) -> bool:
    """False where an f-string prints the name, or where Python before 3.12 gives a wrong position inside one."""
    if not in_f_string(node):
        return True
    module, (line, start), (last, end) = module_of(node), start_of(node), end_of(node)
    if line != last or line > len(module.lines) or isinstance(node, Definition):
        return False
    text = module.lines[line - 1]
    if text[module.column(line, start) : module.column(line, end)] != ast.unparse(node):
        return False
    for field in (above for above in ancestors(node) if isinstance(above, ast.FormattedValue)):
        whole = parent(field)
        assert isinstance(whole, ast.JoinedStr)
        before = whole.values[: whole.values.index(field)][-1:]
        label = "".join(str(getattr(before[0], "value", "")).split()) if before else ""
        is_multiline = start_of(whole)[0] != end_of(whole)[0]
        if label.endswith("".join(ast.unparse(field.value).split()) + "=") or (is_multiline and _is_old_parser()):
            return False
    return True


def _is_old_parser() -> bool:
    return not hasattr(ast, "TypeAlias")
