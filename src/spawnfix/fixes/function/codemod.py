"""Moves a lambda or nested def to module level.

                                        def scale(factor, x):
                                            return x * factor

def main(factor):                       def main(factor):
    def scale(x):                           pool.map(partial(scale, factor), xs)
        return x * factor
    pool.map(scale, xs)
"""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Iterator, Sequence

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments
from spawnfix.editing.lists import CommaList, default_span
from spawnfix.editing.patch import Patch, Splice
from spawnfix.fixes.function import bodies, callable_class, method
from spawnfix.fixes.function.forms import Form
from spawnfix.fixes.function.plan import FunctionPlan
from spawnfix.fixes.shared import moving, names, spelling
from spawnfix.fixes.shared.annotations import is_annotated
from spawnfix.fixes.shared.closures import name_variable
from spawnfix.fixes.shared.moving import over
from spawnfix.syntax.nodes import (
    Def,
    Function,
    call_of,
    is_within,
    module_of,
    parameters,
    parent,
    statement_of,
    variable_of,
)


def rewrite(plans: Sequence[FunctionPlan], patch: Patch) -> None:
    plan = plans[0]
    for test in plan.widened:
        _widen(patch.elsewhere(module_of(test)), test)
    if plan.form is Form.CLASS:
        (node,) = plan.construction_sites
        _leave(plan, patch, node, callable_class.hoist(plan, patch, node), "")
    elif plan.form is Form.METHOD:
        (node,) = plan.construction_sites
        bound = method.add(plan, patch, node)
        _leave(plan, patch, node, _value(plan, patch, node, bound), bound)
    elif not _reuses_equal_code(plan, patch):
        chosen = {node: _name(plan, patch, node) for node in plan.construction_sites}
        for node, name in chosen.items():
            patch.hoist(node, _function(plan, patch, node, chosen))
            _leave(plan, patch, node, _value(plan, patch, node, name), name)
            if key := _sharing_key(plan, patch):
                patch.shared[key] = name


def _widen(patch: Patch, test: ast.Call) -> None:
    """Once for all the closures that meet this test."""
    key = ast.dump(test, include_attributes=True)
    if not patch.name_of_shared(key):
        patch.shared[key] = patch.builtin("callable")
        patch.replace(test, f"callable({patch.source.of(test.args[0])})")


def _sharing_key(plan: FunctionPlan, patch: Patch) -> str | None:
    """Equal for lambdas, or for defs of one name, that can be one function."""
    node, closure = plan.culprit.node, plan.closure
    if isinstance(node, Def):
        return _sharing_key_of_def(plan, patch, node)
    if (
        not isinstance(node, ast.Lambda)
        or plan.construction_sites[node].at is not node
        or closure.own
        or closure.imports
    ):
        return None
    is_told_apart = (
        plan.cell_uses or plan.computed or {UseKind.COMPARED, UseKind.NAME, UseKind.UNKNOWN} & plan.seen.keys()
    )
    text = plan.culprit.module.lines[node.lineno - 1 : node.end_lineno]
    has_comment = any("#" in line for line in text[:-1])
    if is_told_apart or has_comment or any(spelling.private_names(node)):
        return None
    if is_annotated(node):  # Equal code may still be given other types.
        typed = fragments.render(bodies.as_def(plan, patch, node, "_", [], ""))
        return typed + ",".join(capture.declaration for capture in bodies.captures(plan, patch, node))
    if (
        isinstance(node.body, ast.Name)
        and [node.body.id] == [item.arg for item in node.args.args] == [item.arg for item in parameters(node)]
        and not node.args.defaults
    ):
        return "identity" if UseKind.SIGNATURE not in plan.seen and not _has_keyword_calls(plan) else ast.dump(node)
    return ast.dump(node) + ",".join(variable.name for variable in closure.captures)


def _sharing_key_of_def(plan: FunctionPlan, patch: Patch, node: Def) -> str | None:
    """Its text, comments included. One that keeps its name at module level is the only def of that name."""
    site, closure = plan.construction_sites[node], plan.closure
    if plan.form is not Form.FUNCTION or site.keeps_name or closure.own or closure.imports or closure.helpers:
        return None
    if plan.seen.keys() - {UseKind.STORED, UseKind.RETURNED} or any(spelling.private_names(node)):
        return None
    source = patch.source
    return textwrap.dedent(source.between(source.lead_line(node), source.last_line(node))) + ast.dump(node)


def _has_keyword_calls(plan: FunctionPlan) -> bool:
    return any(call.keywords for call, _ in plan.culprit.obj.calls) if plan.culprit.obj else False


def _reuses_equal_code(plan: FunctionPlan, patch: Patch) -> bool:
    node, key = plan.culprit.node, _sharing_key(plan, patch)
    name = key and patch.name_of_shared(key)
    if name and isinstance(node, Function):
        _leave(plan, patch, node, _value(plan, patch, node, name), name)
    return bool(name)


def _name(plan: FunctionPlan, patch: Patch, node: Function) -> str:
    variable = name_variable(node)
    if variable and plan.construction_sites[node].keeps_name and patch.may_keep(variable.name, node):
        return patch.claim(variable.name)
    words = names.words(node, patch)
    if variable and variable.name.startswith("_") and plan.form is Form.PARTIAL and plan.closure.captures:
        # Its own name stays with the variable that has the captures bound.
        words.insert(1, f"{words[0]}_with_{bodies.captures(plan, patch, node)[0].name.strip('_')}")
    return patch.new_name(*(f"_{word}" for word in words), of=node)


def _arguments(plan: FunctionPlan, patch: Patch, node: Function) -> list[str]:
    return [capture.argument for capture in bodies.captures(plan, patch, node)]


def _value(plan: FunctionPlan, patch: Patch, node: Function, name: str) -> str:
    given = _arguments(plan, patch, node)
    if plan.form is Form.FUNCTION or plan.construction_sites[node].process or (plan.form is Form.METHOD and not given):
        return name
    keywords = [f"{variable_of(parameter).name}={patch.source.of(value)}" for parameter, value in plan.computed.items()]
    return f"{patch.imported('functools', 'partial', node)}({', '.join([name, *given, *keywords])})"


def _function(plan: FunctionPlan, patch: Patch, node: Function, chosen: dict[Function, str]) -> str:
    source, name = patch.source, chosen[node]
    captures = bodies.captures(plan, patch, node)
    edits = [*_recursive_calls(plan, patch, node, chosen), *bodies.common_edits(plan, patch, node)]
    edits += bodies.renamed(patch, captures)
    for parameter in plan.computed:
        edits.append(Splice(source.end(parameter), default_span(source, parameter)[1], ""))
    function = bodies.as_def(plan, patch, node, name, edits, "")
    function = fragments.with_leading_parameters(function, [capture.declaration for capture in captures])
    function = fragments.with_prologue(function, moving.repeated_imports(plan.closure, node), source.indent)
    code = fragments.render(function)
    statement = statement_of(node)
    if isinstance(node, Def) or plan.construction_sites[node].at is None:
        code = moving.comments_above(source, statement) + code
    old_name = getattr(node, "name", "<lambda>")
    # A bound method is pickled by its function's name, and code that is not understood may read it.
    is_read = isinstance(node, Def) and bool({UseKind.BOUND, UseKind.UNKNOWN} & plan.seen.keys())
    if plan.form is Form.FUNCTION and (UseKind.NAME in plan.seen or is_read) and name != old_name:
        code += f"\n\n{name}.__name__ = {source.string(old_name)}\n"
    return code


def _recursive_calls(plan: FunctionPlan, patch: Patch, node: Function, chosen: dict[Function, str]) -> Iterator[Splice]:
    source, passed = patch.source, [capture.name for capture in bodies.captures(plan, patch, node)]
    for member, name in chosen.items():
        variable = name_variable(member)
        for mention in plan.closure.own.get(variable, ()) if variable else ():
            call = call_of(mention)
            if not is_within(mention, node):
                continue
            bound = [
                *passed,
                *(f"{variable_of(parameter).name}={variable_of(parameter).name}" for parameter in plan.computed),
            ]
            if not bound:
                yield over(source, mention, name)
            elif call and not plan.computed:
                yield over(source, mention, name)
                yield from CommaList(source, call).prepend(passed)
            else:
                yield over(
                    source, mention, f"{patch.imported('functools', 'partial', node)}({', '.join([name, *bound])})"
                )


def _leave(plan: FunctionPlan, patch: Patch, node: Function, value: str, name: str) -> None:
    """Puts `value` to use where the function stood."""
    source, building, variable = patch.source, plan.construction_sites[node], name_variable(node)
    if building.at is node:
        if isinstance(node, Def):
            moving.assign_instead(patch, node, value)
        else:
            patch.splice(*_with_own_brackets(patch, node), value)
            if building.process:
                prepend_args(patch, building.process, node, _arguments(plan, patch, node))
        return
    assert variable
    patch.remove(statement_of(node))
    if isinstance(building.at, ast.stmt):
        line = source.lead_line(building.at)
        patch.insert(source.line_start(line), moving.assignment(source, building.at, variable.name, value))
    elif isinstance(building.at, ast.expr):
        patch.replace(building.at, value)
        if building.process:
            prepend_args(patch, building.process, building.at, _arguments(plan, patch, node))
    elif name != variable.name:
        for load in variable.loads:
            if not any(is_within(load, member) for member in plan.construction_sites):
                patch.replace(load, name)


def _with_own_brackets(patch: Patch, node: ast.Lambda) -> tuple[int, int]:
    start, end, text = patch.source.start(node), patch.source.end(node), patch.source.text
    above = parent(node)
    are_a_calls = isinstance(above, ast.Call) and above.args == [node] and not above.keywords
    return (
        (start - 1, end + 1)
        if text[start - 1] + text[end : end + 1] == "()" and not are_a_calls and not text[start - 2].isalnum()
        else (start, end)
    )


def prepend_args(patch: Patch, process: ast.Call, target: ast.expr, captures: list[str]) -> None:
    given = next((keyword.value for keyword in process.keywords if keyword.arg == "args"), None)
    if isinstance(given, ast.Tuple | ast.List):
        patch.extend(CommaList(patch.source, given).prepend(captures))
    elif captures:
        place = [keyword.value for keyword in process.keywords].index(target) + 1
        patch.extend(
            CommaList(patch.source, process).insert(
                place, [f"args=({', '.join(captures)}{',' * (len(captures) == 1)})"]
            )
        )
