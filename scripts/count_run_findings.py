"""Count the silently wrong programs that `spawnfix run` fails, and the working ones that it reports.

    python scripts/count_run_findings.py CASES --keep FOLDER [--python OTHER] [--needs none|some] [--verbose]

CASES is a folder of `GROUP/NAME/case.toml`. What a case prints under fork is the truth.

    silent   the original ends well under spawn and prints something else: `run` should have a finding
    leave    the original works: `run` should have none, and the program should print the same
    fixed    the case prints the truth under spawn once `apply` has edited it: likewise

FOLDER keeps the plain runs and the edited copies, so a second count only repeats `run`. Needs Python 3.11 and POSIX.
"""

import argparse
import collections
import contextlib
import json
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import tomllib

FINDING = re.compile(r"^\S+?(?::cell \d+)?:\d+:\d+: SF[0-8].*", re.MULTILINE)
TIMEOUT = 90


def execute(command, folder, environment, timeout=TIMEOUT):
    """In a copy of the folder, and in a process group that is ended afterwards: a broken Pool respawns for ever."""
    with tempfile.TemporaryDirectory() as scratch, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        copy = shutil.copytree(folder, Path(scratch) / "project")
        child = subprocess.Popen(
            command, cwd=copy, env=environment, stdin=subprocess.DEVNULL, stdout=out, stderr=err, start_new_session=True
        )
        with contextlib.suppress(subprocess.TimeoutExpired):
            child.wait(timeout)
        with contextlib.suppress(ProcessLookupError):
            os.killpg(child.pid, signal.SIGKILL)
        out.seek(0)
        err.seek(0)
        return child.wait(), out.read().decode(errors="replace"), err.read().decode(errors="replace")


class Case:
    def __init__(self, file, python, keep):
        self.settings = tomllib.loads(file.read_text())
        self.name = f"{file.parent.parent.name}/{file.parent.name}"
        self.source, self.kept = file.parent, keep / self.name
        self.site = file.parents[2] / "_site"
        arguments = self.settings.get("run", ["main.py"])
        self.command = [python, *[str(self.site / "run_notebook.py")] * arguments[0].endswith(".ipynb"), *arguments]

    def environment(self, method):
        fixed = {"PYTHONHASHSEED": "0", "PYTHONUNBUFFERED": "1", "PYTHONPATH": str(self.site)}
        return os.environ | fixed | {"CASE_START_METHOD": method, "OMP_NUM_THREADS": "1"}

    def copy(self, name):
        """`original`, or `applied`."""
        folder = self.kept / name
        if not folder.exists():
            draft = self.kept / "draft"
            shutil.rmtree(draft, ignore_errors=True)
            shutil.copytree(self.source, draft, ignore=shutil.ignore_patterns("case.toml"))
            subprocess.run(["chmod", "-R", "u+w", draft], check=True)
            if name == "applied":
                apply = [sys.executable, "-m", "spawnfix", "apply", "--jobs", "1", *self.settings.get("flags", [])]
                subprocess.run(apply, cwd=draft, capture_output=True)
            draft.rename(folder)
        return folder

    def is_edited(self):
        differences = subprocess.run(["diff", "-rq", self.copy("original"), self.copy("applied")], capture_output=True)
        return differences.returncode == 1

    def plain(self, name, method):
        """What it prints, or None if it fails."""
        record = self.kept / f"{name}.{method}.json"
        if not record.exists():
            timeout = self.settings.get("timeout", 15) * 2 if self.settings.get("needs") else 6
            status, out, _ = execute(self.command, self.copy(name), self.environment(method), timeout)
            record.write_text(json.dumps(None if status else out))
        return json.loads(record.read_text())

    def truth(self):
        return self.settings.get("prints") or self.plain("original", "fork")

    def watched(self, name):
        command = [sys.executable, "-m", "spawnfix", "run", "--timeout", "60", "--", *self.command]
        return execute(command, self.copy(name), self.environment(""))

    def verdicts(self, kinds):
        """Each as the kind of program, whether `run` did well, and what it printed."""
        if self.settings["expect"] == "leave":
            if "leave" in kinds:
                yield from self.working("leave", "original")
            return
        if "silent" in kinds and self.plain("original", "spawn") not in (None, self.truth()):
            status, out, err = self.watched("original")
            yield "silent", status == 1 and bool(FINDING.search(out)), out + err
        if "fixed" in kinds and self.is_edited():
            yield from self.working("fixed", "applied")

    def working(self, kind, name):
        status, out, err = self.watched(name)
        is_clean = (status, out) == (0, self.truth())
        if is_clean or self.plain(name, "spawn") == self.truth():
            yield kind, is_clean, out + err


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--keep", type=Path, required=True)
    parser.add_argument("--python", default=sys.executable, help="the interpreter that runs the cases")
    parser.add_argument("--needs", choices=["none", "some"], help="only the cases that need no packages, or some")
    parser.add_argument("--kinds", default="silent,leave,fixed")
    parser.add_argument("--only", default="", metavar="REGEX", help="only the cases with such a name")
    parser.add_argument("--verbose", action="store_true", help="show what `run` printed where it did badly")
    options = parser.parse_args()
    good, total, skipped = collections.Counter(), collections.Counter(), 0
    for file in sorted(options.cases.resolve().glob("*/*/case.toml")):
        case = Case(file, options.python, options.keep.resolve())
        needs = case.settings.get("needs", [])
        if options.needs not in (None, "some" if needs else "none") or not re.search(options.only, case.name):
            continue
        has_all = f"import importlib.util as u; raise SystemExit(not all(map(u.find_spec, {needs})))"
        if needs and subprocess.run([options.python, "-c", has_all]).returncode:
            skipped += 1
            continue
        for kind, is_good, printed in case.verdicts(options.kinds.split(",")):
            total[kind] += 1
            good[kind] += is_good
            if not is_good:
                print(f"{'missed' if kind == 'silent' else 'FALSE'}: {kind} {case.name}", flush=True)
                print(printed * options.verbose, end="", flush=True)
    print(f"silent: a finding in {good['silent']} of {total['silent']}")
    for kind in ("leave", "fixed"):
        print(f"{kind}: no finding and the same output in {good[kind]} of {total[kind]}")
    print(f"skipped for a missing package: {skipped}")
    has_false = any(good[kind] < total[kind] for kind in ("leave", "fixed"))
    return int(has_false or not total or good["silent"] < 0.85 * total["silent"])


if __name__ == "__main__":
    sys.exit(main())
