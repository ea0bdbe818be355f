"""Backward evaluation of `x[key]` and of iteration."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TYPE_CHECKING

from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    CallContext,
    Container,
    Instance,
    Library,
    PickedByName,
    Target,
    Value,
    Values,
)
from spawnfix.models.schema import Caller, Carrier
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import call_of, constant, is_store, module_of, parent, positional, scope_of, variable_of

if TYPE_CHECKING:
    from spawnfix.analysis.inference.expressions import Inference

Index = str | int | None

MAPPINGS = frozenset({"builtins.dict", "collections.OrderedDict", "collections.defaultdict", "collections.ChainMap"})
SEQUENCES = frozenset(
    {f"builtins.{name}" for name in ("list", "tuple", "set", "frozenset", "sorted", "reversed", "iter")}
    | {"collections.deque"}
)
_DEFAULT_DICT = "collections.defaultdict"
ADDERS = {"append": 0, "appendleft": 0, "add": 0, "insert": 1, "setdefault": 1}
"""Methods that put an argument into a container, with that argument's position."""
EXTENDERS = frozenset({"extend", "extendleft", "update"})
GETTERS = frozenset({"get", "pop", "popleft", "setdefault"})


def is_mapping(node: ast.AST) -> bool:
    """Whether the container made at this node is a dict, which yields its keys when iterated."""
    if isinstance(node, ast.Call):
        return last_name(node.func).lower().endswith("dict")
    if isinstance(node, ast.arg):
        return scope_of(node).function.args.kwarg is node
    return isinstance(node, (ast.Dict, ast.DictComp))


def _agree(wanted: Index, given: Index) -> bool:
    return wanted is None or given is None or wanted == given


class Items:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference

    def of(self, wholes: Iterable[Value], index: Index) -> Iterator[Value]:
        for whole in wholes:
            if isinstance(whole, Container):
                yield from self._inference.ask(whole.node, self._of_container, whole, index)
            elif isinstance(whole, Library):
                yield from self._of_library(whole)
            elif isinstance(whole, Instance) and (getter := self._inference.classes.method(whole.cls, "__getitem__")):
                yield from self._inference.returns.returned(None, Target(getter, whole, 1), None)

    def _of_container(self, whole: Container, index: Index) -> Values:
        found = [*self._initial(whole.node, index, whole.context), *self._added(whole, index)]
        return self._inference.bounded(found, whole.node, whole.context)

    def _of_library(self, whole: Library) -> Iterator[Value]:
        catalog = self._inference.catalog
        alias = catalog.canonical(whole.path + "[]")
        if whole.path == "builtins.globals()" and whole.node:
            yield PickedByName(parent(whole.node), whole.context)
        elif not alias.endswith("[]"):
            yield replace(whole, path=alias)
        elif not whole.node or any(row.into == "items" for row in catalog.rows(Carrier, whole.path[:-2])):
            yield whole  # a generic alias such as `DataLoader[T]`, or parts that each stand for the whole

    def at(self, node: ast.AST, index: Index, context: CallContext | None) -> Iterator[Value]:
        return self.of(self._inference.values(node, context), index)

    def are_known(self, mapping: ast.AST, context: CallContext | None) -> bool:
        """Whether every key of a dict is written out where it is made or set."""
        for value in self._inference.values(mapping, context) or [None]:
            node = value.node if isinstance(value, Container) else None
            is_display = isinstance(node, ast.Dict) and all(node.keys)
            is_call = isinstance(node, ast.Call) and not node.args and all(keyword.arg for keyword in node.keywords)
            if not (node and (is_display or is_call)):
                return False
            uses = [parent(use) for use in self._uses(node)]
            if any(getattr(use, "attr", "") == "update" or isinstance(use, (ast.Call, ast.AugAssign)) for use in uses):
                return False
        return True

    def iterated(self, node: ast.expr, context: CallContext | None) -> Iterator[Value]:
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr == "values":
            return self.at(node.func.value, None, context)
        wholes = self._inference.values(node, context)
        return self.of((whole for whole in wholes if isinstance(whole, Container) and not is_mapping(whole.node)), None)

    def paired(self, call: ast.Call, place: int, context: CallContext | None) -> Iterable[Value] | None:
        """One side of the pairs that `d.items()`, `enumerate` or `zip` yield; None for any other call."""
        name = last_name(call.func)
        if name == "items" and isinstance(call.func, ast.Attribute):
            return self.at(call.func.value, None, context) if place == 1 else ()
        if name == "enumerate" and call.args:
            return self.iterated(call.args[0], context) if place == 1 else ()
        if name == "zip" and place < len(call.args):
            return self.iterated(call.args[place], context)
        return None

    def _initial(self, node: ast.AST, index: Index, context: CallContext | None) -> Iterator[Value]:
        values = self._inference.values
        if isinstance(node, (ast.List, ast.Tuple, ast.Set)):
            fixed = isinstance(node, ast.Tuple) and not any(isinstance(part, ast.Starred) for part in node.elts)
            for place, element in enumerate(node.elts):
                if isinstance(element, ast.Starred):
                    yield from self.at(element.value, None, context)
                elif not fixed or _agree(index, place):
                    yield from values(element, context)
        elif isinstance(node, ast.Dict):
            for key, value in zip(node.keys, node.values, strict=True):
                if key is None:
                    yield from self.at(value, index, context)
                elif _agree(index, constant(key)):
                    yield from values(value, context)
        elif isinstance(node, ast.Call):
            yield from self._merged(node, index, context)
        elif isinstance(node, ast.arg):
            yield from self._collected(node, index, context)
        elif isinstance(node, ast.DictComp):
            yield from values(node.value, context)
        elif isinstance(node, (ast.ListComp, ast.SetComp, ast.GeneratorExp)):
            yield from values(node.elt, context)

    def _merged(self, call: ast.Call, index: Index, context: CallContext | None) -> Iterator[Value]:
        """What `dict(a, k=v)`, `list(a)` or `d.update(a, k=v)` takes in."""
        calls, sources = self._inference.calls, call.args[:1]
        if _DEFAULT_DICT in calls.paths(call, context):  # Its first argument makes the items.
            sources = call.args[1:2]
            for row in self._inference.catalog.rows(Caller, _DEFAULT_DICT):
                if making := calls.implied(call, row):
                    yield from self._inference.values(making, context)
        for argument in sources:
            yield from self.at(argument, index, context)
        yield from self._keywords(call, index, context)

    def _keywords(self, call: ast.Call, index: Index, context: CallContext | None) -> Iterator[Value]:
        for keyword in call.keywords:
            if keyword.arg is None:
                yield from self.at(keyword.value, index, context)
            elif _agree(index, keyword.arg):
                yield from self._inference.values(keyword.value, context)

    def _collected(self, parameter: ast.arg, index: Index, context: CallContext | None) -> Iterator[Value]:
        """What a `*args` or `**kwargs` parameter is given."""
        named = len(positional(scope_of(parameter).function))
        for caller in [context] if context else self._inference.arguments.callers(scope_of(parameter)):
            if not isinstance(caller.call, ast.Call):
                continue
            if is_mapping(parameter):
                yield from self._keywords(caller.call, index, caller.outer)
                continue
            for place, argument in enumerate(caller.call.args, caller.shift - named):
                if isinstance(argument, ast.Starred):
                    yield from self.at(argument.value, None, caller.outer)
                elif place >= 0 and _agree(index, place):
                    yield from self._inference.values(argument, caller.outer)

    def _added(self, container: Container, index: Index) -> Iterator[Value]:
        """What is put in later, through the variable or attribute that first held the container."""
        for use in self._uses(container.node):
            context = (
                container.context
                if scope_of(use).enclosing_function is scope_of(container.node).enclosing_function
                else None
            )
            above = parent(use)
            if isinstance(above, ast.Subscript) and above.value is use and is_store(above):
                if _agree(index, constant(above.slice)):
                    yield from self._inference.assigned(above, context)
            elif isinstance(above, ast.Attribute) and (call := call_of(above)):
                if above.attr in EXTENDERS:
                    yield from self._merged(call, index, context)
                elif above.attr in ADDERS and ADDERS[above.attr] < len(call.args):
                    yield from self._inference.values(call.args[ADDERS[above.attr]], context)

    def _uses(self, node: ast.AST) -> Iterable[ast.AST]:
        above = parent(node)
        if isinstance(above, ast.BinOp) and isinstance(above.op, ast.Mult):  # The repeated list stands for the result.
            above = parent(above)
        target = node if isinstance(node, ast.arg) else getattr(above, "targets", [getattr(above, "target", None)])[0]
        if isinstance(target, (ast.Name, ast.arg)) and variable_of(target).scope.kind != "class":
            below = self._inference.below
            return below.loads(variable_of(target)) if below else variable_of(target).loads
        if isinstance(target, ast.Name) or (isinstance(target, ast.Attribute) and receiver_class(target.value)):
            name, module = last_name(target), module_of(target)
            return module.attributes(name, Mention.READ)
        return ()
