"""Count the acceptance cases for which `spawnfix run` names a culprit's line.

    python scripts/count_run_culprits.py CASES [--python OTHER] [--verbose]

CASES is a folder of `GROUP/NAME/case.toml`. A `fix` or `report` case counts if its own output holds a pickling error.
It passes if a finding stands on a line that the case lists in `at`, or on a lambda, def or class that the error names.
Needs Python 3.11.
"""

import argparse
import collections
import json
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib

PICKLING_ERROR = re.compile(
    r"^[\w.]*Error: .*(?:[Pp]ickl|local object|Can't get attribute|cannot serialize|'__(?:mp_)?main__' has no attr).*",
    re.MULTILINE,
)
FINDING = re.compile(r"^(\S+?)(?::cell (\d+))?:(\d+):\d+: SF[0-8].*", re.MULTILINE)
RUN_NOTEBOOK = "import sys, nbclient, nbformat; nbclient.execute(nbformat.read(sys.argv[1], 4), kernel_name='python3')"


def source_lines(file, cell, line):
    """The line, after the one above it."""
    if cell:
        text = "".join(json.loads(file.read_bytes())["cells"][int(cell) - 1]["source"])
    else:
        text = file.read_bytes().decode(errors="replace")
    return ["", *text.split("\n")][int(line) - 1 : int(line) + 1]


def is_named_by(errors, above, source):
    if "wraps(" in above and "not the same object" in errors:  # the error gives the name that the wrapper has taken
        return True
    if re.search(r"\blambda\b", source) and "<lambda>" in errors:
        return True
    names = re.findall(r"\b(?:def|class) (\w+)|\([\"'](\w+)[\"'],", source)
    return any(re.search(rf"\b{defined or made}\b", errors) for defined, made in names)


def judge(folder, case, python):
    """The verdict, and what `run` printed."""
    arguments = case.get("run", ["main.py"])
    if arguments[0].endswith(".ipynb"):
        arguments = ["-c", RUN_NOTEBOOK, *arguments]
    imports = "".join(f"import {module};" for module in case.get("needs", []))
    if imports and subprocess.run([python, "-c", imports], capture_output=True).returncode:
        return "skipped", "needs " + ", ".join(case["needs"])
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(shutil.copytree(folder, Path(scratch) / "project", copy_function=shutil.copyfile))
        command = [sys.executable, "-m", "spawnfix", "run", "--timeout", "120", "--", python, *arguments]
        done = subprocess.run(command, cwd=copy, stdin=subprocess.DEVNULL, capture_output=True, errors="replace")
        report = done.stdout + "".join(re.findall(r"^spawnfix: .*\n", done.stderr, re.MULTILINE))
        own_output = re.sub(r"\x1b\[[\d;]*m", "", done.stderr)
        errors = "\n".join(PICKLING_ERROR.findall(own_output))
        findings = FINDING.findall(done.stdout)
        if not errors:
            return ("other failure, with a finding" if findings else "other failure, or none"), report
        for file, cell, line in findings:
            if f"{file}:{line}" in case.get("at", []) or is_named_by(errors, *source_lines(copy / file, cell, line)):
                return "named", report
        return "MISSED", report + errors


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the cases")
    parser.add_argument("--verbose", action="store_true", help="show what `run` printed for every case")
    options = parser.parse_args()
    tally = collections.Counter()
    for file in sorted(options.cases.rglob("case.toml")):
        case = tomllib.loads(file.read_text())
        if case["expect"] != "leave":
            verdict, report = judge(file.parent, case, options.python)
            tally[verdict] += 1
            if verdict != "named" or options.verbose:
                print(f"{verdict}: {file.parent.parent.name}/{file.parent.name}", flush=True)
            if verdict == "MISSED" or options.verbose:
                print(report, flush=True)
    print(f"a culprit's line is named in {tally['named']} of {tally['named'] + tally['MISSED']} pickling failures")
    print(*(f"{count} {verdict}" for verdict, count in sorted(tally.items())), sep="; ")
    return 1 if tally["MISSED"] or not tally["named"] else 0


if __name__ == "__main__":
    sys.exit(main())
