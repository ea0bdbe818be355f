"""Each program in programs/ has exactly the findings that its comments name.

A file holds programs on one topic, each under a line `=== title`. The text above the first is put before each.
"""

import re
from pathlib import Path

import pytest
from analysis.analysing import analyse, found, marked


def programs():
    for file in sorted(Path(__file__).with_name("programs").glob("*.txt")):
        prelude, *parts = re.split(r"^=== (.+)\n", file.read_text(encoding="utf-8"), flags=re.M)
        for title, text in zip(parts[::2], parts[1::2], strict=True):
            yield pytest.param(prelude + text, id=f"{file.stem}: {title}")


@pytest.mark.parametrize("text", list(programs()))
def test_findings_stand_on_the_marked_lines(text, tmp_path):
    assert found(analyse(text, tmp_path)) == marked(text)
