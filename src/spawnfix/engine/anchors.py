"""The code that a finding stands on: where it ends, and a name for it that does not depend on its line."""

from __future__ import annotations

import ast
import re

from spawnfix.syntax.nodes import Definition, ancestors, end_of, module_of, start_of

_HEAD = re.compile(r"(?:async\s+)?(?:def|class)\s+\w+")


def head(node: ast.AST) -> str:
    """`def name` or `class name`; else the node's source, as far as it lies on its first line."""
    module, (line, start), (last, end) = module_of(node), start_of(node), end_of(node)
    text = module.lines[line - 1][module.column(line, start) : module.column(line, end) if last == line else None]
    found = _HEAD.match(text) if isinstance(node, Definition) else None
    return found[0] if found else text.rstrip()


def anchor(node: ast.AST) -> str:
    """`Trainer.fit: lambda x: x * size`. Saved baselines hold these, so their form must not change."""
    names = [outer.name for outer in ancestors(node) if isinstance(outer, Definition)]
    return f"{'.'.join(reversed(names)) or '<module>'}: {' '.join(head(node).split())}"
