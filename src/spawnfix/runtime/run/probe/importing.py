"""Calls back as modules are imported, so that the probe itself never has to import one."""

import sys

from .wrapping import hide_frame, safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from typing import Any

    Callback = Callable[[Any], None]


class Finder:
    def __init__(self) -> None:
        self.callbacks: dict[str, list[Callback]] = {}
        self.depth = 0
        """How many of the awaited modules are being imported right now."""
        self._searching: set[str] = set()

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self.callbacks or name in self._searching:
            return None
        self._searching.add(name)  # another finder may pass the question on, as this one does
        try:
            for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
                spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
                if spec is not None:
                    loader: Any = Loader(spec.loader, self.callbacks[name])
                    spec.loader = loader if hasattr(spec.loader, "exec_module") else spec.loader
                    return spec
        finally:
            self._searching.discard(name)
        return None


class Loader:
    def __init__(self, loader: "Any", callbacks: "list[Callback]") -> None:
        self.loader = loader
        self.callbacks = callbacks

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        FINDER.depth += 1
        try:
            self.loader.exec_module(module)
        except BaseException as error:
            hide_frame(error)
            raise
        finally:
            FINDER.depth -= 1
        for callback in self.callbacks:
            safely(callback, module)


FINDER = Finder()


def when_imported(name: str, callback: "Callback") -> None:
    """Calls back at once for a module that is there already."""
    if FINDER not in sys.meta_path:
        sys.meta_path.insert(0, FINDER)
    FINDER.callbacks.setdefault(name, []).append(callback)
    if sys.modules.get(name) is not None:
        safely(callback, sys.modules[name])
