"""Whether each global still means what it did, in the edited file and in any to which code was moved."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Hashable, Iterator, Sequence

from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, own_scope, parent, scope_of, statement_of
from spawnfix.syntax.scopes import Variable


def fault(old: Module, new: Module, created: Sequence[Module]) -> str | None:
    return next(_faults(old, new, created), None)


def _faults(old: Module, new: Module, created: Sequence[Module]) -> Iterator[str]:
    by_name = {module.path.stem: module for module in created}
    for now in _globals(new):
        was = old.global_variable(now.name)
        # A global that only other modules have set may get a setter.
        is_setter = all(scope_of(binding).kind == "function" for binding in now.bindings) and not hasattr(
            builtins, now.name
        )
        if was.loads and not was.bindings and now.bindings and not is_setter:
            yield f"`{now.name}` would hide the name that the file uses now"
        if now.loads and was.bindings and not now.bindings:
            yield f"`{now.name}` would be undefined"
        for alias in (binding for binding in now.bindings if isinstance(binding, ast.alias)):
            source = by_name.get((getattr(parent(alias), "module", None) or "").rpartition(".")[2])
            if source and was.bindings and not is_bound_alike(was, source.global_variable(alias.name)):
                yield f"`{now.name}` would not come back from {source.path.name}"
    for module in created:
        for now in _globals(module):
            was = old.global_variable(now.name)
            if now.loads and not is_bound_alike(was, now) and not _is_given(was, now, new):
                yield f"`{now.name}` would mean something else in {module.path.name}"


def _is_given(was: Variable, now: Variable, new: Module) -> bool:
    """Whether the edited file follows each binding of a global with `module.name = name`."""
    stores = new.attributes(now.name, Mention.SET_FROM_OUTSIDE)
    given = [(last_name(store.value), last_name(getattr(parent(store), "value", store))) for store in stores]
    return not now.bindings and 0 < len(was.bindings) == given.count((now.scope.module.path.stem, now.name))


def _globals(module: Module) -> list[Variable]:
    return list(own_scope(module.tree).variables.values())


def is_bound_alike(old: Variable, new: Variable) -> bool:
    if not old.bindings and not new.bindings and not hasattr(builtins, old.name):
        stars = ({imported(alias) for alias in variable.scope.module.star_imports} for variable in (old, new))
        return next(stars) == next(stars)
    return set(map(_signature, old.bindings)) == set(map(_signature, new.bindings))


def _signature(binding: ast.AST) -> Hashable:
    """Equal for a binding and its copy in another file. A definition's own code is compared elsewhere."""
    if isinstance(binding, ast.alias):
        return imported(binding)
    if isinstance(binding, Definition):
        return binding.name
    if isinstance(binding, ast.arg):
        return binding
    statement = statement_of(binding)
    return getattr(binding, "id", None), tuple(_tokens(statement))


def _tokens(statement: ast.stmt) -> Iterator[object]:
    """A moved script's `__name__` is written out, so the two count as one."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name | ast.Constant):
            word = node.id if isinstance(node, ast.Name) else repr(node.value)
            yield "__name__" if word == repr("__main__") else word
        elif not isinstance(node, ast.expr_context):
            yield type(node), getattr(node, "attr", None), getattr(node, "arg", None)


def imported(alias: ast.alias) -> tuple[int, str]:
    """What an import binds: how many levels up it starts, and the dotted name from there."""
    statement = parent(alias)
    if isinstance(statement, ast.ImportFrom):
        return statement.level, ".".join(filter(None, [statement.module, alias.name]))
    return 0, alias.name if alias.asname else alias.name.partition(".")[0]
