"""Each rule's page tells the truth: its example gets that code, breaks under spawn, and is repaired as shown."""

import importlib.util
import re
import sys
from pathlib import Path

import pytest
from golden.pages import MANUAL, examples, manual, pair
from golden.programs import HAS_FORK, run
from golden.rewriting import rewrite

import spawnfix
from spawnfix.rules import RULES
from spawnfix.rules.codes import Code

EXAMPLES = {code: examples(rule.page()) for code, rule in RULES.items()}


def with_example(*roles):
    return pytest.mark.parametrize("code", [code for code, found in EXAMPLES.items() if found.keys() & set(roles)])


def test_manual_is_made_of_the_pages():
    assert MANUAL.read_text(encoding="utf-8") == manual(), "run scripts/update_golden.py"


def test_each_code_in_the_source_has_a_rule_and_each_rule_is_raised():
    sources = [path for path in Path(spawnfix.__file__).parent.rglob("*.py") if path.parent.name != "rules"]
    text = "".join(path.read_text(encoding="utf-8") for path in sources)
    raised = {*re.findall(r'"(SF\d{3})"', text), *(Code[name] for name in re.findall(r"\bCode\.([A-Z_]+)", text))}
    assert raised == set(RULES) == set(Code)


@pytest.mark.parametrize("code", [code for code in RULES if not code.startswith("SF9")])
def test_page_has_an_example_and_its_repair(code):
    by_hand = ["failing", "corrected"]
    wanted = [["before", "after"], ["before", "after", *by_hand]] if RULES[code].fixable else [by_hand]
    assert list(EXAMPLES[code]) in wanted


@with_example("before")
def test_after_is_what_apply_writes(code):
    before, after = pair(RULES[code].page(), "before")
    result = rewrite(before.files, unpin_fork=True)
    assert (set(result.fixed), result.report) == ({code}, "")
    assert result.files[after.name].decode() == after.text


@with_example("failing")
def test_failing_example_is_reported_and_its_correction_is_not(code):
    failing, corrected = pair(RULES[code].page(), "failing")
    result = rewrite(failing.files)
    assert (result.fixed, result.remaining) == ([], [code])
    result = rewrite(corrected.files)
    assert (result.fixed, result.remaining) == ([], [])


@pytest.mark.parametrize(
    ("code", "role"), [(code, role) for code in RULES for role in ("before", "failing") if role in EXAMPLES[code]]
)
def test_example_breaks_under_spawn_and_its_repair_works(code, role):
    broken, repair = pair(RULES[code].page(), role)
    for library in ("h5py", "numpy"):
        if f"import {library}" in broken.text and not importlib.util.find_spec(library):
            pytest.skip(f"the example needs {library}")
    fixed = rewrite(broken.files, unpin_fork=True).files if role == "before" else repair.files
    repaired = run(fixed, broken.command, "spawn-only")
    assert repaired.output, repaired.errors
    assert run(broken.files, broken.command, "spawn-only").output != repaired.output
    if HAS_FORK:  # A pool pickles its tasks under fork too, so some examples fail there as well.
        assert run(broken.files, broken.command, "fork").output in (repaired.output, None)


@with_example("unreadable")
def test_unreadable_example_gets_its_code(code, tmp_path):
    if code == "SF904" and sys.version_info >= (3, 12):
        pytest.skip("this Python reads the example")
    example = EXAMPLES[code]["unreadable"]
    (tmp_path / example.name).write_text(example.text, encoding="utf-8")
    assert [finding.code for finding in spawnfix.check(tmp_path, cache=False)] == [code]
