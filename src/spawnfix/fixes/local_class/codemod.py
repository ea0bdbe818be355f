"""Moves a local class to module level. What its methods capture becomes leading arguments of its constructor.

                                    class Greeter:
                                        def __init__(self, word):
                                            self._word = word

def make(word):                         def greet(self):
    class Greeter:                          print(self._word)
        def greet(self):
            print(word)             def make(word):
    return Greeter()                    return Greeter(word)
"""

from __future__ import annotations

import ast
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import libcst as cst

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments
from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch, Splice
from spawnfix.fixes.local_class.plan import ClassPlan
from spawnfix.fixes.shared import moving, receivers
from spawnfix.fixes.shared.annotations import Types, is_annotated
from spawnfix.fixes.shared.closures import Closure, frame_reader
from spawnfix.fixes.shared.spelling import can_rename
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import Def, call_of, is_within, line_of, own_scope, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Variable


def rewrite(plans: Sequence[ClassPlan], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    node = plan.culprit.node
    assert isinstance(node, ast.ClassDef)
    variable, parts = variable_of(node), [node, *plan.registrations]
    keeps_name = plan.keeps_name and patch.may_keep(node.name, node)
    name = patch.claim(node.name) if keeps_name else patch.new_name("_" + node.name.lstrip("_"))
    moving.hoist_imports(patch, plan.hoisted_imports, node)

    inside = [load for load in variable.loads if any(is_within(load, part) for part in parts)]
    edits = [moving.over(source, load, name) for load in inside if not keeps_name]
    signatures = [
        inner
        for inner in walk(node)
        if isinstance(inner, Def | ast.AnnAssign)
        and scope_of(inner).enclosing_function is scope_of(node).enclosing_function
    ]
    edits += moving.quoted_annotations(source, node, signatures, plan.hoisted_imports)
    edits += _respelt(plan, patch)
    cls = fragments.parse_definition(moving.definition_text(source, node, edits, True), cst.ClassDef, source.indent)
    holders = patch.queries.holders(plan.culprit.obj) if plan.culprit.obj else ()
    is_read = any(holder.used(UseKind.DOC) for holder, _ in holders)
    if not is_read and not any(getattr(inner, "attr", "") == "__doc__" for inner in walk(node)):
        cls = fragments.with_docstrings_moved(cls, source.indent_at(node.lineno), "")
    cls = fragments.with_continuations_moved(cls, source.indent_at(node.lineno), "")
    cls = _with_captures(plan, patch, node, cls.with_changes(name=cst.Name(name), leading_lines=[]))
    below = [f"{name}.__name__ = {source.string(node.name)}\n"] if plan.shows_name and not keeps_name else []
    for statement in plan.registrations:
        text = moving.edited_text(
            source, source.start(statement), source.line_start(source.last_line(statement) + 1), edits
        )
        below.append(
            moving.comments_above(source, statement) + text.replace("\n" + source.indent_at(statement.lineno), "\n")
        )
    code = moving.comments_above(source, node) + fragments.render(cls) + ("\n\n" + "".join(below) if below else "")
    if plan.after:
        patch.put_below(plan.after, code)
    else:
        patch.hoist(node, code)

    if not (keeps_name or plan.owns_name) or (variable.is_global and not keeps_name):
        moving.assign_instead(patch, node, name, through=parts[-1])
        return
    patch.remove(node, through=parts[-1])
    for use in (load for load in variable.loads if load not in inside):
        _rewrite_use(plan, patch, use, name)


def _respelt(plan: ClassPlan, patch: Patch) -> Iterator[Splice]:
    source, spellings = patch.source, dict[ast.AST, str]()
    for captured, mentions in plan.closure.captures.items():
        if (name := _local(plan, captured)) != captured.name:
            spellings |= dict.fromkeys(mentions, name)
    for kept in _kept(plan):
        spellings |= dict.fromkeys(kept.mentions if kept.field else (), kept.local)
        for method in (item for item in getattr(plan.culprit.node, "body", ()) if isinstance(item, Def)):
            reads = [read for read in kept.mentions if is_within(read, method)]
            if reads and _reads_directly(plan, patch, method):
                spellings |= dict.fromkeys(reads, f"{_receiver(plan, method)}.{_attribute(plan, patch, kept)}")
    yield from (moving.over(source, node, text) for node, text in spellings.items())
    for receiver in plan.misnamed_receivers:
        yield Splice(source.start(receiver), source.start(receiver) + len(receiver.arg), "self")
        yield from (moving.over(source, load, "self") for load in variable_of(receiver).loads)


class _Kept(NamedTuple):
    """What an instance keeps for its methods: a capture, or one field of it."""

    variable: Variable
    field: str
    local: str
    """Its name in the methods."""
    mentions: Sequence[ast.AST]

    @property
    def stem(self) -> str:
        return self.field.strip("_") or ("owner" if self.variable.name == "self" else self.variable.name.strip("_"))


def _kept(plan: ClassPlan) -> list[_Kept]:
    found: list[_Kept] = []
    for variable in plan.stored:
        if variable is not receivers.captured(plan.closure) or not plan.fields:
            found.append(_Kept(variable, "", _local(plan, variable), plan.closure.captures[variable]))
            continue
        for field, reads in plan.fields.items():
            taken = [_local(plan, variable), *(kept.local for kept in found)]
            found.append(_Kept(variable, field, moving.local_for_field([plan.culprit.node], field, taken), reads))
    return found


def _receiver(plan: ClassPlan, method: Def) -> str:
    first_parameter = own_scope(method).receiver
    return "self" if first_parameter in plan.misnamed_receivers else getattr(first_parameter, "arg", "")


def _reads_directly(plan: ClassPlan, patch: Patch, method: Def) -> bool:
    """Whether `self._name` can stand for each capture in a method. Otherwise it starts by copying them to variables."""
    scope, source = own_scope(method), patch.source
    if method.name == "__init__" or not scope.receiver or len(variable_of(scope.receiver).bindings) > 1:
        return False
    growth: Counter[int] = Counter()
    for kept in _kept(plan):
        for read in (read for read in kept.mentions if is_within(read, method)):
            is_own = scope_of(read).enclosing_function is scope
            if not (is_own and can_rename(read) and scope_of(read).resolve(scope.receiver.arg).scope is scope):
                return False
            growth[line_of(read)] += len(f"self.{_attribute(plan, patch, kept)}") - len(source.of(read))
    margin = len(source.indent_at(line_of(plan.culprit.node)))
    fits = all(len(source.lines[line - 1].rstrip()) - margin + more <= source.width for line, more in growth.items())
    return fits and not frame_reader(patch.queries, method)


def _rewrite_use(plan: ClassPlan, patch: Patch, use: ast.Name, name: str) -> None:
    captures, call = [variable.name for variable in plan.closure.captures], call_of(use)
    if captures and not call:
        patch.replace(use, f"{patch.imported('functools', 'partial', use)}({name}, {', '.join(captures)})")
        return
    if name != use.id:
        patch.replace(use, name)
    if captures and call:
        patch.extend(CommaList(patch.source, call).prepend(captures))


def _with_captures(plan: ClassPlan, patch: Patch, node: ast.ClassDef, cls: cst.ClassDef) -> cst.ClassDef:
    unit, captures = patch.source.indent, plan.closure.captures
    repeated = Closure(
        [node], imports={key: names for key, names in plan.closure.imports.items() if key not in plan.hoisted_imports}
    )
    if not captures and not repeated.imports:
        return cls
    block = fragments.as_block(cls.body, unit)
    methods = iter(statement for statement in node.body if isinstance(statement, Def))
    body: list[cst.BaseStatement] = []
    for statement in block.body:
        if isinstance(statement, cst.FunctionDef):
            method = next(methods)
            prologue = moving.repeated_imports(repeated, method)
            receiver = _receiver(plan, method)
            if method.name == "__init__" and captures:
                parameters = _parameters(plan, method)
                statement = fragments.with_leading_parameters(statement, _declared(plan, patch, parameters), skip=1)
                prologue += _stores(plan, patch, cls, receiver, parameters)
                prologue += [
                    f"{_local(plan, variable)} = {parameter}"
                    for variable, parameter in parameters.items()
                    if parameter != _local(plan, variable)
                    and any(is_within(name, method) for name in captures[variable])
                ]
            elif not _reads_directly(plan, patch, method):
                used = [kept for kept in _kept(plan) if any(is_within(name, method) for name in kept.mentions)]
                prologue += [f"{kept.local} = {receiver}.{_attribute(plan, patch, kept)}" for kept in used]
            statement = fragments.with_prologue(statement, prologue, unit)
        body.append(statement)
    if captures and "__init__" not in own_scope(node).variables:
        place = next(place for place, statement in enumerate(body) if isinstance(statement, cst.FunctionDef))
        first = body[place]
        lines = list(getattr(first, "leading_lines", ()))
        body[place] = first.with_changes(leading_lines=[fragments.BLANK, *(line for line in lines if line.comment)])
        initializer = _initializer(plan, patch, cls)
        body.insert(place, initializer.with_changes(leading_lines=[fragments.BLANK] * bool(place)))
    return cls.with_changes(body=block.with_changes(body=body))


def _local(plan: ClassPlan, variable: Variable) -> str:
    """A capture's name in the moved methods, where `self` would be taken for their own."""
    is_self = variable.name == "self" and all(map(can_rename, plan.closure.captures[variable]))
    return moving.fresh_local([plan.culprit.node], "owner", "parent") if is_self else variable.name


def _declared(plan: ClassPlan, patch: Patch, parameters: dict[Variable, str]) -> list[str]:
    node = plan.culprit.node
    types, string = Types(patch.queries, node), patch.source.string("{}")
    kinds = {item: types.spelt(types.of_variable(item), string) if is_annotated(node) else "" for item in parameters}
    return [f"{name}: {kinds[item]}" if kinds[item] else name for item, name in parameters.items()]


def _parameters(plan: ClassPlan, initializer: Def | None) -> dict[Variable, str]:
    """A capture keeps its name unless `__init__` has a variable by that name, or may be given such a keyword."""
    taken = {*(own_scope(initializer).variables if initializer else ("self", "args", "kwargs")), *plan.keywords}
    takes_any = initializer.args.kwarg if initializer else _inherits(plan)
    return {
        variable: f"outer_{name}" if name in taken or (takes_any and None in taken) else name
        for variable, name in ((variable, _local(plan, variable)) for variable in plan.closure.captures)
    }


def _inherits(plan: ClassPlan) -> bool:
    """Whether it has a base other than `object`."""
    bases = getattr(plan.culprit.node, "bases", [])
    return not all(
        isinstance(base, ast.Name) and base.id == "object" and not variable_of(base).bindings for base in bases
    )


def _attribute(plan: ClassPlan, patch: Patch, kept: _Kept) -> str:
    """Mangled wherever a base might use the plainer name."""
    node, name = plan.culprit.node, kept.stem
    assert isinstance(node, ast.ClassDef)
    twins = [other for other in _kept(plan) if other.stem == name]
    if len(twins) > 1:
        return f"__captured_{name}_{twins.index(kept) + 1}"
    setters = patch.queries.mentioning(Mention.SET_FROM_OUTSIDE.of(f"_{name}"))
    is_taken = f"_{name}" in patch.source.words or not patch.queries.imports.related(patch.source.module).isdisjoint(
        setters
    )
    if not node.bases and not is_taken and not plan.has_setattr:
        return f"_{name}"
    return f"__{name}" if f"__{name}" not in patch.source.words else f"__captured_{name}"


def _stores(
    plan: ClassPlan, patch: Patch, cls: cst.ClassDef, receiver: str, parameters: dict[Variable, str]
) -> list[str]:
    attributes = {
        _attribute(plan, patch, kept): parameters[kept.variable] + f".{kept.field}" * bool(kept.field)
        for kept in _kept(plan)
    }
    if not (plan.has_setattr and attributes):
        return [f"{receiver}.{attribute} = {parameter}" for attribute, parameter in attributes.items()]
    keywords = ", ".join(
        f"_{cls.name.value.lstrip('_')}{attribute}={parameter}" for attribute, parameter in attributes.items()
    )
    return [f"{receiver}.__dict__.update({keywords})  # past __setattr__, which might adopt them"]


def _initializer(plan: ClassPlan, patch: Patch, cls: cst.ClassDef) -> cst.BaseStatement:
    parameters = _parameters(plan, None)
    inherits = _inherits(plan)
    lines = _stores(plan, patch, cls, "self", parameters)
    calls = map(call_of, variable_of(plan.culprit.node).loads)
    rest = (
        ["*args", "**kwargs"]
        if inherits and not all(call and not (call.args or call.keywords) for call in calls)
        else []
    )
    lines += [f"{patch.builtin('super')}().__init__({', '.join(rest)})"] if inherits else []
    header = ", ".join(["self", *_declared(plan, patch, parameters), *rest])
    return fragments.statements(
        f"def __init__({header}){' -> None' * (': ' in header)}:" + "".join(f"\n    {line}" for line in lines),
        patch.source.indent,
    )[0]
