"""Sees the files that a worker changes and the programs that it starts, while it imports the main script again."""

import gc
import io
import os
import stat
import sys

from . import events
from .wrapping import leave_out, safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType
    from typing import Any

MAX_COMPARED = 1 << 22
"""Bytes of a file that is written anew. One that gets the same contents again has not changed."""

_PATH_AT = {"os.remove": 0, "os.rmdir": 0, "os.mkdir": 0, "os.truncate": 0, "shutil.rmtree": 0}
_PATH_AT.update({"os.rename": 1, "os.link": 1, "os.symlink": 1})
_AUDITED = frozenset([*_PATH_AT, "open", "sqlite3.connect", "subprocess.Popen", "os.system"])

_watched: "set[str]" = set()
"""The audit events that matter at this moment. A hook cannot be removed."""
_touched: "dict[str, Touch]" = {}
_is_hooked = False


class Touch:
    """A path that may be changed, with what it was before."""

    def __init__(self, path: str, effect: str, frames: "list[events.Frame]") -> None:
        self.path = path
        self.effect = effect
        self.frames = frames
        self.outline = self._outline()
        self.contents = self._contents()

    def has_changed(self) -> bool:
        if self._outline() == self.outline and self._contents() == self.contents:
            return False
        if self.effect == "appends":  # A file that stays open is a log, which grows by the other processes' lines too.
            names = (file.name for file in _instances(io.FileIO) if not file.closed and not isinstance(file.name, int))
            return self.path not in map(_absolute, names)
        return True

    def _outline(self) -> object:
        try:
            status = os.stat(self.path)
            if stat.S_ISDIR(status.st_mode):
                return sorted(os.listdir(self.path)) if self.effect == "removes" else "folder"
        except OSError:
            return None
        return status.st_size, self.effect == "stores" and status.st_mtime_ns

    def _contents(self) -> "bytes | None":
        if self.effect not in ("writes", "removes") or not os.path.isfile(self.path) or not os.path.getsize(self.path):
            return None
        try:
            with io.FileIO(self.path) as file:
                return file.read(MAX_COMPARED)
        except OSError:
            return None


def begin() -> None:
    global _is_hooked
    if not hasattr(sys, "addaudithook"):
        return leave_out("audit hooks")
    if not _is_hooked:
        _is_hooked = True
        sys.addaudithook(_hook)
    _watched.update(_AUDITED)


def end() -> None:
    _watched.clear()
    for touch in _touched.values():
        if touch.has_changed():
            events.emit("repeated", effect=touch.effect, target=touch.path, frames=touch.frames)
    _touched.clear()


def _hook(event: str, args: "tuple[Any, ...]") -> None:
    if event in _watched:
        safely(_note, event, args, sys._getframe(1))


def _note(event: str, args: "tuple[Any, ...]", frame: "FrameType") -> None:
    if event == "open" and not args[2] & (os.O_WRONLY | os.O_RDWR):
        return
    frames = _project_frames(frame)
    if not frames:
        return
    if event in ("subprocess.Popen", "os.system"):
        # A program whose output is read is being asked something, as in `git rev-parse HEAD`.
        is_question = event == "subprocess.Popen" and frame.f_locals.get("c2pread", -1) != -1
        if not is_question and (event == "subprocess.Popen" or args[0]):
            events.emit("repeated", effect="runs", target="", frames=frames)
        return
    path = args[_PATH_AT.get(event, 0)]
    if isinstance(path, int) or path in ("", ":memory:"):
        return
    path = _absolute(path)
    if path not in _touched and not path.startswith(("/dev/", "/proc/", events.HOME)):
        _touched[path] = Touch(path, _effect(event, args), frames)


def _effect(event: str, args: "tuple[Any, ...]") -> str:
    if event == "open":
        return "appends" if args[2] & os.O_APPEND else "writes"
    if event == "sqlite3.connect":
        return "stores"
    if event in ("os.remove", "os.rmdir", "shutil.rmtree"):
        return "removes"
    return "makes" if event == "os.mkdir" else "writes"


def _project_frames(frame: "FrameType | None") -> "list[events.Frame]":
    """None for what the import of a library does by itself, such as filling a cache."""
    while frame is not None and not events.is_project(frame.f_code.co_filename):
        if frame.f_code.co_filename.startswith(("<frozen importlib", events.HOME)):
            return []
        frame = frame.f_back
    return [each for each in events.stack(frame) if events.is_project(each[0])]


def _absolute(path: "Any") -> str:
    return os.path.abspath(os.fsdecode(path))


def _instances(kind: type) -> "list[Any]":
    return [each for each in gc.get_objects() if type(each) is kind]
