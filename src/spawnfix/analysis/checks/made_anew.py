"""Values that a spawned worker makes for itself as it imports, and that then differ from the parent's."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.effects import overlap
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.models.schema import Does, Effect
from spawnfix.syntax.nodes import module_of, parent, results_of, scope_of, statement_of
from spawnfix.syntax.scopes import Variable

GENERATORS = ("numpy.random.default_rng()", "numpy.random.RandomState()", "random.Random()")
"""An unseeded generator promises no numbers, so a worker's own is as good as the parent's."""
MEASURES = ("shape", "dtype", "ndim", "size")
"""An array's attributes that tell nothing of its contents."""


def made_anew(sides: Parent, variable: Variable) -> ast.AST | None:
    """The binding, on import, of something that differs in each process, or that is made from such a thing."""
    pending: list[tuple[Variable, ast.AST | None]] = [(variable, None)]
    seen = {variable}
    for source, first in pending:
        for binding, value in (*_assignments(sides, source), *_fillings(sides, source)):
            if _differs(sides, value):
                return first or binding
            for other, reads in sides.effects.variables_read(evaluated([value])).items():
                is_measured = all(_only_measures(sides, read) for read in reads) and _has_fixed_size(sides, other)
                if other not in seen and not is_measured:
                    seen.add(other)
                    pending.append((other, first or binding))
    return None


def _assignments(sides: Parent, variable: Variable) -> list[tuple[ast.AST, ast.expr]]:
    found = []
    for binding in variable.bindings if variable.scope.kind != "function" else ():
        statement = statement_of(binding)
        is_own = scope_of(binding) is variable.scope
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value and is_own:
            found += [(binding, statement.value)] if sides.is_on_import(binding) else []
    return found


def _fillings(sides: Parent, variable: Variable) -> list[tuple[ast.AST, ast.expr]]:
    """The calls and assignments that put something into it on import, each with the variable's own binding."""
    assigned = _assignments(sides, variable)
    changes = (
        item.node for item in sides.effects.changes_of(variable) if assigned and item.is_shown and not item.rebinds
    )
    ways = (statement_of(way) for change in changes for way in sides.ways_to(change) if sides.is_on_import(way))
    return [
        (assigned[0][0], way.value)
        for way in ways
        if isinstance(way, ast.Assign | ast.AnnAssign | ast.Expr) and way.value
    ]


def _has_fixed_size(sides: Parent, variable: Variable) -> bool:
    def is_sized(value: ast.expr) -> bool:
        rows = sides.effects.callees(value).rows if isinstance(value, ast.Call) else []
        is_array = any(row.does in (Does.DRAWS, Does.SHARED) or row.arrives or row.gives == "part" for row in rows)
        return is_array or isinstance(value, ast.List | ast.Tuple)

    return all(is_sized(value) for _, value in _assignments(sides, variable))


def _only_measures(sides: Parent, read: ast.AST) -> bool:
    above = parent(read)
    if isinstance(above, ast.Call):
        return sides.inference.paths(above.func) == ["builtins.len"]
    return isinstance(above, ast.Attribute) and above.attr in MEASURES


def _differs(sides: Parent, value: ast.expr) -> bool:
    if statement_of(value) in sides.sharing_on_import:
        return True
    rows = list(_rows(sides, value))
    if _reads_changed_process(sides, value) or (any(row.of == "listing" for row in rows) and _writes_first(sides)):
        return True
    if any(_takes_order_of_set(sides, node) for node in evaluated([value]) if isinstance(node, ast.expr)):
        return True
    is_unseeded = any(row.does is Does.DRAWS and not sides.is_seeded_on_import(row.of) for row in rows)
    varies = any(row.does is Does.VARIES for row in rows) and sides.effects.library.types(value).isdisjoint(GENERATORS)
    return (is_unseeded or varies) and _is_beside_script(sides, value)


def _rows(sides: Parent, value: ast.expr) -> Iterator[Effect]:
    """The rows of its own calls, of the calls whose results its functions return, and of deeper draws."""
    own = set(evaluated([value]))
    with sides.inference.ledger.collecting():  # The proof accounts for what is missed here.
        calls = [node for node, _ in sides.effects.execution.with_callees([value]) if isinstance(node, ast.Call)]
        rows = [(call, row) for call in calls for row in sides.effects.callees(call).rows]
    functions = (each.function for call in calls if call in own for each in sides.effects.callees(call).targets)
    results = {node for function in functions for node in evaluated(results_of(function))}
    for call, row in rows:
        # A network draws its first weights, which are mostly replaced by loaded ones.
        if call in own or call in results or (row.does is Does.DRAWS and row.of != "torch"):
            yield row


def _takes_order_of_set(sides: Parent, node: ast.expr) -> bool:
    """As `list(set(names))` does. Each interpreter hashes text in its own way, but numbers alike."""
    taker, effects = parent(node), sides.effects
    is_listed = isinstance(taker, ast.comprehension) and isinstance(parent(taker), ast.ListComp)
    if not (is_listed or isinstance(taker, ast.Call | ast.Starred)) or not effects.shows_order(node):
        return False
    is_sorted = isinstance(taker, ast.Call) and any(row.unordered for row in effects.callees(taker).rows)
    return not is_sorted and not effects.library.holds_numbers(node)


def _reads_changed_process(sides: Parent, value: ast.expr) -> bool:
    """As `os.environ.get("MODE")` does, if the parent then sets that. A worker imports after the change."""
    touched = sides.effects.process_of(value)
    if not (reads := [part for part in touched.process_reads if not touched.is_moot(part)]):
        return False
    return any(overlap([part], reads) and sides.sets_before_launch(node) for part, node in sides.process_changes)


def _writes_first(sides: Parent) -> bool:
    """Whether the parent writes a file, which a worker then sees as it lists a folder."""
    own = (node for node in sides.own_nodes() if isinstance(node, ast.Call))
    return any(sides.effects.callees(call).does(Does.WRITES) and sides.sets_before_launch(call) for call in own)


def _is_beside_script(sides: Parent, node: ast.AST) -> bool:
    """Whether its file is a script, or one that a script imports itself. Deeper ones stamp each process."""
    users = map(module_of, sides.inference.imports.importers(module_of(node)))
    return any(module in sides.scripts for module in (module_of(node), *users))
