"""Each program in programs/ gets the verdict that its title gives, and each rewrite runs in real processes.

A title is `=== VERDICT: about`, and may end with `| words` that the reason or the assumption must have.
A line `--- path` starts another file.
"""

import importlib.util
import re
from pathlib import Path

import pytest
from analysis.analysing import files_of
from golden.programs import HAS_FORK, project, read_files, run

import spawnfix

TITLE = re.compile(r"^=== (fixed|unsafe|declined|working): (.+?)(?: \| (.+))?\n", re.MULTILINE)
LIBRARIES = ("cv2", "h5py", "lmdb", "numpy", "pandas", "PIL", "scipy", "sympy", "torch")


def programs():
    for file in sorted(Path(__file__).with_name("programs").glob("*.txt")):
        prelude, *parts = TITLE.split(file.read_text(encoding="utf-8"))
        for verdict, about, words, text in zip(*[iter(parts)] * 4, strict=True):
            yield pytest.param(verdict, words or "", prelude + text, id=f"{file.stem}: {about}")


@pytest.mark.parametrize(("verdict", "words", "text"), list(programs()))
def test_program(verdict, words, text):
    before = {name: code.encode() for name, code in files_of(text).items()}
    with project(before) as folder:
        result = spawnfix.apply(folder, cache=False, unsafe_fixes=True)
        after = read_files(folder)
    told = [finding.assumes for finding in result.fixed] + [finding.reason for finding in result.remaining]
    found = "declined" if result.remaining else "unsafe" if any(told) else "fixed" if result.fixed else "working"
    assert (found, result.notes) == (verdict, ()), told
    assert words in "\n".join(told)
    if verdict == "declined":
        assert not result.fixed
        return
    for library in LIBRARIES:
        if re.search(rf"(import|from) {library}\b", text) and not importlib.util.find_spec(library):
            pytest.skip(f"the rewrite runs only with {library}")
    spawned = run(after, ["main.py"], "spawn")
    assert spawned.output, spawned.errors + after["main.py"].decode()
    if HAS_FORK:  # A pool pickles its tasks under fork too, so such an original fails there.
        truth = run(before, ["main.py"], "fork").output
        assert spawned.output == truth or (truth is None and "pool.map" in text)


UNJOINED = b"""\
import json, sys, time
from multiprocessing import Lock, Process
def back_up(lock):
    time.sleep(0.5)
    print("done")
if __name__ == "__main__":
    lock = Lock()
    Process(target=back_up, args=(lock,)).start()
    print("begun")
"""


@pytest.mark.parametrize("line", [b'print("begun")', b'json.dump("begun ", sys.stdout)'])
def test_a_new_join_does_not_hold_back_buffered_output(line):
    with project({"main.py": UNJOINED.replace(b'print("begun")', line)}) as folder:
        assert spawnfix.apply(folder, cache=False).fixed
        after = read_files(folder)
    assert run(after, ["main.py"], "spawn", buffered=True).output.replace('"', "").split() == ["begun", "done"]
