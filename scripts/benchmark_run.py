"""Measure what `spawnfix run` adds to a program that works under spawn.

    python scripts/benchmark_run.py [--repeats N] [--cpu] [--python OTHER] [--only REGEX]

Each program runs plainly and under `run`, in turns, and the medians are compared. Start-up is what `run` adds to an
idle program in the same folder, and is subtracted. On a busy machine, use --cpu.
"""

import argparse
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = """
import multiprocessing as mp

{setup}

def work(n):
    return sum(i * i for i in range(n))

def produce(queue, count):
    for i in range(count):
        queue.put((i, "record"))

if __name__ == "__main__":
    mp.set_start_method("spawn")
"""
PROGRAMS = {
    "Pool.map, 2,000 tasks that compute": """
    with mp.Pool(2) as pool:
        pool.map(work, [30_000] * 2000, chunksize=1)
""",
    "Pool.imap, 30,000 empty tasks": """
    with mp.Pool(2) as pool:
        sum(pool.imap(work, [0] * 30_000))
""",
    "Queue, 100,000 small items": """
    queue = mp.Queue(1000)
    mp.Process(target=produce, args=(queue, 100_000)).start()
    for _ in range(100_000):
        queue.get()
""",
    "40 empty processes in turn": """
    for _ in range(40):
        process = mp.Process(target=work, args=(0,))
        process.start()
        process.join()
""",
}
PROGRAMS["DataLoader, 625 batches"] = """
    import torch
    data = torch.utils.data.TensorDataset(torch.zeros(20_000, 3, 8, 8))
    for _ in torch.utils.data.DataLoader(data, batch_size=32, num_workers=2):
        pass
"""
COMPUTE = PROGRAMS["Pool.map, 2,000 tasks that compute"]
RARELY_READ = """
LIMIT = 1
def step(n):
    return n if n >= 0 else LIMIT
def steps(count):
    return sum(step(n) for n in range(count))
"""
WITH_GLOBALS = {
    "Pool.map with 500 MB of globals": ('BLOB = b"x" * 250_000_000\nROWS = [0] * 31_250_000', COMPUTE),
    "Worst case: a tight loop that names a difference and never reads it": (
        RARELY_READ,
        """
    LIMIT = 2
    with mp.Pool(2) as pool:
        pool.map(steps, [100_000] * 100, chunksize=1)
""",
    ),
}


def seconds(command, folder, by_cpu):
    """CPU time is that of all processes that were waited for, as multiprocessing's workers are."""
    clock = (lambda: sum(os.times()[2:4])) if by_cpu else time.perf_counter
    began = clock()
    subprocess.run(command, cwd=folder, check=True, capture_output=True)
    return clock() - began


def compare(setup, body, options):
    """The medians of the plain program, of the watched one, and of what `run` adds to an idle one."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "program.py").write_text(HEADER.format(setup=setup) + body)
        Path(folder, "idle.py").write_text("import multiprocessing")
        rounds = []
        for _ in range(options.repeats):
            plain, watched, idle, idle_watched = (
                seconds([*prefix, options.python, script], folder, options.cpu)
                for script in ("program.py", "idle.py")
                for prefix in ([], [sys.executable, "-m", "spawnfix", "run", "--"])
            )
            rounds.append((plain, watched, idle_watched - idle))
    return [statistics.median(times) for times in zip(*rounds, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=11)
    parser.add_argument("--cpu", action="store_true", help="compare CPU time, not wall time; needs POSIX")
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the programs")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the programs with such a name")
    options = parser.parse_args()
    has_torch = "import importlib.util as u; raise SystemExit(not u.find_spec('torch'))"
    lacks_torch = subprocess.run([options.python, "-c", has_torch]).returncode
    print("| Program | Plain spawn | Under `run` | Start-up | Added beyond that |\n| --- | --- | --- | --- | --- |")
    for name, (setup, body) in ({name: ("", body) for name, body in PROGRAMS.items()} | WITH_GLOBALS).items():
        if re.search(options.only, name) and not (lacks_torch and "torch" in body):
            plain, watched, start_up = compare(setup, body, options)
            added = (watched - start_up) / plain - 1
            print(f"| {name} | {plain:.2f} s | {watched:.2f} s | {start_up:.2f} s | {added:+.1%} |", flush=True)
    if hasattr(os, "getloadavg"):
        print(f"\nLoad average: {os.getloadavg()[1]:.1f}")


if __name__ == "__main__":
    main()
