"""Measure what `spawnfix run` adds to a program that works under spawn.

    python scripts/benchmark_run.py [--repeats N]

Each program runs plainly and under `run`, in turns, and the medians are compared. Start-up is what `run` adds to a
program that does nothing, and is subtracted.
"""

import argparse
import importlib.util
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

HEADER = """
import multiprocessing as mp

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
TORCH_PROGRAM = """
    import torch
    data = torch.utils.data.TensorDataset(torch.zeros(20_000, 3, 8, 8))
    for _ in torch.utils.data.DataLoader(data, batch_size=32, num_workers=2):
        pass
"""


def seconds(command):
    began = time.perf_counter()
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - began


def compare(source, repeats):
    with tempfile.TemporaryDirectory() as folder:
        script = Path(folder) / "program.py"
        script.write_text(source)
        plain = [sys.executable, str(script)]
        watched = [sys.executable, "-m", "spawnfix", "run", "--", *plain]
        pairs = [(seconds(plain), seconds(watched)) for _ in range(repeats)]
    return [statistics.median(times) for times in zip(*pairs, strict=True)]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--repeats", type=int, default=11)
    repeats = parser.parse_args().repeats
    programs = PROGRAMS | ({"DataLoader, 625 batches": TORCH_PROGRAM} if importlib.util.find_spec("torch") else {})

    plain, watched = compare("", repeats * 2)
    start_up = watched - plain
    print(f"Python {platform.python_version()} on {platform.system()}; start-up {start_up:.2f} s\n")
    print("| Program | Plain spawn | Under `run` | Added, beyond start-up |\n| --- | --- | --- | --- |")
    for name, body in programs.items():
        plain, watched = compare(HEADER + body, repeats)
        print(f"| {name} | {plain:.2f} s | {watched:.2f} s | {(watched - start_up) / plain - 1:+.1%} |", flush=True)


if __name__ == "__main__":
    main()
