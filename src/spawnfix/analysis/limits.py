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


FUNCTIONS_RUN = Limit(600, "code that calls more than {} functions was not followed to its end")
"""One statement or worker may reach most of a large framework, and each function has to be parsed and inferred."""
USES_OF_AN_OBJECT = Limit(20_000, "an object with more than {} uses was not followed to all of them")
"""A settings object may be passed to nearly every function of a project."""
