"""A lambda that is assigned in a module or class gets that name as its own.

double = lambda x: 2 * x        def double(x):
                                    return 2 * x
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch
from spawnfix.fixes.function import bodies
from spawnfix.fixes.function.plan import DefInPlacePlan
from spawnfix.syntax.nodes import assigned_name, block_of, end_of, statement_of


def rewrite(plans: Sequence[DefInPlacePlan], patch: Patch) -> None:
    node, source = plans[0].culprit.node, patch.source
    statement, name = statement_of(node), assigned_name(node)
    assert isinstance(node, ast.Lambda) and name
    first, last = statement.lineno, end_of(statement)[0]
    indent = source.indent_at(first)
    around = (
        source.text[source.start(statement) : source.start(node)]
        + source.text[source.end(node) : source.line_start(last + 1)]
    )
    comments = re.findall(r"#[^\r\n]*", around)
    code = fragments.render(bodies.as_def(None, patch, node, name.id, [], indent), indent)
    patch.replace_lines(first, last, "".join(f"{indent}{comment}\n" for comment in comments) + code)

    block, gap = block_of(statement), 1 if indent else 2
    lead = source.lead_line(statement)
    if statement is not block[0] and not source.starts_cell(lead):
        _widen(patch, lead, gap)
    if statement is not block[-1]:
        following = source.lead_line(block[block.index(statement) + 1])
        if not source.starts_cell(following) and following - last <= gap:
            _widen(patch, following, gap)


def _widen(patch: Patch, line: int, gap: int) -> None:
    """Leaves `gap` blank lines above a line."""
    source = patch.source
    present = next(count for count in range(line) if not source.is_blank(line - 1 - count))
    if present < gap and not patch.name_of_shared(f"gap above {line}"):
        patch.shared[f"gap above {line}"] = "done"
        patch.insert(source.line_start(line), "\n" * (gap - present))
