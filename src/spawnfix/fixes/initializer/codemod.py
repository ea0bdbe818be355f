"""Hands globals to a pool's workers through its initializer, before any initializer that the pool has.

                                def _init_worker(parent_factor):
                                    global factor
                                    factor = parent_factor

with Pool(2) as pool:           with Pool(2, initializer=_init_worker, initargs=(factor,)) as pool:
"""

from __future__ import annotations

import ast
import builtins
import keyword
import re
from collections import defaultdict
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.editing.source import SourceText
from spawnfix.fixes.initializer.plan import AddInitializer
from spawnfix.fixes.initializer.targets import Handover
from spawnfix.fixes.shared.vocabulary import snake_case
from spawnfix.syntax.nodes import (
    Def,
    Import,
    end_of,
    guard_of,
    line_of,
    module_of,
    start_of,
    top_statement,
    variable_of,
)

_DOCSTRING = '"""A spawned worker does not inherit the globals that the parent has set."""'


def rewrite(batch: Sequence[AddInitializer], patch: Patch) -> None:
    by_pool: dict[ast.Call, list[Handover]] = defaultdict(list)
    for plan in batch:
        for handover in plan.handovers:
            by_pool[handover.pool.call].append(handover)
    imported: set[tuple[Patch, str]] = set()
    for call in sorted(by_pool, key=start_of):
        part, handovers = patch.elsewhere(module_of(call)), by_pool[call]
        for statement in dict.fromkeys(handover.new_import for handover in handovers if handover.new_import):
            if (part, statement) not in imported:
                imported.add((part, statement))
                _add_import(part, statement, call)
        _hand_over(part, handovers)


def _add_import(patch: Patch, statement: str, call: ast.Call) -> None:
    body = patch.source.tree.body
    last = next(node for node in reversed(body[: body.index(top_statement(call))]) if isinstance(node, Import))
    line = end_of(last)[0]
    patch.insert(patch.source.line_start(line) + len(patch.source.lines[line - 1].rstrip("\r\n")), "\n" + statement)


def _hand_over(patch: Patch, handovers: list[Handover]) -> None:
    source, pool = patch.source, handovers[0].pool
    targets = [handover.target for handover in handovers]
    function, arguments = (pool.argument(parameter) for parameter in pool.row.initializer)
    values = list(targets)
    patch.names.update(target.partition(".")[0] for target in targets)
    parameters = _parameters(targets, source)
    own = [handover.target for handover in handovers if "." not in handover.target and not handover.update_mode]
    lines = [_DOCSTRING, *([f"global {', '.join(own)}"] if own else [])]
    for handover, parameter in zip(handovers, parameters, strict=True):
        lines += _setting(handover, parameter, source.indent)
    if function and not _is_none(function):
        rest = "" if not arguments else "*" + _free("args", [*targets, source.of(function)])
        if _is_importable_function(function):
            lines.append(f"{source.of(function)}({rest})")
        else:
            chained = _free("initializer", targets)
            parameters.append(chained)
            values.append(source.of(function))
            lines += [f"if {chained} is not None:", f"{source.indent}{chained}({rest})"]
        if arguments:
            parameters.append(rest)
            values += _spread(arguments, source)
    definition = f"({', '.join(parameters)}):\n" + "\n".join(source.indent + line for line in lines)
    if not (name := patch.name_of_shared(definition)):
        name = patch.shared[definition] = patch.new_name("_init_worker")
        patch.hoist(pool.call, f"def {name}{definition}")
    added = []
    texts = (name, f"({', '.join(values)}{',' * (len(values) == 1)})")
    for slot, node, text in zip(pool.row.initializer, (function, arguments), texts, strict=True):
        if node:
            patch.replace(node, text)
        else:
            added.append(f"{slot.name}={text}")
    if added:
        _append_arguments(patch, pool.call, added)


def _setting(handover: Handover, value: str, indent: str) -> list[str]:
    target = handover.target
    if handover.update_mode == "update":
        test = f"if {target} is not {value}:  # a forked worker gets the very same object"
        return [test, f"{indent}{target}.clear()", f"{indent}{target}.update({value})"]
    if handover.update_mode == "attributes":
        return [f"{target}.__dict__.update({value}.__dict__)"]
    return [f"{target}{'[:]' if handover.update_mode else ''} = {value}"]


def _parameters(targets: list[str], source: SourceText) -> list[str]:
    found: list[str] = []
    for target in targets:
        name = target.rpartition(".")[2]
        plain = snake_case(name)
        is_clear = plain.isidentifier() and not keyword.iskeyword(plain) and not hasattr(builtins, plain)
        taken = found + [other.partition(".")[0] for other in targets]
        is_free = is_clear and plain not in taken and not source.module.global_variable(plain).bindings
        found.append(plain if is_free else _free(f"parent_{plain}", taken))
    return found


def _free(name: str, taken: list[str]) -> str:
    return _free(name + "_", taken) if name in (other.partition(".")[0] for other in taken) else name


def _is_none(node: ast.expr) -> bool:
    return isinstance(node, ast.Constant) and node.value is None


def _is_importable_function(node: ast.expr) -> bool:
    """Whether the expression means the same at module level in a worker."""
    while isinstance(node, ast.Attribute):
        node = node.value
    if not isinstance(node, ast.Name) or not variable_of(node).is_global:
        return False
    bindings = variable_of(node).bindings
    return len(bindings) == 1 and isinstance(bindings[0], Def | ast.alias) and not guard_of(bindings[0])


def _spread(arguments: ast.expr, source: SourceText) -> list[str]:
    if isinstance(arguments, ast.Tuple | ast.List) and "#" not in source.of(arguments):
        return [source.of(element) for element in arguments.elts]
    is_atom = isinstance(arguments, ast.Name | ast.Attribute | ast.Call | ast.Subscript | ast.Tuple | ast.List)
    return [f"*{source.of(arguments)}" if is_atom else f"*({source.of(arguments)})"]


def _append_arguments(patch: Patch, call: ast.Call, added: list[str]) -> None:
    """On the same line if they fit, else laid out as the call's other arguments are."""
    source = patch.source
    close, closing_line = source.end(call) - 1, end_of(call)[0]
    given = sorted([*call.args, *call.keywords], key=start_of)
    after_last = source.end(given[-1]) if given else close
    code = "".join(line.partition("#")[0] for line in source.text[after_last:close].splitlines())
    has_comma = not given or "," in code
    text = ", ".join(added)
    if not source.text[source.line_start(closing_line) : close].strip():
        indent = source.indent_at(line_of(given[-1])) if given else source.indent_at(closing_line) + source.indent
        if not has_comma:
            patch.insert(_after_parentheses(source, after_last, close), ",")
        patch.insert(source.line_start(closing_line), "".join(f"{indent}{item},\n" for item in added))
    elif len(source.lines[closing_line - 1].rstrip()) + len(text) + 2 <= source.width:
        patch.insert(close, ("" if not given else " " if has_comma else ", ") + text)
    elif line_of(call) == closing_line and source.text[(opening := source.end(call.func))] == "(":
        outer = source.indent_at(closing_line)
        inner = f"\n{outer}{source.indent}"
        one_line = len(inner) + close - opening + len(text) <= source.width
        patch.insert(opening + 1, inner)
        separator = " " if one_line else inner
        for argument in given[1:] if not one_line else ():
            if source.text[: (start := source.start(argument))].endswith(", "):
                patch.splice(start - 1, start, inner)
        ending = "" if one_line else ","
        lead = "" if not given else separator if has_comma else "," + separator
        patch.insert(close, f"{lead}{(',' + separator).join(added)}{ending}\n{outer}")
    else:
        inner = "\n" + source.indent_at(closing_line)
        patch.insert(close, ("" if has_comma else ",") + inner + ("," + inner).join(added))


def _after_parentheses(source: SourceText, offset: int, limit: int) -> int:
    """Past the parentheses that close around the last argument."""
    end = offset
    for found in re.finditer(r"#.*|\)", source.text[offset:limit]):
        end = offset + found.end() if found[0] == ")" else end
    return end
