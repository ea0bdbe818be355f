"""Teaches the instances of a class with run-time bases to pickle as "build the class again from these bases".

                                        def _combined_class(*bases):
                                            class Combined(*bases):
                                                def __reduce_ex__(self, protocol): ...
def combine(task, source):                  return Combined
    class Combined(task, source):
        pass                            def combine(task, source):
    return Combined                         Combined = _combined_class(task, source)
                                            return Combined
"""

from __future__ import annotations

import ast
from collections.abc import Sequence

import libcst as cst

from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch
from spawnfix.fixes.mixin.plan import MixinPlan
from spawnfix.fixes.shared import moving
from spawnfix.fixes.shared.vocabulary import snake_case


def rewrite(plans: Sequence[MixinPlan], patch: Patch) -> None:
    node, source = plans[0].culprit.node, patch.source
    assert isinstance(node, ast.ClassDef)
    unit, word = source.indent, snake_case(node.name)
    make, restore = patch.new_name(f"_{word}_class"), patch.new_name(f"_new_{word}")
    bases = moving.fresh_local([*node.body], "bases", "chosen_bases")
    (reduce,) = fragments.statements(
        "def __reduce_ex__(self, protocol):\n"
        "    # The class has no importable name, so it is built again from its bases.\n"
        f"    return ({restore}, {bases}) + {patch.builtin('super')}().__reduce_ex__(2)[2:]",
        unit,
    )
    cls = fragments.parse_definition(moving.definition_text(source, node, [], True), cst.ClassDef, unit)
    cls = fragments.with_docstrings_moved(cls, source.indent_at(node.lineno), unit)
    block = fragments.as_block(cls.body, unit)
    body = [statement for statement in block.body if fragments.render(statement).strip() not in ("pass", "...")]
    block = block.with_changes(body=[*body, reduce.with_changes(leading_lines=[fragments.BLANK] * bool(body))])
    cls = cls.with_changes(
        bases=[cst.Arg(cst.Name(bases), star="*")],
        body=block,
        leading_lines=[],
        lpar=cst.LeftParen(),
        rpar=cst.RightParen(),
    )

    above = moving.comments_above(source, node)
    patch.hoist(node, f"{above}def {make}(*{bases}):\n{fragments.render(cls, unit)}\n{unit}return {node.name}")
    patch.hoist(node, f"def {restore}(*bases):\n{unit}cls = {make}(*bases)\n{unit}return cls.__new__(cls)")
    moving.assign_instead(patch, node, f"{make}({', '.join(map(source.of, node.bases))})")
