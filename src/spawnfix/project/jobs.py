"""Scans many files in several processes.

The processes are plain subprocesses. Those of multiprocessing would, under spawn, run the caller's script again,
and would have its folder on their import path.
"""

from __future__ import annotations

import contextlib
import marshal
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

from spawnfix.project.scans import collector_paused, scan

if TYPE_CHECKING:
    from queue import SimpleQueue
    from subprocess import Popen

Batch = dict[str, bytes]

BYTES_PER_JOB = 400_000
"""Less than this is parsed before a new process has paid for its start."""
_BATCH_BYTES = 100_000
_MAX_DEFAULT_JOBS = 8
_START = (
    "import sys; sys.path.insert(0, sys.argv[1]); import spawnfix; sys.path.append(sys.path.pop(0));"
    "from spawnfix.project.jobs import serve; serve()"
)


def scan_all(files: Mapping[str, bytes], jobs: int | None) -> Iterator[tuple[str, bytes]]:
    """Each file's dumped scan, in any order. What a process fails to deliver is done in this one."""
    count = min(jobs or _default_jobs(), sum(map(len, files.values())) // BYTES_PER_JOB, len(files))
    waiting = dict(files)
    if count > 1 and _can_start_python():
        for path, result in _in_processes(_batches(files), count):
            del waiting[path]
            yield path, result
    for path, data in waiting.items():
        yield path, scan(path, data).dump()


def serve() -> None:
    """A job's main function."""
    with collector_paused(), contextlib.suppress(EOFError):
        while True:
            batch = _receive(sys.stdin.buffer)
            _send(sys.stdout.buffer, {path: scan(path, data).dump() for path, data in batch.items()})


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_JOBS)


def _can_start_python() -> bool:
    """In a frozen or embedding program, sys.executable is that program."""
    return os.path.basename(sys.executable or "").lower().startswith("python") and not hasattr(sys, "frozen")


def _batches(files: Mapping[str, bytes]) -> list[Batch]:
    """Smallest files first. Batches are taken from the end, so that the jobs finish together."""
    batches: list[Batch] = []
    size = _BATCH_BYTES
    for path, data in sorted(files.items(), key=lambda item: len(item[1])):
        if size >= _BATCH_BYTES:
            batches.append({})
            size = 0
        batches[-1][path] = data
        size += len(data)
    return batches


def _in_processes(batches: list[Batch], count: int) -> Iterator[tuple[str, bytes]]:
    from queue import SimpleQueue
    from subprocess import DEVNULL, PIPE, Popen
    from threading import Thread

    # -I keeps the working folder, which is the analysed project, off the import path.
    command = [sys.executable, "-I", *["-B"] * sys.dont_write_bytecode, "-c", _START, str(Path(__file__).parents[2])]
    answers: SimpleQueue[Batch | None] = SimpleQueue()
    processes, feeders = [], []
    try:
        with contextlib.suppress(OSError, RuntimeError):  # no more processes or threads are allowed
            for _ in range(count):
                processes.append(Popen(command, stdin=PIPE, stdout=PIPE, stderr=DEVNULL))
                feeder = Thread(target=_feed, args=(processes[-1], batches, answers), daemon=True)
                feeder.start()
                feeders.append(feeder)
        for _ in feeders:
            while (answer := answers.get()) is not None:
                yield from answer.items()
    finally:
        for process in processes:
            process.kill()
        for feeder in feeders:
            feeder.join()
        for process in processes:
            with contextlib.suppress(OSError), process:  # closes its pipes and waits for it
                pass
            process.wait()


def _feed(process: Popen[bytes], batches: list[Batch], answers: SimpleQueue[Batch | None]) -> None:
    assert process.stdin and process.stdout
    try:
        with contextlib.suppress(IndexError, OSError, EOFError, ValueError):  # no batch is left, or the process died
            while True:
                _send(process.stdin, batches.pop())
                answers.put(_receive(process.stdout))
    finally:
        answers.put(None)


def _send(pipe: IO[bytes], batch: Batch) -> None:
    data = marshal.dumps(batch)
    pipe.write(b"SF" + len(data).to_bytes(8, "big"))
    pipe.write(data)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> Any:
    if pipe.read(2) != b"SF":  # also where a start-up hook of the interpreter has printed something
        raise EOFError
    return marshal.loads(pipe.read(int.from_bytes(pipe.read(8), "big")))
