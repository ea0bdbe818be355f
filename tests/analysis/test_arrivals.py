"""A worker that would tell a copy from its original holds a fix back, by whichever way the object comes to it."""

import pytest
from analysis.analysing import check

PROGRAM = """\
import collections, dataclasses, multiprocessing, types
import numpy, torch
KNOWN = [0]
Row = collections.namedtuple("Row", "value")
@dataclasses.dataclass
class Record:
    value: object = None
class Options:
    def __init__(self, **options):
        for key, value in options.items():
            setattr(self, key, value)
def main():
    whole = numpy.zeros(4)
    x = {make}
    held = {put}
    def work():
        {use}
    process = multiprocessing.Process(target=work)
    process.start()
    process.join()
if __name__ == "__main__":
    main()
"""
WAYS = {
    "types.SimpleNamespace(value=x)": "held.value",
    "Options(value=x)": "held.value",
    "Row._make([x])": "held.value",
    "dataclasses.replace(Record(), value=x)": "held.value",
    "dict(zip('a', [x]))": "held['a']",
    "list(enumerate([x]))": "held[0][1]",
    "next(iter([x]))": "held",
    "lambda kept=x: kept": "held()",
}
DIFFERENCES = {
    "KNOWN": "{}.append(1); print(KNOWN)",
    "whole[:2]": "{}[0] = 1; print(whole)",
    "torch.zeros(2)": "{}[0] = 1",
    "set(range(0, 99, 9))": "print(list({}))",
}


def has_safe_fix(make, put, use, folder):
    findings = check(PROGRAM.format(make=make, put=put, use=use), folder).remaining
    return next(finding.fixable for finding in findings if finding.code == "SF102")


@pytest.mark.parametrize("put", WAYS)
@pytest.mark.parametrize("make", DIFFERENCES)
def test_a_difference_is_doubted(make, put, tmp_path):
    assert not has_safe_fix(make, put, DIFFERENCES[make].format(WAYS[put]), tmp_path)


@pytest.mark.parametrize("put", WAYS)
@pytest.mark.parametrize("make", DIFFERENCES)
def test_a_look_is_not(make, put, tmp_path):
    assert has_safe_fix(make, put, f"print(len({WAYS[put]}))", tmp_path)
