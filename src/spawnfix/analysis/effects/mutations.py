"""The places that change a global's object in place: by its name, by another name, or in a function that gets it."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import Target
from spawnfix.syntax.nodes import (
    assigned_name,
    call_of,
    mutation_of,
    parameters,
    parent,
    positional,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Variable

MAX_NAMES = 20


def mutations(inference: Inference, variable: Variable) -> Iterator[ast.AST]:
    sharers = [variable]
    for sharer in sharers:
        loads = inference.references.loads(sharer)
        for load in loads:
            if change := mutation_of(load) or (_is_changed_by_callee(inference, load) and load):
                yield change
        found = dict.fromkeys(other for node in (*sharer.bindings, *loads) for other in _sharing(node))
        sharers += [other for other in found if other not in sharers and len(sharers) < MAX_NAMES]


def _sharing(mention: ast.AST) -> Iterator[Variable]:
    """The globals whose objects a module-level assignment makes a part of this one, or gives another name."""
    statement = statement_of(mention)
    if not isinstance(statement, ast.Assign) or scope_of(statement).kind != "module":
        return
    held = list(_held(statement.value))
    if any(_root(target) is mention for target in statement.targets):
        yield from (variable for name in held if (variable := variable_of(name)).is_global and _is_data(variable))
    elif mention in held and (name := assigned_name(statement.value)) and _root(statement.value) is mention:
        yield variable_of(name)


def _is_data(variable: Variable) -> bool:
    return bool(variable.bindings) and all(isinstance(binding, ast.Name) for binding in variable.bindings)


def _root(node: ast.AST) -> ast.AST:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node


def _held(value: ast.AST) -> Iterator[ast.Name]:
    root = _root(value)
    if isinstance(root, ast.Name):
        yield root
    elif isinstance(root, ast.List | ast.Tuple | ast.Dict):
        for part in root.values if isinstance(root, ast.Dict) else root.elts:
            yield from _held(part)


def _is_changed_by_callee(inference: Inference, load: ast.expr) -> bool:
    above = parent(load)
    is_receiver = isinstance(above, ast.Attribute)
    call = call_of(above) if is_receiver else parent(above) if isinstance(above, ast.keyword) else above
    if not isinstance(call, ast.Call) or call.func is load:
        return False
    for callee in inference.calls.callees(call):
        if not isinstance(callee, Target):
            continue
        function = callee.function.function
        if isinstance(above, ast.keyword):
            takers = [parameter for parameter in parameters(function) if parameter.arg == above.arg]
        elif is_receiver:
            takers = positional(function)[: bool(callee.receiver)]
        else:
            takers = positional(function)[callee.shift + call.args.index(load) :][:1]
        if any(mutation_of(use) for taker in takers for use in variable_of(taker).loads):
            return True
    return False
