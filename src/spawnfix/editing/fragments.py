"""One lambda, def or class as a LibCST tree: parsed apart from its file, reshaped, and written at another depth.

LibCST moves nodes rather than lines, so comments stay with their code and no string changes.
"""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import TypeVar

import libcst as cst

from spawnfix.editing.declined import Declined
from spawnfix.syntax.parse import mask_async

Compound = TypeVar("Compound", bound=cst.BaseCompoundStatement)


def _unify(text: str) -> str:
    if mask_async(text) != text:
        raise Declined(
            "it uses `async` as a name, which only Python 3.6 allows", "use another name, then run spawnfix again"
        )
    return re.sub(r"\r\n|\r", "\n", text)


def parse_definition(text: str, kind: type[Compound], unit: str) -> Compound:
    """`text` is whole lines, indented or not. Each block keeps its own indentation relative to its header."""
    is_indented = text.lstrip("\f")[:1] in " \t"
    module = cst.parse_module(("if 1:\n" if is_indented else "") + _unify(text))
    pinned = module.visit(_PinIndents(module.default_indent))
    statement: cst.BaseStatement = pinned.body[0]
    footer = list(pinned.footer)
    if is_indented:
        block = cst.ensure_type(cst.ensure_type(statement, cst.If).body, cst.IndentedBlock)
        statement, footer = block.body[0], [*block.footer, *footer]
    assert isinstance(statement, kind)
    if not footer:
        return statement
    body = as_block(statement.body, unit)
    comments = [line.with_changes(indent=True, whitespace=cst.SimpleWhitespace("")) for line in footer]
    return statement.with_changes(body=body.with_changes(footer=[*body.footer, *comments]))


class _PinIndents(cst.CSTTransformer):
    def __init__(self, default: str) -> None:
        self._default = default

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        return updated_node.with_changes(indent=updated_node.indent or self._default)

    def leave_Match(self, original_node: cst.Match, updated_node: cst.Match) -> cst.BaseStatement:
        return updated_node.with_changes(indent=updated_node.indent or self._default)

    def leave_EmptyLine(self, original_node: cst.EmptyLine, updated_node: cst.EmptyLine) -> cst.EmptyLine:
        return updated_node if updated_node.comment else BLANK


BLANK = cst.EmptyLine(indent=False)


def as_block(suite: cst.BaseSuite, unit: str) -> cst.IndentedBlock:
    if isinstance(suite, cst.SimpleStatementSuite):
        line = cst.SimpleStatementLine(suite.body, trailing_whitespace=suite.trailing_whitespace)
        return cst.IndentedBlock([line], indent=unit)
    assert isinstance(suite, cst.IndentedBlock)
    return suite


def statements(code: str, unit: str) -> list[cst.BaseStatement]:
    """Generated code, written with four spaces a level, in the file's own indentation."""
    code = re.sub(r"(?m)^(?: {4})+", lambda found: unit * (len(found[0]) // 4), code)
    module = cst.parse_module(code + "\n")
    first, *rest = module.visit(_PinIndents(module.default_indent)).body
    return [first.with_changes(leading_lines=[*module.header, *first.leading_lines]), *rest]


def render(node: cst.CSTNode, indent: str = "") -> str:
    if not indent:
        return cst.Module([]).code_for_node(node)
    assert isinstance(node, cst.BaseStatement)
    return cst.Module([]).code_for_node(cst.IndentedBlock([node], indent=indent))[1:]


def split_docstring(block: cst.IndentedBlock) -> tuple[list[cst.BaseStatement], list[cst.BaseStatement]]:
    first = block.body[0]
    only = first.body[0] if isinstance(first, cst.SimpleStatementLine) and len(first.body) == 1 else None
    has_one = isinstance(only, cst.Expr) and isinstance(only.value, cst.SimpleString | cst.ConcatenatedString)
    return list(block.body[:has_one]), list(block.body[has_one:])


def with_prologue(definition: Compound, lines: Sequence[str], unit: str) -> Compound:
    """Puts statements at the start of the body, below its docstring."""
    if not lines:
        return definition
    block = as_block(definition.body, unit)
    docstring, rest = split_docstring(block)
    prologue = statements("\n".join(lines), unit)
    return definition.with_changes(body=block.with_changes(body=[*docstring, *prologue, *rest]))


def with_leading_parameters(function: cst.FunctionDef, names: Sequence[str], skip: int = 0) -> cst.FunctionDef:
    """Inserts `name` or `name: type` after the first `skip`. Where each parameter has a line, so does a new one."""
    given, gap = function.params, function.whitespace_before_params
    new = [_annotated(cst.Param(cst.Name(name)), kind) for name, _, kind in (text.partition(": ") for text in names)]
    if isinstance(gap, cst.ParenthesizedWhitespace) and "\n" in render(given).strip().rstrip(","):
        comma = cst.Comma(whitespace_after=gap.with_changes(first_line=cst.TrailingWhitespace(), empty_lines=[]))
        new = [parameter.with_changes(comma=comma) for parameter in new]
    field = "posonly_params" if len(given.posonly_params) > skip else "params"
    old = list(getattr(given, field))
    place = skip if field == "posonly_params" else skip - len(given.posonly_params)
    return function.with_changes(params=given.with_changes(**{field: [*old[:place], *new, *old[place:]]}))


def _annotated(parameter: cst.Param, kind: str) -> cst.Param:
    if not kind:
        return parameter
    equal = cst.AssignEqual() if parameter.default else cst.MaybeSentinel.DEFAULT
    return parameter.with_changes(annotation=cst.Annotation(cst.parse_expression(kind)), equal=equal)


def with_annotations(function: cst.FunctionDef, kinds: Mapping[str, str], result: str) -> cst.FunctionDef:
    """`kinds` is by the names of parameters. An empty text adds none."""
    lists = {
        field: [_annotated(item, kinds.get(item.name.value, "")) for item in getattr(function.params, field)]
        for field in ("posonly_params", "params", "kwonly_params")
    }
    returns = cst.Annotation(cst.parse_expression(result)) if result else None
    return function.with_changes(params=function.params.with_changes(**lists), returns=returns)


class _Docstrings(cst.CSTTransformer):
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def leave_IndentedBlock(self, original_node: cst.IndentedBlock, updated_node: cst.IndentedBlock) -> cst.BaseSuite:
        docstring, rest = split_docstring(updated_node)
        line = docstring[0] if docstring else None
        string = getattr(line.body[0], "value", None) if isinstance(line, cst.SimpleStatementLine) else None
        if not line or not isinstance(string, cst.SimpleString):
            return updated_node
        first, *others = string.value.split("\n")
        if "\\\n" in string.value or not all(text.startswith(self._old) or not text.strip() for text in others):
            return updated_node
        moved = [self._new + text[len(self._old) :] if text.strip() else "" for text in others]
        return updated_node.with_changes(body=[line.with_deep_changes(string, value="\n".join([first, *moved])), *rest])


def with_docstrings_moved(definition: Compound, old: str, new: str) -> Compound:
    """Re-indents the docstrings of a definition whose header goes from one indentation to another."""
    moved = definition.visit(_Docstrings(old, new))
    assert isinstance(moved, type(definition))
    return moved


class _Continuations(cst.CSTTransformer):
    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new

    def visit_FormattedString(self, node: cst.FormattedString) -> bool:
        return False  # `f"{x = }"` prints its blanks.

    def leave_SimpleWhitespace(
        self, original_node: cst.SimpleWhitespace, updated_node: cst.SimpleWhitespace
    ) -> cst.SimpleWhitespace:
        return updated_node.with_changes(value=updated_node.value.replace(f"\n{self._old}", f"\n{self._new}"))


def with_continuations_moved(definition: Compound, old: str, new: str) -> Compound:
    """The same for the lines after a backslash, which LibCST leaves where they were."""
    moved = definition.visit(_Continuations(old, new))
    assert isinstance(moved, type(definition))
    return moved


class _Comments(cst.CSTVisitor):
    def __init__(self) -> None:
        self.found: list[str] = []

    def visit_Comment(self, node: cst.Comment) -> None:
        self.found.append(node.value)


def _comments(node: cst.CSTNode) -> list[str]:
    visitor = _Comments()
    node.visit(visitor)
    return visitor.found


class _Realign(cst.CSTTransformer):
    """Makes the continuation lines of an expression relative to its statement."""

    def __init__(self, drop: int, add: str) -> None:
        self._drop, self._add = drop, add

    def _moved(self, space: cst.SimpleWhitespace) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(self._add + space.value[self._drop :])

    def leave_ParenthesizedWhitespace(
        self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
    ) -> cst.ParenthesizedWhitespace:
        lines = [
            line.with_changes(indent=True, whitespace=self._moved(line.whitespace)) if line.comment else BLANK
            for line in updated_node.empty_lines
        ]
        return updated_node.with_changes(indent=True, last_line=self._moved(updated_node.last_line), empty_lines=lines)


def realigned(expression: cst.BaseExpression, drop: int, add: str = "") -> cst.BaseExpression:
    moved = expression.visit(_Realign(drop, add))
    assert isinstance(moved, cst.BaseExpression)
    return moved


def parse_expression(text: str) -> cst.BaseExpression:
    """Of one that may run over lines without brackets of its own."""
    parsed = cst.parse_expression(f"({_unify(text)})")
    return parsed.with_changes(lpar=parsed.lpar[1:], rpar=parsed.rpar[:-1])


def lambda_as_def(
    text: str, name: str, unit: str, line_indent: int, body_column: int, returns: bool
) -> cst.FunctionDef:
    """`line_indent` and `body_column` are those of the line on which the lambda's body starts."""
    parsed = parse_expression(text)
    assert isinstance(parsed, cst.Lambda)
    header = parsed.with_changes(body=cst.Name("_"))
    given = parsed.params.visit(_OneLine())
    assert isinstance(given, cst.Parameters)
    comments = [cst.EmptyLine(comment=cst.Comment(comment)) for comment in _comments(header)]
    result = _as_result(parsed.body, unit, line_indent, body_column, "return " * returns)
    line = cst.SimpleStatementLine([cst.Return(result) if returns else cst.Expr(result)], comments)
    return cst.FunctionDef(cst.Name(name), given, cst.IndentedBlock([line], indent=unit))


class _OneLine(cst.CSTTransformer):
    def leave_ParenthesizedWhitespace(
        self, original_node: cst.ParenthesizedWhitespace, updated_node: cst.ParenthesizedWhitespace
    ) -> cst.SimpleWhitespace:
        return cst.SimpleWhitespace(" ")

    def leave_Param(self, original_node: cst.Param, updated_node: cst.Param) -> cst.Param:
        return updated_node.with_changes(
            comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=cst.SimpleWhitespace("")
        )


def _as_result(
    body: cst.BaseExpression, unit: str, line_indent: int, body_column: int, before: str
) -> cst.BaseExpression:
    code = render(body)
    first_line = code.partition("\n")[0].partition("  #")[0].rstrip()
    if "\n" not in code:
        needs_brackets = isinstance(body, cst.Yield | cst.GeneratorExp | cst.NamedExpr | cst.Tuple)
        return body if needs_brackets else body.with_changes(lpar=[], rpar=[])
    if _stands_alone(code):
        hangs = first_line.endswith(("(", "[", "{"))
        return realigned(body, line_indent) if hangs else realigned(body, body_column, " " * len(before))
    depths = [len(line) - len(line.lstrip()) for line in code.split("\n")[1:] if line.strip()]
    inner = realigned(body, min(body_column, *depths), unit)
    opening = cst.ParenthesizedWhitespace(indent=True, last_line=cst.SimpleWhitespace(unit))
    closing = cst.ParenthesizedWhitespace(indent=True)
    return inner.with_changes(lpar=[cst.LeftParen(opening), *inner.lpar], rpar=[*inner.rpar, cst.RightParen(closing)])


def _stands_alone(code: str) -> bool:
    """Whether all of an expression's line breaks lie within its own brackets."""
    try:
        module = cst.parse_module(f"_ = {code}\n")
    except cst.ParserSyntaxError:
        return False
    return len(module.body) == 1 and not module.footer
