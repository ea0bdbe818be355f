"""Binds a class that a call makes to its own name at module level.

                                            Upload = namedtuple("Upload", "path")

def main():                                 def main():
    Row = namedtuple("Upload", "path")          Row = Upload
"""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch
from spawnfix.fixes.made_class.plan import MadeClassPlan, QualifyMember
from spawnfix.fixes.shared import moving
from spawnfix.syntax.nodes import end_of, line_of, statement_of


def rewrite(plans: Sequence[MadeClassPlan], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    call, statement = plan.culprit.node, statement_of(plan.culprit.node)
    if not patch.is_unclaimed(plan.name):
        patch.wait()
        return
    patch.claim(plan.name)
    moving.hoist_imports(patch, plan.hoisted_imports, call)
    above = beside = ""
    if plan.moves_statement:
        above = moving.comments_above(source, statement)
        beside = source.text[source.end(statement) : source.line_start(end_of(statement)[0] + 1)].rstrip()
        patch.remove(statement)
    else:
        patch.replace(call, plan.name)
    if not plan.is_there:
        value = fragments.realigned(fragments.parse_expression(source.of(call)), len(source.indent_at(line_of(call))))
        patch.hoist(call, f"{above}{plan.name} = {fragments.render(value)}{beside}")


def qualify(plans: Sequence[QualifyMember], patch: Patch) -> None:
    plan = plans[0]
    line = f"{plan.member}.__qualname__ = {patch.source.string(plan.path)}  # so that pickle finds it"
    patch.insert_after(statement_of(plan.culprit.node), [line])
