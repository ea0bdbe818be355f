"""Messages to the supervisor: one file each, holding a Python literal."""

import os
import sys
import time

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import FrameType, TracebackType

    Frame = tuple[str, int, str]  # file, line and, where there is no such file, the line's text

HOME = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))
STDLIB = os.path.dirname(os.__file__) + os.sep
_serials = iter(range(sys.maxsize))
_now = time.time  # the program's tests may mock the clock
BEGAN = _now()

worker = ""
"""The name under which the parent announced this process, if it is a worker."""


def new_name() -> str:
    """One that no other process of this run makes."""
    return f"{os.getpid()}-{next(_serials)}-{_now()}"


def emit(kind: str, **fields: object) -> None:
    fields.update(kind=kind, pid=os.getpid(), time=_now(), sender=worker)
    path = os.path.join(HOME, "events", new_name())
    try:
        # Not `open`, which the program's tests may have mocked.
        descriptor = os.open(path + ".part", os.O_WRONLY | os.O_CREAT, 0o600)
        try:
            os.write(descriptor, ascii(fields).encode())
        finally:
            os.close(descriptor)
        os.rename(path + ".part", path + ".event")
    except OSError:
        pass  # the supervisor has gone, which is no reason to disturb the program


def is_stopping() -> bool:
    return os.path.exists(os.path.join(HOME, "stopping"))


def is_stdlib(file: str) -> bool:
    if file.startswith(("<frozen", HOME)):
        return True
    return file.startswith(STDLIB) and "-packages" not in file[len(STDLIB) :]


def is_project(file: str) -> bool:
    """Whether it is a source file that is neither Python's own nor installed."""
    is_source = bool(file) and not file.startswith("<") and not file.endswith((".so", ".pyd"))
    return is_source and not is_stdlib(file) and "-packages" + os.sep not in file


def absolute(file: str) -> str:
    """Before Python 3.9 a script's own name is relative to the folder in which it started."""
    return file if not file or file.startswith("<") else os.path.normpath(os.path.join(_FIRST_FOLDER, file))


def main_file() -> str:
    return absolute(getattr(sys.modules.get("__main__"), "__file__", None) or "")


def place(file: str, line: "int | None") -> "Frame":
    is_cell = "ipykernel_" in file or file.startswith("<ipython")
    text = sys.modules["linecache"].getline(file, line or 1).strip() if is_cell and "linecache" in sys.modules else ""
    return absolute(file), line or 1, text


def stack(frame: "FrameType | None") -> "list[Frame]":
    """The callers outside the standard library, innermost first."""
    frames = []
    while frame is not None:
        if not is_stdlib(frame.f_code.co_filename):
            frames.append(place(frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    return frames


def entries(error: BaseException) -> "list[TracebackType]":
    """The error's traceback, innermost first."""
    found = []
    entry = error.__traceback__
    while entry is not None:
        found.append(entry)
        entry = entry.tb_next
    return found[::-1]


def raised_at(error: BaseException) -> "list[Frame]":
    places = [(entry.tb_frame.f_code.co_filename, entry.tb_lineno) for entry in entries(error)]
    return [place(file, line) for file, line in places if not is_stdlib(file)]


def causes(error: "BaseException | None") -> "list[BaseException]":
    """The error, and those on top of which it was raised."""
    found: list[BaseException] = []
    while error is not None and not any(error is each for each in found):
        found.append(error)
        error = error.__cause__ or error.__context__
    return found


def describe(error: BaseException) -> str:
    try:
        text = " ".join(str(error).split())
    except Exception:
        text = ""
    return type(error).__name__ + (": " + text[:2000] if text else "")


try:
    _FIRST_FOLDER = os.getcwd()
except OSError:
    _FIRST_FOLDER = ""
