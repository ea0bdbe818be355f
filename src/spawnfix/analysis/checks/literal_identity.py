"""SF304: a worker compares with a literal by `is`, which an unpickled copy of that very literal fails."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import variable_of
from spawnfix.syntax.scopes import Variable


def literal_identity(sides: Parent, handed: Collection[Variable]) -> Iterator[Culprit]:
    """`handed` has the globals that would have to be pickled for the worker."""
    for node in sides.worker.nodes:
        if not isinstance(node, ast.Compare) or len(node.ops) > 1 or not isinstance(node.ops[0], ast.Is | ast.IsNot):
            continue
        sides_of_test = sorted([node.left, node.comparators[0]], key=_loses_identity)
        other, literal = sides_of_test
        if not isinstance(literal, ast.Constant) or not _loses_identity(literal) or isinstance(other, ast.Constant):
            continue
        variables = [variable_of(name) for name in evaluated([other]) if isinstance(name, ast.Name)]
        # A task's arguments are pickled under fork too.
        has_tasks = any(task.row.when == "always" for task in sides.launch.tasks)
        may_be_sent = not has_tasks and not all(variable.is_global for variable in variables)
        if may_be_sent or any(variable in handed for variable in variables):
            steps = sides.steps(node, "a worker runs this test")
            yield Culprit(Code.LITERAL_IDENTITY, node, repr(literal.value), steps=steps)


def _loses_identity(node: ast.expr) -> bool:
    """The interpreter has only one of each character, and of each small integer."""
    value = node.value if isinstance(node, ast.Constant) else None
    if isinstance(value, str | bytes):
        return len(value) > 1
    return isinstance(value, float) or (isinstance(value, int) and value > 256)
