"""Adds a `__reduce__` and a `__setstate__` that fill the object through the builtin's own method."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.refill.plan import KeepItems

_METHODS = """
def __reduce__(self):
\t# Left to itself, pickle would add the items again through `{method}`.
\treturn {copyreg}.__newobj__, (self.__class__,), ({items}, self.__dict__)

def __setstate__(self, state):
\titems, attributes = state
\t{base}.{fill}(self, items)
\tself.__dict__.update(attributes)"""


def rewrite(plans: Sequence[KeepItems], patch: Patch) -> None:
    plan = plans[0]
    base = patch.builtin("dict" if plan.is_dict else "list")
    code = _METHODS.format(
        method=getattr(plan.culprit.node, "name", ""),
        copyreg=patch.imported_module("copyreg", plan.cls),
        items=f"{base}({base}.items(self))" if plan.is_dict else f"{base}.copy(self)",
        base=base,
        fill="update" if plan.is_dict else "extend",
    )
    patch.insert_after(plan.cls.body[-1], code.replace("\t", patch.source.indent).split("\n"))
