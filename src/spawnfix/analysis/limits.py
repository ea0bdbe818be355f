"""Every cap of the analysis, with its reason. Work is counted, never timed, so that answers are the same everywhere.

An answer that reaches a cap says so: see `evidence.Ledger.exceeds`.
"""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(eq=False)
class Limit:
    most: int
    text: str
    """What the user is told when it is exceeded; `{}` stands for the number."""

    def __str__(self) -> str:
        return self.text.format(f"{self.most:,}")
