"""Replaces `args` with `argparse.Namespace(size=args.size)`."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.named_options.plan import NameOptions
from spawnfix.syntax.nodes import module_of


def rewrite(plans: Sequence[NameOptions], patch: Patch) -> None:
    for node, names in {node: names for plan in plans for node, names in plan.given.items()}.items():
        there = patch.elsewhere(module_of(node))
        there.replace(node, namespace(there, node.id, names, node))


def namespace(patch: Patch, whole: str, names: Iterable[str], at: ast.AST) -> str:
    return f"{patch.imported('argparse', 'Namespace', at)}({', '.join(f'{name}={whole}.{name}' for name in names)})"
