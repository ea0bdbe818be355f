"""For each program in held_back/, a fix would change the results. A title ends with `| words` of the stated cause."""

import pytest
from analysis.analysing import check, programs

PROGRAMS = programs("held_back")


@pytest.mark.parametrize("title", PROGRAMS)
def test_no_fix_is_safe(title, tmp_path):
    findings = check(PROGRAMS[title], tmp_path).remaining
    assert title.partition(" | ")[2] in "\n".join(finding.reason or finding.assumes for finding in findings)
    assert not any(finding.fixable for finding in findings)
