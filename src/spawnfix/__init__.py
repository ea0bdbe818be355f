"""Find and fix code that cannot be pickled for a spawned worker process."""

from __future__ import annotations

from spawnfix._version import __version__

TYPE_CHECKING = False  # typing is slow to import, and this module is imported by everything
if TYPE_CHECKING:
    from spawnfix.api import apply, check
    from spawnfix.results import Change, Finding, Location, Note, Result, SpawnfixError, Step

__all__ = ["Change", "Finding", "Location", "Note", "Result", "SpawnfixError", "Step", "__version__", "apply", "check"]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'spawnfix' has no attribute '{name}'")
        from spawnfix import api, results

        return getattr(api if name in ("apply", "check") else results, name)
