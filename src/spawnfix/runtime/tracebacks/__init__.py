"""`check --traceback` and `apply --traceback`: from a pasted error to the code that it names."""

from spawnfix.runtime.tracebacks.commands import check, fix

__all__ = ["check", "fix"]
