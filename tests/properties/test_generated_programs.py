"""Generated programs do the same before and after `apply`.

For a long run with fresh seeds: SPAWNFIX_TEST_PROGRAMS=20000 pytest -s tests/properties -k long_run
"""

import io
import os
import tokenize
import traceback
from collections import Counter

import pytest
from golden.programs import HAS_FORK, run
from golden.rewriting import rewrite
from hypothesis import HealthCheck, Phase, given, note, settings
from properties.flat_scripts import flat_scripts
from properties.grammar import scripts
from properties.simulation import under_fork, under_spawn

LONG_RUN = int(os.environ.get("SPAWNFIX_TEST_PROGRAMS", 0))
QUICK = settings(max_examples=30, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
each_grammar = pytest.mark.parametrize("grammar", [scripts, flat_scripts])


def text_of(source):
    return source.decode(tokenize.detect_encoding(io.BytesIO(source).readline)[0])


def verdict(source):
    """`fixed`, `partly fixed`, `declined` or `working`; an AssertionError if spawnfix got it wrong."""
    truth = under_fork(source)
    result = rewrite({"main.py": source}, may_withdraw=True)
    after = result.files["main.py"]
    note(f"Before:\n{text_of(source)}\nAfter:\n{text_of(after)}\n{result.report}")
    assert not any(code.startswith("SF9") for code in result.remaining), result.report
    assert under_fork(after) == truth, "the rewrite changed what the program does"
    if result.remaining:
        return "partly fixed" if result.fixed else "declined"
    assert under_spawn(after) == truth, "nothing is reported, but spawn gives another result"
    return "fixed" if result.fixed else "working"


@each_grammar
def test_each_program_is_declined_or_does_the_same_and_most_are_fixed(grammar):
    verdicts = Counter()

    @settings(QUICK, phases=[Phase.generate])  # Shrinking would take many minutes.
    @given(grammar())
    def judge(source):
        verdicts[verdict(source)] += 1

    judge()
    assert verdicts["fixed"] > 0.6 * verdicts.total(), verdicts


@pytest.mark.skipif(not LONG_RUN, reason="SPAWNFIX_TEST_PROGRAMS is not set")
@each_grammar
def test_long_run(grammar, tmp_path):
    """It goes on after a failure, and keeps each program that fails."""
    verdicts = Counter()

    @settings(QUICK, max_examples=LONG_RUN, derandomize=False, phases=[Phase.generate])
    @given(grammar())
    def judge(source):
        try:
            verdicts[verdict(source)] += 1
        except Exception:
            verdicts["wrong"] += 1
            (tmp_path / f"{verdicts['wrong']}.py").write_bytes(source)
            (tmp_path / f"{verdicts['wrong']}.txt").write_text(traceback.format_exc(), encoding="utf-8")
        if verdicts.total() % 1000 == 0:
            print(dict(verdicts), flush=True)

    judge()
    assert not verdicts["wrong"], f"{dict(verdicts)}; the programs are in {tmp_path}"


@settings(QUICK, max_examples=3, phases=[Phase.generate])
@given(scripts())
def test_simulation_agrees_with_real_processes(source):
    """Real workers drop what their target returns, and their lines mix with the parent's."""
    source = rewrite({"main.py": source}, may_withdraw=True).files["main.py"]
    for method, simulate in [("spawn", under_spawn), ("fork", under_fork)][: 1 + HAS_FORK]:
        parent, workers = simulate(source)
        lines = [line for printed in (parent, *workers) for line in printed if not line.startswith("returned")]
        real = run({"main.py": source}, ["main.py"], method, buffered=True)
        if any(line.startswith("raised") for line in lines):
            assert real.output is None
        else:
            assert real.output is not None, real.errors
            assert sorted(real.output.splitlines()) == sorted(lines)
