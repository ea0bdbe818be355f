"""Checks that test suites which nobody here wrote end the same after `spawnfix apply --scope escaping`.

    python scripts/third_party_suites.py [--keep FOLDER] [NAME...]

Each source distribution is fetched with pip into a scratch folder. Its library and its tests are rewritten, and each
test must end as it did before, but for the differences that docs/guarantees.md lists. Needs pytest.
"""

import argparse
import contextlib
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

import spawnfix

TIMEOUT = 900


@dataclass(frozen=True)
class Suite:
    version: str
    arguments: str = "tests"
    """For pytest. No test that they select reaches the network."""
    needs: tuple[str, ...] = ()
    documented: dict[str, str] = field(default_factory=dict)
    """The tests that are known to end differently, each with the documented difference that it sees."""


SUITES = {
    "blinker": Suite("1.9.0", "tests -o filterwarnings=default"),
    "cached-property": Suite("2.0.1", "tests/test_cached_property.py", needs=("freezegun", "python-dateutil", "six")),
    "cachetools": Suite("8.0.5"),
    "decorator": Suite("5.3.2", "tests/test.py"),
    "funcy": Suite("2.1", needs=("whatever",)),
    "more-itertools": Suite("11.2.1", "tests/test_more.py"),
    "multimethod": Suite("2.1"),
    "parse": Suite("1.22.4", "tests -o addopts="),
    "parsy": Suite("2.2"),
    "pluggy": Suite("1.7.0", "testing"),
    "pyee": Suite("13.0.1", "tests/test_sync.py tests/test_cls.py tests/test_uplift.py tests/test_executor.py"),
    "schedule": Suite("1.2.2", "test_schedule.py"),
    "tabulate": Suite("0.10.0", "test --ignore=test/test_cli.py"),
    "tenacity": Suite("9.2.1", "tests --ignore=tests/test_tornado.py"),
    "toolz": Suite("1.2.0", "toolz --doctest-modules"),
    "transitions": Suite("0.9.3", "tests/test_core.py tests/test_nesting.py tests/test_states.py", needs=("six",)),
    "voluptuous": Suite("0.16.0", "voluptuous/tests/tests.py"),
}


def pip(*arguments):
    subprocess.run([sys.executable, "-m", "pip", "-q", "--disable-pip-version-check", *arguments], check=True)


def fetch(name, suite, folder):
    """The unpacked source distribution."""
    if not (folder / "unpacked").exists():
        pip("download", "--no-deps", "--no-binary", name, "-d", str(folder / "download"), f"{name}=={suite.version}")
        if suite.needs:
            pip("install", "--no-deps", "--target", str(folder / "needs"), *suite.needs)
        (archive,) = (folder / "download").iterdir()
        shutil.unpack_archive(archive, folder / "unpacked")
    (source,) = (folder / "unpacked").iterdir()
    return source


def outcomes(source, suite):
    """How each test ends, for each of its parameters in turn. Their ids are left out, as they may name a lambda."""
    report, log = source.with_suffix(".xml"), source.with_suffix(".log")
    search_path = os.pathsep.join(map(str, [source / "src", source, source.with_name("needs")]))
    flags = ["-p", "no:asyncio", "--continue-on-collection-errors", f"--junitxml={report}", "-q"]
    if not report.exists():
        with log.open("wb") as output:
            subprocess.run(
                [sys.executable, "-m", "pytest", *flags, *suite.arguments.split()],
                cwd=source,
                env=os.environ | {"PYTHONPATH": search_path, "PYTHONHASHSEED": "0", "PYTHONDONTWRITEBYTECODE": "1"},
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                timeout=TIMEOUT,
            )
    if not report.exists():
        sys.exit(f"pytest did not start in {source}:\n{log.read_text(errors='replace')}")
    found = defaultdict(list)
    for case in ElementTree.parse(report).iter("testcase"):
        ending = next((child.tag for child in case if child.tag in ("failure", "error", "skipped")), "passed")
        found[f"{case.get('classname')}::{case.get('name').partition('[')[0]}"].append(ending)
    return dict(found)


def kind_of(finding):
    """Its reason or assumption, less the names and places that tell one case from another."""
    text = f"assumes {finding.assumes.splitlines()[0]}" if finding.assumes else finding.reason or finding.message
    return re.sub(r"\S*\d+\b( of \S+\.py)?", "N", re.sub(r"`[^`]*`", "`…`", text))


def judge(name, folder, lists_reasons):
    """Prints the figures, and returns whether all is well."""
    suite = SUITES[name]
    source, original, rewritten = fetch(name, suite, folder), folder / "original", folder / "rewritten"
    shutil.rmtree(rewritten, ignore_errors=True)
    rewritten.with_suffix(".xml").unlink(missing_ok=True)
    for copy in (original, rewritten):
        shutil.copytree(source, copy, dirs_exist_ok=True)
    options = {"scope": "escaping", "exclude": ["docs", "examples", "bench", "misc"], "cache": False, "jobs": 1}
    result = spawnfix.apply(rewritten, **options)
    again = spawnfix.apply(rewritten, write=False, **options)
    before, after = outcomes(original, suite), outcomes(rewritten, suite)
    # Moving a function moves its doctest, so a new test that passes is no difference.
    differing = [test for test in before if after.get(test) != before[test]]
    differing += [test for test in after if test not in before and set(after[test]) != {"passed"}]
    undocumented = [test for test in differing if test not in suite.documented]
    endings = Counter(ending for each in before.values() for ending in each)
    unsafe = sum(bool(finding.assumes) for finding in result.remaining)
    print(
        f"{name} {suite.version}: fixed {len(result.fixed)}, unsafe {unsafe}, "
        f"declined {len(result.remaining) - unsafe}; {endings['passed']} of {endings.total()} tests passed before, "
        f"and {len(differing)} end differently",
        flush=True,
    )
    for test in differing:
        change = f"{dict(Counter(before.get(test, ())))}, then {dict(Counter(after.get(test, ())))}"
        print(f"  DIFFERS {test}: {change}" if test in undocumented else f"  {test}: {suite.documented[test]}")
    for change in again.changes:
        print(f"  UNSTABLE {change.path.relative_to(rewritten)}: a second apply changes it again")
    for reason, count in Counter(map(kind_of, result.remaining)).most_common() if lists_reasons else ():
        print(f"  {count:5} {reason}")
    crashed = [finding for finding in result.remaining if finding.code == "SF990"]
    for finding in crashed:
        print(f"  CRASHED {finding.location.path.relative_to(rewritten)}: {finding.message}")
    return bool(endings["passed"]) and not (undocumented or again.changes or crashed)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME", default=list(SUITES), help=", ".join(SUITES))
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="keep the trees and logs here, for the next run too"
    )
    parser.add_argument("--reasons", action="store_true", help="count the reasons for which findings remain")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(SUITES):
        parser.error(f"no suite is listed for {', '.join(sorted(unknown))}")
    with contextlib.nullcontext(arguments.keep) if arguments.keep else tempfile.TemporaryDirectory() as scratch:
        verdicts = [judge(name, Path(scratch).resolve() / name, arguments.reasons) for name in arguments.names]
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
