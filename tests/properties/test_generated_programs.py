"""Generated programs do the same before and after `apply`. SPAWNFIX_TEST_PROGRAMS=20000 makes a long, unseeded run."""

import io
import os
import tokenize
from collections import Counter

from golden.programs import HAS_FORK, run
from golden.rewriting import rewrite
from hypothesis import HealthCheck, Phase, given, note, settings
from properties.grammar import scripts
from properties.simulation import under_fork, under_spawn

LONG_RUN = int(os.environ.get("SPAWNFIX_TEST_PROGRAMS", 0))
QUICK = settings(max_examples=200, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
PROFILE = settings(QUICK, max_examples=LONG_RUN, derandomize=False) if LONG_RUN else QUICK


def text_of(source):
    return source.decode(tokenize.detect_encoding(io.BytesIO(source).readline)[0])


def verdict(source):
    """`fixed`, `partly fixed`, `declined` or `working`; an AssertionError if spawnfix got it wrong."""
    truth = under_fork(source)
    result = rewrite({"main.py": source})
    after = result.files["main.py"]
    note(f"Before:\n{text_of(source)}\nAfter:\n{text_of(after)}\n{result.report}")
    assert not any(code.startswith("SF9") for code in result.remaining), result.report
    assert under_fork(after) == truth, "the rewrite changed what the program does"
    if result.remaining:
        return "partly fixed" if result.fixed else "declined"
    assert under_spawn(after) == truth, "nothing is reported, but spawn gives another result"
    return "fixed" if result.fixed else "working"


def test_each_program_is_declined_or_does_the_same_and_most_are_fixed():
    verdicts = Counter()

    @PROFILE
    @given(scripts())
    def judge(source):
        verdicts[verdict(source)] += 1

    judge()
    print(dict(verdicts))
    assert verdicts["fixed"] > 0.6 * verdicts.total(), verdicts


@settings(QUICK, max_examples=8, phases=[Phase.generate])
@given(scripts())
def test_simulation_agrees_with_real_processes(source):
    """Real workers drop what their target returns, and their lines mix with the parent's."""
    source = rewrite({"main.py": source}).files["main.py"]
    for method, simulate in [("spawn", under_spawn), ("fork", under_fork)][: 1 + HAS_FORK]:
        parent, workers = simulate(source)
        lines = [line for printed in (parent, *workers) for line in printed if not line.startswith("returned")]
        real = run({"main.py": source}, ["main.py"], method, buffered=True)
        if any(line.startswith("raised") for line in lines):
            assert real.output is None
        else:
            assert real.output is not None, real.errors
            assert sorted(real.output.splitlines()) == sorted(lines)
