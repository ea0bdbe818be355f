"""One program that fails in each known way, and a recorder of what real interpreters say to it.

python tests/runtime/failing.py NAME INTERPRETER    writes recorded/NAME.json, with made-up folders
"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path

RECORDED = Path(__file__).with_name("recorded")
FILES = {
    "shop/__init__.py": "",
    "shop/parts.py": """\
import collections
import threading

at_top = lambda: 0
Renamed = collections.namedtuple("Row", "a")

class Data:
    def __init__(self):
        self.steps = [lambda x: x for _ in "a"]

class Locked:
    def __init__(self):
        self.lock = threading.Lock()

class Secretive:
    def __private(self):
        pass

    def method(self):
        return self.__private

def partialclass():
    class NewCls:
        pass
    return NewCls

def closure():
    def inner():
        pass
    return inner

def returns_lambda():
    return lambda: 0
""",
    "main.py": """\
import multiprocessing
import sys

from shop import parts

mp = multiprocessing.get_context("spawn")

def send(value):
    worker = mp.Process(target=id, args=(value,))
    worker.start()
    worker.join()

if sys.argv[1] == "unguarded":
    send(0)
elif sys.argv[1] == "method":
    multiprocessing.set_start_method("spawn")

if __name__ == "__main__":
    def guarded():
        pass

    if sys.argv[1] == "result":
        with mp.Pool(1) as pool:
            pool.apply(parts.returns_lambda)
    elif sys.argv[1] == "shared":
        mp.SimpleQueue().put(mp.Lock())
    elif sys.argv[1] != "unguarded":
        send({
            "lambda": parts.Data(),
            "function": parts.closure(),
            "class": parts.partialclass(),
            "top": parts.at_top,
            "renamed": parts.Renamed,
            "lock": parts.Locked(),
            "file": sys.stdout,
            "private": parts.Secretive().method(),
            "guarded": guarded,
        }.get(sys.argv[1]))
""",
}
WAYS = {
    "lambda": ["shop/parts.py:9 SF101"],
    "function": ["shop/parts.py:28 SF102"],
    "class": ["shop/parts.py:23 SF103"],
    "top": ["shop/parts.py:4 SF101"],
    "renamed": ["shop/parts.py:5 SF103"],
    "result": ["shop/parts.py:33 SF101"],
    "lock": ["shop/parts.py:13 SF301"],
    "file": ["main.py:35 SF301"],
    "shared": ["main.py:26 SF301"],
    "private": ["shop/parts.py:16 SF302"],
    "guarded": ["main.py:19 SF202"],
    "unguarded": ["main.py:14 SF201"],
    "method": ["main.py:14 SF201"],
}
"""For each argument of the program, what its error leads to."""


def write_program(folder):
    for name, source in FILES.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(source)


def error_of(python, folder, way):
    options = {"stdin": subprocess.DEVNULL, "capture_output": True, "timeout": 120}
    return subprocess.run([python, "main.py", way], cwd=folder, **options).stderr


def record(name, python):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "demo")
        folder.mkdir()
        write_program(folder)
        errors = {way: error_of(python, folder, way).decode() for way in WAYS}
    for way, text in errors.items():
        text = re.sub(r"""(["'])/[^"'\n]*(/demo/|/lib/python)""", r"\1/opt\2", text)
        errors[way] = re.sub(r"""(["'])[A-Z]:[^"'\n]*?(\\+(?:demo|Lib)\\)""", r"\1C:\2", text)
    (RECORDED / f"{name}.json").write_text(json.dumps(errors, indent=1) + "\n")


if __name__ == "__main__":
    record(*sys.argv[1:])
