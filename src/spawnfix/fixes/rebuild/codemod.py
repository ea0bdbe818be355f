"""Adds hooks that make and fill the object through its standard base."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.analysis.queries import ARRAY
from spawnfix.editing.patch import Patch
from spawnfix.fixes.rebuild.plan import CONTENTS, FIXED_CONTENTS, FillSlots, Rebuild

_MAKES = """
def __reduce__(self):
\t# Left to itself, pickle would {harm}.
\treturn {base}.__new__, (self.__class__,{contents}){attributes}"""
_FILLS = """
def __reduce__(self):
\t# Left to itself, pickle would {harm}.
\treturn {copyreg}.__newobj__, (self.__class__,), ({contents}, self.__dict__)

def __setstate__(self, state):
\t{name}, attributes = state
\t{fill}
\tself.__dict__.update(attributes)"""
_EXTENDS = """
def __reduce__(self):
\t# Left to itself, pickle would {harm}.
\tmake, arguments, state = {super}().__reduce__()
\treturn make, arguments, (state, self.__dict__)

def __setstate__(self, state):
\t{super}().__setstate__(state[0])
\tself.__dict__.update(state[1])"""
_FILLS_SLOTS = """
def __setstate__(self, state):
\t# Left to itself, pickle would assign to each slot, which this class forbids.
\tfor name, value in state[1].items():
\t\t{object}.__setattr__(self, name, value)"""


class _Names(dict[str, str]):
    """Spells a standard class at the place of the edit, and imports it only if the code names it."""

    def __init__(self, plan: Rebuild, patch: Patch) -> None:
        self._plan, self._patch = plan, patch

    def __missing__(self, name: str) -> str:
        module, _, name = (self._plan.base if name == "base" else f"builtins.{name}").partition(".")
        return self._patch.builtin(name) if module == "builtins" else self._patch.imported(module, name, self._plan.cls)


def rewrite(plans: Sequence[Rebuild], patch: Patch) -> None:
    plan = plans[0]
    names = _Names(plan, patch)
    if plan.base == ARRAY:
        code = _EXTENDS.format(harm=plan.harm, super=names["super"])
    elif plan.base in FIXED_CONTENTS:
        contents = FIXED_CONTENTS[plan.base].format_map(names)
        attributes = ", self.__dict__" * plan.has_attributes
        code = _MAKES.format(
            harm=plan.harm, base=names["base"], contents=contents and f" {contents}", attributes=attributes
        )
    else:
        contents, name, fill = (part.format_map(names) for part in CONTENTS[plan.base])
        copyreg = patch.imported_module("copyreg", plan.cls)
        code = _FILLS.format(harm=plan.harm, copyreg=copyreg, contents=contents, name=name, fill=fill)
    _append(plan, code, patch)


def fill_slots(plans: Sequence[FillSlots], patch: Patch) -> None:
    _append(plans[0], _FILLS_SLOTS.format(object=patch.builtin("object")), patch)


def _append(plan: Rebuild | FillSlots, code: str, patch: Patch) -> None:
    patch.insert_after(plan.cls.body[-1], code.replace("\t", patch.source.indent).split("\n"))
