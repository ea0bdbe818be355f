"""The harness leaves no process behind: one that lived on would hold the test run's output open."""

import os
import time

import psutil
import pytest
from golden import programs

RESPAWNING = b"""\
import subprocess, sys, time
print("Traceback (most recent call last)", file=sys.stderr)
while True:
    subprocess.Popen([sys.executable, "-c", "import time; time.sleep(60)"])
    time.sleep(0.3)
"""


@pytest.mark.skipif(os.name != "nt", reason="elsewhere the process group is ended as a whole")
def test_a_child_that_starts_while_its_parent_is_being_ended_goes_too(monkeypatch):
    parents = []

    def children_then_pause(process, recursive=False):
        parents.append(process)
        listed = psutil.Process.children(process, recursive)
        time.sleep(1)
        return listed

    monkeypatch.setattr(psutil.Popen, "children", children_then_pause)
    assert programs.run({"main.py": RESPAWNING}, ["main.py"], "spawn").output is None
    (parent,) = parents
    orphans = [process for process in psutil.process_iter(["ppid"]) if process.info["ppid"] == parent.pid]
    assert psutil.wait_procs(orphans, timeout=20)[1] == []
