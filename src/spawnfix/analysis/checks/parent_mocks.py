"""SF403: a launch under `mock.patch`, whose workers use what is patched."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.execution import is_rooted_at_global
from spawnfix.analysis.effects.mocks import patched_by
from spawnfix.analysis.effects.parent import Parent
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import Def, ancestors, is_store, module_of


def parent_mocks(sides: Parent) -> Iterator[Culprit]:
    blocks = dict.fromkeys(above for way in sides.launching for above in ancestors(way))
    for call in (call for block in blocks for call in _managers(block) if call not in sides.worker.nodes):
        if _is_launch_mocked(sides, call):
            continue
        owner, name = patched_by(sides.inference, call)
        for read in sides.worker.nodes if name else ():
            if last_name(read) == name and _owner_of(read) == owner:
                steps = sides.steps(read, f"`{name}` is read here, in a worker")
                yield Culprit(Code.PARENT_ONLY_PATCH, call, f"`{owner}.{name}`", steps=steps, kind=Difference.MOCKED)
                break


def _is_launch_mocked(sides: Parent, patch: ast.Call) -> bool:
    """Whether a patch beside this one replaces what would make the workers, so that none starts."""
    site = sides.launch.site
    maker = site.target.instance.cls.name if site.target.instance else last_name(site.call.func)
    return any(patched_by(sides.inference, call)[1] == maker for block in ancestors(patch) for call in _managers(block))


def _managers(block: ast.AST) -> Iterator[ast.Call]:
    """The calls that are in force while the block runs."""
    items = [item.context_expr for item in block.items] if isinstance(block, ast.With) else []
    return (node for node in (block.decorator_list if isinstance(block, Def) else items) if isinstance(node, ast.Call))


def _owner_of(read: ast.AST) -> str | None:
    if not isinstance(read, ast.Name | ast.Attribute) or is_store(read) or not is_rooted_at_global(read):
        return None
    return last_name(read.value) if isinstance(read, ast.Attribute) else module_of(read).path.stem
