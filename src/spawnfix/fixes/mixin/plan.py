"""The rule for a class that only combines bases picked at run time. There is no one class to move, so its instances
learn to pickle as "build the class again from these bases"."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import BASE, CLASS, Culprit, Queries, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared import class_state
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.observers import classes_taken, observations
from spawnfix.fixes.shared.plan import Plan
from spawnfix.project.observed import Address
from spawnfix.syntax.nodes import is_within, own_scope, parent, taker_of

_BY_HAND = "define each combination that you need as a class at module level"
_HOOKS = ("__reduce__", "__reduce_ex__", "__new__", "__getnewargs__", "__getnewargs_ex__", "__init_subclass__")


@dataclass(eq=False)
class MixinPlan(Plan):
    pass


def plan(queries: Queries, culprit: Culprit, node: ast.ClassDef, closure: Closure) -> Plan:
    obj, classes = queries.object_of(node), queries.classes

    def decline(obstacle: str) -> Declined:
        return Declined(f"its bases are chosen at run time, and {obstacle}", _BY_HAND)

    for variable, names in (closure.captures | closure.imports | closure.helpers).items():
        if name := next((name for name in names if not any(is_within(name, base) for base in node.bases)), None):
            raise decline(f"it also captures `{variable.name}` on {cite(name)}")
    if node.decorator_list or node.keywords:
        raise decline("it has a decorator or keywords")
    crossings = [found for found in queries.crossings(obj) if found.site and found.site.pickles]
    if any(not found.chain or found.chain[0].key != CLASS for found in crossings):
        raise decline("the class itself is sent, not just its instances")
    has_route = culprit.crossing and culprit.crossing.chain and culprit.crossing.chain[0].key == CLASS
    if not (crossings or has_route or Address.of(node) in queries.workspace.observed.sent_instances):
        raise decline("no instance of it is seen to be sent")
    subclassed = [use for use in obj.used(UseKind.CLASS) if isinstance(parent(use), ast.ClassDef)]
    if use := next(
        iter([*subclassed, *obj.used(UseKind.ATTRIBUTE_SET, UseKind.INSTANCE_TEST, UseKind.COMPARED)]), None
    ):
        raise decline(f"{cite(use, node)} relies on there being only one such class")
    instances = (
        edge.holder.node for edge in obj.holders if edge.key == CLASS and isinstance(edge.holder.node, ast.Call)
    )
    takers = filter(None, (taker_of(use) for made in instances for use, _ in queries.result_of(made).seen))
    shallow = next((call for call in takers if "copy.copy" in queries.called_paths(call)), None)
    if copy := shallow or observations(queries, obj).get(UseKind.COPY):
        raise decline(f"the copy on {cite(copy, node)} would be of another such class")
    if hook := next((name for name in _HOOKS if classes.member(own_scope(node), name)), None):
        raise decline(f"one of them defines `{hook}`")
    if any(base.partition(".")[0] in ("builtins", "enum") for base in classes.library_bases(own_scope(node))):
        raise decline("one of them is a builtin type, which pickles in its own way")
    if classes.metaclasses(own_scope(node)):
        raise decline("one of them has a metaclass, which a worker would run again")
    if any(edge.key == BASE for edge in obj.contents.values()):
        raise decline("one of them is a local class too")
    assumed = list(class_state.check_body(queries, node, node, ()))
    is_record = classes.record_fields(own_scope(node)) is not None
    if is_record or classes.member(own_scope(node), "__eq__") or any(classes_taken(queries, culprit)):
        assumed.append("no worker compares its instances, each of which arrives with a class of its own")
    if use := class_state.use_of_cls(queries, node):
        assumed.append(f"{cite(use, node)} need not get the same class from each instance")
    return MixinPlan(culprit, assumes=next(iter(assumed), ""))
