"""Breaks a generated list of arguments or parameters over lines where it is too long for one, as formatters do."""

from __future__ import annotations

import ast

import libcst as cst

from spawnfix.editing import fragments
from spawnfix.editing.source import SourceText


def fitted_call(source: SourceText, call: str, indent: str, column: int) -> str:
    """For a call that starts at this column and ends its line."""
    if column + len(call) <= source.width or "\n" in call or not call.endswith(")"):
        return call
    parsed = cst.parse_expression(call)
    if not isinstance(parsed, cst.Call) or not parsed.args:
        return call
    items = [fragments.render(item.with_changes(comma=cst.MaybeSentinel.DEFAULT)) for item in parsed.args]
    return fragments.render(parsed.func) + _bracketed(source, items, indent)


def fitted_in_place_of(source: SourceText, node: ast.expr, call: str) -> str:
    """A call in the midst of a line stays whole: broken up there, it would be harder to read than a long line."""
    line, start = node.lineno, source.start(node)
    rest = source.text[source.end(node) : source.line_start((node.end_lineno or line) + 1)].strip()
    if rest not in ("", ","):
        return call
    return fitted_call(source, call, source.indent_at(line), start - source.line_start(line) + len(rest))


def fitted_def(source: SourceText, function: cst.FunctionDef) -> str:
    """The text of a module-level function."""
    code, given = fragments.render(function), function.params
    listed = f"({fragments.render(given)})"
    header = code.partition("\n")[0].partition("  #")[0]
    if len(header) <= source.width or listed not in header or listed == "()":
        return code
    parts = [*given.posonly_params, given.posonly_ind, *given.params, given.star_arg, *given.kwonly_params]
    items = [_parameter(part, given) for part in (*parts, given.star_kwarg) if isinstance(part, cst.CSTNode)]
    return code.replace(listed, _bracketed(source, items, ""), 1)


def _parameter(part: cst.CSTNode, given: cst.Parameters) -> str:
    if not isinstance(part, cst.Param):
        return "*" if isinstance(part, cst.ParamStar) else "/"
    star = "*" if part is given.star_arg else "**" if part is given.star_kwarg else ""
    return fragments.render(part.with_changes(comma=cst.MaybeSentinel.DEFAULT, star=star)).strip()


def _bracketed(source: SourceText, items: list[str], indent: str) -> str:
    inner = indent + source.indent
    if len(together := inner + ", ".join(items)) <= source.width:
        return f"(\n{together}\n{indent})"
    return "(\n" + "".join(f"{inner}{item},\n" for item in items) + f"{indent})"
