"""Replaces `args` with `argparse.Namespace(size=args.size)`."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.named_options.plan import NameOptions
from spawnfix.fixes.shared import options
from spawnfix.syntax.nodes import module_of


def rewrite(plans: Sequence[NameOptions], patch: Patch) -> None:
    for node, names in {node: names for plan in plans for node, names in plan.given.items()}.items():
        there = patch.elsewhere(module_of(node))
        there.replace(node, options.spelled(there.imported("argparse", "Namespace", node), node.id, names))
