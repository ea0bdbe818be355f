"""Times spawnfix beside ast.parse, ruff, pyupgrade and Fixit, and prints Markdown tables.

    python scripts/benchmark.py CORPUS --huge transformers --quick
    python scripts/benchmark.py CORPUS --small DIR... --deep DIR --apply PROJECT FILE --fixit-part torchvision

Everything runs on copies, with a cache of its own. A time is the median wall time of a whole command, start-up
included. `--quick` runs each command once, samples fewer edits and files, and leaves out the other tools. Those are
looked for beside this Python, then on PATH. `--one-file` takes only the times of a question about one file.
"""

import argparse
import ast
import asyncio
import compileall
import itertools
import os
import platform
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil
from lsprotocol import types
from pygls.lsp.client import LanguageClient

import spawnfix

SPAWNFIX = [sys.executable, "-m", "spawnfix"]
PARSE = """
import ast, pathlib, sys
for path in pathlib.Path(sys.argv[1]).rglob("*.py"):
    try:
        ast.parse(path.read_bytes())
    except (SyntaxError, ValueError):
        pass
"""
JOB = """\
from multiprocessing import Pool


def scaled(rows, factor):
    with Pool() as pool:
        return pool.map(lambda row: row * factor, rows)
"""
LAMBDA = """
def go{0}(k):
    with mp.Pool() as p:
        return p.map(lambda x: x * k + {0}, [1])
"""


class Timing(NamedTuple):
    seconds: float
    megabytes: float
    """The peak memory of the largest process, or 0 where the system does not tell it."""
    cpu_seconds: float


class Bench:
    def __init__(self, scratch, repeat):
        self.scratch, self.repeat = scratch, repeat
        self.environment = os.environ | {"SPAWNFIX_CACHE_DIR": str(scratch / "cache")}
        for name in ("VIRTUAL_ENV", "CONDA_PREFIX"):  # or spawnfix would read whatever is installed there
            self.environment.pop(name, None)
        self.largest = 0
        """The peak memory of any command so far."""

    def copy(self, *folders):
        """The Python files of these folders, together in a new project that has no settings."""
        project = Path(tempfile.mkdtemp(dir=self.scratch))
        (project / "pyproject.toml").touch()
        for folder in folders:
            for path in folder.rglob("*.py"):
                copy = project / path.relative_to(folder if len(folders) == 1 else folder.parent)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(path, copy)
        return project

    def time(self, command, folder, before=lambda: None, repeat=None):
        runs = []
        for _ in range(repeat or self.repeat):
            before()
            runs.append(self.run(command, folder))
        return Timing(
            statistics.median(run.seconds for run in runs),
            max(run.megabytes for run in runs),
            statistics.median(run.cpu_seconds for run in runs),
        )

    def run(self, command, folder):
        with tempfile.TemporaryFile("w+", errors="replace") as errors:
            start = time.perf_counter()
            child = subprocess.Popen(
                command, cwd=folder, env=self.environment, stdout=subprocess.DEVNULL, stderr=errors
            )
            megabytes = cpu_seconds = 0
            if hasattr(os, "wait4"):
                _, status, usage = os.wait4(child.pid, 0)
                child.returncode = os.waitstatus_to_exitcode(status)
                megabytes = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
                cpu_seconds = usage.ru_utime + usage.ru_stime
            child.wait()
            seconds = time.perf_counter() - start
            errors.seek(0)
            message = errors.read()
        if child.returncode not in (0, 1) or "Traceback (most recent call last)" in message:  # 1 means findings
            sys.exit(f"{' '.join(map(str, command[:6]))} failed with exit {child.returncode}:\n{message[-2000:]}")
        self.largest = max(self.largest, megabytes)
        return Timing(seconds, megabytes, cpu_seconds)

    def parse(self, folder):
        return self.time([sys.executable, "-I", "-W", "ignore", "-c", PARSE, "."], folder, repeat=3).seconds

    def cold_check(self, folder):
        return self.time([*SPAWNFIX, "check", "--no-cache", "."], folder)

    def importing(self, modules):
        return self.time([sys.executable, "-c", f"import {modules}"], self.scratch, repeat=3 * self.repeat).seconds


def count_lines(folder):
    return sum(path.read_bytes().count(b"\n") for path in folder.rglob("*.py"))


def row(*cells):
    print("| " + " | ".join(cells) + " |", flush=True)


def ratio_row(name, seconds, base, base_name, target):
    row(name, f"{seconds:.2f} s", f"{seconds / base:.2f}x {base_name} ({base:.2f} s)", f"at most {target}x")


def memory_row(name, megabytes, target):
    row(name, f"{megabytes:.0f} MB" if megabytes else "not known here", "", f"at most {target} MB")


def time_edits(bench, corpus, count):
    """The times of a check after each of these edits: a function gains a line that uses what the next one does."""
    files, chance = sorted(corpus.rglob("*.py")), random.Random(0)
    places = [(file, node) for file in files for node in assignments_in_functions(file)]
    times = []
    for file, node in sorted(chance.sample(places, count), key=lambda place: -place[1].lineno):
        lines = file.read_bytes().splitlines(keepends=True)
        lines.insert(node.lineno - 1, b" " * node.col_offset + f"logged = {ast.unparse(node.value)}\n".encode())
        file.write_bytes(b"".join(lines))
        times.append(bench.run([*SPAWNFIX, "check", "."], corpus).seconds)
    return times


def time_lambdas(bench, count):
    project = bench.copy()
    (project / "many.py").write_text("import multiprocessing as mp\n" + "".join(map(LAMBDA.format, range(count))))
    return bench.time([*SPAWNFIX, "apply", "--diff", "--no-cache"], project).seconds


def assignments_in_functions(file):
    functions = (node for node in ast.walk(ast.parse(file.read_bytes())) if isinstance(node, ast.FunctionDef))
    return [node for function in functions for node in function.body if isinstance(node, ast.Assign)]


def time_apply(bench, folder, name):
    project = bench.copy(folder)
    original = (project / name).read_bytes()
    bench.run([*SPAWNFIX, "check", "."], project)
    timing = bench.time([*SPAWNFIX, "apply", name], project, lambda: (project / name).write_bytes(original))
    if (project / name).read_bytes() == original:
        sys.exit(f"apply changed nothing in {name}; choose a file that has something to fix")
    return timing


async def time_keystrokes(bench, files):
    """For each file, the medians of the wall and CPU time from a typed character to the diagnostics for that text."""
    client, published = LanguageClient("benchmark", "1"), asyncio.Queue()
    client.feature(types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS)(lambda params: published.put_nowait(params))
    await client.start_io(*SPAWNFIX, "server", env=bench.environment)
    await client.initialize_async(types.InitializeParams(types.ClientCapabilities()))
    [server] = psutil.Process().children()

    async def answered(uri, version):
        started, used = time.perf_counter(), sum(server.cpu_times()[:2])
        while (params := await published.get()).uri != uri or params.version != version:
            pass
        return time.perf_counter() - started, sum(server.cpu_times()[:2]) - used

    medians = []
    for file in files:
        uri, line = file.as_uri(), assignments_in_functions(file)[0]
        text = types.TextDocumentItem(uri, "python", 0, file.read_text(encoding="utf-8"))
        client.text_document_did_open(types.DidOpenTextDocumentParams(text))
        await answered(uri, 0)
        times, start = [], types.Position(line.lineno - 1, line.col_offset)
        for version in range(1, 4):  # The name that is assigned to grows by a letter.
            change = types.TextDocumentContentChangePartial(types.Range(start, start), "x")
            document = types.VersionedTextDocumentIdentifier(version, uri)
            client.text_document_did_change(types.DidChangeTextDocumentParams(document, [change]))
            times.append(await answered(uri, version))
        medians.append(tuple(map(statistics.median, zip(*times, strict=True))))
        client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri)))
    await client.shutdown_async(None)
    client.exit(None)
    await client.stop()
    return medians


def print_one_file(bench, corpus, parse, count):
    chance, files = random.Random(0), sorted(corpus.rglob("*.py"))
    chance.shuffle(files)
    sample = list(itertools.islice(filter(assignments_in_functions, files), count))
    packages = sorted(path.parent for path in corpus.glob("*/__init__.py"))
    jobs = {corpus / "alone.py": JOB} | {
        corpus / f"uses_{each.name}.py": f"import {each.name}\n{JOB}" for each in packages
    }
    for job, text in jobs.items():
        job.write_text(text)
    bench.run([*SPAWNFIX, "check", "."], corpus)
    for file in [*jobs, sample[0]]:
        timing = bench.time([*SPAWNFIX, "apply", "--diff", file], corpus)
        name = f"`apply --diff {file.relative_to(corpus).as_posix()}`, warm ({timing.cpu_seconds:.2f} s of CPU)"
        ratio_row(name, timing.seconds, parse, "`ast.parse`", 0.5)
    for job in jobs:
        job.unlink()
    wall, cpu = map(sorted, zip(*asyncio.run(time_keystrokes(bench, sample)), strict=True))
    for name, pick, target in (("median", statistics.median, "at most 0.3 s"), ("slowest", max, "")):
        measured = f"{pick(wall):.2f} s ({pick(cpu):.2f} s of CPU)"
        row(f"the server, from a keystroke to diagnostics: {name} of {count} files", measured, "", target)


def print_targets(bench, corpus, parse, options):
    cold = bench.cold_check(corpus)
    ratio_row("`check --no-cache`", cold.seconds, parse, "`ast.parse`", 2)
    bench.run([*SPAWNFIX, "check", "."], corpus)
    unchanged = bench.time([*SPAWNFIX, "check", "."], corpus).seconds
    ratio_row("`check` with no edit", unchanged, parse, "`ast.parse`", 0.6)
    edits = time_edits(bench, corpus, options.edits)
    ratio_row(f"`check` after an edit, median of {len(edits)}", statistics.median(edits), parse, "`ast.parse`", 0.6)
    if slow := [seconds for seconds in edits if seconds > 3 * unchanged]:
        ratio_row(f"the {len(slow)} of those that need an analysis", statistics.median(slow), parse, "`ast.parse`", 0.6)
    memory_row("largest process, `apply` included", bench.largest, 500)
    per_line = cold.seconds / count_lines(corpus)
    if options.huge:
        huge = bench.copy(options.huge)
        timing, lines = bench.run([*SPAWNFIX, "check", "--no-cache", "."], huge), count_lines(huge)
        name = f"`check --no-cache` on {options.huge.name} ({lines:,} lines)"
        against = f"{timing.seconds / lines / per_line:.2f}x the corpus's time per line"
        row(name, f"{timing.seconds:.1f} s", against, "at most 1.5x")
        memory_row("its largest process", timing.megabytes, 800)
    ratio_row("`apply` on 1,000 lambdas", time_lambdas(bench, 1000), time_lambdas(bench, 100), "that on 100", 12)
    if options.small:
        small = bench.copy(*options.small)
        base = bench.cold_check(small).seconds / count_lines(small)
        against = f"{per_line / base:.2f}x that on {count_lines(small):,} lines"
        row("time per line", f"{per_line * 1e6:.1f} microseconds", against, "at most 1.5x")
    if options.deep:
        deep = bench.copy(options.deep)
        name = f"`check --no-cache` on {options.deep.name} ({count_lines(deep):,} lines)"
        ratio_row(name, bench.cold_check(deep).seconds, bench.parse(deep), "`ast.parse`", 2)
    if options.apply:
        folder, name = options.apply
        seconds, base = time_apply(bench, Path(folder), name).seconds, bench.importing("libcst, typer")
        ratio_row(f"`apply FILE` in {Path(folder).name}, warm", seconds, base, "`import libcst, typer`", 2.5)
    version = bench.time([*SPAWNFIX, "--version"], bench.scratch, repeat=3 * bench.repeat)
    ratio_row("`--version`", version.seconds, bench.importing("typer"), "`import typer`", 1.5)


def print_others(bench, corpus, parse, fixit_part):
    row("Other tools", "Measured", "Ratio")
    row(*["---"] * 3)
    files = [str(path.relative_to(corpus)) for path in corpus.rglob("*.py")]
    tools = [
        ("ruff", ["check", "--no-cache", "--isolated", "."], ".", bench.repeat),
        ("fixit", ["lint", "."], fixit_part, 1),
        ("pyupgrade", files, ".", 1),  # last, and once, as it rewrites the files
    ]
    for name, arguments, part, repeat in tools:
        program = shutil.which(name, path=os.path.dirname(sys.executable)) or shutil.which(name)
        if not program:
            row(name, "not installed", "")
            continue
        base = parse if part == "." else bench.parse(corpus / part)
        seconds = bench.time([program, *arguments], corpus / part, repeat=repeat).seconds
        row(name if part == "." else f"{name}, on {part}", f"{seconds:.2f} s", f"{seconds / base:.2f}x `ast.parse`")


def folder_argument(text):
    if not any(Path(text).rglob("*.py")):
        raise argparse.ArgumentTypeError(f"{text} is not a folder with Python files")
    return Path(text).resolve()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus", type=folder_argument, help="a large body of code")
    parser.add_argument("--small", type=folder_argument, nargs="+", metavar="DIR", help="about a tenth as much code")
    parser.add_argument("--huge", type=folder_argument, metavar="DIR", help="several times as much code")
    parser.add_argument("--deep", type=folder_argument, metavar="DIR", help="code with deep class hierarchies")
    parser.add_argument("--apply", nargs=2, metavar=("PROJECT", "FILE"), help="a file to fix, relative to its project")
    parser.add_argument("--fixit-part", default=".", metavar="DIR", help="a folder in the corpus, as Fixit is slow")
    parser.add_argument("--repeat", type=int, default=3, help="runs of each command (default: 3)")
    parser.add_argument("--edits", type=int, default=40, help="edits to time a warm check after (default: 40)")
    parser.add_argument("--files", type=int, default=25, help="files to type in (default: 25)")
    parser.add_argument("--one-file", action="store_true", help="only `apply --diff FILE` and the server")
    parser.add_argument("--quick", action="store_true", help="one run, 6 edits, 11 files, and no other tools")
    if parser.parse_args().quick:
        parser.set_defaults(repeat=1, edits=6, files=11)
    options = parser.parse_args()
    compileall.compile_dir(spawnfix.__path__[0], quiet=2)  # as an install does

    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), options.repeat)
        corpus = bench.copy(options.corpus)
        print(f"{len(list(corpus.rglob('*.py'))):,} files, {count_lines(corpus):,} lines;", end=" ")
        print(f"Python {platform.python_version()}, {platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
        parse = bench.parse(corpus)
        row("spawnfix", "Measured", "Ratio", "Target")
        row(*["---"] * 4)
        print_one_file(bench, corpus, parse, options.files)
        if options.one_file:
            return
        print_targets(bench, corpus, parse, options)
        if not options.quick:
            print()
            print_others(bench, corpus, parse, options.fixit_part)


if __name__ == "__main__":
    main()
