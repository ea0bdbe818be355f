"""Holds each row against the library that it describes, where that library is installed."""

import importlib
import importlib.util
import inspect
import os
import re
import sys
from fnmatch import fnmatchcase

import pytest

from spawnfix.models.catalog import Model, builtin_models, parse_model
from spawnfix.models.schema import Parameter

RESULTS = {
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "multiprocessing.Queue": "multiprocessing.queues.Queue",
    "multiprocessing.SimpleQueue": "multiprocessing.queues.SimpleQueue",
    "multiprocessing.managers.BaseManager": "multiprocessing.managers.SyncManager",
    "multiprocessing.managers.BaseManager().Queue": "queue.Queue",
    "multiprocessing.managers.BaseManager().list": "builtins.list",
    "multiprocessing.managers.BaseManager().dict": "builtins.dict",
    "sqlite3.connect": "sqlite3.Connection",
    "psycopg2.connect": "psycopg2.extensions.connection",
    "lmdb.open().begin": "lmdb.Transaction",
    "sqlalchemy.create_engine": "sqlalchemy.Engine",
}
"""The class of what a call returns, where the callee is not that class."""

STAND_INS = {
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "webdataset.WebLoader": "torch.utils.data.DataLoader",
    "functools.wraps()": "functools.update_wrapper",
    "functools.lru_cache": "functools.cache",
    "functools.lru_cache()": "functools.cache",
    "inspect.getargspec": "inspect.getfullargspec",
    "*.run_in_executor": "asyncio.BaseEventLoop().run_in_executor",
}
"""Where to read the parameters of a callable that hands them on, is made at run time, or has been removed."""

SINCE_3_14 = "concurrent.futures.InterpreterPoolExecutor"
POSIX_ONLY = {"os.getuid", "os.openpty", "pty.openpty"}
CONDITIONS = ("only_if", "except_if", "given", "unless", "workers")
"""The keys whose parameters may belong to the call that made the receiver."""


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
    if path.startswith(("*", "?")) or (path in POSIX_ONLY and os.name != "posix"):
        return [Opaque]
    if path.startswith(SINCE_3_14) and sys.version_info < (3, 14):
        return [Opaque]
    # A row may use the alias's target for something that only the alias offers, such as multiprocessing.spawn.
    others = [alias + path[len(to) :] for alias, to in model.aliases.items() if path.startswith(to + ".")]
    for spelling in (path, *others):
        found = [member for member in objects(spelling) if not inspect.ismodule(member)]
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


def fits(wanted, chain):
    own = chain[0]
    if wanted.position is None:
        last_takes_any = len(chain) == 1 and any(parameter.kind is parameter.VAR_KEYWORD for parameter in own)
        return last_takes_any or any(parameter.name == wanted.name for parameters in chain for parameter in parameters)
    for place, parameter in enumerate(own):
        if parameter.kind is parameter.VAR_POSITIONAL:
            return all(other.name != wanted.name for other in own if other is not parameter)
        if place == wanted.position and parameter.kind is parameter.POSITIONAL_ONLY:
            return True
        if place == wanted.position:
            return parameter.kind is parameter.POSITIONAL_OR_KEYWORD and wanted.name in ("*", parameter.name)
    return False


def named_parameters(row):
    """Each parameter of a row, with the key that holds it."""
    for key, value in vars(row).items():
        if key in ("workers", "context") and row.settings:
            continue  # it belongs to whatever makes the settings
        for item in [value] if isinstance(value, Parameter) else value if isinstance(value, (tuple, dict)) else ():
            if isinstance(item, Parameter) and item.name not in ("self", "type") and item != Parameter("*"):
                yield key, item


def mistakes(model: Model):
    for row in model.rows:
        for path in row.call:
            found = callables(path, model)
            if not found:
                yield f"{path} does not exist"
            maker = path.rpartition("()")[0]
            for key, wanted in named_parameters(row):
                options = found + (callables(maker, model) if maker and key in CONDITIONS else [])
                chains = [chain for callee in options if (chain := signatures(callee))]
                if chains and not any(fits(wanted, chain) for chain in chains):
                    names = ", ".join(parameter.name for parameter in chains[0][0])
                    yield f"{path}({names}) does not take {wanted.name} at {wanted.position}"


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("library", builtin_models())
def test_rows_match_the_library(library, monkeypatch, tmp_path):
    # Keep imports from starting MPI, asking for TensorFlow or writing to the home folder.
    monkeypatch.setenv("MPI4PY_RC_INITIALIZE", "0")
    monkeypatch.setenv("KERAS_BACKEND", "torch")
    monkeypatch.setenv("KERAS_HOME", str(tmp_path))
    monkeypatch.setenv("DGLBACKEND", "pytorch")
    if library != "stdlib":
        pytest.importorskip(library, exc_type=ImportError)
    assert list(mistakes(builtin_models()[library])) == []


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
    assert len(list(mistakes(parse_model({"boundary": [row]}, "test")))) == 1
