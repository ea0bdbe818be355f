"""Where an object goes. Each question is a search of its own, with its own heap and its own budget."""

from __future__ import annotations

import ast
import functools

from spawnfix.analysis import limits
from spawnfix.analysis.boundaries import Sites
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.frames import add_frame_reads
from spawnfix.analysis.flow.objects import AbstractObject, Origin, UseKind, View
from spawnfix.analysis.flow.receivers import ReceiverLoads
from spawnfix.analysis.flow.steps import Search
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import FunctionValue, Target
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, decorations, module_of, top_statement, variable_of
from spawnfix.syntax.scopes import Scope


class Flow:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.sites = Sites(inference)
        self.receiver_loads = functools.cache(ReceiverLoads.of)
        self.unnamed_launchers = Answers(inference.ledger, self._find_unnamed_launchers)
        """A module's top-level definitions that start workers, and that no code refers to."""
        self.instance_methods = Answers(inference.ledger, self._find_instance_methods)
        self._starts_workers = Answers(inference.ledger, self.sites.launching_calls)
        self._wrappers = Answers(inference.ledger, self._find_wrappers)
        self._answers = Answers(inference.ledger, self._search)

    def follow(self, origin: Origin) -> AbstractObject:
        """By the routes that can be shown. That is what a finding needs."""
        return self._answers((origin, False, limits.FLOW_STEPS))

    def follow_far(self, origin: Origin) -> AbstractObject:
        """The same with a larger budget, for the few objects on which the proof for a launch rests."""
        return self._answers((origin, False, limits.FLOW_STEPS_NEAR_A_LAUNCH))

    def follow_for_fix(self, origin: Origin) -> AbstractObject:
        """By every route that cannot be ruled out, and further."""
        return self._answers((origin, True, limits.FLOW_STEPS_FOR_A_FIX))

    def made_at(self, node: ast.AST) -> AbstractObject:
        return self.follow(Origin(node))

    def any_instance(self, cls: Scope) -> AbstractObject:
        return self.follow(Origin(cls.node, View.ANY_INSTANCE))

    def wrapping(self, target: Target) -> list[Target]:
        """What runs in a decorated function's place, with the same arguments, and may send them to a process."""
        wrappers = self._wrappers(target.function) if decorations(target.function.node) else ()
        return [target._replace(function=each.scope, closure=each.closure) for each in wrappers]

    def _find_wrappers(self, function: Scope) -> list[FunctionValue]:
        values = (value for call in decorations(function.node) for value in self.inference.values(call))
        wrappers = (value for value in values if isinstance(value, FunctionValue) and value.scope is not function)
        return [wrapper for wrapper in wrappers if self._starts_workers(wrapper.scope.module)]

    def _find_instance_methods(self, lookup: tuple[Scope, bool, str, Scope | None]) -> tuple[Scope, ...]:
        cls, with_subclasses, name, after = lookup
        classes = self.inference.classes
        members = [cls, *classes.descendants(cls)] if with_subclasses else [cls]
        found = dict.fromkeys(classes.method(member, name, after) for member in members)
        return tuple(method for method in found if method and method.receiver and not method.takes_class)

    def _find_unnamed_launchers(self, module: Module) -> list[Definition]:
        holders = dict.fromkeys(map(top_statement, self.sites.launching_calls(module)))
        definitions = (node for node in holders if isinstance(node, Definition))
        return [node for node in definitions if not self.inference.references.loads(variable_of(node))]

    def _search(self, question: tuple[Origin, bool, limits.Limit]) -> AbstractObject:
        origin, is_cautious, budget = question
        obj = Search(self, origin, is_cautious).solve(budget)
        if is_cautious:
            add_frame_reads(obj, self.inference)
        if is_cautious and obj.used(UseKind.RETURNED, UseKind.STORED):
            # A file that could not be read may get the object from this one, and look at it.
            self.inference.ledger.add(*self.inference.imports.unread_importers(module_of(origin.node)))
        return obj
