"""In each program in doubts/, the fixes rest on an assumption about the line marked `# doubt`, or on none."""

import re

import pytest
from analysis.analysing import check, programs

PROGRAMS = programs("doubts")


@pytest.mark.parametrize("title", PROGRAMS)
def test_fixes_are_unsafe_only_for_the_marked_line(title, tmp_path):
    marked = [number for number, line in enumerate(PROGRAMS[title].splitlines(), 1) if line.endswith("# doubt")]
    findings = check(PROGRAMS[title], tmp_path).remaining
    assert findings
    for finding in findings:
        assert not finding.reason
        assert [int(line) for line in re.findall(r"\(line (\d+)\)", finding.assumes or "")] == marked
        assert bool(finding.assumes) == bool(marked)
