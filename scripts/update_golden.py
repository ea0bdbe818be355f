"""Rewrites the golden files from what spawnfix does now: fixtures/, the rules' "after" examples and docs/rules.md.

    python scripts/update_golden.py [NAME...]

A NAME is a fixture, a rule's code, or a pattern such as 'guard-*'. A new rewrite is recorded only if it prints under
spawn what the original printed under fork. Read `git diff` before you commit the result.
"""

import argparse
import fnmatch
import shutil
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "tests"))

from golden import pages
from golden.fixtures import FIXTURES, REPOSITORY
from golden.programs import HAS_FORK, run, write_files
from golden.rewriting import rewrite

from spawnfix.rules import RULES


class Refused(Exception):
    """Why a result must not become golden."""


def write_text(path, text):
    if text:
        path.write_bytes(text.encode())
    else:
        path.unlink(missing_ok=True)


def printed_by(fixture, files, method):
    if reason := fixture.why_it_cannot_run():
        raise Refused(reason)
    if method == "fork" and not HAS_FORK:
        raise Refused("this platform cannot fork")
    done = run(files, fixture.command, method)
    if not done.output:
        raise Refused(f"fails or prints nothing under {method}\n{done.errors}")
    return done.output


def update_fixture(fixture):
    """Whether its golden files changed."""
    if not fixture.output:
        write_text(fixture.folder / "output.txt", printed_by(fixture, fixture.before, "fork"))
    result = rewrite(fixture.before, **fixture.options)
    if result.remaining != fixture.remaining:
        raise Refused(f"expected {fixture.remaining or 'nothing'} to remain, not {result.remaining}\n{result.report}")
    if bool(result.fixed) != (fixture.kind == "rewritten"):
        raise Refused(f"is a {fixture.kind} fixture, but apply fixed {result.fixed or 'nothing'}")
    if (result.files, result.report) == (fixture.after, fixture.report):
        return False
    if result.files != fixture.after:
        method = "fork" if fixture.remaining else "spawn"
        if (output := printed_by(fixture, result.files, method)) != fixture.output:
            raise Refused(f"prints something else under {method}\n{output}")
    before = fixture.before
    shutil.rmtree(fixture.folder / "after", ignore_errors=True)
    write_files(fixture.folder / "after", {name: new for name, new in result.files.items() if new != before.get(name)})
    write_text(fixture.folder / "findings.txt", result.report)
    return True


def update_page(code):
    """Whether its "after" example changed."""
    path = REPOSITORY / "src" / "spawnfix" / "rules" / "pages" / f"{code}.md"
    page = path.read_text(encoding="utf-8")
    before, after = pages.pair(page, "before")
    result = rewrite(before.files, unpin_fork=True)
    if (set(result.fixed), result.remaining) != ({code}, []):
        raise Refused(f"apply fixed {result.fixed or 'nothing'}\n{result.report}")
    if not (done := run(result.files, before.command, "spawn")).output:
        raise Refused(f"fails under spawn\n{done.errors}")
    text = result.files[after.name].decode()
    block = next(found for found in pages.BLOCK.finditer(page) if found["role"] == "after")
    write_text(path, page[: block.start("text")] + text + page[block.end("text") :])
    return text != after.text


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=["*"])
    patterns = parser.parse_args().names
    jobs = {fixture.name: (update_fixture, fixture) for fixture in FIXTURES}
    jobs |= {code: (update_page, code) for code, rule in RULES.items() if rule.fixable}
    if unknown := [pattern for pattern in patterns if not fnmatch.filter(jobs, pattern)]:
        parser.error(f"no fixture or fixable rule matches {unknown[0]}")
    refused = 0
    for name in dict.fromkeys(name for pattern in patterns for name in fnmatch.filter(jobs, pattern)):
        update, subject = jobs[name]
        try:
            if update(subject):
                print(f"updated {name}")
        except (Refused, AssertionError) as error:
            refused += 1
            print(f"REFUSED {name}: {str(error).strip()}".replace("\n", "\n    "))
    write_text(pages.MANUAL, pages.manual())
    return 1 if refused else 0


if __name__ == "__main__":
    sys.exit(main())
