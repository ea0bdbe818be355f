"""Adds a `__getstate__` and a `__setstate__` that extend those of the base."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.added_state.plan import SendAddedState

_METHODS = """
def __getstate__(self):
\t# The base class passes on only its own attributes.
\treturn {super}().__getstate__(), {attributes}

def __setstate__(self, state):
\t{super}().__setstate__(state[0])
\t{attributes} = state[{rest}]"""


def rewrite(plans: Sequence[SendAddedState], patch: Patch) -> None:
    plan = plans[0]
    attributes = ", ".join(f"self.{name}" for name in plan.names)
    code = _METHODS.format(super=patch.builtin("super"), attributes=attributes, rest="1:" if plan.names[1:] else "1")
    patch.insert_after(plan.cls.body[-1], code.replace("\t", patch.source.indent).split("\n"))
