"""Each place at which some code may change an object, whichever object that is."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Container, Instance, Library, Unknown, Value
from spawnfix.analysis.parity.calls import is_for_effect, is_installed, receiver_of, standard, touched
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import ancestors, constant, given_to, is_store, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

Made = Container | Instance | Library
DISPLAYS = (ast.List, ast.Set, ast.Dict, ast.ListComp, ast.SetComp, ast.DictComp, ast.Tuple)
_NUMBERS = ("builtins.int()", "builtins.float()", "builtins.len()", "builtins.round()", "builtins.abs()")
"""None of these gives an object that anything else has, and that an operator could change."""
_BUILDING = ("__init__", "__post_init__", "__setstate__")


class Mutation(NamedTuple):
    node: ast.AST
    target: ast.expr
    """The object that it changes."""


def mutations(inference: Inference, effects: Effects, nodes: Iterable[ast.AST]) -> Iterator[Mutation]:
    for node in nodes:
        if isinstance(node, ast.Attribute | ast.Subscript) and is_store(node):
            if not builds(node) or _may_get_old_instance(inference, scope_of(node).enclosing_function):
                yield Mutation(node, node.value)
        elif isinstance(node, ast.Attribute) and isinstance(call := parent(node), ast.Call) and node in call.args[:1]:
            if node.attr in effects.library.changing_methods and effects.callees(call).paths == ["builtins.map"]:
                yield Mutation(node, node.value)
        elif isinstance(node, ast.AugAssign):
            made = (value for value in inference.values(node.target) if isinstance(value, Made))
            is_object = any(getattr(value, "path", "") not in _NUMBERS for value in made)
            is_object = is_object or any(wholes_of(inference, node.target))
            yield from [Mutation(node.target, node.target)] if is_object or isinstance(node.value, DISPLAYS) else []
        elif isinstance(node, ast.Call):
            yield from (Mutation(node, target) for target in dict.fromkeys(_changed_by(effects, node)))
            methods = taken_methods(inference.values(node.func)) if not isinstance(node.func, ast.Attribute) else ()
            yield from (Mutation(node, each.value) for each in methods if each.attr in effects.library.changing_methods)
            yield from (
                Mutation(node, target) for target in given_to(node)[:1] if _works_in_place(inference, effects, node)
            )


def taken_methods(values: Iterable[Value]) -> list[ast.Attribute]:
    """The attributes by which the unknown ones were taken off an object, as in `add = items.append`."""
    return [each.node for each in values if isinstance(each, Unknown) and isinstance(each.node, ast.Attribute)]


def _works_in_place(inference: Inference, effects: Effects, call: ast.Call) -> bool:
    """By an option of the call, or of the library's object that it calls, as for `ReLU(inplace=True)`.

    So may a call that is told not to copy, unless a row says that it only gives a view.
    """
    makers = (value.node for value in inference.values(call.func) if isinstance(value, Library) and value.node)
    options = (keyword for maker in (call, *makers) for keyword in maker.keywords)
    given = {(keyword.arg, constant(keyword.value)) for keyword in options}
    is_uncopied = ("copy", False) in given and not any(row.gives == "part" for row in effects.callees(call).rows)
    switches = (name for name, value in given if name and value is True)
    return is_uncopied or any(name == "inplace" or name.startswith("overwrite_") for name in switches)


def wholes_of(inference: Inference, item: ast.expr) -> Iterator[Library]:
    """The results of installed libraries that a loop, or unpacking, takes a variable from. Their items may be views."""
    for binding in variable_of(item).bindings if isinstance(item, ast.Name) else ():
        taker = next(node for node in ancestors(binding) if not isinstance(node, ast.Tuple))
        is_unpacked = isinstance(taker, ast.Assign) and taker is not parent(binding)
        source = taker.iter if isinstance(taker, ast.For) else getattr(taker, "value", None) if is_unpacked else None
        for whole in inference.values(source) if source else ():
            yield from [whole] if isinstance(whole, Library) and not any(standard([whole.path])) else []


def _changed_by(effects: Effects, call: ast.Call) -> Iterator[ast.expr]:
    """A library's call that is not known more closely may change its receiver, or what it is given."""
    callees = effects.callees(call)
    yield from effects.library.changed_arguments(call)
    is_computed = callees.does(Does.PURE, Does.LOCAL) and not any(standard(callees.paths))
    is_in_place = any(part.position == 0 for row in callees.rows for part in row.changes)
    if is_computed and is_for_effect(call) and not is_in_place:
        yield from call.args[1:]  # Its result has to go somewhere, as a ufunc's does into its last argument.
    if not (callees.does(Does.LOCAL) or callees.unmodelled):
        return
    if receiver := receiver_of(call, callees):
        yield from [receiver] if is_for_effect(call) or not is_installed(callees) else []
    elif touched(callees) == {"arguments"} and any(standard(callees.paths)):
        yield from arguments_of(call)
    elif is_for_effect(call) and not callees.unmodelled:
        yield from given_to(call)[:1]


def builds(store: ast.Attribute | ast.Subscript) -> bool:
    """`self.name = ...` while the instance is being made."""
    method: Scope = scope_of(store).enclosing_function
    is_own = isinstance(store.value, ast.Name) and method.receiver in variable_of(store.value).bindings
    return is_own and method.name in _BUILDING


def _may_get_old_instance(inference: Inference, constructor: Scope) -> bool:
    """`__init__` runs on whatever `__new__` returns, such as a singleton."""
    family = inference.classes.family(constructor.owner) if constructor.owner else []
    return any("__new__" in member.variables for member in family)
