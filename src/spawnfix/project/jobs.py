"""Scans many files in several processes.

Each is a plain subprocess that a thread waits for. Those of a ProcessPoolExecutor would, under spawn, run the
caller's script again, and would have its folder on their import path.
"""

from __future__ import annotations

import contextlib
import marshal
import math
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path

from spawnfix.project.scans import collector_paused, scan

Share = dict[str, bytes]

BYTES_PER_JOB = 400_000
"""Less than this is parsed before a new process has paid for its start."""
_MAX_SHARE_BYTES = 3_000_000
"""A second or two of work, so that progress shows and Ctrl-C is soon obeyed."""
_MARK = b"SF"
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
        for path, result in _in_processes(_shares(files, count), count):
            del waiting[path]
            yield path, result
    for path, data in waiting.items():
        yield path, scan(path, data).dump()


def serve() -> None:
    """A job's main function."""
    with collector_paused():
        share = marshal.loads(sys.stdin.buffer.read())
        sys.stdout.buffer.write(_MARK + marshal.dumps({path: scan(path, data).dump() for path, data in share.items()}))


def _default_jobs() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return min(cores or 1, _MAX_DEFAULT_JOBS)


def _can_start_python() -> bool:
    """In a frozen or embedding program, sys.executable is that program."""
    return os.path.basename(sys.executable or "").lower().startswith("python") and not hasattr(sys, "frozen")


def _shares(files: Mapping[str, bytes], jobs: int) -> list[Share]:
    """Of about equal size, so that the jobs finish together."""
    rounds = math.ceil(sum(map(len, files.values())) / (jobs * _MAX_SHARE_BYTES))
    count = min(jobs * rounds, len(files))
    shares: list[Share] = [{} for _ in range(count)]
    sizes = [0] * count
    for path in sorted(files, key=lambda path: -len(files[path])):
        smallest = sizes.index(min(sizes))
        shares[smallest][path] = files[path]
        sizes[smallest] += len(files[path])
    return shares


def _in_processes(shares: list[Share], count: int) -> Iterator[tuple[str, bytes]]:
    from concurrent.futures import ThreadPoolExecutor, as_completed

    threads = ThreadPoolExecutor(count)
    try:
        with contextlib.suppress(RuntimeError):  # No more threads are allowed.
            for job in as_completed([threads.submit(_run_job, share) for share in shares]):
                yield from job.result().items()
    finally:
        threads.shutdown(cancel_futures=True)


def _run_job(share: Share) -> Share:
    """Empty if the process fails, or if a start-up hook of the interpreter prints something."""
    import subprocess

    # -I keeps the working folder, which is the analysed project, off the import path.
    command = [sys.executable, "-I", *["-B"] * sys.dont_write_bytecode, "-c", _START, str(Path(__file__).parents[2])]
    try:
        output = subprocess.run(command, input=marshal.dumps(share), capture_output=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError):
        return {}
    return marshal.loads(output[len(_MARK) :]) if output.startswith(_MARK) else {}
