"""Whether a wrapper takes the qualified name of the function that it wraps, and so is pickled by that name."""

from __future__ import annotations

import ast

from spawnfix.analysis.inference.calls import parameters_taking, slot_of
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import LibraryTarget, Target
from spawnfix.syntax.nodes import Definition, decorations, is_store, parent, variable_of
from spawnfix.syntax.scopes import Variable

_RENAMING = ("functools.update_wrapper", "functools.wraps()", "six.wraps()")


def takes_name_of_wrapped(inference: Inference, function: ast.AST) -> bool:
    """By `functools.wraps`, by an assignment to `__qualname__`, or through a helper that does either."""
    if not isinstance(function, Definition):
        return False
    names: list[Variable] = [variable_of(function)]

    def renames(call: ast.Call, slot: int | str | None) -> bool:
        for callee in inference.calls.callees(call):
            if isinstance(callee, LibraryTarget) and callee.callee.path in _RENAMING and slot in (0, "wrapper"):
                return True
            takers = parameters_taking(callee, slot) if isinstance(callee, Target) else []
            names.extend(variable for variable in map(variable_of, takers) if variable not in names)
        return False

    if any(renames(call, 0) for call in decorations(function)):
        return True
    for load in (load for name in names for load in name.loads):
        above = parent(load)
        if isinstance(above, ast.Attribute) and above.attr == "__qualname__" and is_store(above):
            return True
        if (passed := slot_of(load)) and renames(*passed):
            return True
    return False
