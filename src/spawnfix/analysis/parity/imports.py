"""Each spawned worker imports the program again. That must do nothing twice, and give the same values."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from pathlib import PureWindowsPath

from spawnfix.analysis.checks.repeated_work import is_skipped, prints
from spawnfix.analysis.effects.effects import Part, ReadWriteSet, overlap
from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.parity.calls import calls_in, is_installed, standard, touched
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.analysis.parity.values import LaterValues
from spawnfix.models.schema import Does, Effect, Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    ancestors,
    constant,
    defaults,
    guard_of,
    is_guard,
    is_store,
    module_of,
    parent,
    statement_of,
)

_HARMLESS = (
    *(Does.PURE, Does.CONSTANT, Does.READS, Does.SETS, Does.PROBES, Does.ENSURES, Does.SETUP),
    *(Does.LOGGING, Does.LOGS, Does.SEED, Does.DRAWS, Does.VARIES, Does.SHARED),
)
"""To do again. Whether their results are the same is another question."""
_HARMLESS_FOR_A_RESULT = (*_HARMLESS, Does.ONCE, Does.LOCAL)
_OVERWRITING = ("w", "wb", "wt", "w+", "w+b", "wb+")
"""Libraries that open files take the modes of `open`."""
_SKIPPED = "sets nothing that workers, which do not import this file, read"
_AGAIN = "does no harm when each worker runs it again, on import"


def doubts(sides: Sides, later: LaterValues) -> Iterator[Doubt]:
    effects = sides.effects
    for statement in sides.on_import:
        reached = dict(effects.execution.with_callees([statement]))
        importers = [*sides.inference.imports.importers(module_of(statement))]
        is_script = module_of(statement) in sides.parent.scripts
        if importers and not is_script and all(_is_done(sides, alias) for alias in importers):
            yield from _left_undone(sides, statement)
            continue
        is_script = is_script and not _is_only_imported(module_of(statement), importers)
        for call in calls_in(reached):
            is_output = is_script and prints(effects, call)
            is_repeated = not any(is_skipped(effects, node) for node in (call, reached[call]))
            is_undoing = effects.callees(call).does(Does.ENSURES) and later.files.may_remove_folder
            if (
                (is_output or is_undoing or not is_harmless(sides, call))
                and is_repeated
                and not _is_not_reached(sides, later, call)
            ):
                yield Doubt(call, _AGAIN)
            elif effects.callees(call).does(Does.SEED) and not sides.worker.nodes.keys().isdisjoint(importers):
                yield Doubt(call, "does no harm when a worker imports that file in the midst of its work")
        passed = (node for node, row in sides.effects.library.passed_functions(reached) if row.does is Does.WRITES)
        yield from (Doubt(node, _AGAIN) for node in passed if not is_skipped(effects, node))
        yield from _process_changes(sides, later, effects.touched_by(reached))
    for name in dict.fromkeys(_source_files(sides)):
        if writing := later.files.rewriting(name):
            yield Doubt(writing, f"leaves {name}, which workers import, as the parent has imported it")
    yield from _loaded_by_runner(sides)
    yield from _settings(sides, later)
    yield from _late_work(sides)
    for variable, makers in sides.sources.items():
        if cause := later.first_difference(makers, draws_alike=True):
            yield Doubt(cause, f"gives each worker, which makes `{variable.name}` anew, what it gave the parent")
    for function in (each.node for each in sides.worker.functions if sides.parent.is_on_import(each.node)):
        values = defaults(function).values() if isinstance(function, Def) else ()
        if cause := later.first_difference(sides.reached(values), draws_alike=True):
            yield Doubt(cause, "gives each worker, which evaluates that default anew, what it gave the parent")


def _source_files(sides: Sides) -> Iterator[str]:
    """The names of those from which workers take their variables, even if they are not there yet."""
    for variable in sides.sources:
        yield variable.scope.module.path.name
        for alias in (binding for binding in variable.bindings if isinstance(binding, ast.alias)):
            dotted = (alias.name, getattr(parent(alias), "module", None))
            yield from (name.rpartition(".")[2] + ".py" for name in dotted if name)


def _left_undone(sides: Sides, statement: ast.stmt) -> Iterator[Doubt]:
    inherited = sides.parent.reads.keys() - sides.reported_variables
    changed = (item for item in sides.effects.of(statement).changes.items() if item[0] in inherited)
    foreign = (change for variable, change in changed if variable.scope.module is not module_of(statement))
    return (Doubt(change.node, _SKIPPED) for change in foreign)


def _loaded_by_runner(sides: Sides) -> Iterator[Doubt]:
    """A worker imports a test's file only if it needs some of its code."""
    imports, tests = sides.inference.imports, sides.inference.program.conventions.test_files
    needed = {module for entry in sides.worker.entries for module in imports.loaded_by(entry.module)}
    for module in dict.fromkeys(map(module_of, sides.parent.launching)):
        statements = module.outer.statements if module.path.stem in tests and module not in needed else ()
        for statement in (item for item in statements if not isinstance(item, Definition) and not is_guard(item)):
            yield from _left_undone(sides, statement)
            if not sides.libraries.isdisjoint(_libraries_set(sides, sides.reached([statement]))):
                yield Doubt(statement, _SKIPPED)


def _settings(sides: Sides, later: LaterValues) -> Iterator[Doubt]:
    for statement in sides.on_import:
        nodes = [] if isinstance(statement, Definition) else sides.reached([statement])
        if not sides.libraries.isdisjoint(_libraries_set(sides, nodes)) and (cause := later.first_difference(nodes)):
            yield Doubt(cause, "gives each worker, which makes that setting anew, what it gave the parent")


def _late_work(sides: Sides) -> Iterator[Doubt]:
    """A worker imports a file before all else. The parent may have imported it after using or setting a library."""
    late = (makers for each, makers in sides.sources.items() if sides.parent.is_loaded_late(each.scope.module))
    calls = calls_in(node for makers in late for node in makers)
    own = [node for node in sides.in_parent if node not in calls] if calls else []
    changed = _libraries_set(sides, own) | {
        library_of(path)
        for call in calls_in(own)
        if sides.effects.callees(call).does(Does.DRAWS, Does.SEED)
        for path in sides.effects.callees(call).paths
    }
    for call in calls:
        callees = sides.effects.callees(call)
        is_affected = callees.does(Does.DRAWS) or any(standard(callees.paths))
        if is_affected and not changed.isdisjoint(map(library_of, callees.paths)):
            yield Doubt(call, "gives the same in a worker, which imports that file before all else")


def _libraries_set(sides: Sides, nodes: list[ast.AST]) -> set[str]:
    """Those in which these nodes make a setting on which results may depend."""
    effects = sides.effects
    settings = (each for each in map(effects.callees, calls_in(nodes)) if any(_is_felt(row) for row in each.rows))
    stores = (node for node in nodes if isinstance(node, ast.Attribute) and is_store(node) and effects.is_patch(node))
    kinds = (kind for store in stores for kind in effects.library.types(store.value))
    return set(map(library_of, (*kinds, *(path for each in settings for path in each.paths))))


def _is_felt(row: Effect) -> bool:
    return row.does is Does.SETUP and not row.is_cosmetic


def _is_done(sides: Sides, alias: ast.alias) -> bool:
    """Whether a file is imported to make files that are missing, which a worker finds made."""
    is_fallback = any(isinstance(above, ast.ExceptHandler) for above in ancestors(alias))
    return not is_fallback and not guard_of(alias) and is_skipped(sides.effects, alias)


def _is_only_imported(module: Module, importers: list[ast.alias]) -> bool:
    """It may make a loader on import, for the scripts that import it."""
    return bool(importers) and not any(map(is_guard, module.outer.statements))


def _is_not_reached(sides: Sides, later: LaterValues, call: ast.Call) -> bool:
    """Whether it is in a top-level branch that ends the program, and a worker's tests go as the parent's did."""
    branches = [above for above in ancestors(call) if isinstance(above, ast.stmt) and above is not statement_of(call)]
    if not all(isinstance(above, ast.If) for above in branches) or not sides.effects.is_on_way_out(call):
        return False
    tests = sides.reached(above.test for above in branches if isinstance(above, ast.If))
    variables = sides.effects.variables_read(tests)
    makers, is_known = sides.makers_of(variables).values(), sides.reported_variables.isdisjoint(variables)
    return is_known and not any(later.first_difference(nodes) for nodes in (tests, *makers))


def _process_changes(sides: Sides, later: LaterValues, code: ReadWriteSet) -> Iterator[Doubt]:
    """A worker starts with the parent's environment, arguments and folder, and then changes them once more."""
    for part, node in code.process_changes.items():
        if part[0] == "environment":
            theirs = [change for other, change in later.changed_parts.items() if overlap([part], [other])]
            if last_name(parent(node)) == "setdefault":  # It brings back what the parent has removed.
                differs = not all(isinstance(getattr(parent(each), "ctx", None), ast.Store) for each in theirs)
            else:
                differs = part in code.process_reads or bool(theirs)
            starts_program = any("anything" in touched(sides.effects.callees(call)) for call in sides.worker_calls)
            is_read = starts_program or overlap([part], sides.effects.touched_by(sides.worker.nodes).process_reads)
            if differs and is_read:
                yield Doubt(node, _AGAIN)
        elif part[0] == "argv" or overlap([part], later.changed_parts) or _moves_on(sides, part, node):
            yield Doubt(node, _AGAIN)


def _moves_on(sides: Sides, part: Part, change: ast.AST) -> bool:
    """Whether it is a change of folder that starts neither from the place of a file nor from the root."""
    if part[0] != "folder":
        return False
    nodes = sides.reached([change])
    nodes += [node for makers in sides.makers_of(sides.effects.variables_read(nodes)).values() for node in makers]
    texts = (text for text in map(constant, nodes) if isinstance(text, str))
    return "__file__" not in map(last_name, nodes) and not any(PureWindowsPath(text).root for text in texts)


def is_harmless(sides: Sides, call: ast.Call) -> bool:
    """Whether a process may make the call once more than the program meant to, what it prints aside.

    By convention, so may any call of an installed library that has no model: on import that is how it is set up.
    """
    callees = sides.effects.callees(call)
    if callees.does(Does.SHARED):  # Its result is handed over, or else nothing uses the worker's own.
        return True
    is_decorator = isinstance(statement_of(call), Definition) and not callees.rows  # as `@mock.patch(...)` is
    if "anything" in touched(callees) and not is_decorator:
        return False
    if is_installed(callees) and any(constant(node) in _OVERWRITING for node in arguments_of(call)):
        return False
    is_action = isinstance(parent(call), ast.Expr) and any(standard(callees.paths))
    rows = (
        row for row in (*callees.rows, *callees.possible) if row.of != "output" and row.changes != (Parameter("self"),)
    )
    return all(row.does in (_HARMLESS if is_action else _HARMLESS_FOR_A_RESULT) for row in rows)
