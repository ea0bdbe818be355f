"""SF204: top-level work outside a script's main guard, which each spawned worker does again."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from itertools import takewhile
from pathlib import PureWindowsPath

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.models.schema import Does, Parameter
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.captures import workers_skip
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    brief,
    constant,
    given_to,
    guard_of,
    is_guard,
    module_of,
    parent,
    scope_of,
    statement_of,
    top_statement,
    value_of,
)

_WORKING_FOLDER = {"os.getcwd", "pathlib.Path.cwd"}
_TELL_WORKERS_APART = {"multiprocessing.current_process", "multiprocessing.parent_process"}


def repeated_work(sides: Parent) -> Iterator[Culprit]:
    tops = [way for way in sides.launching if scope_of(way).enclosing_function.kind == "module"]
    direct = {way for point in sides.starting for way in sides.graph.callers_of(point)}
    unguarded = {module_of(way) for way in tops if not guard_of(way) and way in direct}
    for script in dict.fromkeys(map(module_of, tops)):
        if (
            script in unguarded
            or workers_skip(script)
            or script.path.stem in sides.inference.program.conventions.test_files
        ):
            continue
        for statement in script.outer.statements:
            if not is_guard(statement):
                yield from _first_work(sides, statement)


def _first_work(sides: Parent, statement: ast.stmt) -> Iterator[Culprit]:
    effects = sides.effects
    # A guard within a function leaves the rest of the way to the launch for each worker to run.
    is_on_way = not isinstance(statement, Definition) and statement in map(top_statement, sides.launching)
    homes = {scope_of(way).enclosing_function for way in sides.launching if is_on_way}
    called = statement.value if isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Call) else None
    helpers = (each.function for each in (effects.callees(called).targets if called else ()))
    homes |= {each for each in helpers if each.module is module_of(statement) and not each.returns}
    for node, origin in effects.execution.with_callees([statement]):
        kind = _kind(sides, node) if isinstance(node, ast.Call) else None
        is_outermost = node is origin or scope_of(node).enclosing_function in homes
        if not kind and (
            (is_outermost and prints(effects, node)) or _takes_input(sides, node) or _moves_on(sides, node)
        ):
            kind = Difference.WRITES_AGAIN
        if kind and not is_skipped(effects, node) and not is_skipped(effects, origin):
            steps = sides.steps(node, "each of them runs this line again")
            yield Culprit(Code.REPEATED_WORK, origin, brief(origin), steps=steps, kind=kind)
            return


def _kind(sides: Parent, call: ast.Call) -> Difference | None:
    effects = sides.effects
    callees = effects.callees(call)
    if sides.makes_draws_alike(call):
        return Difference.SEED
    if callees.does(Does.WRITES) or _appends(sides, call):
        return Difference.WRITES_AGAIN
    if callees.does(Does.ENSURES):
        is_tolerant = any(effects.library.arguments(call, [Parameter("exist_ok", 2)]))
        return (
            None
            if is_tolerant or any(isinstance(above, ast.Try) for above in ancestors(call))
            else Difference.COSTS_AGAIN
        )
    return Difference.COSTS_AGAIN if callees.does(Does.COSTLY) else None


def _takes_input(sides: Parent, node: ast.AST) -> bool:
    """Whether it reads the standard input, which the parent has used up or still needs."""
    if isinstance(node, ast.Call):
        callees = sides.effects.callees(node)
        opens_descriptor = callees.paths == ["builtins.open"] and [*map(constant, given_to(node)[:1])] == [0]
        return opens_descriptor or any(row.of == "input" for row in callees.rows)
    above = parent(node) if last_name(node) in ("stdin", "buffer") else None
    is_looped = isinstance(above, ast.For | ast.comprehension) and above.iter is node
    is_read = isinstance(above, ast.Call) and node in above.args and not sides.effects.callees(above).targets
    return (is_looped or is_read) and sides.inference.paths(node) in (["sys.stdin"], ["sys.stdin.buffer"])


def _moves_on(sides: Parent, node: ast.AST) -> bool:
    """A worker starts with the folder and the arguments that the parent has left, and would change them once more."""
    if not isinstance(node, ast.Call | ast.Attribute | ast.Name):
        return False
    parts = {part for part, _ in sides.effects.touched_by([node]).process_changes}
    if "argv" in parts:
        statement, above = statement_of(node), parent(node)
        is_cut = any(
            isinstance(part, ast.Slice) and part.lower for part in evaluated(filter(None, [value_of(statement)]))
        )
        index = getattr(above, "slice", None)
        is_deleted = isinstance(statement, ast.Delete) and not (isinstance(index, ast.Slice) and not index.upper)
        return is_cut or is_deleted or last_name(above) in ("pop", "remove")
    if "folder" not in parts or not isinstance(node, ast.Call) or not isinstance(parent(node), ast.Expr):
        return False
    others = (other for part, other in sides.process_changes if part[0] == "folder" and other is not node)
    is_sure = not any(isinstance(above, ast.If | ast.Try) for above in ancestors(node))
    return (
        is_sure and not any(map(sides.runs_on_import, others)) and any(_is_step(sides, each) for each in given_to(node))
    )


def _is_step(sides: Parent, path: ast.expr) -> bool:
    """Whether it is shown to lead from the working folder to another."""
    texts = [getattr(value, "value", None) for value in sides.inference.values(path)]
    if all(isinstance(text, str) for text in texts):
        return all(not (each := PureWindowsPath(str(text))).anchor and each.parts for text in texts)
    calls = [node for node in evaluated([path]) if isinstance(node, ast.Call)]
    starts = [call for call in calls if not _WORKING_FOLDER.isdisjoint(sides.inference.calls.paths(call))]
    words = set(map(last_name, evaluated([path])))
    leads_on = any(map(constant, evaluated([path]))) or not words.isdisjoint(("dirname", "parent", "pardir"))
    return (bool(starts) and leads_on and "__file__" not in words) or sides.inference.paths(path) == ["os.pardir"]


def prints(effects: Effects, call: ast.AST) -> bool:
    """Whether it writes to the standard output in any case. Under a condition that is a warning, as a log record is."""
    rows = effects.callees(call).rows if isinstance(call, ast.Call) else []
    is_output = any(row.of == "output" and row.does is not Does.SETUP for row in rows)
    return is_output and not any(isinstance(above, ast.If | ast.Try) for above in ancestors(call))


def _appends(sides: Parent, call: ast.Call) -> bool:
    """`with open(path, "a")`. To open a file for appending is harmless, but a block does so only to write."""
    rows = sides.effects.callees(call).rows
    return isinstance(parent(call), ast.withitem) and any(row.of == "appends" for row in rows)


def is_skipped(effects: Effects, node: ast.AST) -> bool:
    """Whether a worker finds the work done, as after `if not os.path.exists(path):`, or knows that it is a worker."""
    if guard_of(node):
        return True
    for above in ancestors(node):
        if isinstance(above, ast.ExceptHandler):  # A worker does come here if it fails to make what the parent has.
            tried = (call for call in evaluated(getattr(parent(above), "body", ())) if isinstance(call, ast.Call))
            return not any(effects.callees(call).does(Does.ENSURES) for call in tried)
        if not isinstance(above, ast.If):
            continue
        tests = {call: effects.callees(call) for call in evaluated([above.test]) if isinstance(call, ast.Call)}
        if any(_TELL_WORKERS_APART.intersection(callees.paths) for callees in tests.values()):
            return True
        is_in_body = node in evaluated(above.body)
        if any(callees.does(Does.PROBES) and _is_negated(call) == is_in_body for call, callees in tests.items()):
            return True
    return False


def _is_negated(probe: ast.Call) -> bool:
    """By `not`, or by `== False` and the like, within its own part of a test."""
    count = 0
    for above in takewhile(lambda node: isinstance(node, ast.expr), ancestors(probe)):
        if isinstance(above, ast.Compare):
            count += isinstance(above.ops[0], ast.Eq | ast.Is) != (constant(above.comparators[0]) is True)
        count += isinstance(above, ast.UnaryOp) and isinstance(above.op, ast.Not)
    return count % 2 == 1
