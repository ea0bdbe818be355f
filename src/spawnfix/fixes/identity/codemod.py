"""Replaces `is` with `==`, and `is not` with `!=`."""

from __future__ import annotations

import ast
import re
from collections.abc import Sequence

from spawnfix.editing.declined import Declined
from spawnfix.editing.patch import Patch
from spawnfix.fixes.identity.plan import CompareByValue


def rewrite(batch: Sequence[CompareByValue], patch: Patch) -> None:
    for test in (plan.test for plan in batch):
        start, end = patch.source.end(test.left), patch.source.start(test.comparators[0])
        if "#" in patch.source.text[start:end]:
            raise Declined("a comment stands within the test", "compare with == or != yourself")
        operator = "==" if isinstance(test.ops[0], ast.Is) else "!="
        # The whole test is replaced, so that the finding is known to be gone.
        between = re.sub(r"is(?:[\s\\]+not)?", operator, patch.source.text[start:end])
        patch.replace(
            test,
            patch.source.text[patch.source.start(test) : start]
            + between
            + patch.source.text[end : patch.source.end(test)],
        )
