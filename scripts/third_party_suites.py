"""Checks that test suites which nobody here wrote still pass after `spawnfix apply --scope escaping`.

    python scripts/third_party_suites.py [--keep FOLDER] [NAME==VERSION...]

Each source distribution is fetched with pip into a scratch folder. Its library is rewritten, its tests are left as they
are, and each test must end as it did before. Needs pytest.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from xml.etree import ElementTree

import spawnfix

DISTRIBUTIONS = ["toolz==1.2.0", "boltons==26.2.0", "click==8.5.1"]
TIMEOUT = 900


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", "--disable-pip-version-check", *arguments], check=True)


def fetch(requirement, folder):
    """The unpacked source distribution."""
    name = requirement.partition("==")[0]
    pip("download", "--no-deps", "--no-binary", name, "--dest", str(folder / "download"), requirement)
    (archive,) = (folder / "download").iterdir()
    shutil.unpack_archive(archive, folder / "unpacked")
    (source,) = (folder / "unpacked").iterdir()
    return source


def outcomes(source):
    """How each test ends. Doctests count too."""
    report = source.with_suffix(".xml")
    search_path = source / "src" if (source / "src").is_dir() else source
    packages = [str(path.parent) for path in search_path.glob("*/__init__.py")]
    tests = sorted(map(str, source.glob("tests/**/test_*.py")))
    flags = ["--doctest-modules", "--continue-on-collection-errors", f"--junitxml={report}", "-q"]
    with source.with_suffix(".log").open("wb") as log:
        subprocess.run(
            [sys.executable, "-m", "pytest", *flags, *packages, *tests],
            cwd=source,
            env=os.environ | {"PYTHONPATH": str(search_path), "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"},
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            timeout=TIMEOUT,
        )
    if not report.exists():
        sys.exit(f"pytest did not start in {source}:\n{source.with_suffix('.log').read_text(errors='replace')}")
    return {
        f"{case.get('classname')}::{case.get('name')}": next(
            (child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed"
        )
        for case in ElementTree.parse(report).iter("testcase")
    }


def kind_of(finding):
    """Its reason, less the names and places that tell one case from another."""
    return re.sub(r"\S*\d+\b", "N", re.sub(r"`[^`]*`", "`…`", finding.reason or finding.message))


def judge(requirement, folder):
    """Prints the figures, and returns whether all is well."""
    source = fetch(requirement, folder)
    original, rewritten = (shutil.copytree(source, folder / name) for name in ("original", "rewritten"))
    options = {"scope": "escaping", "exclude": ["tests", "docs", "examples", "bench", "misc"], "cache": False}
    result = spawnfix.apply(rewritten, **options)
    again = spawnfix.apply(rewritten, write=False, **options)
    before, after = outcomes(original), outcomes(rewritten)
    # Moving a function moves its doctest, so a new test that passes is no difference.
    differing = [test for test in before if after.get(test) != before[test]]
    differing += [test for test in after if test not in before and after[test] != "passed"]
    passed = Counter(before.values())["passed"]
    print(f"{requirement}: {passed} of {len(before)} tests passed before; {len(differing)} end differently after")
    for test in differing:
        print(f"  DIFFERS {test}: {before.get(test, 'absent')}, then {after.get(test, 'absent')}")
    for change in again.changes:
        print(f"  UNSTABLE {change.path.relative_to(rewritten)}: a second apply changes it again")
    codes = Counter(finding.code for finding in result.fixed)
    print(f"  fixed {len(result.fixed)}: {', '.join(f'{count} {code}' for code, count in sorted(codes.items()))}")
    print(f"  declined {len(result.remaining)}")
    for reason, count in Counter(map(kind_of, result.remaining)).most_common():
        print(f"  {count:5} {reason}")
    crashed = any(finding.code == "SF990" for finding in result.remaining)
    return bool(passed) and not (differing or again.changes or crashed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("distributions", nargs="*", metavar="NAME==VERSION", default=DISTRIBUTIONS)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="leave the trees and logs in this new folder")
    arguments = parser.parse_args()
    if arguments.keep and arguments.keep.exists():
        parser.error(f"{arguments.keep} exists already")
    with contextlib.nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as scratch:
        verdicts = [judge(name, Path(scratch).resolve() / name.replace("==", "-")) for name in arguments.distributions]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
