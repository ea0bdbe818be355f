"""Values that a spawned worker makes for itself as it imports, and that then differ from the parent's."""

from __future__ import annotations

import ast

from spawnfix.analysis.effects.effects import overlap
from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.parent import Parent
from spawnfix.models.schema import Does
from spawnfix.syntax.nodes import module_of, parent, scope_of, statement_of
from spawnfix.syntax.scopes import Variable

_GENERATORS = ("numpy.random.default_rng()", "numpy.random.RandomState()")
"""An unseeded generator promises no numbers, so a worker's own is as good as the parent's."""
MEASURES = ("shape", "dtype", "ndim", "size")
"""An array's attributes that tell nothing of its contents."""


def made_anew(sides: Parent, variable: Variable) -> ast.AST | None:
    """The binding, on import, of something that differs in each process, or that is made from such a thing."""
    pending: list[tuple[Variable, ast.AST | None]] = [(variable, None)]
    seen = {variable}
    for source, first in pending:
        for binding, value in _assignments(sides, source):
            if _differs(sides, value):
                return first or binding
            for other, reads in sides.effects.variables_read(evaluated([value])).items():
                if other not in seen and not all(_only_measures(sides, read) for read in reads):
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


def _only_measures(sides: Parent, read: ast.AST) -> bool:
    above = parent(read)
    if isinstance(above, ast.Call):
        return sides.inference.paths(above.func) == ["builtins.len"]
    return isinstance(above, ast.Attribute) and above.attr in MEASURES


def _differs(sides: Parent, value: ast.expr) -> bool:
    if statement_of(value) in sides.sharing_on_import:
        return True
    rows = [
        row for node in evaluated([value]) if isinstance(node, ast.Call) for row in sides.effects.callees(node).rows
    ]
    if _reads_changed_process(sides, value) or (any(row.of == "listing" for row in rows) and _writes_first(sides)):
        return True
    is_unseeded = any(row.does is Does.DRAWS and not sides.is_seeded_on_import(row.of) for row in rows)
    varies = any(row.does is Does.VARIES for row in rows) and sides.effects.library.types(value).isdisjoint(_GENERATORS)
    return (is_unseeded or varies) and _is_beside_script(sides, value)


def _reads_changed_process(sides: Parent, value: ast.expr) -> bool:
    """As `os.environ.get("MODE")` does, if the parent then sets that. A worker imports after the change."""
    if not (reads := sides.effects.process_of(value).process_reads):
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
