"""Where an object goes. Each question is a search of its own, with its own heap and its own budget."""

from __future__ import annotations

import ast

from spawnfix.analysis import limits
from spawnfix.analysis.boundaries import Sites
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.objects import AbstractObject, Origin, View
from spawnfix.analysis.flow.steps import Search
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.syntax.scopes import Scope


class Flow:
    def __init__(self, inference: Inference) -> None:
        self.inference = inference
        self.sites = Sites(inference)
        self._answers = Answers(inference.ledger, self._search)

    def follow(self, origin: Origin) -> AbstractObject:
        """By the routes that can be shown. That is what a finding needs."""
        return self._answers((origin, False))

    def follow_for_fix(self, origin: Origin) -> AbstractObject:
        """By every route that cannot be ruled out, and further."""
        return self._answers((origin, True))

    def made_at(self, node: ast.AST) -> AbstractObject:
        return self.follow(Origin(node))

    def any_instance(self, cls: Scope) -> AbstractObject:
        return self.follow(Origin(cls.node, View.ANY_INSTANCE))

    def _search(self, question: tuple[Origin, bool]) -> AbstractObject:
        origin, is_cautious = question
        budget = limits.FLOW_STEPS_FOR_A_FIX if is_cautious else limits.FLOW_STEPS
        return Search(self.inference, self.sites, origin, is_cautious).solve(budget)
