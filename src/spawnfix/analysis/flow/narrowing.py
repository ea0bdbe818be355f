"""Reads of a variable that one object cannot reach, because a type test turns it away."""

from __future__ import annotations

import ast

from spawnfix.analysis.flow.objects import AbstractObject, View
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.nodes import Function, assigned_name, call_of, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Variable

_TESTS = (("isinstance", 2), ("callable", 1))
_LIST = frozenset({"list", "List", "Sequence", "MutableSequence"})
_TUPLE = frozenset({"tuple", "Tuple", "Sequence"})
_DICT = frozenset({"dict", "Dict", "Mapping", "MutableMapping"})
_DATA = _LIST | _TUPLE | _DICT | {"str", "bytes", "int", "float", "bool", "Number", "Path", "Tensor", "ndarray"}
_TYPES: dict[type, frozenset[str]] = {
    **dict.fromkeys((ast.List, ast.ListComp), _LIST),
    **dict.fromkeys((ast.Dict, ast.DictComp), _DICT),
    ast.Tuple: _TUPLE,
}


def is_turned_away(obj: AbstractObject, load: ast.Name) -> bool:
    """Whether the load is under an `isinstance` test of its variable that the object fails."""
    if obj.view is not View.MADE or not (isinstance(obj.node, Function) or type(obj.node) in _TYPES or _is_lazy(obj)):
        return False
    types = _TYPES.get(type(obj.node), frozenset({"Callable"} if isinstance(obj.node, Function) else ()))
    node: ast.AST = load
    home = scope_of(load).enclosing_function.node
    while node is not home:
        above = parent(node)
        if isinstance(above, (ast.If, ast.IfExp)) and node is not above.test:
            tested = _tested_types(above.test, variable_of(load))
            in_body = node is above.body or (isinstance(above.body, list) and node in above.body)
            if tested and (tested <= _DATA - types if in_body else tested & types):
                return True
        node = above
    return False


def _tested_types(test: ast.expr, variable: Variable) -> set[str]:
    if not isinstance(test, ast.Call) or (last_name(test.func), len(test.args)) not in _TESTS:
        return set()
    subject, types = (*test.args, ast.Name("Callable"))[:2]
    if not isinstance(subject, ast.Name) or variable_of(subject) is not variable:
        return set()
    return {last_name(node) for node in getattr(types, "elts", [types])}


def is_converted(obj: AbstractObject, variable: Variable) -> bool:
    """Whether a generator or view goes into a variable that some branch normalises, as in `x = list(x)`."""
    if len(variable.bindings) < 2 or not _is_lazy(obj):
        return False
    calls = [parent(load) for load in variable.loads if not call_of(load)]
    drains = [
        call for call in calls if isinstance(call, ast.Call) and last_name(call.func) in ("list", "tuple", "sorted")
    ]
    return any(assigned_name(call) in variable.bindings for call in drains)


def _is_lazy(obj: AbstractObject) -> bool:
    node = obj.node
    is_view = isinstance(node, ast.Call) and last_name(node.func) in DICT_VIEWS and not node.args
    return is_view or isinstance(node, ast.GeneratorExp)
