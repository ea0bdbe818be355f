"""Gives a decorated function the qualified name that leads to it. Pickle follows each dot in that name.

@in_process                     @in_process
def greet(name): ...            def greet(name): ...

                                greet.__wrapped__.__qualname__ += ".__wrapped__"
"""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.wrapped.plan import Requalify
from spawnfix.syntax.nodes import Def, scope_of


def rewrite(plans: Sequence[Requalify], patch: Patch) -> None:
    function, path = plans[0].culprit.node, plans[0].path
    assert isinstance(function, Def)
    gap = [""] * (2 if scope_of(function).kind == "module" else 1)
    comment = "# Tell pickle where the undecorated function is, so that a worker can find it."
    patch.insert_after(function, [*gap, comment, f"{function.name}{path}.__qualname__ += {patch.source.string(path)}"])
