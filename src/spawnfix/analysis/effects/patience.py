"""Ends a search that keeps asking inference what it cannot answer."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from contextlib import contextmanager

from spawnfix.analysis import limits
from spawnfix.analysis.evidence import GapKind, Ledger


class Patience:
    """For one search. A memoised answer repeats its gaps, so the count does not depend on what was asked before."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._cut = 0

    def is_spent(self, place: ast.AST) -> bool:
        return self._ledger.exceeds(limits.CUT_ANSWERS, self._cut, place)

    @contextmanager
    def asking(self) -> Iterator[None]:
        with self._ledger.collecting() as gaps:
            yield
        self._cut += any(gap.kind is GapKind.CUT_SHORT for gap in gaps)
        self._ledger.add(*gaps)
