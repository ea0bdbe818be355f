"""Replaying the work behind a cycle saves work, and changes no answer."""

import ast
import random

import pytest

from spawnfix.analysis import limits
from spawnfix.analysis.evidence import Ledger
from spawnfix.analysis.inference.solver import Solver

PLACE = ast.Pass()


class Graph:
    """A node's answer spells out the answers of those that it points to, so it shows any change of course."""

    def __init__(self, edges):
        self.edges, self.ledger, self.worked = edges, Ledger(), 0
        self.solver = Solver(self.ledger)

    def work(self, node):
        self.worked += 1
        return [hash((node, *(self.solver.ask(PLACE, self.work, other) for other in self.edges[node])))]

    def answer(self, node):
        with self.ledger.collecting() as gaps:
            return self.solver.ask(PLACE, self.work, node), list(gaps)


@pytest.mark.parametrize(("steps", "depth"), [(400, 150), (6, 150), (400, 5), (9, 7)])
def test_an_answer_is_that_of_a_new_solver(steps, depth, monkeypatch):
    monkeypatch.setattr(limits.CIRCULAR_STEPS, "most", steps)
    monkeypatch.setattr(limits.INFERENCE_DEPTH, "most", depth)
    chance = random.Random(0)
    for _ in range(100):
        # Edges mostly lead downwards, which makes small cycles with many ways into them.
        edges = [[chance.randrange(min(node + 4, 20)) for _ in range(chance.randrange(4))] for node in range(20)]
        used = Graph(edges)
        for node in chance.choices(range(20), k=30):
            assert used.answer(node) == Graph(edges).answer(node), (edges, node)


def test_questions_that_enter_a_cycle_at_one_place_share_its_work():
    ring = [[(node + 1) % 50] for node in range(50)]
    graph = Graph(ring + [[0]] * 50)
    for node in range(50, 100):
        graph.answer(node)
    assert graph.worked == 100
