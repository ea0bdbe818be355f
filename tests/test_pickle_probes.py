"""A program that counts on pickling to fail is left alone, however it catches the error."""

import pytest
from golden.rewriting import rewrite

PROGRAM = """\
import pickle
from contextlib import suppress


def is_picklable(value):
    with {}:
        pickle.dumps(value)
        return True
    return False


def main():
    print(is_picklable(lambda: 1))
"""


@pytest.mark.parametrize(
    "manager",
    ["suppress(pickle.PicklingError), suppress(AttributeError)", "suppress(KeyError, Exception)"],
)
def test_context_manager_that_catches_the_error(manager):
    result = rewrite({"main.py": PROGRAM.format(manager).encode()})
    assert not result.fixed and "catches the error that comes of pickling it" in result.report


def test_context_manager_for_another_error():
    assert rewrite({"main.py": PROGRAM.format("suppress(OSError)").encode()}).fixed == ["SF101"]
