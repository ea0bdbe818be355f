"""Whether a launch's `**` arguments may already fill a parameter that the hand-over needs."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import Container, Queries, Site, Unknown, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.iterables import READING_METHODS
from spawnfix.fixes.shared.outsiders import is_offered
from spawnfix.syntax.nodes import Def, brief, call_of, constant, is_store, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

_ADDING_NO_KEY = (*READING_METHODS, "pop", "popitem", "clear")


def assumption(queries: Queries, site: Site, remedy: str) -> str:
    """Empty if the parameters are shown to be free. Raises Declined if one is taken, or is likely to be."""
    row, call = site.row, site.call
    needed = [slot for slot in (*row.initializer, row.worker_init) if slot and not site.argument(slot)]
    is_spread = any(keyword.arg is None for keyword in call.keywords)
    is_taken = any(not isinstance(value, Unknown) for slot in needed for value in queries.given(call, slot))
    if is_taken or any(isinstance(node, ast.Starred) for node in call.args) or (is_spread and row.starts == "start"):
        reason = f"the `*` or `**` arguments of {brief(call.func)}(...) may hold a function for the worker already"
        raise Declined(reason, remedy)
    with queries.gaps() as gaps:
        keys = set(_Keys(queries).of_keywords(call)) if is_spread else set()
    name = next((slot.name for slot in needed if gaps or keys & {slot.name, None}), None)
    return f"the `**` arguments of {brief(call.func)}(...) never hold `{name}`" if name else ""


class _Keys:
    """Lists the keys that a dict may get. None stands for any."""

    def __init__(self, queries: Queries) -> None:
        self._queries = queries
        self._seen: set[ast.AST] = set()

    def of_keywords(self, call: ast.Call) -> Iterator[object]:
        for keyword in call.keywords:
            yield from [keyword.arg] if keyword.arg else self._of(keyword.value)

    def _of(self, mapping: ast.expr) -> Iterator[object]:
        for value in self._queries.values(mapping):
            if not isinstance(value, Container):
                yield None
            elif value.node not in self._seen:
                self._seen.add(value.node)
                yield from self._at_first(value.node)
                obj = self._queries.result_of(value.node)
                yield from [None] if obj.used(UseKind.UNKNOWN, UseKind.UNMODELLED) else []
                for use, _ in obj.seen:
                    yield from self._added(use)

    def _at_first(self, made: ast.AST) -> Iterator[object]:
        if isinstance(made, ast.Dict):
            for key, value in zip(made.keys, made.values, strict=True):
                yield from [constant(key)] if key else self._of(value)
        elif isinstance(made, ast.Call) and self._queries.called_paths(made) == ["builtins.dict"]:
            yield from self._of_arguments(made)
        else:
            yield from self._from_callers(scope_of(made)) if isinstance(made, ast.arg) else [None]

    def _of_arguments(self, call: ast.Call) -> Iterator[object]:
        yield from (key for node in call.args for key in self._of(node))
        yield from self.of_keywords(call)

    def _from_callers(self, function: Scope) -> Iterator[object]:
        """For `**kwargs`. A method, or a function that a package offers, may have callers out of sight."""
        node, queries = function.node, self._queries
        is_plain = isinstance(node, Def) and not (function.owner or node.decorator_list or is_offered(queries, node))
        for call in map(call_of, queries.loads(variable_of(node))) if is_plain else [None]:
            yield from self.of_keywords(call) if call else [None]

    def _added(self, use: ast.AST) -> Iterator[object]:
        above = parent(use)
        if isinstance(above, ast.Subscript) and is_store(above):
            yield constant(above.slice)
        elif isinstance(above, ast.AugAssign):
            yield from self._of(above.value)
        elif isinstance(above, ast.Attribute) and above.attr not in _ADDING_NO_KEY:
            call = call_of(above)
            if call and above.attr == "update":
                yield from self._of_arguments(call)
            else:
                yield constant(call.args[0]) if call and call.args and above.attr == "setdefault" else None
        elif isinstance(above, ast.Call) and not self._only_reads(above, use):
            yield None

    def _only_reads(self, call: ast.Call, argument: ast.AST) -> bool:
        """What the project's own functions do with it is among its uses."""
        library = self._queries.effects.library
        return not library.callees(call).unmodelled and argument not in library.changed_arguments(call)
