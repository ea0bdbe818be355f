"""Hands the parent's state to workers through the first function that they run, before any that the launch has.

                                def _init_worker(parent_factor):
                                    global factor
                                    factor = parent_factor

with Pool(2) as pool:           with Pool(2, initializer=_init_worker, initargs=(factor,)) as pool:

Where the state may change or be unset before the workers start, pickling hooks carry it instead: see `forms`.
"""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Sequence

from spawnfix.analysis.queries import Container, FunctionValue, Instance, Partial, Queries, evaluated
from spawnfix.editing.lists import CommaList, default_span
from spawnfix.editing.patch import Patch
from spawnfix.editing.source import SourceText
from spawnfix.fixes.initializer import console
from spawnfix.fixes.initializer.forms import State
from spawnfix.fixes.initializer.helpers import Helper
from spawnfix.fixes.initializer.items import ConsoleLogging, Copied, Item
from spawnfix.fixes.initializer.launches import Handover, slot_of
from spawnfix.fixes.initializer.plan import AddInitializer
from spawnfix.fixes.shared.names import camel_case
from spawnfix.fixes.shared.vocabulary import snake_case
from spawnfix.models.schema import Parameter
from spawnfix.syntax.nodes import (
    Def,
    Import,
    constant,
    defaults,
    end_of,
    guard_of,
    line_of,
    module_of,
    parameters,
    root_of,
    scope_of,
    start_of,
    top_statement,
    variable_of,
)

_ARGUMENTS, _KEYWORDS = Parameter("args", 3), Parameter("kwargs", 4)
_COMMENT = re.compile(r"[ \t]*(,?)[ \t]*#[^\r\n]*")


def rewrite(batch: Sequence[AddInitializer], patch: Patch) -> None:
    by_place: dict[ast.AST, list[Handover]] = defaultdict(list)
    for handover in (handover for plan in batch for handover in plan.handovers):
        by_place[handover.place].append(handover)
    helpers = {each.helper.function: each.helper for plan in batch for each in plan.handovers if each.helper}
    for function, helper in helpers.items():
        _pass_initializer_on(patch.elsewhere(module_of(function)), helper)
    imported: set[tuple[Patch, str]] = set()
    functions = defaultdict(set)  # Launches that send the same may get one function, which is then named after neither.
    for place, handovers in by_place.items():
        functions[_sent(handovers)].add(scope_of(place).enclosing_function)
    for place in sorted(by_place, key=start_of):
        # Those that go to another module, or not, wait for the next round.
        handovers = [each for each in by_place[place] if each.home == by_place[place][0].home]
        part, items = patch.elsewhere(module_of(place)), [item for each in handovers for item in each.items]
        for statement in dict.fromkeys(item.new_import for item in items if isinstance(item, Copied)):
            if statement and (part, statement) not in imported:
                imported.add((part, statement))
                _add_import(part, statement, place)
        home = handovers[0].home
        host = patch.elsewhere(home[0]) if home else part
        items = [console.defined(part, item, place) if isinstance(item, ConsoleLogging) else item for item in items]
        state = State(host, items, place)
        if isinstance(place, ast.ClassDef):
            part.insert_after(place.body[-1], ["", *state.process_hooks()])
        else:
            is_shared = len(functions[_sent(by_place[place])]) > 1
            _Call(part, host, handovers[0], state, is_shared).rewrite(is_late=any(each.is_late for each in handovers))


def _pass_initializer_on(patch: Patch, helper: Helper) -> None:
    source, function = patch.source, helper.function
    names, given = [parameter.name for parameter in helper.pool.row.initializer], parameters(function)
    equals = f": {patch.imported('typing', 'Any', function)} = " if function.returns else "="
    added = ", ".join(name + equals + default for name, default in zip(names, ("None", "()"), strict=True))
    if not given:
        patch.insert(source.text.index("(", source.line_start(function.lineno)) + 1, added)
    else:
        last = max(given, key=start_of)
        end = default_span(source, last)[1] if last in defaults(function) else source.end(last)
        if comment := _COMMENT.match(source.text, end):  # It stays with its parameter.
            patch.insert(end, "" if comment[1] else ",")
            patch.insert(comment.end(), f"\n{source.indent_at(last.lineno)}{added},")
        else:
            patch.insert(end, f", {added}")
    patch.extend(CommaList(source, helper.pool.call).append([f"{name}={name}" for name in names]))


def _sent(handovers: list[Handover]) -> frozenset[Item]:
    return frozenset(item for each in handovers for item in each.items)


def _add_import(patch: Patch, statement: str, place: ast.AST) -> None:
    body = patch.source.tree.body
    last = next(node for node in reversed(body[: body.index(top_statement(place))]) if isinstance(node, Import))
    patch.insert(_end_of_line(patch.source, end_of(last)[0]), "\n" + statement)


def _end_of_line(source: SourceText, line: int) -> int:
    return source.line_start(line) + len(source.lines[line - 1].rstrip("\r\n"))


class _Call:
    """A launch that takes a function for its workers to run first."""

    def __init__(self, patch: Patch, host: Patch, handover: Handover, state: State, is_shared: bool) -> None:
        self._patch = patch
        self._host = host
        self._state = state
        self._site = handover.launch.site
        self._slot = slot_of(handover.launch)
        self._prefix = f"{handover.home[1]}." if handover.home else ""
        given = self._site.argument(self._slot)
        self._function = None if isinstance(given, ast.Constant) and given.value is None else given
        self._added: list[str] = []
        tasks = (task.argument(task.row.runs[0]) for task in handover.launch.tasks if task.row.runs)
        # For a second function or class in one file.
        self._names = [
            f"_init_{task.id.lstrip('_')}" for task in tasks if isinstance(task, ast.Name) and not handover.is_late
        ]
        around = scope_of(self._site.call).enclosing_function
        if isinstance(around.node, Def) and not (is_shared and state.parameters):
            self._names.append(f"_init_{around.name.strip('_')}_worker")
        if state.parameters:
            self._names.append(f"_init_worker_with_{snake_case(state.parameters[0].removeprefix('parent_'))}")
        self._class_names = [f"_{camel_case(around.name)}ParentState"] if isinstance(around.node, Def) else []

    def rewrite(self, is_late: bool) -> None:
        row, function = self._site.row, self._function
        can_chain = not function or (not self._prefix and _is_importable_function(self._patch.queries, function))
        if row.initializer and not is_late:
            self._with_arguments("_init_worker", row.initializer[1], can_chain)
        elif row.worker_init and not is_late and can_chain:
            self._for_loader()
        elif not is_late and function and row.starts == "start" and self._has_plain_keywords():
            name = getattr(function, "id", None) or getattr(function, "attr", "worker")
            self._with_arguments(f"_start_{name.lstrip('_')}", _ARGUMENTS, can_chain)
        else:
            body = self._state.carrier_class(bool(function), bool(function and self._may_be_none(function)))
            name = self._define(
                "_WithParentState" if function else "_ParentState", "class {}:\n", body, self._class_names
            )
            given = [self._patch.source.of(function)] if function else []
            self._set(self._slot, f"{name}({', '.join([*given, *self._state.arguments])})")
        call, listed = self._site.call, CommaList(self._patch.source, self._site.call)
        keywords = [keyword.value for keyword in call.keywords]
        if function and function in keywords[:-1] and row.starts == "start":  # `args=` belongs with `target=`.
            self._patch.extend(listed.insert(len(call.args) + keywords.index(function) + 1, self._added))
        else:
            self._patch.extend(listed.append(self._added))

    def _has_plain_keywords(self) -> bool:
        """Whether a process's `kwargs` are shown not to clash with the new parameters."""
        given = self._site.argument(_KEYWORDS)
        keys = [constant(key) for key in given.keys] if isinstance(given, ast.Dict) else [None] * bool(given)
        return all(key and key not in (*self._state.parameters, "target", "target_") for key in keys)

    def _may_be_none(self, function: ast.expr) -> bool:
        with self._patch.queries.gaps() as gaps:
            values = self._patch.queries.values(function)
        return (
            bool(gaps)
            or not values
            or not all(isinstance(value, FunctionValue | Instance | Partial) for value in values)
        )

    def _is_sequence(self, node: ast.expr) -> bool:
        with self._patch.queries.gaps() as gaps:
            return all(isinstance(value, Container) for value in self._patch.queries.values(node)) and not gaps

    def _with_arguments(self, name: str, slot: Parameter, can_chain: bool) -> None:
        source, state, function = self._patch.source, self._state, self._function
        arguments = self._site.argument(slot) if function else None
        parameters, values, lines = [*state.parameters], self._values(), state.settings()
        if function:
            passed = ["*" + state.free("args", "arguments", beside=source.of(function))] if arguments else []
            if self._site.row.starts == "start" and self._site.argument(_KEYWORDS):
                passed.append("**" + state.free("kwargs", "keywords", beside=source.of(function)))
            rest = ", ".join(passed)
            if can_chain:
                lines.append(f"{source.of(function)}({rest})")
            else:
                chained = state.free("target" if slot is _ARGUMENTS else "initializer")
                parameters.append(chained)
                values.append(source.of(function))
                call = f"{chained}({rest})"
                lines += [f"if {chained} is not None:", source.indent + call] if self._may_be_none(function) else [call]
            parameters += [rest] * bool(rest)
        self._set(self._slot, self._define(name, self._header(name, parameters), lines, self._names))
        if isinstance(arguments, ast.Tuple | ast.List) and source.of(arguments)[0] in "([":
            self._patch.extend(CommaList(source, arguments).prepend(values))
        elif values:
            is_atom = isinstance(arguments, ast.Name | ast.Attribute | ast.Call | ast.Subscript)
            text = "" if not arguments else source.of(arguments) if is_atom else f"({source.of(arguments)})"
            if function and arguments and self._may_be_none(function) and not self._is_sequence(arguments):
                text = f"({text} or ())"  # A pool without an initializer does not look at its arguments.
            values += [f"*{text}"] if text else []
            self._set(slot, self._listed(slot, values, is_tuple=True))

    def _for_loader(self) -> None:
        state, number = self._state, self._state.free("worker_id")
        lines = state.settings() + ([f"{self._patch.source.of(self._function)}({number})"] if self._function else [])
        name = self._define(
            "_init_worker", self._header("_init_worker", [*state.parameters, number]), lines, self._names
        )
        if values := self._values():
            name = self._patch.imported("functools", "partial", self._site.call) + self._listed(
                self._slot, [name, *values]
            )
        self._set(self._slot, name)

    def _header(self, name: str, parameters: list[str]) -> str:
        """With `{}` for the name, which may get a number."""
        return f"def {{}}{_bracketed(self._host.source, parameters, '', len(f'def {name}_2:'))}:\n"

    def _listed(self, slot: Parameter, items: list[str], is_tuple: bool = False) -> str:
        """As the value of an argument that stands on a line of its own where the call is too long."""
        source, call = self._patch.source, self._site.call
        last = [*call.args, *call.keywords][-1:]
        is_broken = last and line_of(last[0]) > call.lineno
        margin = source.indent_at(line_of(last[0])) if is_broken else source.indent_at(call.lineno) + source.indent
        if is_tuple and len(items) == 1:
            return f"({items[0]},)"
        return _bracketed(source, items, margin, len(f"{margin}{slot.name}=partial,"))

    def _values(self) -> list[str]:
        self._patch.names.update((self._prefix + value).partition(".")[0] for value in self._state.values)
        return [self._prefix + value for value in self._state.values]

    def _define(self, name: str, header: str, lines: list[str], others: Sequence[str]) -> str:
        host = self._host
        body = "\n".join(host.source.indent + line if line else "" for line in lines)
        if not (known := host.name_of_shared(header + body)):
            known = host.shared[header + body] = host.new_name(
                *(choice.lstrip("_") if self._prefix else choice for choice in (name, *others))
            )
            if self._prefix:
                host.put_below(host.source.tree.body[-1], header.format(known) + body)
            else:
                host.hoist(self._site.call, header.format(known) + body)
        return self._prefix + known

    def _set(self, slot: Parameter, text: str) -> None:
        if node := self._site.argument(slot):
            self._patch.replace(node, text)
        else:
            self._added.append(f"{slot.name}={text}")


def _bracketed(source: SourceText, items: list[str], margin: str, used: int) -> str:
    """One item a line, if they do not fit on a line of which `used` columns are taken."""
    text = f"({', '.join(items)})"
    if used + len(text) <= source.width:
        return text
    return "(\n" + "".join(f"{margin}{source.indent}{item},\n" for item in items) + f"{margin})"


def _is_importable_function(queries: Queries, node: ast.expr) -> bool:
    """Whether the expression means the same at module level in a worker."""
    root = root_of(node)
    if not isinstance(root, ast.Name) or not variable_of(root).is_global:
        return False
    for variable in queries.effects.variables_read(evaluated([node])):
        if sum(change.rebinds for change in queries.effects.changes_of(variable)) > 1:
            return False
    bindings = variable_of(root).bindings
    kinds = ast.alias if root is not node else Def | ast.alias
    return len(bindings) == 1 and isinstance(bindings[0], kinds) and not guard_of(bindings[0])
