"""SF304: `x is "train"` becomes `x == "train"`."""

from __future__ import annotations

import ast
from dataclasses import dataclass

from spawnfix.analysis.queries import Constant, Culprit, Queries
from spawnfix.fixes.shared.plan import Plan


@dataclass(eq=False)
class CompareByValue(Plan):
    test: ast.Compare


def plan(queries: Queries, culprit: Culprit) -> Plan:
    test = culprit.node
    assert isinstance(test, ast.Compare)
    values = [value for side in (test.left, *test.comparators) for value in queries.values(side)]
    # The interpreter keeps one copy of each literal that looks like a name, so for those the two tests agree.
    agree = all(isinstance(value, Constant) and _is_unique(value.value) for value in values)
    assumes = "" if agree else f"the test is meant to hold for any value that equals {culprit.subject}"
    return CompareByValue(culprit, test, assumes=assumes)


def _is_unique(value: object) -> bool:
    return value is None or (isinstance(value, str) and value.isascii() and f"_{value}".isidentifier())
