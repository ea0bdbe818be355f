"""Runs from `sitecustomize`, before any user code."""

import atexit
import os
import sys

from . import events, hooks

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any


class PatchingFinder:
    """Patches modules as they are imported, so that a program without multiprocessing never loads it."""

    def __init__(self, patches: "dict[str, Callable[[Any], None]]") -> None:
        self.patches = patches

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "ModuleSpec | None":
        if name not in self.patches:
            return None
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is not None:
                loader: Any = PatchingLoader(spec.loader, self.patches[name])
                spec.loader = loader
                return spec
        return None


class PatchingLoader:
    def __init__(self, loader: "Any", patch: "Callable[[Any], None]") -> None:
        self.loader = loader
        self.patch = patch

    def __getattr__(self, name: str) -> "Any":
        return getattr(self.loader, name)

    def exec_module(self, module: "Any") -> None:
        module.__loader__ = module.__spec__.loader = self.loader
        self.loader.exec_module(module)
        self.patch(module)


def install(start_method: str) -> None:
    patches = hooks.patches(start_method)
    for name, patch in patches.items():
        if name in sys.modules:  # a .pth file was here first
            patch(sys.modules[name])
    sys.meta_path.insert(0, PatchingFinder(patches))
    atexit.register(hooks.report_uncaught_error)
    events.emit("python")
    _run_existing_sitecustomize()


def _run_existing_sitecustomize() -> None:
    sys.path[:] = [entry for entry in sys.path if os.path.normcase(entry) != os.path.normcase(events.HOME)]
    ours: ModuleType = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)
