import sys

import pytest
from cli.driving import TRAIN, run, write

INTERRUPTED = """
import os, sys
from spawnfix.cli import main
from spawnfix.engine import Session

def interrupted(real):
    def call(*arguments, **options):
        real(*arguments, **options)
        raise KeyboardInterrupt
    return call

{0} = interrupted({0})
sys.argv[1:] = ["apply", "--no-cache"]
main()
"""


@pytest.mark.parametrize(
    ("after", "message", "written"),
    [
        ("Session.fix", "Interrupted. No file was changed.\n", []),
        ("os.replace", "Interrupted. Wrote 1 of 2 files:\n    a.py\n", ["a.py"]),
    ],
)
def test_an_interrupted_apply_says_which_files_it_wrote(project, after, message, written):
    outcome = run(write(project, {"a.py": TRAIN}), sys.executable, "-c", INTERRUPTED.format(after))
    assert (outcome.status, outcome.err) == (130, message)
    assert [path.name for path in project.glob("*.py") if path.read_text() != TRAIN] == written
