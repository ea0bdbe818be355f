"""Edits of arguments, items and imported names keep the layout, and are not fooled by brackets or comments."""

import ast
from pathlib import Path

import pytest

from spawnfix.editing.editor import spliced
from spawnfix.editing.lists import CommaList, default_span
from spawnfix.editing.source import SourceText
from spawnfix.project.documents import Document
from spawnfix.project.workspace import Source
from spawnfix.syntax.index import build_index

LONG = "x" * 76


def source_of(text):
    return SourceText(Source(Document(Path("/main.py"), text.encode()), build_index(text)).module())


def edited(text, change):
    source = source_of(text)
    statement = source.tree.body[0]
    return spliced(text, change(CommaList(source, getattr(statement, "value", statement))))


@pytest.mark.parametrize(
    ("before", "prepended", "appended"),
    [
        ("f()", "f(new)", "f(new)"),
        ("(f) ((a), *b)", "(f) (new, (a), *b)", "(f) ((a), *b, new)"),
        ("f('é)', (b),)", "f(new, 'é)', (b),)", "f('é)', (b), new,)"),
        ("f(a for a in b)", "f(new, (a for a in b))", "f((a for a in b), new)"),
        ("f(  # (,\r\n a  # ),\r\n)", "f(  # (,\r\n new, a  # ),\r\n)", "f(  # (,\r\n a, new  # ),\r\n)"),
        ("f(\n\ta,  # why\n)", "f(\n\tnew,\n\ta,  # why\n)", "f(\n\ta,  # why\n\tnew,\n)"),
        ("()", "(new,)", "(new,)"),
        ("(a,)", "(new, a)", "(a, new)"),
        ("(a, )", "(new, a)", "(a, new)"),
        ("[a]", "[new, a]", "[a, new]"),
        (
            "from m import (\n  a as b,\n)",
            "from m import (\n  new,\n  a as b,\n)",
            "from m import (\n  a as b,\n  new,\n)",
        ),
    ],
)
def test_a_new_item(before, prepended, appended):
    assert edited(before, lambda items: items.prepend(["new"])) == prepended
    assert edited(before, lambda items: items.append(["new"])) == appended


def test_a_call_over_several_lines_gets_another_if_it_grows_too_long():
    before = f"f(one,\n  second, {LONG})"
    assert edited(before, lambda items: items.append(["k=1"])) == f"f(one,\n  second, {LONG},\n  k=1)"


@pytest.mark.parametrize(
    ("before", "indexes", "after"),
    [
        ("import a, b as c, d", [0, 2], "import b as c"),
        ("from m import (\n  a,\n  b,\n  c,\n)", [1], "from m import (\n  a,\n  c,\n)"),
        ("from m import (\n  a,\n  b,\n  c,\n)", [1, 2], "from m import (\n  a,\n)"),
    ],
)
def test_removal(before, indexes, after):
    assert edited(before, lambda items: items.remove(indexes)) == after


@pytest.mark.parametrize("template", ["lambda z, /, *y, a={}, b=2: 0", "if 1:\n  def f(*y, a: '(=' = {}):\n    pass"])
@pytest.mark.parametrize("default", ["n", "((n))", "(  # (\n n  # )\n)"])
def test_a_default_has_its_brackets(template, default):
    source = source_of(template.format(default))
    (parameter,) = (node for node in ast.walk(source.tree) if getattr(node, "arg", "") == "a")
    assert source.text[slice(*default_span(source, parameter))] == default


@pytest.mark.parametrize(("before", "kept"), [("f()", ""), ("f((a), b=1, )", "    (a),\n    b=1,\n")])
def test_an_item_of_several_lines_gives_each_argument_a_line(before, kept):
    new = "c=(\n        d,\n    )"
    assert edited(before, lambda items: items.append([new])) == f"f(\n{kept}    {new},\n)"
