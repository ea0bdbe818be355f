"""A project's own recipes, and hooks that cannot be read."""

import re

import pytest
from golden.fixtures import REPOSITORY

import spawnfix

DATASET = """\
import multiprocessing

import shelf


class Rows:
    def __init__(self, path):
        self.reader = shelf.Reader(path{options})

    def show(self):
        print(self.reader.first())


def main():
    multiprocessing.Process(target=Rows("rows").show).start()
"""


def documented_rows():
    page = (REPOSITORY / "docs" / "models.md").read_text(encoding="utf-8")
    return next(block for block in re.findall(r"```toml\n(.*?)```", page, re.DOTALL) if "shelf.Reader" in block)


def test_the_documented_rows_fix_a_handle(tmp_path):
    (tmp_path / "pyproject.toml").write_text(documented_rows())
    (tmp_path / "main.py").write_text(DATASET.format(options=""))
    assert spawnfix.apply(tmp_path, cache=False).remaining == ()
    text = (tmp_path / "main.py").read_text()
    assert "self._reader_path = os.path.abspath(path)" in text
    assert "self.reader = shelf.Reader(self._reader_path)" in text


def test_the_documented_rows_decline_a_writable_one(tmp_path):
    (tmp_path / "pyproject.toml").write_text(documented_rows())
    (tmp_path / "main.py").write_text(DATASET.format(options=", writable=True"))
    (finding,) = spawnfix.check(tmp_path, cache=False)
    assert "open for writing" in finding.reason


@pytest.mark.parametrize(
    ("keys", "error"),
    [
        ("how = 'open'", "'path' is missing"),
        ("how = 'open'\npath = 'path@0'\npath_is = 'name; import os'", "'path_is' must look like"),
        ("held_between = 'acquire'", "must name two methods"),
        ("item_key_is = 'name'", "go together"),
    ],
)
def test_a_wrong_recipe_is_refused(tmp_path, keys, error):
    (tmp_path / "pyproject.toml").write_text(f"[[tool.spawnfix.recipe]]\ncall = 'shelf.Reader'\n{keys}\n")
    (tmp_path / "main.py").write_text("")
    with pytest.raises(spawnfix.SpawnfixError, match=f"pyproject.toml.*recipe 1: .*{error}"):
        spawnfix.check(tmp_path, cache=False)


@pytest.mark.parametrize(
    "body",
    [
        "return {key: value for key, value in self.__dict__.items() if wanted(value)}",
        "return cleaned(self.__dict__)",
        "state = self.__dict__.copy()\n        if self.is_small:\n            del state['lock']\n        return state",
    ],
)
def test_a_hook_that_is_not_understood_gives_a_note(tmp_path, body):
    (tmp_path / "main.py").write_text(
        "import multiprocessing, threading\n"
        "class Job:\n"
        "    def __init__(self):\n"
        "        self.lock = threading.Lock()\n"
        "    def __getstate__(self):\n"
        f"        {body}\n"
        "def main():\n"
        "    multiprocessing.Process(args=[Job()]).start()\n"
    )
    result = spawnfix.apply(tmp_path, cache=False)
    assert (result.fixed, result.remaining) == ((), ())
    assert ["pickling hook was not understood" in note.text for note in result.notes] == [True]


def test_a_redis_connection_is_made_again_only_on_request(tmp_path):
    text = DATASET.replace("shelf.Reader(path{options})", "redis.Redis(host=path, db=2)").replace("shelf", "redis")
    (tmp_path / "main.py").write_text(text)
    (finding,) = spawnfix.apply(tmp_path, cache=False).remaining
    assert "a new connection" in finding.assumes
    assert spawnfix.apply(tmp_path, cache=False, unsafe_fixes=True).remaining == ()
    assert "self.reader = redis.Redis(host=self._reader_path, db=2)" in (tmp_path / "main.py").read_text()
