"""Gives a class a name of its own.

class options:              class Options:
    ...                         ...
options = options()         options = Options()
"""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.hidden_class.plan import RenameClass
from spawnfix.fixes.shared.names import camel_case

_HEADER = re.compile(r"(class[\s\\]+)\w+")


def rewrite(plans: Sequence[RenameClass], patch: Patch) -> None:
    plan, node = plans[0], plans[0].culprit.node
    assert isinstance(node, ast.ClassDef)
    word = camel_case(node.name.lower() if node.name.isupper() else node.name)
    name = patch.new_name(*([word] if word != node.name else []), f"_{word}")
    header = _HEADER.match(patch.source.text, patch.source.start(node))
    assert header
    patch.splice(header.end(1), header.end(), name)
    for use in plan.uses:
        patch.replace(use, name)
