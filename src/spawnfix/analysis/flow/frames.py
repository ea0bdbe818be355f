"""Library calls that read their caller's variables, as Lightning's `save_hyperparameters` does."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.flow.objects import AbstractObject, UseKind
from spawnfix.analysis.inference.calls import argument_node
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.models.schema import Consumer
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import call_of, constant, scope_of, walk
from spawnfix.syntax.scopes import Variable


def add_frame_reads(obj: AbstractObject, inference: Inference) -> None:
    """Notes the calls that read a parameter which is the object or holds it."""
    holders = [obj]
    for holder in holders:
        holders += dict.fromkeys(edge.holder for edge in holder.holders if edge.holder not in holders)
        for variable in holder.variables:
            for call, row in _readers(variable, inference) if variable.scope.name == "__init__" else ():
                obj.use(UseKind(row.needs), call)


def _readers(variable: Variable, inference: Inference) -> Iterator[tuple[ast.Call, Consumer]]:
    """In its own `__init__`, or in that of a base, from where the library looks up the stack."""
    owner, first = variable.scope.owner, variable.bindings[0]
    if not owner or not isinstance(first, ast.arg) or first is variable.scope.receiver:
        return
    initializers = [inference.classes.method(cls, "__init__") for cls in inference.classes.lineage(owner)]
    for row in (row for row in inference.catalog.all(Consumer) if row.frame_except):
        assert row.frame_except
        for method in dict.fromkeys(filter(None, initializers)):
            names = inference.catalog.last_names([row])
            uses = (use for name in names for use in method.module.attributes(name, Mention.READ))
            for call in filter(None, (call_of(use) for use in uses if scope_of(use) is method)):
                left_out = argument_node(call, row.frame_except)
                if not left_out or variable.name not in map(constant, walk(left_out)):
                    yield call, row
