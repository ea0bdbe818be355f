"""Works out the fixes for projects, saves each diff for reading, and counts what a maintainer would object to.

    python scripts/review_diffs.py OUTPUT PROJECT...

It fails if a file gains a pyflakes error. A file with more than one new main guard is listed. Needs pyflakes.
"""

import argparse
import ast
import difflib
import sys
from collections import Counter
from contextlib import chdir, suppress
from pathlib import Path

from pyflakes.checker import Checker

import spawnfix
from spawnfix.syntax.nodes import is_guard


def measure(data):
    """Its pyflakes errors by kind, and its number of main guards."""
    with suppress(SyntaxError):
        tree = ast.parse(data or b"")
        guards = sum(map(is_guard, tree.body))
        return Counter(type(message).__name__ for message in Checker(tree).messages), guards
    return Counter(), 0


def review(project, output):
    with chdir(project):
        result = spawnfix.apply(".", write=False, cache=False, jobs=1)
    errors, lines = Counter(), []
    for change in (change for change in result.changes if change.path.suffix == ".py"):
        name = change.path.relative_to(project).as_posix()
        (old_errors, old_guards), (new_errors, new_guards) = measure(change.before), measure(change.after)
        errors.update({f"{name}: {kind}": count for kind, count in (new_errors - old_errors).items()})
        if new_guards > old_guards + 1:
            print(f"  {name}: {new_guards - old_guards} new guards")
        old, new = ((data or b"").decode(errors="replace").splitlines(True) for data in (change.before, change.after))
        lines += difflib.unified_diff(old, new, f"a/{name}", f"b/{name}")
    (output / f"{project.name}.diff").write_text("".join(lines), encoding="utf-8")
    print(
        f"{project.name}: {len(result.fixed)} fixed in {len(result.changes)} files, new errors: {dict(errors)}",
        flush=True,
    )
    return errors.total()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("output", type=Path)
    parser.add_argument("projects", type=Path, nargs="+", metavar="PROJECT")
    arguments = parser.parse_args()
    arguments.output.mkdir(parents=True, exist_ok=True)
    return bool(sum(review(project.resolve(), arguments.output.resolve()) for project in arguments.projects))


if __name__ == "__main__":
    sys.exit(main())
