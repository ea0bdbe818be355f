"""Each program in programs/ has exactly the findings that its comments name."""

import pytest
from analysis.analysing import analyse, found, marked, programs

PROGRAMS = programs()


@pytest.mark.parametrize("title", PROGRAMS)
def test_findings_stand_on_the_marked_lines(title, tmp_path):
    assert found(analyse(PROGRAMS[title], tmp_path)) == marked(PROGRAMS[title])
