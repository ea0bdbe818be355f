"""Runs a small project in real processes, under a start method of our choice."""

import contextlib
import ctypes
import functools
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

SITE = Path(__file__).parent / "site"
TIMEOUT = 180
HAS_FORK = "fork" in multiprocessing.get_all_start_methods()
OTHER_PYTHONS = [path for path in os.environ.get("SPAWNFIX_TEST_PYTHONS", "").split(os.pathsep) if path]
TRACEBACK = b"Traceback (most recent call last)"


@dataclass(frozen=True)
class Run:
    output: str | None
    """What it printed, or None if any of its processes failed."""
    errors: str


def read_files(folder):
    paths = (path for path in sorted(folder.rglob("*")) if path.is_file() and "__pycache__" not in path.parts)
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def write_files(folder, files):
    for name, data in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(data)


@contextlib.contextmanager
def project(files):
    with tempfile.TemporaryDirectory(prefix="fixture-", ignore_cleanup_errors=True) as scratch:
        folder = Path(scratch).resolve() / "project"
        write_files(folder, files)
        yield folder


@functools.cache
def version_of(python):
    printed = subprocess.check_output([python, "-c", "import sys; print(*sys.version_info[:2])"], timeout=TIMEOUT)
    return tuple(map(int, printed.split()))


def skip_executor_under_wine():
    if os.name == "nt" and hasattr(ctypes.windll.ntdll, "wine_get_version"):
        pytest.skip("under Wine, a ProcessPoolExecutor hangs at random on the empty messages that wake its thread")


def run(files, arguments, method, python=sys.executable, buffered=False):
    if any(b"ProcessPoolExecutor" in data for data in files.values()):
        skip_executor_under_wine()
    runner = [str(SITE / "run_notebook.py")] if arguments[0].endswith(".ipynb") else []
    environment = os.environ | {
        "FIXTURE_START_METHOD": method,
        "PYTHONPATH": str(SITE),
        "PYTHONHASHSEED": "0",
        "PYTHONIOENCODING": "utf-8",
        "PYTHONUNBUFFERED": "" if buffered else "1",
    }
    with project(files) as folder:
        out, err = folder.with_name("stdout"), folder.with_name("stderr")
        with out.open("ab") as stdout, err.open("ab") as stderr:
            process = psutil.Popen(
                [python, *runner, *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
            )
        try:
            status = _wait(process, err)
        finally:
            _end_with_descendants(process)
        errors = err.read_bytes()
        output = out.read_text(encoding="utf-8") if status == 0 and TRACEBACK not in errors else None
        return Run(output, errors.decode(errors="replace"))


def _wait(process, stderr):
    """The exit status, or None at the first traceback: a Pool whose workers die would go on replacing them for ever."""
    deadline = time.monotonic() + TIMEOUT
    while process.poll() is None:
        if TRACEBACK in stderr.read_bytes():
            time.sleep(0.05)  # for the rest of it
            return None
        assert time.monotonic() < deadline, f"the program hangs:\n{stderr.read_text(errors='replace')}"
        time.sleep(0.01)
    return process.returncode


def _end_with_descendants(process):
    # Windows has no process groups, and a kernel starts one of its own.
    if process.poll() is None:
        with contextlib.suppress(psutil.Error):
            for member in [process, *process.children(recursive=True)]:
                with contextlib.suppress(psutil.Error):
                    member.kill()
    if os.name != "nt":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    if os.name == "nt":  # a Pool may have replaced a worker since the listing; an orphan keeps its parent's id here
        for orphan in psutil.process_iter(["ppid"]):
            if orphan.info["ppid"] == process.pid:
                with contextlib.suppress(psutil.Error):
                    if orphan.create_time() >= process.create_time():  # else the id was another process's then
                        orphan.kill()
