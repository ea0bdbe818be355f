"""`--traceback` leads from what real interpreters print to the right line, whatever has happened to the text."""

import os
import random
import re

import pytest
from runtime import failing
from runtime.pasting import ENCODINGS, RECORDINGS, SPOILERS, places, workspace_of

from spawnfix.results import SpawnfixError


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    folder = tmp_path_factory.mktemp("elsewhere")
    failing.write_program(folder)
    return workspace_of(folder)


def misread(errors, demo, spoil=str):
    def read(text):
        try:
            return places(spoil(text), demo)
        except SpawnfixError as error:
            return str(error)

    return {way: found for way, text in errors.items() if (found := read(text)) != failing.WAYS[way]}


@pytest.mark.parametrize("version", RECORDINGS)
def test_recorded(demo, version):
    assert RECORDINGS[version].keys() == failing.WAYS.keys()
    assert misread(RECORDINGS[version], demo) == {}


LIVE_WAYS = ("lambda", "top", "guarded", "unguarded")


def test_live(demo, python):
    errors = {way: failing.error_of(python, demo.root, way).decode() for way in LIVE_WAYS}
    assert misread(errors, demo) == {}, errors


def error_from_windows(python, demo, way):
    """Wine now and then fails to start a worker. The program then ends with another error than the one under test."""
    kind = re.search(r"(?m)^[\w.]+Error: ", RECORDINGS["windows-3.11"][way])[0]
    texts = (failing.error_of(python, demo.root, way).decode() for _ in range(3))
    return next((text for text in texts if kind in text), None) or pytest.fail(f"{way}: no {kind}in three runs")


def test_live_from_windows(demo):
    python = os.environ.get("SPAWNFIX_TEST_WINDOWS_PYTHON") or pytest.skip("SPAWNFIX_TEST_WINDOWS_PYTHON is not set")
    errors = {way: error_from_windows(python, demo, way) for way in LIVE_WAYS}
    assert "popen_spawn_win32" in errors["lambda"]
    assert misread(errors, demo) == {}, errors


@pytest.mark.parametrize("spoiler", SPOILERS)
@pytest.mark.parametrize("version", ["3.14", "windows-3.11"])
def test_spoilt(demo, version, spoiler):
    assert misread(RECORDINGS[version], demo, SPOILERS[spoiler]) == {}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_encodings(demo, encoding):
    text = "Entra\u00eenement\r\n" + RECORDINGS["windows-3.11"]["class"]
    assert places(text.encode(encoding), demo) == failing.WAYS["class"]


def test_two_processes_interleaved(demo):
    parent, mark, child = RECORDINGS["windows-3.11"]["file"].rpartition("Traceback")
    lines = parent.splitlines(keepends=True)
    for i, line in enumerate((mark + child).splitlines(keepends=True)):
        lines.insert(4 * i + 1, line)
    assert places("".join(lines), demo) == failing.WAYS["file"]


def test_several_errors_in_one_log(demo):
    log = "".join(RECORDINGS["3.11"][way] for way in ("guarded", "top", "function"))
    assert places(log, demo) == ["main.py:19 SF202", "shop/parts.py:4 SF101", "shop/parts.py:28 SF102"]


ALL_ERRORS = [text for errors in RECORDINGS.values() for text in errors.values()]
SPLINTERS = ["\0", "\x1b[", "\\", "'", '"', "<", ">", ".", "\n", "\ud800", "&#99999999;", "&#x110000;", "9" * 5000]
SPLINTERS += ['File "main.py", line 0', 'File "main.py", line 999', 'File "", line 1', "Cell In[1]", "--> 0 x"]


def damaged(chance):
    pieces = re.findall(r"\w+|\W", chance.choice(ALL_ERRORS))
    for _ in range(chance.randint(1, 12)):
        at = len(pieces) - 1 - int(len(pieces) * chance.random() ** 2)  # most of the meaning is at the end
        pieces[at : at + chance.choice([0, 1, 1, 8])] = chance.choices(SPLINTERS + pieces[-20:], k=chance.randint(0, 2))
    text = "".join(pieces)
    for spoiler in chance.sample(list(SPOILERS.values()), chance.randint(0, 2)):
        text = spoiler(text)
    return text.encode(chance.choice(ENCODINGS), "replace")[chance.choice([0, 0, 1]) :]


def test_damaged_text_gives_real_lines_or_a_message(demo):
    chance = random.Random(0)
    lengths = {name: len(source.splitlines()) for name, source in failing.FILES.items()}
    found, complaints = [], []
    for turn in range(100):
        text = damaged(chance)[: None if turn % 10 else 30]  # Nearly every whole text leads somewhere.
        try:
            found += [place.split()[0].split(":") for place in places(text, demo)]
        except SpawnfixError as error:
            complaints.append(str(error))
    assert len(found) > 25 and len(complaints) > 3
    assert [(name, line) for name, line in found if not 1 <= int(line) <= lengths[name]] == []
    assert [text for text in complaints if not text.startswith("--traceback: ") or len(text) > 1000] == []
