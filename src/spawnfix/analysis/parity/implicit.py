"""Methods that Python or a library calls without naming them. The call graph may miss any of those calls.

So each has to be shown to be harmless wherever it runs: it reads nothing in a worker that the parent has changed, and
changes nothing in the parent that workers read.
"""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.execution import arguments_of
from spawnfix.analysis.effects.library import library_of, third_party
from spawnfix.analysis.inference.calls import slot_of
from spawnfix.analysis.inference.values import Library
from spawnfix.analysis.parity.calls import standard
from spawnfix.analysis.parity.objects import parents_changes
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.syntax.nodes import Def, call_of, constant, decorations, is_special, own_scope, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

_PICKING = {"operator.attrgetter", "operator.methodcaller"}
_RUN_BY_A_CLASS = ("__init__", "__new__", "__post_init__", "__init_subclass__", "__set_name__")
"""Only a call or a definition of a class runs these, and those are followed."""
_RUN_BY_THE_SENDER = ("__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__", "__del__")


def doubts(sides: Sides) -> Iterator[Doubt]:
    yield from _in_worker(sides)
    yield from _in_parent(sides)


def _is_implicit(method: Scope) -> bool:
    """A special method, or one that its class's body hands on, as to `partialmethod`."""
    if is_special(method.name):
        return method.name not in (*_RUN_BY_A_CLASS, *_RUN_BY_THE_SENDER)
    return any(scope_of(load) is method.owner for load in variable_of(method.node).loads)


def _in_worker(sides: Sides) -> Iterator[Doubt]:
    implicit = (method for cls in sides.worker.classes for method in cls.methods if _is_implicit(method))
    unnamed = (
        *implicit,
        *_left_to_libraries(sides),
        *_picked(sides),
        *_of_made_objects(sides),
        *_kept_on_import(sides),
    )
    for method in (each for each in unnamed if each not in sides.worker.functions):
        read = sides.effects.variables_read(sides.reached(method.body or method.returns))
        for variable in (item for item in read if item not in sides.reported_variables):
            if any(change.is_shown for change in parents_changes(sides, variable)):
                yield Doubt(method.node, f"does not run in a worker, where `{variable.name}` differs")


def _left_to_libraries(sides: Sides) -> Iterator[Scope]:
    """The methods that no code names, where workers use an installed library that may find them."""
    inference, libraries = sides.inference, set(third_party(sides.libraries))
    classes = [*sides.worker.classes] if sides.unsurveyed_calls else []
    for cls in (own_scope(node) for node in sides.on_import if isinstance(node, ast.ClassDef)):
        bases = inference.classes.bases_without_row(cls)
        classes += [cls] if not libraries.isdisjoint(map(library_of, bases)) else []
    classes += (cls for cls in sides.worker.classes if decorations(cls.node))
    for method in (method for cls in dict.fromkeys(classes) for method in cls.methods if not is_special(method.name)):
        uses = inference.program.uses_of(method.name, sides.parent.related)
        owners = (value for use in uses for value in inference.values(getattr(use, "value", use)))
        if all(isinstance(owner, Library) for owner in owners):
            yield method


def _of_made_objects(sides: Sides) -> Iterator[Scope]:
    """The getters of properties that a factory has made, and the hooks that pickle a worker's own results."""
    inference = sides.inference
    for cls in sides.worker.classes:
        members = (member for member in cls.variables.values() if member.name in sides.attributes_read)
        made = (value for member in members for value in inference.variable(member) if isinstance(value, Library))
        given = (
            node
            for value in made
            if value.node and value.path == "builtins.property()"
            for node in arguments_of(value.node)
        )
        yield from (function for node in given for function in inference.references.functions(node))
        if inference.classes.method(cls, "__init__") in sides.worker.functions:
            yield from (method for method in cls.methods if method.name in _RUN_BY_THE_SENDER)


def _kept_on_import(sides: Sides) -> Iterator[Scope]:
    """The functions that go into the making of a library's object which workers use. It may call them later."""
    for variable, makers in sides.sources.items():
        made = (value.node for value in sides.inference.variable(variable) if isinstance(value, Library))
        if any(call and not sides.effects.is_immutable(call) for call in made):
            given = (node for node in makers if isinstance(node, ast.Name | ast.Lambda) and not call_of(node))
            yield from (each for node in given for each in sides.inference.references.functions(node))


def _picked(sides: Sides) -> Iterator[Scope]:
    """`attrgetter(*names)` may run any method."""
    getters = (call for call in sides.worker_calls if not _PICKING.isdisjoint(sides.effects.callees(call).paths))
    if any(constant(name) is None for call in getters for name in call.args[:1]):
        yield from (method for cls in sides.worker.classes for method in cls.methods if not is_special(method.name))


def _in_parent(sides: Sides) -> Iterator[Doubt]:
    texts = set(map(constant, sides.in_parent))
    for variable in (item for item in sides.parent.reads if item not in sides.reported_variables):
        claim = f"has not changed `{variable.name}`, which workers read, when they start"
        changes = (change.node for change in sides.effects.changes_of(variable) if change.is_shown)
        for node in (node for node in changes if node not in sides.worker.nodes and node not in variable.bindings[:1]):
            homes = dict.fromkeys(scope_of(way).enclosing_function for way in sides.parent.ways_to(node))
            methods = (home for home in homes if home.owner and home.receiver)
            unnamed = [
                method
                for method in methods
                if method.name in texts or _is_implicit(method) or _is_override(sides, method)
            ]
            if unnamed and (node in sides.in_parent or node not in sides.reached_on_import):
                yield Doubt(unnamed[0].node, claim)
            yield from (Doubt(home.node, claim) for home in homes if _is_kept_by_library(sides, home))


def _is_override(sides: Sides, method: Scope) -> bool:
    """Whether no code names it, and a standard base of its class may call it, as a parser calls its handler."""
    launching = (scope_of(way).enclosing_function.owner for way in sides.parent.launching)
    if not method.owner or is_special(method.name) or method.owner not in (*sides.named_by_parent, *launching):
        return False
    is_named = any(sides.inference.program.uses_of(method.name, sides.parent.related))
    bases = set(map(library_of, standard(sides.inference.classes.library_bases(method.owner))))
    return not is_named and bool(bases - {"unittest", "logging"})  # Tests and log handlers have checks of their own.


def _is_kept_by_library(sides: Sides, function: Scope) -> bool:
    """Whether an object is given it on import, and may call it at any later time, as a parser does a `type`."""
    uses = variable_of(function.node).loads if isinstance(function.node, Def) and not function.owner else []
    calls = (passed[0] for use in uses if (passed := slot_of(use)) and sides.parent.is_on_import(use))
    return any(row.changes and not row.defers for call in calls for row in sides.effects.callees(call).rows)
