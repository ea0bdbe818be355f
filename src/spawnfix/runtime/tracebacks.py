"""`check --traceback` and `apply --traceback`: from a pasted error to the code that it names."""

from __future__ import annotations

from spawnfix.project.workspace import Workspace
from spawnfix.results import Finding, Result
from spawnfix.runtime import verdicts
from spawnfix.runtime.matching import suspects_in_text


def check(data: bytes, workspace: Workspace) -> list[Finding]:
    """A finding for each construct that the text names. Raises SpawnfixError when it names none."""
    return verdicts.judge(suspects_in_text(data, workspace), workspace)


def fix(data: bytes, workspace: Workspace) -> Result:
    """Fix what `check` calls fixable. Writes nothing."""
    return verdicts.fix(check(data, workspace), workspace)
