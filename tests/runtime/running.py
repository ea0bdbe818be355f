"""Runs the real command on small programs."""

import contextlib
import os
import re
import signal
import subprocess
import sys
import tempfile
import textwrap
from dataclasses import dataclass
from pathlib import Path

import psutil
import pytest

from spawnfix.runtime.run.observations import Gap
from spawnfix.runtime.run.options import Options
from spawnfix.runtime.run.supervisor import supervise

SPAWNFIX = [sys.executable, "-m", "spawnfix"]
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX signals or start methods")


def interpreters():
    others = [path for path in os.environ.get("SPAWNFIX_TEST_PYTHONS", "").split(os.pathsep) if path]
    absent = pytest.param(None, id="others", marks=pytest.mark.skip(reason="SPAWNFIX_TEST_PYTHONS is not set"))
    named = [pytest.param(path, id=(re.findall(r"3\.?\d+", path) or ["other"])[-1]) for path in others]
    return [pytest.param(sys.executable, id="this"), *(named or [absent])]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def kill_tree(pid):
    """On Windows a survivor would keep the pipes open, and closing them would wait for it."""
    with contextlib.suppress(psutil.Error):
        head = psutil.Process(pid)
        for process in [head, *head.children(recursive=True)]:
            with contextlib.suppress(psutil.Error):
                process.kill()


@dataclass
class Done:
    status: int
    out: str
    err: str

    @property
    def findings(self):
        """Such as `main.py:3 SF101`."""
        return [f"{place} {code}" for place, code in re.findall(r"^(.+?:\d+):\d+: (SF\d+)", self.out, re.MULTILINE)]

    @property
    def paths(self):
        return re.findall(r"pickled as (.*)", self.out)


@dataclass
class Project:
    folder: Path

    def write(self, name, source):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(textwrap.dedent(source).lstrip("\n").encode())
        return path

    def read(self, name):
        return (self.folder / name).read_text("utf-8")

    def at(self, name, text):
        """`name:line` of the only line that holds this text."""
        (number,) = [n for n, line in enumerate(self.read(name).splitlines(), 1) if text in line]
        return f"{name}:{number}"

    @contextlib.contextmanager
    def start(self, command, env=None, **options):
        """In a process group of its own, which is ended afterwards whatever the test did."""
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        options = pipes | {"cwd": self.folder, "env": os.environ | (env or {}), "start_new_session": True} | options
        with subprocess.Popen(command, encoding="utf-8", errors="replace", **options) as process:
            try:
                yield process
            finally:
                if process.poll() is None:
                    kill_tree(process.pid)
                if os.name != "nt":
                    with contextlib.suppress(ProcessLookupError, PermissionError):
                        os.killpg(process.pid, signal.SIGKILL)

    def execute(self, *command, stdin="", **options):
        """On Windows the output goes to files: closing a pipe would wait for ever for an orphan that has it open."""
        with contextlib.ExitStack() as stack:
            names = [name for name in ("stdout", "stderr") if os.name == "nt" and name not in options]
            opening = {"mode": "a+", "encoding": "utf-8", "errors": "replace"}
            files = {name: stack.enter_context(tempfile.TemporaryFile(**opening)) for name in names}
            with self.start(command, **files, **options) as process:
                texts = dict(zip(("stdout", "stderr"), process.communicate(stdin, timeout=120), strict=True))
            for name, file in files.items():
                file.seek(0)
                texts[name] = file.read()
        return Done(process.returncode, texts["stdout"], texts["stderr"])

    def watch(self, python=sys.executable, method="spawn"):
        """What the probe sees of main.py. Without the engine, this costs a fraction of a whole `run`."""
        command = [python, str(self.folder / "main.py")]
        outcome = supervise(Options(command, method, 100, False, False, None, False, False, []), lambda _: None)
        assert Gap.FAULT not in outcome.observations.gaps, outcome.observations.gaps
        return outcome

    def spawnfix(self, *arguments, **options):
        return self.execute(*SPAWNFIX, *arguments, **options)

    def run(self, *flags, python=sys.executable, arguments=("main.py",), **options):
        return self.spawnfix("run", *flags, "--", python, *arguments, **options)
