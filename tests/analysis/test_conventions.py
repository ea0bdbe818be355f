"""Each key of conventions.toml decides the findings of some program, and a guess is never offered as a fact."""

import dataclasses
import re
from importlib import resources

import pytest
from analysis.analysing import analyse, check, found, marked

from spawnfix.analysis import program
from spawnfix.models.catalog import CONVENTIONS_FILE
from spawnfix.models.conventions import Names, conventions

HEAD = """\
import multiprocessing as mp
import elsewhere
def send(value):
    mp.Process(target=print, args=(value,)).start()
"""
TWO_TESTS = """\
--- test_relay.py
from main import send
SEEN = []
def test_keep():
    SEEN.append(lambda: 1)
def test_send():
    send(SEEN)
"""
ROWS = """\
import torch
{decorator}
class {name}:
    def __init__(self):
        self.{field} = lambda x: x  # SF101
    def __getitem__(self, index):
        pass
    def __len__(self):
        pass
"""
STEP = """\
import torch
{decorator}
class Step{bases}:
    def __init__(self):
        self.scale = lambda x: x  # SF101
    def __call__(self, x):
        pass
"""
LOADED = """\
from torch.utils.data import DataLoader
def main():
    DataLoader(elsewhere.{call}, num_workers=2)  # SF101
"""

STATED = {
    "constructors": "def main():\n    send(elsewhere.Box(lambda: 1))  # SF101\n",
    "named_locks": "def main():\n    lock = mp.Lock()  # SF302\n    mp.Process(target=print, args=(lock,)).start()\n",
    "prompt_calls": """\
def main():
    ready = mp.Event()  # SF302
    mp.Process(target=print, args=(ready,)).start()
    ready.set()
""",
    "result_parameters": """\
COUNTS = [0]
def show():
    print(COUNTS)
def main():
    total = elsewhere.count(output=COUNTS)  # SF401
    mp.Process(target=show).start()
""",
    "record_decorators": """\
import dataclasses
@dataclasses.dataclass
class Job:
    size: int
    step: object
def main():
    send(Job(1, lambda: 1).step)  # SF101
""",
    "test_set_up": """\
import multiprocessing
import unittest
def work():
    print(Case.rate)
class Case(unittest.TestCase):
    rate = 1
    @classmethod
    def setUpClass(cls):
        cls.rate = 2  # SF403
    def test_work(self):
        multiprocessing.Process(target=work).start()
""",
    "dataset_methods": """\
from torch.utils.data import DataLoader
class Rows:
    def __getitem__(self, index):
        self.file = open("rows")
def main():
    DataLoader(Rows(), num_workers=2)
""",
    "command_line": """\
import argparse
from torchvision import transforms
options = argparse.ArgumentParser().parse_args()
def shift(by):
    return lambda x: x + by
shift(options.by)(1)
""",
    "test_files": TWO_TESTS,
    "test_functions": TWO_TESTS,
    "expected_errors": """\
import pickle, pytest
def main():
    with pytest.raises(AttributeError):
        pickle.dumps(lambda: 1)
""",
    "common_methods": """\
from tables import read
def main():
    send(read())
--- tables.py
import elsewhere
def read():
    with open("table") as file:
        return elsewhere.Table(file, columns=list(map(str, range(3))))
""",
    "transform_methods": """\
from torchvision.transforms import Compose
class Blur:
    def __init__(self):
        self.steps = Compose([lambda x: x])  # SF101
    def forward(self, x):
        return self.steps(x)
""",
    "worker_parameters": """\
if __name__ == "__main__":
    elsewhere.spread(lambda x: x, n_jobs=2)  # SF101
--- .venv/pyvenv.cfg
--- .venv/Lib/site-packages/elsewhere.py
from multiprocessing import Pool
def spread(function, n_jobs=1):
    return Pool(n_jobs).apply(function, [1]) if n_jobs > 1 else function(1)
""",
}
GUESSES = {
    "worker_keywords": "def main():\n    elsewhere.spread(lambda x: x, num_workers=2)  # SF101\n",
    "loader_frameworks": ROWS.format(decorator="", name="BirdDataset", field="scale"),
    "dataset_bases": STEP.format(decorator="", bases="(elsewhere.VideoDataset)"),
    "dataset_classes": ROWS.format(decorator="", name="BirdDataset", field="scale"),
    "dataset_fields": ROWS.format(decorator="", name="Birds", field="transform"),
    "dataset_registries": ROWS.format(decorator="@elsewhere.DATASETS.register()", name="Birds", field="scale"),
    "transform_registries": STEP.format(decorator="@elsewhere.PIPELINES.register()", bases=""),
    "transform_files": "--- augmentation.py\n" + STEP.format(decorator="", bases=""),
    "dataset_makers": LOADED.format(call="load_dataset(lambda x: x)"),
    "transform_keywords": LOADED.format(call="load(target_transform=lambda x: x)"),
    "collator_makers": """\
from torch.utils.data import Dataset
class Rows(Dataset):
    def make_collator(self):
        return lambda batch: batch[0]  # SF101
""",
    "main_loops": """\
import multiprocessing, bots
bot = bots.Bot()
@bot.on_message
def reply(message):
    multiprocessing.Pool().map(len, [message])
bot.start_polling()  # SF201
""",
    "loader_runners": """\
from torch.utils.data import DataLoader
elsewhere.evaluate(DataLoader([], num_workers=2))  # SF201
""",
}

LAUNCH = """\
import atexit, multiprocessing, os, signal, sys, tempfile, traceback
def main():
    {}
        process = multiprocessing.Process(target=lambda: {})
        process.start()
        {}
if __name__ == "__main__":
    main()
"""
DOUBTS = {
    "surveyed": ("import numpy\n    if numpy.random.seed(0) is None:", "print(numpy.trace([[1]]))", "pass"),
    "signal_senders": ("signal.signal(signal.SIGTERM, print)\n    if True:", "print()", "process.terminate()"),
    "error_readers": ("try: 1 / 0\n    except ArithmeticError:", "print(sys.exc_info())", "pass"),
    "message_readers": ("sys.tracebacklimit = 0\n    if True:", "print(traceback.format_exc())", "pass"),
    "exit_handlers": ("if True:", "atexit.register(print)", "pass"),
    "sentinels": ("import argparse\n    for mark in [argparse.SUPPRESS]:", "print(mark)", "pass"),
    "variables_read_once": ("os.environ['TMPDIR'] = 'a'\n    if True:", "print(tempfile.gettempdir())", "pass"),
    "harmless_variables": ("os.environ['PYTHONHASHSEED'] = '0'\n    if True:", "print()", "pass"),
}


def keys_in(text):
    return sorted(re.findall(r"^(\w+) = ", text, flags=re.M))


def test_every_key_has_a_program_under_its_own_heading():
    text = (resources.files("spawnfix.models") / "data" / CONVENTIONS_FILE).read_text(encoding="utf-8")
    sections = re.split(r"# --- (?:Doubts|Guesses)\.", text)
    assert list(map(keys_in, sections)) == [sorted(STATED), sorted(DOUBTS), sorted(GUESSES)]


@pytest.mark.parametrize("key", DOUBTS)
def test_the_safety_of_a_fix_changes_without_the_key(key, tmp_path, monkeypatch):
    text = LAUNCH.format(*DOUBTS[key])
    [finding] = check(text, tmp_path).remaining
    monkeypatch.setattr(program, "conventions", lambda: dataclasses.replace(conventions(), **{key: Names([])}))
    [without] = check(text, tmp_path).remaining
    assert {finding.fixable, without.fixable} == {True, False}


@pytest.mark.parametrize("key", STATED | GUESSES)
def test_the_findings_change_without_the_key(key, tmp_path, monkeypatch):
    text = HEAD + (STATED | GUESSES)[key]
    assert found(analyse(text, tmp_path)) == marked(text)
    monkeypatch.setattr(program, "conventions", lambda: dataclasses.replace(conventions(), **{key: Names([])}))
    assert found(analyse(text, tmp_path)) != marked(text)


@pytest.mark.parametrize("key", [key for key, text in STATED.items() if marked(text)])
def test_a_stated_convention_gives_a_sure_finding_and_a_safe_fix(key, tmp_path):
    [finding] = check(HEAD + STATED[key], tmp_path).remaining
    assert (" may " in finding.message, finding.fixable, finding.assumes) == (False, True, "")


@pytest.mark.parametrize("key", GUESSES)
def test_a_guess_gives_an_unsure_finding_and_an_unsafe_fix(key, tmp_path):
    [finding] = check(HEAD + GUESSES[key], tmp_path).remaining
    assert ("may be started" if finding.code == "SF201" else "may be sent") in finding.message
    assert (finding.fixable, "guesses" in finding.assumes) == (False, True)
    [asked_for] = check(HEAD + GUESSES[key], tmp_path, unsafe_fixes=True).remaining
    assert asked_for.fixable
