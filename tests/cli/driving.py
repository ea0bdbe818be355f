"""Runs the real command, through pipes or on a pseudo-terminal, on small projects."""

import codecs
import json
import os
import re
import select
import shutil
import struct
import subprocess
import sys
import sysconfig
import time
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

import spawnfix as package

REPOSITORY = Path(__file__).resolve().parents[2]
COMMAND = [sys.executable, "-m", "spawnfix"]
TIMEOUT = 120

TRAIN = """\
from multiprocessing import Pool


def main(size):
    with Pool(2) as pool:
        print(pool.map(lambda x: x * size, [1, 2]))
    print(sorted([2, 1], key=lambda x: -x))


if __name__ == "__main__":
    main(3)
"""
TRAIN_FINDING = "6:24: SF101 "

# A lock cannot be made picklable, so this is reported and never fixed.
LOCKED = """\
import threading
from multiprocessing import Process


def main():
    lock = threading.Lock()
    Process(target=print, args=(lock,)).start()


if __name__ == "__main__":
    main()
"""

# The lambda is in one file, and the call that pickles it in another.
LIBRARY = "def scaler(size):\n    return lambda x: x * size\n"
LIBRARY_USER = TRAIN.replace("Pool\n", "Pool\nfrom library import scaler\n").replace(
    "lambda x: x * size", "scaler(size)"
)


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


needs_terminal = pytest.mark.skipif(os.name == "nt", reason="needs a pseudo-terminal")


def notebook(*cells):
    code = [
        {"cell_type": "code", "execution_count": None, "metadata": {}, "outputs": [], "source": text.splitlines(True)}
        for text in cells
    ]
    return json.dumps({"cells": code, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}, indent=1) + "\n"


NOTEBOOK = notebook(
    "from multiprocessing import Pool",
    "with Pool(2) as pool:\n    print(pool.map(lambda x: x * 2, [1, 2]))",
)


def write(folder, files):
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and not {".git", "__pycache__"} & set(path.parts))
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def environment(**extra):
    """The caller's, less what would change the output, and with the package under test in reach."""
    unwanted = ("NO_COLOR", "FORCE_COLOR", "PYTHONIOENCODING", "PYTHONUTF8", "GITHUB_WORKSPACE", "COLUMNS", "GIT_")
    kept = {name: value for name, value in os.environ.items() if not name.startswith(unwanted)}
    if "PYTHONPATH" in kept:
        kept["PYTHONPATH"] = os.pathsep.join([str(Path(package.__file__).parents[1]), kept["PYTHONPATH"]])
    return {**kept, "TERM": "xterm", **extra}


@dataclass
class Outcome:
    status: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return self.stdout.decode().replace("\r\n", "\n")

    @property
    def err(self):
        return self.stderr.decode().replace("\r\n", "\n")


def run(folder, *command, stdin=b"", **variables):
    done = subprocess.run(
        list(map(str, command)),
        cwd=folder,
        input=stdin,
        capture_output=True,
        env=environment(**variables),
        timeout=TIMEOUT,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def spawnfix(folder, *arguments, **options):
    outcome = run(folder, *COMMAND, *arguments, **options)
    assert b"Traceback" not in outcome.stderr, outcome.stderr.decode(errors="replace")
    return outcome


def git(folder, *arguments, stdin=b""):
    settings = ("user.name=Test", "user.email=test@example.invalid", "core.autocrlf=false", "commit.gpgsign=false")
    outcome = run(folder, "git", *(part for each in settings for part in ("-c", each)), *arguments, stdin=stdin)
    assert outcome.status == 0, outcome.err
    return outcome


def installed_command():
    """The `spawnfix` program beside this Python."""
    return shutil.which("spawnfix", path=sysconfig.get_path("scripts")) or pytest.skip("spawnfix is not installed")


def without_colour(text):
    return re.sub(r"\x1b\[[0-9;?]*[A-Za-z]", "", text)


class Terminal:
    """spawnfix, or another program, with a pseudo-terminal as its controlling terminal and all three streams."""

    def __init__(self, folder, *arguments, program=COMMAND, size=(0, 0), **variables):
        import fcntl
        import pty
        import termios

        self._screen, child = pty.openpty()
        fcntl.ioctl(child, termios.TIOCSWINSZ, struct.pack("4H", *size, 0, 0))
        self._process = subprocess.Popen(
            [*program, *arguments],
            cwd=folder,
            env=environment(**variables),
            stdin=child,
            stdout=child,
            stderr=child,
            start_new_session=True,
            preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
        )
        os.close(child)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self._screen)
        self._process.kill()
        self._process.wait()

    def read(self, until=None):
        """What appears from now until that text does, or until the program ends."""
        seen = b""
        deadline = time.monotonic() + TIMEOUT
        while until is None or until not in without_colour(seen.decode(errors="replace")):
            assert select.select([self._screen], [], [], max(deadline - time.monotonic(), 0))[0], seen
            try:
                chunk = os.read(self._screen, 65536)
            except OSError:
                chunk = b""
            if not chunk:
                assert until is None, seen.decode()
                break
            seen += chunk
        # A read may end inside a character.
        return codecs.getincrementaldecoder("utf-8")().decode(seen).replace("\r\n", "\n")

    def type(self, keys):
        os.write(self._screen, keys.encode())

    def interrupt(self):
        """Ctrl-C, once the program waits: Python puts off a signal that lands just before a read until that returns."""
        deadline = time.monotonic() + TIMEOUT
        while psutil.Process(self._process.pid).status() != psutil.STATUS_SLEEPING:
            assert time.monotonic() < deadline, "the program never waits"
            time.sleep(0.01)
        self.type("\x03")

    def finish(self):
        """The exit status, and the rest of the output."""
        rest = self.read()
        return self._process.wait(TIMEOUT), rest
