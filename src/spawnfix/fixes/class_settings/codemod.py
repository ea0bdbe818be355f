"""Sets a class's computed attributes in a new `__init__`.

class Small(Config):                class Small(Config):
    DEPTH = 2                           DEPTH = 2
    WIDTH = size // 2
                                        def __init__(self):
                                            self.WIDTH = size // 2
                                            super().__init__()
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.class_settings.plan import SetOnInstance
from spawnfix.syntax.nodes import Def


def rewrite(plans: Sequence[SetOnInstance], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    node = plan.culprit.node
    assert isinstance(node, ast.ClassDef)
    margin, unit = source.indent_at(plan.settings[0].lineno), source.indent
    fields: list[str] = []
    settings: list[str] = []
    rest: list[str] = []
    line = source.lead_line(node.body[0])
    header = source.between(node.lineno, line - 1)
    for statement in node.body:
        lines = source.between(line, source.last_line(statement)).splitlines(keepends=True)
        if statement in plan.settings:
            place = statement.lineno - line
            lines[place] = f"{margin}self.{lines[place].lstrip()}"
            settings += (unit + each if each.strip() else "\n" for each in lines)
        else:
            (rest if rest or isinstance(statement, Def) else fields).extend(lines)
        line = source.last_line(statement) + 1
    initializer = f"{margin}def __init__(self):\n{_trimmed(settings)}"
    initializer += f"{margin}{unit}super().__init__()\n" * plan.calls_base
    body = "\n".join(filter(None, [_trimmed(fields), initializer, _trimmed(rest)]))
    patch.replace_lines(node.lineno, line - 1, header + body)


def _trimmed(lines: list[str]) -> str:
    """Without the blank lines above."""
    return "".join(lines[next((place for place, line in enumerate(lines) if line.strip()), len(lines)) :])
