"""Holds rows against the imported library, where that is installed. test_sources.py checks the other libraries."""

import importlib
import importlib.util
import inspect
import re
import sys
from fnmatch import fnmatchcase

import pytest
from models.checking import IMPORTED, RESULTS, STAND_INS, mistakes, spellings

from spawnfix.models.catalog import builtin_models, parse_model

SINCE = {
    "itertools.batched": (3, 12),
    "concurrent.futures.ProcessPoolExecutor": (3, 11),
    "concurrent.futures.InterpreterPoolExecutor": (3, 14),
    "contextlib.chdir": (3, 11),
    "tomllib": (3, 11),
    "warnings.catch_warnings": (3, 11),
}
"""The Python from which each has all the parameters that its rows name."""
UNTIL = {"distutils.": (3, 12)}
NOT_EVERYWHERE = (
    *("readline.", "pty.", "resource.", "fcntl.", "pwd.", "grp.", "termios.", "tty.", "curses."),
    *(
        "select.poll",
        "select.epoll",
        "os.getuid",
        "os.openpty",
        "os.sched_",
        "os.setuid",
        "os.seteuid",
        "os.setgid",
        "os.setegid",
    ),
)
"""These are checked on Linux."""


class Opaque:
    """Something that exists but cannot be looked into, such as the result of a function."""


def members(owner, pattern):
    if "*" in pattern or "[" in pattern:
        names = [name for name in (*dir(owner), *getattr(owner, "__all__", ())) if fnmatchcase(name, pattern)]
        return [getattr(owner, name, None) for name in names]
    if not hasattr(owner, pattern) and hasattr(owner, "__path__"):
        name = f"{owner.__name__}.{pattern}"
        try:
            return [importlib.import_module(name)] if importlib.util.find_spec(name) else []
        except ImportError:  # it exists, and needs a package that is not installed
            return [Opaque]
    return [getattr(owner, pattern)] if hasattr(owner, pattern) else []


def objects(path):
    """What a path names. An instance is represented by its class, and `*` stays within one part."""
    top, *parts = re.findall(r"\(\)|[^.(]+", path)
    found, so_far = [importlib.import_module(top.rstrip("*"))], top
    for part in parts:
        if part != "()":
            found = [member for owner in found for member in ([owner] if owner is Opaque else members(owner, part))]
        elif so_far in RESULTS:
            found = objects(RESULTS[so_far])
        else:
            found = [callee if inspect.isclass(callee) else Opaque for callee in found]
        so_far += part if part == "()" else "." + part
    return found


def callables(path, model):
    path = STAND_INS.get(path, path)
    if path.startswith(("*", "?")) or (path.startswith(NOT_EVERYWHERE) and sys.platform != "linux"):
        return [Opaque]
    if any(path.startswith(name) and sys.version_info < version for name, version in SINCE.items()):
        return [Opaque]
    if any(path.startswith(name) and sys.version_info >= version for name, version in UNTIL.items()):
        return [Opaque]
    may_be_module = any(path in row.call and not getattr(row, "called", True) for row in model.rows)
    for spelling in spellings(path, model):
        found = [member for member in objects(spelling) if may_be_module or not inspect.ismodule(member)]
        if found:
            return [member.__call__ if path.endswith("()") and member is not Opaque else member for member in found]
    # A pattern may reach deeper than one part, and then only its fixed beginning can be checked.
    return [Opaque] if "*" in path and objects(path.partition("*")[0].rpartition(".")[0] or path) else []


def signatures(callee):
    """A callable's parameters, then those of the base classes that its `**kwargs` are for. Empty if unreadable."""
    if callee is Opaque:
        return []
    chain = (
        [vars(cls)["__init__"] for cls in callee.__mro__ if "__init__" in vars(cls)] if inspect.isclass(callee) else []
    )
    found = []
    for function in [function for function in chain if inspect.isfunction(function)] or [callee]:
        try:
            parameters = list(inspect.signature(function).parameters.values())
        except (TypeError, ValueError):
            break
        found.append(parameters[1:] if parameters and parameters[0].name == "self" else parameters)
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            break
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", IMPORTED)
def test_rows_match_the_library(library):
    if library != "stdlib":
        pytest.importorskip(library, exc_type=ImportError)
    assert list(mistakes(builtin_models()[library], callables, signatures)) == []


@pytest.mark.parametrize(
    "row",
    [
        {"call": "multiprocessing.Process", "pickles": "target@0"},
        {"call": "multiprocessing.Process", "pickles": "function@1"},
        {"call": "multiprocessing.Process", "pickles": "function"},
        {"call": "multiprocessing.Process", "pickles": "daemon@5"},
        {"call": "multiprocessing.Process().launch"},
        {"call": "multiprocessing.Pool().map", "workers": "workers@0"},
        {"call": "concurrent.futures.*Executor().map", "only_if": {"timeout@1": 1}},
    ],
    ids=str,
)
def test_a_wrong_row_is_noticed(row):
    assert len(list(mistakes(parse_model({"boundary": [row]}, "test"), callables, signatures))) == 1
