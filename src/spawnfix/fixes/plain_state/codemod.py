"""Adds a `__getstate__` and a `__setstate__` that do what pickle does without them."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.plain_state.plan import PlainState

_METHODS = """
def __getstate__(self):
\treturn self.__dict__

def __setstate__(self, state):
\t# Without these hooks, pickle would ask `__getattr__` for them.
\tself.__dict__.update(state)"""


def rewrite(plans: Sequence[PlainState], patch: Patch) -> None:
    patch.insert_after(plans[0].cls.body[-1], _METHODS.replace("\t", patch.source.indent).split("\n"))
