"""SF306: pickle adds the items of a dict or a list by the subclass's own method, before it sets any attribute."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.candidates import Candidate, Fails
from spawnfix.analysis.checks.constructors import always_raises
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import Hierarchy, receiver_class
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import positional, variable_of, walk
from spawnfix.syntax.scopes import Scope

_ADDERS = {"dict": ("__setitem__",), "list": ("append", "extend")}


def refilled_in(classes: Hierarchy, module: Module) -> Iterator[Candidate]:
    if module.mentioned([*map(Mention.BASE.of, _ADDERS)]):
        yield from filter(None, (refilled(classes, cls) for cls in module.classes()))


def refilled(classes: Hierarchy, cls: Scope) -> Candidate | None:
    bases = [base.removeprefix("builtins.") for base in classes.library_bases(cls)]
    names = _ADDERS.get(bases[0], ()) if len(bases) == 1 and not classes.state_hook(cls) else ()
    for method in (method for method in cls.methods if method.name in names):
        fails = always_raises(method) or _reads_attribute(classes, method, cls)
        kind = Difference.ABSENT if fails else Difference.MADE_ANEW
        if kind is Difference.ABSENT or _wraps_item(method):
            subject = f"`{cls.name}`, whose own `{method.name}` gets each item again,"
            origin = Origin(cls.node, View.ANY_INSTANCE)
            return Candidate(Code.REFILLED, method.node, subject, origin, Fails.AT_START, kind=kind)
    return None


def _reads_attribute(classes: Hierarchy, method: Scope, cls: Scope) -> bool:
    reads = (node for node in walk(method.node) if isinstance(node, ast.Attribute) and receiver_class(node.value))
    return any(classes.stores(cls, node.attr) and not classes.member(cls, node.attr) for node in reads)


def _wraps_item(method: Scope) -> bool:
    """As `dict.__setitem__(self, key, [value])` does. A second time, that gives another result."""
    given = [variable_of(parameter) for parameter in positional(method.function)[1:][-1:]]
    calls = (node for node in walk(method.node) if isinstance(node, ast.Call) and last_name(node.func) == method.name)
    stored = (call.args[-1] for call in calls if call.args)
    built = (node for node in stored if isinstance(node, ast.List | ast.Tuple | ast.Dict | ast.BinOp | ast.JoinedStr))
    return any(isinstance(part, ast.Name) and variable_of(part) in given for node in built for part in walk(node))
