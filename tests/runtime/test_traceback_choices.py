"""What `--traceback` makes of other formats, of errors that fit several places or none, and what `apply` edits."""

import json
import sys

import pytest
from runtime import failing
from runtime.pasting import RECORDINGS, findings, places, workspace_of

from spawnfix.results import SpawnfixError
from spawnfix.runtime import tracebacks

TWINS = """
    class Data:
        def __init__(self):
            self.first = lambda: 1
            self.second = lambda: 2
"""
LOCAL_LAMBDA = "AttributeError: Can't pickle local object 'Data.__init__.<locals>.<lambda>'"
SENDS_LOCK = """
    import multiprocessing as mp, threading

    def test_send():
        lock = getattr(threading, "Lo" + "ck")()
        mp.get_context("spawn").SimpleQueue().put(lock)

    if __name__ == "__main__":
        test_send()
"""


@pytest.fixture
def demo(project):
    failing.write_program(project.folder)
    return workspace_of(project.folder)


@pytest.mark.parametrize(
    ("text", "way"),
    [
        ("AttributeError: Can't pickle local object 'partialclass..NewCls'", "class"),
        ("Can't get local object 'closure.<locals>.inner'", "function"),
        ("Can't pickle local object 'Data.init..'", "lambda"),
        ("Can't pickle local object 'Data.__init__. locals .lambda'", "lambda"),
        ("Can't pickle local object 'Data.__init__.<loc\nals>.<lambda>'", "lambda"),
        ("Can't pickle <function at 0x7f00>: attribute lookup on shop.parts failed", "top"),
        ("Can't pickle <function closure.<locals>.inner at 0x7f>: it's not found as shop.parts.closure.<locals>.inner",
         "function"),
        ("Can't pickle <class 'shop.parts.Row'>: it's not the same object as shop.parts.Row", "renamed"),
        ("AttributeError: Can't get attribute 'guarded' on <module '__main__' (built-in)>", "guarded"),
        ("AttributeError: Can't resolve path 'guarded' on module '__mp_main__'", "guarded"),
        ("An attempt has been made to start a new process before the", "unguarded"),
    ],
)  # fmt: skip
def test_message_alone(demo, text, way):
    assert places(text, demo)[:1] == failing.WAYS[way]


@pytest.mark.parametrize(
    "message",
    [
        "TypeError: can't pickle generator objects",
        "TypeError: cannot serialize '_ssl.SSLSession' object",
        "TypeError: cannot pickle memoryview objects",
        "TypeError: Cursor objects cannot be pickled",
        "ValueError: ctypes objects containing pointers cannot be pickled",
        "NotImplementedError: pool objects cannot be passed between processes or pickled",
        "TypeError: Pickling an AuthenticationString object is disallowed for security reasons",
        "RuntimeError: A SemLock created in a fork context is being shared with a process in a spawn context. This is",
    ],
)
def test_value_that_check_does_not_know_stands_at_the_launch(demo, message):
    frames = RECORDINGS["3.11"]["file"].partition("TypeError")[0]
    assert places(frames + message, demo)[0] == "main.py:10 SF301"


def test_file_that_has_changed_since(project, demo):
    project.write("main.py", "# one\n# two\n" + failing.FILES["main.py"])
    assert places(RECORDINGS["3.11"]["file"], workspace_of(project.folder)) == ["main.py:37 SF301"]


@pytest.mark.parametrize(
    ("module", "arguments"),
    [
        ("IPython", ["-m", "IPython", "--quick", "--colors=Linux", "--HistoryManager.enabled=False", "job.py"]),
        ("pytest", ["-m", "pytest", "job.py"]),
        ("pytest", ["-m", "pytest", "--tb=short", "job.py"]),
        ("rich", ["-c", "import rich.traceback, job; rich.traceback.install(width=300); job.test_send()"]),
    ],
    ids=["IPython", "pytest", "pytest-short", "Rich"],
)
def test_other_formats(project, tmp_path, module, arguments):
    pytest.importorskip(module)
    project.write("job.py", SENDS_LOCK)
    env = {"IPYTHONDIR": str(tmp_path), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "PYTEST_ADDOPTS": "", "PYTHONUTF8": "1"}
    done = project.execute(sys.executable, *arguments, env=env | {"COLUMNS": "300"})
    assert places(done.out + done.err, workspace_of(project.folder)) == ["job.py:5 SF301"]


def test_rich_in_a_narrow_windows_console(project):
    project.write("job.py", SENDS_LOCK)
    rows = [r"C:\long\job.py:5", "in test_send", '> 5     mp.get_context("spawn").SimpleQueue().put(lock)']
    text = "".join(f"\u2502 {row:60} \u2502\n" for row in rows) + "TypeError: cannot pickle '_thread.lock' object"
    assert places(text, workspace_of(project.folder)) == ["job.py:5 SF301"]


def test_traceback_without_its_error_names_every_finding_on_its_lines(project):
    source = """
        import multiprocessing

        def start(lock):
            worker = multiprocessing.Process(target=print, args=(lock,))
            worker.start()
    """
    project.write("spinner.py", source)
    project.write("demo.py", "import threading, spinner\nspinner.start(threading.Lock())\n")
    text = 'Traceback (most recent call last):\n  File "spinner.py", line 5, in start\n    worker.start()\n'
    assert sorted(places(text, workspace_of(project.folder))) == ["demo.py:2 SF201", "demo.py:2 SF301"]


def test_notebook_cell(project):
    cell = {"cell_type": "code", "metadata": {}, "outputs": [], "execution_count": None}
    cells = [cell | {"source": source} for source in ("import queue", "x = 1\nsend(thing)")]
    project.write("demo.ipynb", json.dumps({"cells": cells, "metadata": {}, "nbformat": 4, "nbformat_minor": 4}))
    text = "Cell In[7], line 2\n      1 x = 1\n----> 2 send(thing)\n\nTypeError: cannot pickle 'module' object"
    (finding,) = findings(text, workspace_of(project.folder))
    assert (finding.code, finding.location.cell, finding.location.line) == ("SF301", 2, 2)


def test_several_matches_are_listed_and_not_edited(project):
    project.write("data.py", TWINS)
    result = tracebacks.fix(LOCAL_LAMBDA.encode(), workspace_of(project.folder))
    assert (result.changes, [each.location.line for each in result.remaining]) == ((), [3, 4])
    assert "2 places fit" in result.remaining[1].reason
    assert "--line 4 --column 23" in result.remaining[1].remedy


def test_notes_of_python_3_14_choose_among_matches(project):
    project.write("data.py", TWINS)
    text = LOCAL_LAMBDA + "\nwhen serializing dict item 'second'\nwhen serializing data.Data state"
    assert places(text, workspace_of(project.folder)) == ["data.py:4 SF101"]


def test_match_with_a_route_is_fixed_and_its_twin_is_listed(project):
    project.write("data.py", TWINS)
    project.write("main.py", "import pickle, data\npickle.dumps(data.Data().second)\n")
    result = tracebacks.fix(LOCAL_LAMBDA.encode(), workspace_of(project.folder))
    assert [each.location.line for each in result.fixed] == [4]
    (left,) = result.remaining
    assert "lambda: 1" in result.changes[0].after.decode().splitlines()[left.location.line - 1]
    assert f"--line {left.location.line} " in left.remedy


def test_match_outside_the_given_paths_is_not_edited(project, demo):
    project.write("pyproject.toml", "")
    result = tracebacks.fix(RECORDINGS["3.11"]["function"].encode(), workspace_of(project.folder / "main.py"))
    assert (result.changes, [each.fixable for each in result.remaining]) == ((), [False])


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("", "holds no error"),
        ('File "main.py", line 3, in main\n    total = 1 / 0\nZeroDivisionError: division by zero', "holds no error"),
        ("KeyError: 'x'\nAttributeError: module 'os' has no attribute 'y'", "holds no error"),
        ("NameError: name 'misspelt' is not defined", "holds no error"),
        ("_pickle.UnpicklingError: pickle data was truncated", "too large"),
        ("Can't pickle local object 'absent.<locals>.inner'", "installed package"),
    ],
)
def test_text_that_names_nothing(demo, text, said):
    with pytest.raises(SpawnfixError, match=said):
        findings(text, demo)


@pytest.mark.parametrize("text", ["EOFError: Ran out of input", "PermissionError: [WinError 5] Access is denied"])
def test_echo_where_check_knows_nothing_either(project, text):
    project.write("main.py", "")
    with pytest.raises(SpawnfixError, match="only echoes"):
        findings(text, workspace_of(project.folder))


HOLDS_VALUES = """
    import multiprocessing as mp, threading

    class Job:
        def __init__(self):
            self.lock = threading.Lock()
            self.rows = (row for row in [])

    def main():
        mp.Process(target=print, args=(Job(),)).start()
"""
LOCK, ROWS = "main.py:5 SF301", "main.py:6 SF301"
IN_MAIN = 'File "C:\\work\\main.py", line 9, in main\n'


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("TypeError: cannot pickle '_thread.lock' object", [LOCK]),
        (IN_MAIN + "TypeError: cannot pickle 'generator' object", [ROWS]),
        ("TypeError: no default __reduce__ due to non-trivial __cinit__", [LOCK, ROWS]),
        ("_pickle.PicklingError: Could not pickle the task to send it to the workers.", [LOCK, ROWS]),
        ("concurrent.interpreters.NotShareableError: args not shareable", [LOCK, ROWS]),
        (IN_MAIN + "EOFError: Ran out of input", [LOCK, ROWS]),
        ("TypeError: cannot pickle 'generator' object\nPlease call `iter(combined_loader)` first.", [ROWS]),
        (IN_MAIN + '  File "C:\\Python\\lib\\multiprocessing\\process.py", line 121, in start', [LOCK, ROWS]),
        ("TypeError: cannot pickle `generator` object", [ROWS]),
        ("_pickle.PicklingError: Can't pickle local object", [LOCK, ROWS]),
        (IN_MAIN + "    mp.Process(target=print, args=(Job(),)).start()", [LOCK, ROWS]),
        ("Process SpawnPoolWorker-1:\nTraceback (most recent call last):", [LOCK, ROWS]),
    ],
)  # fmt: skip
def test_knows_what_check_knows(project, text, expected):
    project.write("main.py", HOLDS_VALUES)
    assert places(text, workspace_of(project.folder)) == expected


LIBRARY = """
    import sqlalchemy, threading

    class Settings:
        def __init__(self, ranges, url):
            self.names = ranges.keys()
            self.engine = sqlalchemy.create_engine(url)
            self.lock = threading.Lock()

        def __getstate__(self):
            return {**self.__dict__, "lock": None}
"""


@pytest.mark.parametrize(
    ("text", "line"),
    [
        ("TypeError: cannot pickle 'dict_keys' object", 5),
        ("AttributeError: Can't pickle local object 'create_engine.<locals>.connect'", 6),
    ],
)
def test_value_that_only_the_users_of_a_library_send(project, text, line):
    project.write("settings.py", LIBRARY)
    (found,) = findings(text, workspace_of(project.folder))
    assert (found.location.line, found.fixable) == (line, False)
    assert "may be sent" in found.message


def test_value_that_a_hook_drops_is_not_blamed(project):
    project.write("settings.py", LIBRARY)
    with pytest.raises(SpawnfixError, match="nothing in the files"):
        findings("TypeError: cannot pickle '_thread.RLock' object", workspace_of(project.folder))


SETS_UP = """
    import django, multiprocessing as mp

    def work():
        print(options)

    if __name__ == "__main__":
        django.setup()
        options = {}
        mp.Process(target=work).start()
"""
PINS = "import multiprocessing as mp\ndef main():\n    mp.get_context('fork').Process(target=lambda: 0).start()\n"


@pytest.mark.parametrize(
    ("source", "text", "expected"),
    [
        (SETS_UP, "NameError: name 'options' is not defined", ["main.py:8 SF401"]),
        (SETS_UP, "name 'options' is not defined", ["main.py:8 SF401"]),
        (SETS_UP, 'Process SpawnProcess-1:\n  File "main.py", line 4, in work\nKeyError: 0', ["main.py:8 SF401"]),
        (SETS_UP, "django.core.exceptions.AppRegistryNotReady: Apps aren't loaded yet.", ["main.py:7 SF404"]),
        (PINS, "ValueError: cannot find context for 'fork'", ["main.py:3 SF501", "main.py:3 SF101"]),
        ("import multiprocessing as mp\nmp.Process().start()\n",
         "with the 'spawn' start method requires that your script guards the main function", ["main.py:2 SF201"]),
    ],
)  # fmt: skip
def test_errors_that_say_nothing_of_pickle(project, source, text, expected):
    project.write("main.py", source)
    assert places(text, workspace_of(project.folder)) == expected


def test_command_line_from_error_to_working_program(project):
    project.write("data.py", "def step(n):\n    return lambda x: x + n\n")
    source = "import pickle, data\nprint(pickle.loads(pickle.dumps(vars(data)['st' + 'ep'](1)))(2))\n"
    project.write("main.py", source)
    error = project.execute(sys.executable, "main.py").err
    (project.folder / "error.txt").write_text(error, "utf-16")

    checked = project.spawnfix("check", "--traceback", "error.txt")
    assert (checked.status, checked.findings) == (1, ["data.py:2 SF101"])
    assert project.spawnfix("apply", "--traceback", "-", stdin=error).status == 0
    assert project.execute(sys.executable, "main.py").out == "3\n"
    assert project.spawnfix("check", "--traceback", "-", stdin="all is well").status == 2
