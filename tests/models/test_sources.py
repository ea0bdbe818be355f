"""Holds each row against its library's source, in the folders of $SPAWNFIX_TEST_LIBRARIES. Nothing is imported."""

import ast
import inspect
import os
from functools import partial
from pathlib import Path

import pytest
from models.checking import IMPORTED, RESULTS, STAND_INS, mistakes, spellings

from spawnfix.analysis.installed.sources import Defined, File, Sources
from spawnfix.models.catalog import builtin_models, parse_model
from spawnfix.project.environment import Environment
from spawnfix.syntax.nodes import Def

FOLDERS = tuple(map(Path, filter(None, os.environ.get("SPAWNFIX_TEST_LIBRARIES", "").split(os.pathsep))))
WITHOUT_SOURCE = {"chainer", "pufferlib", "torchnet", "yara"}  # They have no wheel, or no Python in it.


def callables(sources, path, model):
    path = STAND_INS.get(path, path)
    for maker, result in RESULTS.items():
        path = path.replace(maker + "()", result + "()")
    if path.startswith(("*", "?")):
        return [None]
    if "*" in path:  # Only a pattern's fixed beginning can be checked.
        beginning = path.partition("*")[0].rpartition(".")[0] or path.partition("*")[0]
        return [None] * any(map(sources.find, spellings(beginning, model)))
    may_be_module = any(path in row.call and not getattr(row, "called", True) for row in model.rows)
    names = (name + ".__call__" * name.endswith("()") for name in spellings(path, model))
    return [found for name in names for found in sources.find(name) if may_be_module or not isinstance(found, File)]


def signatures(sources, callee):
    """A definition's parameters, then those of the base classes that its `**kwargs` are for."""
    if not isinstance(callee, Defined):
        return []
    functions = [callee.node]
    if isinstance(callee.node, ast.ClassDef):
        lineage = sources.lineage(callee)
        members = (member for cls in filter(None, lineage) for member in cls.node.body)
        functions = [member for member in members if isinstance(member, Def) and member.name == "__init__"][
            : 1 if None in lineage else None
        ]
    chain = []
    for function in functions:
        chain.append(parameters_of(function.args) + old_names(function))
        if not function.args.kwarg:
            break
    return chain


def old_names(function):
    """SciPy goes on accepting a renamed keyword through a decorator that is given its old name."""
    calls = (node for node in function.decorator_list if isinstance(node, ast.Call))
    names = (call.args[0].value for call in calls if ast.unparse(call.func) == "_transition_to_rng")
    return [inspect.Parameter(name, inspect.Parameter.KEYWORD_ONLY) for name in names]


def parameters_of(given):
    groups = [given.posonlyargs, given.args, [given.vararg], given.kwonlyargs, [given.kwarg]]
    kinds = type(inspect.Parameter.VAR_KEYWORD)
    named = ((item.arg, kind) for group, kind in zip(groups, kinds, strict=True) for item in filter(None, group))
    return [inspect.Parameter(name, kind) for name, kind in named if name not in ("self", "cls")]


def mistakes_in(model, *folders):
    sources = Sources(Environment(folders[0], folders))
    return list(mistakes(model, partial(callables, sources), partial(signatures, sources)))


@pytest.mark.skipif(not FOLDERS, reason="SPAWNFIX_TEST_LIBRARIES is not set")
@pytest.mark.parametrize("library", sorted(builtin_models().keys() - set(IMPORTED) - WITHOUT_SOURCE))
def test_rows_match_the_source(library):
    assert Environment(FOLDERS[0], FOLDERS).file_of(library), "add it to tests/models/libraries.txt"
    assert mistakes_in(builtin_models()[library], *FOLDERS) == []


@pytest.mark.parametrize(
    ("row", "count"),
    [
        ({"call": "farm.Pool().map", "pickles": "function@0", "workers": "size@0"}, 0),
        ({"call": "farm.Pool().map", "pickles": "function@1"}, 1),
        ({"call": "farm.Pool", "workers": "workers@0"}, 1),
        ({"call": "farm.Pool().imap"}, 1),
        ({"call": "farm.Executor"}, 1),
        ({"call": "farm.data.*Dataset"}, 1),
    ],
    ids=str,
)
def test_a_wrong_row_is_noticed(row, count, tmp_path):
    (tmp_path / "farm").mkdir()
    (tmp_path / "farm" / "__init__.py").write_text("from .pool import Pool\n")
    methods = "    def __init__(self, size): ...\n    def map(self, function, items): ...\n"
    (tmp_path / "farm" / "pool.py").write_text("class Pool:\n" + methods)
    assert len(mistakes_in(parse_model({"boundary": [row]}, "test"), tmp_path)) == count
