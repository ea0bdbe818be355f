"""A bug of spawnfix's own in one check costs one SF990, and no finding of another check or subject."""

import pytest
from analysis.analysing import check

from spawnfix.analysis import analysis
from spawnfix.analysis.checks.candidates import Candidates
from spawnfix.analysis.checks.parent_state import ParentState
from spawnfix.analysis.checks.sent import Sent
from spawnfix.analysis.checks.unloadable import Unloadable
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.processes.launches import Launches
from spawnfix.syntax.nodes import module_of

SCRIPT = """\
import multiprocessing as mp
size = 1
def work(step):
    print(size)
mp.Process(target=print).start()
if __name__ == "__main__":
    size = 2
    mp.Process(target=work, args=(lambda: 1,)).start()
"""
PROJECT = f"{SCRIPT}--- spoilt.py\n{SCRIPT}--- tail.py\n{SCRIPT}"
ALL = {"SF101", "SF201", "SF401"}

# Where the bug is, the file that a call is about, and the findings of that file that are lost.
CHECKS = {
    "candidates": (Candidates, "of", lambda _, module: module, {"SF101"}),
    "unloadable": (Unloadable, "of", lambda _, module: module, set()),
    "a verdict": (Sent, "judge", lambda _, candidate: module_of(candidate.node), {"SF101"}),
    "a flow": (Flow, "_search", lambda _, question: module_of(question[0].node), ALL),
    "inference": (Inference, "_evaluate", lambda _, node, context: module_of(node), ALL),
    "the search for launches": (Launches, "sites_in", lambda _, module: module, {"SF201", "SF401"}),
    "a launch": (Launches, "_launch", lambda _, site: module_of(site.call), {"SF201", "SF401"}),
    "launches on import": (Launches, "on_import", lambda _, launch: module_of(launch.site.call), {"SF201"}),
    "the guard": (analysis, "missing_guard", lambda nodes, _: module_of(next(iter(nodes))), {"SF201"}),
    "parent state": (ParentState, "_of", lambda _, launch: module_of(launch.site.call), {"SF401"}),
}


def in_file(name, result):
    return [finding for finding in result.remaining if finding.location.path.name == name]


@pytest.mark.parametrize("place", CHECKS)
def test_a_fault_costs_one_finding(place, tmp_path, monkeypatch):
    owner, name, subject, lost = CHECKS[place]
    sound, real = check(PROJECT, tmp_path), getattr(owner, name)
    assert {finding.code for finding in in_file("spoilt.py", sound)} == ALL

    def faulty(*arguments):
        if subject(*arguments).path.name == "spoilt.py":
            raise KeyError("planted")
        return real(*arguments)

    monkeypatch.setattr(owner, name, faulty)
    result = check(PROJECT, tmp_path)
    fault, *others = in_file("spoilt.py", result)
    assert (fault.code, "planted" in fault.message) == ("SF990", True)
    assert [finding.code for finding in others] == [
        finding.code for finding in in_file("spoilt.py", sound) if finding.code not in lost
    ]
    assert not any(finding.fixable for finding in others)
    for file in ("main.py", "tail.py"):
        assert in_file(file, result) == in_file(file, sound)
