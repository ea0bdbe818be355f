"""SF404: a setting of the interpreter or of a library, or a random seed, that only the parent makes."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.library import library_of
from spawnfix.analysis.effects.parent import Parent
from spawnfix.models.schema import Base, Does, Effect, Row
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import brief, is_special, module_of, parent, start_of, variable_of
from spawnfix.syntax.scopes import Scope


def parent_settings(sides: Parent) -> Iterator[Culprit]:
    if sides.launch.site.row.default_context and sides.worker.nodes:
        yield from _settings(sides)
        yield from _seeds(sides)
        yield from _made_by_framework(sides)


def _settings(sides: Parent) -> Iterator[Culprit]:
    related: dict[tuple[str, int], list[tuple[ast.Call, Effect]]] = {}
    # Each `x.update()` of a large program would have to be inferred, in case it is Matplotlib's.
    for call, row in sides.calls_doing(Does.SETUP, lambda path, row: _use(sides, library_of(path), row)):
        if row.of != "mode" or isinstance(parent(call), ast.Expr):  # In a `with` it ends with its block.
            related.setdefault(_subject(sides, sides.effects.callees(call).paths[0]), []).append((call, row))
    for (path, _), found in related.items():
        calls = [call for call, _ in found]  # A cosmetic one may undo another, so they are repeated together.
        felt = {call: row for call, row in found if not row.is_cosmetic}
        use = _use(sides, library_of(path), next(iter(felt.values()))) if felt else None
        if use and not any(call in sides.worker.nodes for call in calls):
            missed = list(filter(sides.sets_before_launch, calls))  # One that runs on import too may undo another.
            if not all(map(sides.runs_on_import, missed)):
                shown = next((call for call in missed if call in felt), missed[0])
                subject = f"{brief(shown.func)}()"
                culprit = Culprit(Code.PARENT_ONLY_SETTING, shown, subject, steps=sides.steps(*use), together=missed)
                if all(row.of == "backend" for row in felt.values()):
                    culprit.kind = Difference.MESSAGES
                yield culprit


def _subject(sides: Parent, path: str) -> tuple[str, int]:
    """The functions of a library that share a row may set the same thing, as two kinds of filter do."""
    rows = (row for row in sides.inference.catalog.rows(Effect, path) if not row.is_cosmetic)
    return next(((library_of(path), id(row)) for row in rows), (path, 0))


def _made_by_framework(sides: Parent) -> Iterator[Culprit]:
    """A set-up that the project never makes itself, and without which a worker cannot import one of its classes."""
    program = sides.inference.program
    for row in (row for row in program.catalog.all(Base) if row.needs):
        names = sorted(program.catalog.last_names([Row(row.needs)]))
        uses = (use for name in names for use in program.uses_of(name, sides.related))
        cls = next(_imported_subclasses(sides, row), None)
        if cls and not any(path in row.needs for use in uses for path in sides.inference.paths(use)):
            steps = sides.steps(cls.node, f"a worker defines `{cls.name}` here, on import")
            yield Culprit(Code.PARENT_ONLY_SETTING, sides.launch.site.call, f"{row.needs[0]}()", steps=steps)


def _imported_subclasses(sides: Parent, base: Base) -> Iterator[Scope]:
    inference = sides.inference
    loaded = [inference.imports.loaded_by(entry.module) for entry in sides.worker.entries]
    for name in inference.catalog.last_names([base]):
        for module in inference.program.mentioning(Mention.BASE.of(name)):
            if any(module in each for each in loaded) and not sides.is_loaded_late(module):
                yield from (cls for cls in module.classes() if {*base.call} & {*inference.classes.library_bases(cls)})


def _use(sides: Parent, library: str, row: Effect) -> tuple[ast.AST, str] | None:
    worker = sides.worker
    if row.of == "recursion":
        return (call, "a worker recurses here") if (call := worker.recursion) else None
    if row.of == "mode" and sides.launch.site.row.starts == "iteration":
        return None  # A loader's workers only fetch data.
    if row.of == "builtins" and (name := next(_unbound_names(sides), None)):
        return name, f"a worker looks for `{name.id}` among the builtins here"
    if used := next((name for name in (library, row.of) if name in worker.libraries), None):
        return worker.libraries[used], f"a worker uses {used} here"
    if library == "decimal" and worker.arithmetic:
        return worker.arithmetic, "a worker may compute with decimals here"
    for module in dict.fromkeys(function.module for function in worker.functions) if row.of == "imports" else ():
        for alias in module.outer.imports if module not in sides.scripts else ():
            if library in (library_of(getattr(value, "path", "")) for value in sides.inference.assigned(alias, None)):
                return alias, f"a worker imports from {library} here"
    return None


def _unbound_names(sides: Parent) -> Iterator[ast.Name]:
    for name in (node for node in sides.worker.nodes if isinstance(node, ast.Name) and variable_of(node).is_global):
        is_given = hasattr(builtins, name.id) or is_special(name.id) or module_of(name).star_imports
        if not (variable_of(name).bindings or is_given):
            yield name


def _seeds(sides: Parent) -> Iterator[Culprit]:
    for generator, draw in sides.inherited_draws.items():
        seeds = [
            call for call, row in sides.calls_doing(Does.SEED) if row.of == generator and (call.args or call.keywords)
        ]
        if missed := list(filter(sides.sets_before_launch, seeds)):
            last = max(missed, key=lambda call: (str(module_of(call).path), start_of(call)))
            steps = sides.steps(draw, "a worker draws random numbers here")
            subject = f"{brief(last.func)}()"
            yield Culprit(Code.PARENT_ONLY_SETTING, last, subject, steps=steps, kind=Difference.SEED)
