"""How values get into moved code: from where its callable is built, through parameters, attributes and a prologue.

def __init__(self, size):  self._size = size        # 2. the attribute comes from the parameter
def __call__(self, x):     size = self._size; ...   # 1. the name comes from the attribute
step = _Resize(size)                                # 3. the parameter comes from the argument
"""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile

from spawnfix.engine.verification.module_level import imported
from spawnfix.engine.verification.pairing import Pairing
from spawnfix.syntax.nodes import Def, call_of, parameters, parent, positional, scope_of, variable_of

Arguments = dict[ast.AST, ast.expr]
"""By parameter."""

Site = ast.Name | ast.Attribute
"""A mention of a new definition: by its name, or as a method."""
_ARGUMENTS_OF = {"target": "args", "initializer": "initargs"}


class Passing:
    def __init__(self, definition: ast.AST, pairing: Pairing) -> None:
        """`definition` is the outermost new one around the code that `pairing` has matched."""
        self.definition = definition
        self._added = {node for statement in pairing.added for node in ast.walk(statement)}
        self._builder = definition if isinstance(definition, Def) else _initializer(definition)
        """The function that takes the values."""
        self.new_parameters: list[ast.arg] = []
        self._fields: dict[str, ast.expr] = {}
        if self._builder:
            paired = set(pairing.nodes.values())
            takes_bases = isinstance(definition, Def) and definition not in paired
            listed = parameters(self._builder) if takes_bases else self._positional(self._builder)
            self.new_parameters = [parameter for parameter in listed if parameter not in paired]
            is_new = self._builder not in paired
            statements = (each for each in self._builder.body if is_new or each in self._added)
            self._fields = dict(field for statement in statements for field in self._stores(statement))

    def _positional(self, function: Def) -> list[ast.arg]:
        """A new method's receiver is passed too, by the expression that binds it."""
        return positional(function)[function is not self.definition :]

    def _stores(self, statement: ast.stmt) -> Iterator[tuple[str, ast.expr]]:
        match statement:
            case ast.Assign([ast.Attribute(owner, name)], value) | ast.AnnAssign(ast.Attribute(owner, name), _, value):
                if value and self.is_instance(owner):
                    yield scope_of(statement).mangle(name), value
            case ast.Expr(ast.Call(ast.Attribute(ast.Attribute(owner, "__dict__"), "update"), [], keywords)):
                if self.is_instance(owner):
                    yield from ((keyword.arg, keyword.value) for keyword in keywords if keyword.arg)

    def is_instance(self, node: ast.AST) -> bool:
        """Whether it is the receiver of one of the definition's methods."""
        variable = variable_of(node) if isinstance(node, ast.Name) else None
        if not variable or not variable.scope.owner or variable.scope.owner.node is not self.definition:
            return False
        return variable.bindings == [variable.scope.receiver]

    def arguments(self, site: Site) -> Arguments:
        """What one mention of the definition binds its parameters to."""
        if not self._builder:
            return {}
        given, keywords = _given(site)
        given = [site.value, *given] if isinstance(site, ast.Attribute) else given
        known = list(takewhile(lambda argument: not isinstance(argument, ast.Starred), given))
        listed = self._positional(self._builder)
        found: Arguments = dict(zip(listed, known, strict=False))
        if self._builder.args.vararg in self.new_parameters:
            found[self._builder.args.vararg] = ast.Tuple(given[len(listed) :], ast.Load())
        by_name = {parameter.arg: parameter for parameter in parameters(self._builder)}
        return found | {by_name[keyword.arg]: keyword.value for keyword in keywords if keyword.arg in by_name}

    def added_values(self, name: ast.AST) -> list[ast.expr]:
        """What new statements assign to this name's variable."""
        stores = (parent(binding) for binding in variable_of(name).bindings if binding in self._added)
        return [store.value for store in stores if isinstance(store, ast.Assign | ast.AnnAssign) and store.value]

    def origin(self, node: ast.expr, arguments: Arguments) -> ast.expr:
        """The expression from which new code takes this one's value; itself if no new code has a part in it."""
        seen = set()
        while node not in seen:
            seen.add(node)
            if isinstance(node, ast.Attribute) and self.is_instance(node.value):
                node = self._fields.get(scope_of(node).mangle(node.attr), node)
            elif isinstance(node, ast.Name) and len(bindings := variable_of(node).bindings) == 1:
                if bindings[0] in self.new_parameters:
                    return arguments.get(bindings[0], node)
                node = next(iter(self.added_values(node)), node)
        return node


def _initializer(definition: ast.AST) -> Def | None:
    methods = definition.body if isinstance(definition, ast.ClassDef) else []
    return next((each for each in reversed(methods) if isinstance(each, Def) and each.name == "__init__"), None)


def _given(site: Site) -> tuple[list[ast.expr], list[ast.keyword]]:
    """For `f(a)`, `partial(f, a)` and `Process(target=f, args=(a,))`."""
    above = parent(site)
    if call := call_of(site):
        return call.args, call.keywords
    if isinstance(above, ast.Call) and preset_by(above) is site:
        return above.args[1:], above.keywords
    if isinstance(above, ast.keyword) and above.arg in _ARGUMENTS_OF and isinstance(launch := parent(above), ast.Call):
        for keyword in launch.keywords:
            if keyword.arg == _ARGUMENTS_OF[above.arg] and isinstance(keyword.value, ast.Tuple | ast.List):
                return keyword.value.elts, []
    return [], []


def preset_by(call: ast.Call) -> ast.expr | None:
    """The `f` of `functools.partial(f, ...)`."""
    name, rest = (call.func.value, f".{call.func.attr}") if isinstance(call.func, ast.Attribute) else (call.func, "")
    bindings = variable_of(name).bindings if isinstance(name, ast.Name) else []
    paths = {imported(binding)[1] + rest if isinstance(binding, ast.alias) else "" for binding in bindings}
    return call.args[0] if paths == {"functools.partial"} and call.args else None
