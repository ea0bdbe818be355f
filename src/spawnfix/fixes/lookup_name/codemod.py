"""Gives a function the name that leads to it. Pickle follows each dot in a qualified name.

@in_process                     @in_process
def greet(name): ...            def greet(name): ...

                                greet.__wrapped__.__qualname__ += ".__wrapped__"

class Job:                      class Job:
    def __work(self): ...           def __work(self): ...

                                    __work.__name__ = "_Job__work"
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.lookup_name.plan import MangleName, Requalify
from spawnfix.syntax.nodes import Definition, scope_of


def requalify(plans: Sequence[Requalify], patch: Patch) -> None:
    function, path = plans[0].culprit.node, plans[0].path
    assert isinstance(function, Definition)
    gap = [""] * (2 if scope_of(function).kind == "module" else 1)
    kind = "class" if isinstance(function, ast.ClassDef) else "function"
    comment = f"# Tell pickle where the undecorated {kind} is, so that a worker can find it."
    patch.insert_after(function, [*gap, comment, f"{function.name}{path}.__qualname__ += {patch.source.string(path)}"])


def mangle(plans: Sequence[MangleName], patch: Patch) -> None:
    method = plans[0].method
    mangled = patch.source.string(scope_of(method).mangle(method.name))
    comment = "# Pickle looks a method up by its name, which for a private one must be mangled."
    patch.insert_after(method, ["", comment, f"{method.name}.__name__ = {mangled}"])
