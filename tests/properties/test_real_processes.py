"""Generated projects with effects do the same before and after `apply`, in real processes.

For a long run: SPAWNFIX_TEST_PROGRAMS=1000 pytest -s tests/properties/test_real_processes.py
SPAWNFIX_TEST_SEED is the first seed.
"""

import os
from collections import Counter, defaultdict
from enum import Enum

import pytest
from golden.programs import HAS_FORK, run
from golden.rewriting import rewrite
from properties.observed_definitions import observed_definition
from properties.stateful_scripts import UNSEEN, script_with_unseen_state, stateful_script

FIRST = int(os.environ.get("SPAWNFIX_TEST_SEED", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("SPAWNFIX_TEST_PROGRAMS", 12)))


class Verdict(Enum):
    FIXED = "fixed"
    WORKING = "working"
    REPORTED = "reported"
    INVALID = "the generator wrote a program that fails under fork"
    BROKE = "the rewrite changed what it does under fork"
    WORSE = "it failed loudly under spawn, and now ends well with another result"
    MISSED = "nothing is reported, but spawn gives another result"


def output(files, method):
    return run(files, ["main.py"], method).output


def judge(files):
    truth = output(files, "fork")
    if truth is None:
        return Verdict.INVALID
    result = rewrite(files, may_withdraw=True)
    if result.remaining and not result.fixed:
        return Verdict.REPORTED
    if result.fixed and output(result.files, "fork") != truth:
        return Verdict.BROKE
    spawned = output(result.files, "spawn")
    if spawned not in (truth, None) and result.fixed and output(files, "spawn") is None:
        return Verdict.WORSE
    if result.remaining:
        return Verdict.REPORTED
    if spawned != truth:
        return Verdict.MISSED
    return Verdict.FIXED if result.fixed else Verdict.WORKING


def listing(files):
    return "".join(f"# {name}\n{data.decode()}\n" for name, data in files.items())


@pytest.mark.skipif(not HAS_FORK, reason="fork gives the results to compare with")
@pytest.mark.parametrize("generate", [observed_definition, stateful_script])
def test_no_project_gets_worse_and_many_are_fixed(generate):
    seeds = defaultdict(list)
    for seed in SEEDS:
        seeds[judge(generate(seed))].append(seed)
    tally = Counter({verdict.name: len(found) for verdict, found in seeds.items()})
    print(generate.__name__, dict(tally))
    faults = [verdict for verdict in seeds if verdict not in (Verdict.FIXED, Verdict.WORKING, Verdict.REPORTED)]
    assert not faults, "\n".join(
        f"{verdict.value}, with the seeds {seeds[verdict]}. The first:\n{listing(generate(seeds[verdict][0]))}"
        for verdict in faults
    )
    assert tally["FIXED"] >= len(SEEDS) / 6, tally


@pytest.mark.skipif(not HAS_FORK, reason="fork gives the results to compare with")
@pytest.mark.parametrize("name", UNSEEN)
def test_state_that_is_documented_as_unseen_still_is(name):
    """When this fails, the state belongs among the others, and no longer in the manual."""
    verdicts = (judge(script_with_unseen_state(name, seed)) for seed in range(20))
    assert any(verdict in (Verdict.MISSED, Verdict.WORSE) for verdict in verdicts)
