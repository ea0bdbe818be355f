"""Count the real programs that work once `apply` has edited them, and on which `spawnfix run` has no finding.

    python scripts/count_run_real_programs.py RUNS --mirrors FOLDER --envs FOLDER --keep FOLDER [--only NAME]

RUNS holds `runs.tsv`, the drivers and `prove`, which says what a row must print. The folder after `--keep` keeps the
edited checkouts and the results under fork, so a second count only repeats `run`. Needs Python 3.11 and Linux.
"""

import argparse
import csv
import json
import re
import runpy
import shutil
import sys
import types
from pathlib import Path

SPAWNFIX = [sys.executable, "-m", "spawnfix"]
SAID = re.compile(r"^(?:spawnfix: |\S+:\d+:\d+: SF\d+ |    \S+:\d+ ).*\n", re.MULTILINE)


class Rows:
    def __init__(self, options):
        self.options = options
        self.prove = types.SimpleNamespace(**runpy.run_path(str(options.runs / "prove")))
        self.judge = self.prove.Judge(options.runs, options.envs, SPAWNFIX)

    def __iter__(self):
        lines = (line for line in (self.options.runs / "runs.tsv").read_text().splitlines() if not line.startswith("#"))
        rows = (self.prove.Row(**row) for row in csv.DictReader(lines, delimiter="\t", quoting=csv.QUOTE_NONE))
        return (row for row in rows if not self.options.only or row.name in self.options.only)

    def checkout(self, row, is_applied):
        folder = self.options.keep / row.repo.replace("/", "+") / ("applied" if is_applied else "original")
        if not folder.exists():
            draft = folder.with_name("draft")
            shutil.rmtree(draft, ignore_errors=True)
            if not self.prove.export(self.options.mirrors, row.repo, row.commit, draft):
                sys.exit(f"{row.repo} is not under --mirrors")
            if is_applied:
                self.prove.execute([*SPAWNFIX, "apply", "--jobs", "1", "."], draft)
            draft.rename(folder)
        return folder

    def truth(self, row):
        record = self.options.keep / f"{row.name}.json"
        if not record.exists():
            record.write_text(json.dumps(self.judge.run(row, self.checkout(row, False), "fork").results))
        return self.prove.Outcome(tuple(json.loads(record.read_text())), "")

    def watched(self, row):
        """The outcome under `run`, and what `run` said. The judge's own way of starting a driver is kept."""
        checkout, said, judges = self.checkout(row, True), [], self.judge.run.__globals__

        def execute(command, folder, environment):
            status, out, err = self.prove.execute([*SPAWNFIX, "run", "--", *command], folder, environment)
            said.extend(SAID.findall(out + err))
            return status, out, err

        judges["execute"] = execute
        try:
            return self.judge.run(row, checkout, "spawn"), "".join(said)
        finally:
            judges["execute"] = self.prove.execute


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("runs", type=lambda path: Path(path).resolve())
    for name in ("--mirrors", "--envs", "--keep"):
        parser.add_argument(name, type=lambda path: Path(path).resolve(), required=True)
    parser.add_argument("--only", action="append", metavar="NAME", help="only this row; may be repeated")
    rows = Rows(parser.parse_args())
    clean = working = 0
    for row in rows:
        outcome, said = rows.watched(row)
        is_clean = outcome == rows.truth(row)
        works = is_clean or rows.judge.run(row, rows.checkout(row, True), "spawn") == rows.truth(row)
        said += "" if is_clean else outcome.against(rows.truth(row)) + "\n"
        clean, working = clean + is_clean, working + works
        print(f"{'clean' if is_clean else 'FALSE' if works else 'not working'}: {row.name}\n{said}", flush=True)
    print(f"no finding and the same results in {clean} of {working} working rows")
    return int(clean < working or not working)


if __name__ == "__main__":
    sys.exit(main())
