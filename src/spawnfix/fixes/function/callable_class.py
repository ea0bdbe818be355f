"""Turns a function with captures into a callable class.

                                            class _Resize:
                                                def __init__(self, size):
                                                    self._size = size

                                                def __call__(self, x):
                                                    return resize(x, self._size)

step = Lambda(lambda x: resize(x, size))    step = Lambda(_Resize(size))
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

import libcst as cst

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments
from spawnfix.editing.lists import default_span
from spawnfix.editing.patch import Patch, Splice
from spawnfix.fixes.function import bodies
from spawnfix.fixes.function.forms import may_get_keyword
from spawnfix.fixes.function.plan import FunctionPlan
from spawnfix.fixes.shared import moving, names
from spawnfix.fixes.shared.annotations import Types, is_annotated
from spawnfix.syntax.nodes import Comprehension, Def, Function, is_docstring, parameters, variable_of, walk


def hoist(plan: FunctionPlan, patch: Patch, node: Function) -> str:
    """Returns the expression that builds an instance."""
    source = patch.source
    fields = _Fields(plan, patch, node)
    call = _call_method(plan, patch, node, fields)
    docstring, rest = fragments.split_docstring(call.body) if isinstance(call.body, cst.IndentedBlock) else ([], [])
    if docstring and rest:
        rest[0] = rest[0].with_changes(
            leading_lines=[line for line in getattr(rest[0], "leading_lines", ()) if line.comment]
        )
        call = call.with_deep_changes(call.body, body=rest)
    members = [*docstring, *_before_call(plan, patch, node, fields), call, *_after_call(plan, patch, node)]
    members[1:] = [member.with_changes(leading_lines=[fragments.BLANK]) for member in members[1:]]
    body = cst.IndentedBlock(members, indent=source.indent)

    key = fragments.render(body) if isinstance(node, ast.Lambda) else ""
    name = key and patch.name_of_shared(key)
    if not name:
        name = patch.shared[key] = patch.new_name(*(f"_{names.camel_case(word)}" for word in names.words(node, patch)))
        comments = moving.comments_above(source, node) if isinstance(node, Def) else ""
        patch.hoist(node, comments + fragments.render(cst.ClassDef(cst.Name(name), body)))
    defaults = [source.text[slice(*default_span(source, parameter))] for parameter in plan.computed]
    return f"{name}({', '.join([*(capture.argument for capture in fields.captures), *defaults])})"


class _Fields:
    """For each capture and computed default: its name in the body, and those of its parameter and attribute."""

    def __init__(self, plan: FunctionPlan, patch: Patch, node: Function) -> None:
        self.captures = bodies.captures(plan, patch, node)
        self.annotation = {capture.name: capture.annotation for capture in self.captures}
        types = Types(patch.queries, node)
        for parameter, default in plan.computed.items():
            kind = types.spelt(parameter.annotation or types.of(default), patch.source.string("{}"))
            self.annotation[variable_of(parameter).name] = kind if is_annotated(node) else ""
        owner = moving.fresh_local([node], "owner", "instance")
        self.parameter = {name: owner if name == "self" else name for name in self.annotation}
        self.in_slots = UseKind.WRAPS in plan.seen  # `wraps` copies one wrapper's `__dict__` over another's
        self.attribute: dict[str, str] = {}
        for name, new in self.parameter.items():
            attribute = new if new.startswith("_") else f"_{new}"  # Libraries probe public attributes.
            while attribute in (*self.attribute.values(), *plan.taken_attributes):  # as with `size` and `_size`
                attribute += "_"
            self.attribute[name] = attribute


def _before_call(plan: FunctionPlan, patch: Patch, node: Function, fields: _Fields) -> Iterator[cst.BaseStatement]:
    source = patch.source
    if fields.in_slots and fields.attribute:
        slots = ", ".join(map(source.string, [*fields.attribute.values(), "__dict__"]))
        yield from fragments.statements(f"__slots__ = ({slots})", source.indent)
    lines = [f"    self.{fields.attribute[name]} = {parameter}" for name, parameter in fields.parameter.items()]
    for kind in (UseKind.NAME, UseKind.QUALNAME):
        if kind in plan.seen:
            lines.append(f"    self.__{kind.value}__ = {source.string(getattr(node, 'name', '<lambda>'))}")
    if lines:
        listed = [
            new + f": {fields.annotation[name]}" * bool(fields.annotation[name])
            for name, new in fields.parameter.items()
        ]
        header = f"def __init__({', '.join(['self', *listed])}){' -> None' * any(fields.annotation.values())}:"
        yield from fragments.statements("\n".join([header, *lines]), source.indent)


def _after_call(plan: FunctionPlan, patch: Patch, node: Function) -> Iterator[cst.BaseStatement]:
    if UseKind.BOUND in plan.seen:
        partial = patch.imported("functools", "partial", node)
        result = f"self if instance is None else {partial}(self, instance)"
        code = f"def __get__(self, instance, owner=None):\n    return {result}"
        yield from fragments.statements(code, patch.source.indent)
    if UseKind.COPY in plan.seen:
        code = "def __deepcopy__(self, memo):\n    return self  # like a function, it is never cloned"
        yield from fragments.statements(code, patch.source.indent)


def _call_method(plan: FunctionPlan, patch: Patch, node: Function, fields: _Fields) -> cst.FunctionDef:
    source, closure = patch.source, plan.closure
    substitutes = _is_simple(plan, patch, node)
    takes_self = may_get_keyword(node, ["self"]) or any(parameter.arg == "self" for parameter in parameters(node))
    respelt = {name for item in fields.captures if substitutes or item.name != "self" for name in _names_in(item)}
    keeps_self = any(getattr(name, "id", "") == "self" and name not in respelt for name in walk(node))
    receiver = moving.fresh_local([node], "_self") if takes_self or keeps_self else "self"

    def field(name: str) -> str:
        return f"{receiver}.{fields.attribute[name]}"

    state = [variable.name for variable in plan.state]
    inlined = [item for item in fields.captures if item.mentions and (substitutes or item.name in state)]
    copied = [item for item in fields.captures if item not in inlined]
    edits = [moving.over(source, name, field(item.name)) for item in inlined for name in item.mentions]
    edits += bodies.renamed(patch, copied)
    edits += bodies.common_edits(plan, patch, node)
    prologue = moving.repeated_imports(closure, node)
    prologue += [f"{item.name} = {field(item.name)}" for item in copied]
    prologue += [f"{variable.name} = {receiver}" for variable in closure.own]
    for parameter in plan.computed:
        unset = _sentinel(patch, node)
        edits.append(
            Splice(
                source.end(parameter),
                default_span(source, parameter)[1],
                f" = {unset}" if parameter.annotation else f"={unset}",
            )
        )
        prologue += [
            f"if {variable_of(parameter).name} is {unset}:",
            f"    {variable_of(parameter).name} = {field(variable_of(parameter).name)}",
        ]
    function = bodies.as_def(
        plan,
        patch,
        node,
        "__call__",
        edits,
        "" if isinstance(node, Def) and is_docstring(node.body[0]) else source.indent,
    )
    return fragments.with_prologue(fragments.with_leading_parameters(function, [receiver]), prologue, source.indent)


def _names_in(capture: bodies.Capture) -> Iterator[ast.AST]:
    return (node for mention in capture.mentions for node in walk(mention))


def _is_simple(plan: FunctionPlan, patch: Patch, node: Function) -> bool:
    """Whether `self.name` can stand for each capture: in one short expression with no scope or name of its own."""
    body = node.body if isinstance(node, ast.Lambda) else _only_statement(node)
    if not isinstance(body, ast.expr | ast.Return | ast.Expr) or plan.cell_uses:
        return False
    if any(
        isinstance(inner, ast.Lambda | Comprehension | ast.NamedExpr | ast.JoinedStr)
        or type(inner).__name__ == "TemplateStr"
        for inner in walk(body)
    ):
        return False
    captured = [name for mentions in plan.closure.captures.values() for name in mentions]
    if any(isinstance(inner, ast.Name) and inner.id == "self" and inner not in captured for inner in walk(body)):
        return False
    text = patch.source.of(body)
    growth = sum(len("._owner" if getattr(name, "id", "") == "self" else "self._") for name in captured)
    return "\n" not in text and len("        return ") + len(text) + growth <= patch.source.width


def _only_statement(node: Def) -> ast.stmt | None:
    return node.body[-1] if len(node.body) == 1 + is_docstring(node.body[0]) else None


def _sentinel(patch: Patch, node: Function) -> str:
    if not (name := patch.name_of_shared("sentinel")):
        name = patch.shared["sentinel"] = patch.new_name("_UNSET", "_NOT_GIVEN")
        kind = f": {patch.imported('typing', 'Any', node)}" if is_annotated(node) else ""
        patch.hoist(node, f"{name}{kind} = {patch.builtin('object')}()")
    return name
