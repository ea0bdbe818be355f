"""The refusal to make an edit."""

from spawnfix.rules.codes import Code


class Declined(Exception):
    """No safe edit is known. The reason names the line that is in the way; the remedy is an edit for a person."""

    def __init__(self, reason: str, remedy: str, code: Code | None = None) -> None:
        super().__init__(reason)
        self.reason = reason
        self.remedy = remedy
        self.code = code


class Fault(Declined):
    """A bug of spawnfix's own stood in the way of one fix."""

    def __init__(self, error: Exception) -> None:
        super().__init__("spawnfix failed while it worked on the fix", "fix it by hand, and report this as a bug")
        self.error = error
