"""Sorts the outer names of a function or class by what has to happen to each when it moves to module level."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from spawnfix.analysis.queries import Queries
from spawnfix.editing.declined import Declined
from spawnfix.syntax.captures import closures_between, inner_names, named_in_text, outer_variables
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    Function,
    ancestors,
    assigned_name,
    call_of,
    guard_of,
    is_guard,
    is_store,
    module_of,
    own_scope,
    parent,
    scope_of,
    start_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope, Variable

Mentions = dict[Variable, list[ast.AST]]

_FRAME_READERS = {
    **dict.fromkeys(("builtins.locals", "builtins.vars", "builtins.dir", "inspect.currentframe"), 0),
    **dict.fromkeys(("builtins.eval", "builtins.exec", "sys._getframe", "inspect.stack"), 1),
}
"""Each with the most arguments with which it still reads its caller's frame."""


@dataclass
class Closure:
    members: list[ast.AST]
    """One construct, or functions that call each other."""
    captures: Mentions = field(default_factory=dict)
    """Copied."""
    imports: Mentions = field(default_factory=dict)
    """Imported again."""
    helpers: Mentions = field(default_factory=dict)
    """Local functions and classes, which move first."""
    own: Mentions = field(default_factory=dict)
    """The members' own names."""

    def add(self, variable: Variable, mentions: Iterable[ast.AST], leaves_globals: bool = False) -> None:
        bindings = variable.bindings
        if variable.scope.kind == "type parameters":
            raise Declined(f"it uses the type parameter `{variable.name}`", "move it to module level by hand")
        if variable in map(name_variable, self.members):
            kind = self.own
        elif is_imported(variable):
            mentions, kind = list(mentions), self.imports
            _check_has_run(variable, mentions[0])
        elif len(bindings) == 1 and isinstance(bindings[0], Definition) and scope_of(bindings[0]) is variable.scope:
            kind = self.helpers
        elif variable.is_global and leaves_globals:
            return
        else:
            kind = self.captures
        kind.setdefault(variable, []).extend(mentions)

    def sort(self) -> None:
        """Puts the captures in the order in which the code around them introduces them."""
        self.captures = dict(
            sorted(self.captures.items(), key=lambda item: min(map(start_of, item[0].bindings), default=(0, 0)))
        )


def _check_has_run(imported: Variable, mention: ast.AST) -> None:
    """Moved code repeats the import, whatever stood around it."""
    statement = statement_of(imported.bindings[0])
    if parent(statement) is imported.scope.node or is_guard(parent(statement)):
        return
    place = next(node for node in (mention, *ancestors(mention)) if scope_of(node).enclosing_function is imported.scope)
    if not graph_of(imported.scope).is_bound(imported, place):
        reason = f"the import of `{imported.name}` on {cite(statement)} may fail or be passed by"
        raise Declined(reason, "move that import, with what stands around it, to the top of the file")


def check_imports(queries: Queries, closure: Closure) -> None:
    """Moved code imports at another time than the code around it did."""
    for variable in closure.imports:
        alias = variable.bindings[0]
        if isinstance(alias, ast.alias) and queries.effects.may_give_another(alias):
            reason = f"the import of `{variable.name}` on {cite(alias)} may give another value at another time"
            raise Declined(reason, f"assign `{variable.name}` to a new variable, and use that; then run spawnfix again")


def is_imported(variable: Variable) -> bool:
    return len(variable.bindings) == 1 and isinstance(variable.bindings[0], ast.alias)


def name_variable(node: ast.AST) -> Variable | None:
    """The variable that a definition binds, or that a lambda or call is assigned to."""
    named = node if isinstance(node, Definition) else assigned_name(node)
    return variable_of(named) if named else None


def taken_along(node: ast.AST) -> Mentions:
    """The outer variables that a worker would not find if the body stood at module level."""
    found: Mentions = {}
    for variable, mentions in outer_variables(node).items():
        is_own_global = variable.is_global and variable is name_variable(node) and scope_of(node).kind != "module"
        if not variable.is_global or is_own_global:
            found[variable] = mentions
        elif isinstance(node, ast.ClassDef):
            if guard_of(node) and any(guard_of(binding) for binding in variable.bindings):
                found[variable] = mentions
        elif closures_between(mentions[0], variable) and not any(map(is_store, mentions)):
            found[variable] = mentions
    return found


def of_function(node: Function, leaves_globals: bool) -> Closure:
    closure = Closure(sorted({node, *(other for other in _reachable(node) if node in _reachable(other))}, key=start_of))
    for member in closure.members:
        for variable, mentions in taken_along(member).items():
            closure.add(variable, mentions, leaves_globals)
    closure.sort()
    return closure


def _reachable(node: ast.AST) -> set[ast.AST]:
    """The defs of the same scope that a def mentions, directly or not."""
    found: set[ast.AST] = set()
    pending = [node] if isinstance(node, Def) else []
    while pending:
        for variable in taken_along(pending.pop()):
            other = variable.bindings[0] if len(variable.bindings) == 1 else None
            if isinstance(other, Def) and scope_of(other) is scope_of(node) and other not in found:
                found.add(other)
                pending.append(other)
    return found


def enclosing_class(node: ast.AST) -> Scope | None:
    return next((scope for scope in scope_of(node).chain() if scope.kind == "class"), None)


def class_cell_uses(function: ast.AST) -> Iterator[ast.Name]:
    """Each `__class__` and bare `super()` that means the class around this function."""
    outer = enclosing_class(function)
    for name in inner_names(function) if outer else ():
        if isinstance(name, ast.Name) and not variable_of(name).bindings and enclosing_class(name) is outer:
            call = call_of(name)
            if name.id == "__class__" or (name.id == "super" and call and not call.args):
                yield name


def frame_reader(queries: Queries, node: ast.AST) -> ast.Call | None:
    """A call in this function's own code that sees its variables by name, or leads to code that may."""
    related = queries.imports.related(module_of(node))
    may_be_asked = not related.isdisjoint(queries.mentioning(Mention.READ.of("f_locals")))
    for call in own_calls(node):
        named = map(scope_of(call).resolve, named_in_text(call))
        if any(not variable.is_global and variable in outer_variables(node) for variable in named):
            return call
        if any(len(call.args) <= _FRAME_READERS.get(path, -1) for path in queries.called_paths(call)):
            return call
        reached = queries.effects.execution.from_nodes([call]) if may_be_asked else ()
        if any(getattr(each, "attr", "") == "f_locals" for each, _ in reached):
            return call
    return None


def own_calls(function: ast.AST) -> Iterator[ast.Call]:
    """Those that run in its own frame, or in a comprehension's."""
    frame = own_scope(function).enclosing_function
    for node in walk(function):
        if isinstance(node, ast.Call) and hasattr(node, "_scope") and scope_of(node).enclosing_function is frame:
            yield node


def cite(node: ast.AST, beside: ast.AST | None = None) -> str:
    """`line 7`, or `line 7 of data.py` if that is not the file of `beside`."""
    module = module_of(node)
    return (
        f"{module.cite(node)} of {module.path.name}"
        if beside and module_of(beside) is not module
        else module.cite(node)
    )
