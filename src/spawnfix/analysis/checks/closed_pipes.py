"""SF301: the parent closes its end of one worker's pipe, and then starts the next with a list that has that end."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, UseKind
from spawnfix.analysis.inference.classes import Hierarchy, receiver_class
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.schema import Does
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.nodes import call_of, parent, root_of, scope_of, variable_of

_CLOSE = "multiprocessing.connection.Connection().close"
_SUBJECT = "the end of a pipe, which is closed here,"


def closed_pipes(flow: Flow, router: Router, sides: Parent) -> Iterator[Culprit]:
    launch, classes = sides.launch, flow.inference.classes
    makers = (call for call, _ in sides.calls_doing(Does.SHARED)) if launch.site.row.starts == "start" else ()
    for call in dict.fromkeys(each for each in makers if "multiprocessing.Pipe" in flow.inference.calls.paths(each)):
        ends = flow.follow_far(Origin(call, has_parts=True, has_rows=True))
        sent = [each for each in router.crossings(ends) if each.site and each.site.call in launch.starting_calls]
        for closing in _closings(sides) if sent else ():
            is_end = closing in ends.used(UseKind.ATTRIBUTE_READ) or _CLOSE in flow.inference.paths(closing)
            if is_end and (crossing := next((each for each in sent if _takes_along(classes, each, closing)), None)):
                yield Culprit(Code.UNPICKLABLE_VALUE, closing, _SUBJECT, crossing=crossing, kind=Defect.CLOSED_PIPE)


def _closings(sides: Parent) -> Iterator[ast.Attribute]:
    """Each `x.close` that is called before a start in the same function."""
    for start in sides.launch.launch_points:
        home = scope_of(start).enclosing_function
        closings = (node for node in home.module.attributes("close") if scope_of(node).enclosing_function is home)
        yield from (node for node in closings if call_of(node) and graph_of(home).can_follow(node, start))


def _takes_along(classes: Hierarchy, crossing: Crossing, closing: ast.Attribute) -> bool:
    """Whether the route leads through the list from which the end is taken, or its owner, which is not made again."""
    home = scope_of(closing).enclosing_function
    roots = [root for root in map(root_of, _wholes(closing.value)) if isinstance(root, ast.Name)]
    for holder in (edge.holder for edge in crossing.chain):
        is_beside = scope_of(holder.node).enclosing_function is home
        is_remade = is_beside and graph_of(home).can_follow(closing, holder.node)
        is_owner = holder.cls and holder.cls in map(receiver_class, roots)
        is_named = is_owner or any(variable_of(root) in holder.variables for root in roots)
        if is_named and not is_remade and not (holder.cls and classes.state_hook(holder.cls)):
            return True
    return False


def _wholes(end: ast.expr) -> list[ast.expr]:
    """The lists from which it is taken, by its place or by a loop."""
    if isinstance(end, ast.Subscript):
        return _wholes(end.value) or [end.value]
    loops = map(parent, variable_of(end).bindings) if isinstance(end, ast.Name) else ()
    return [loop.iter for loop in loops if isinstance(loop, ast.For)]
