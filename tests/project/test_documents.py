import ast
import codecs
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from spawnfix.project.documents import Unreadable, read_document

FORMS = {
    "plain": b"a = 1\nb = 2\n",
    "crlf": b"a = 1\r\nb = 2\r\n",
    "cr": b"a = 1\rb = 2\r",
    "mixed line ends": b"a = 1\r\nb = 2\nc = 3\r",
    "bom": codecs.BOM_UTF8 + "a = 'é'\nb = 2\n".encode(),
    "bom and coding line": codecs.BOM_UTF8 + "# coding: utf_8\na = 'é'\nb = 2\n".encode(),
    "no final newline": b"a = 1\nb = 2",
    "tabs and form feed": b"if 1:\n\ta = 1\n\x0c\n\x0cb = 2\n",
    "non-ascii names": "größe = '\u2028'\nb = 2\n".encode(),
    "latin-1": b"# -*- coding: latin-1 -*-\na = '\xe9'\nb = 2\n",
    "emacs suffix": b"# -*- coding: iso-latin-1-dos -*-\r\na = '\xe9'\r\nb = 2\r\n",
    "coding on line 2": b"#!/usr/bin/env python\n# vim: set fileencoding=cp1251 :\na = '\xe9'\nb = 2\n",
    "coding on line 3 is a comment": "#\n#\n# coding: latin-1\na = 'é'\nb = 2\n".encode(),
    "coding after code is a comment": "a = 'é'\n# coding: latin-1\nb = 2\n".encode(),
    "gbk": "# coding=gbk\na = '中文'\nb = 2\n".encode("gbk"),
    "cp932": b"# coding: cp932\nb = 2\na = '\x81\xe0'\n",
    "coding line in its own encoding": b"# Ren\xe9\n# coding: latin-1 \xe9\na = '\xe9'\nb = 2\n",
    "coding line and cr": b"#\r# coding: latin-1\ra = '\xe9'\rb = 2\r",
}


def read(data):
    return read_document(Path("m.py"), data if isinstance(data, bytes) else data.encode())


@pytest.mark.parametrize("form", FORMS)
def test_text_means_what_python_reads_in_the_bytes(form):
    assert ast.dump(ast.parse(read(FORMS[form]).text)) == ast.dump(ast.parse(FORMS[form]))


@pytest.mark.parametrize("form", FORMS)
def test_an_edit_changes_no_other_byte(form):
    document = read(FORMS[form])
    assert document.with_text(document.text.replace("b = 2", "b = 3")).data == FORMS[form].replace(b"b = 2", b"b = 3")


@pytest.mark.parametrize(
    ("data", "message", "place"),
    [
        (b"a = 1\nb = '\xe9'\n", "not valid utf-8", (2, 6)),
        (b"a = 1\r\n\r\nb\0", "NUL bytes", (3, 2)),
        ("a = 1\n".encode("utf-16"), "UTF-16", (1, 4)),
        (b"# coding: klingon\n", "unknown encoding: klingon", (1, 1)),
        (b"# coding: hex\n", "not a text encoding", (1, 1)),
        (b"# coding: ascii\n'\xc3\xa9'", "not valid ascii", (2, 2)),
        (codecs.BOM_UTF8 + b"# coding: latin-1\n", "coding line does not fit", (1, 1)),
    ],
)
def test_undecodable(data, message, place):
    with pytest.raises(Unreadable, match=message) as caught:
        read(data)
    assert (caught.value.code, caught.value.line, caught.value.column) == ("SF902", *place)


def test_text_that_the_encoding_cannot_hold_is_refused():
    document = read(FORMS["latin-1"])
    with pytest.raises(Unreadable, match="cannot be written as iso-8859-1"):
        document.with_text(document.text + "c = '中'\n")


def test_a_file_that_does_not_round_trip_is_read_but_not_edited():
    document = read(b"# coding: cp932\na = '\x87\x90'\nb = 2\n")
    with pytest.raises(Unreadable, match="would change other bytes"):
        document.with_text(document.text.replace("b = 2", "b = 3"))


def test_pushing_the_coding_line_down_is_refused():
    document = read(FORMS["latin-1"])
    with pytest.raises(Unreadable):
        document.with_text("import os\n" + document.text)


@pytest.mark.parametrize(
    ("line", "silenced"),
    [
        ("f()  # spawnfix: ignore", "SF101 SF102 SF301"),
        ("f()  #spawnfix:ignore because it is slow", "SF101 SF102 SF301"),
        ("f()  # spawnfix: ignore[SF101]", "SF101"),
        ("f()  # spawnfix: ignore [sf101, SF3] why", "SF101 SF301"),
        ("f()  # noqa: E731  # spawnfix: ignore[SF1]", "SF101 SF102"),
        ("f('# spawnfix: ignore')", ""),
        ("f('# spawnfix: ignore')  # spawnfix: ignore[SF102]", "SF102"),
        ("f()  # do not write spawnfix: ignore", ""),
        ("f()  # spawnfix: ignored", ""),
        ("f()  # spawnfix: ignore[]", ""),
        ("f()  # spawnfix: ignore[SF101", ""),
        ("f()  # spawnfix: ignore(SF101)", ""),
        ("f()  # spawnfix: ignore SF101", ""),
        ("f()  # spawnfix: ignore[E731]", ""),
    ],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_ignore_comment(line, silenced, newline):
    document = read(newline.join(["\x0c", line, "g()"]))
    assert [code for code in ("SF101", "SF102", "SF301") if document.ignored(2)(code)] == silenced.split()
    assert not document.ignored(3)("SF101")


seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)
comment_pieces = ["#", "spawnfix", ":", "ignore", "# spawnfix: ignore", "[", "]", "SF1", ",", " ", "\t", "é", "\x0c"]


@seeded
@given(st.lists(st.sampled_from(comment_pieces)).map("".join))
def test_nothing_in_a_string_is_an_ignore_comment(inside):
    document = read(f"a = '''\n{inside}\n'''; b = '{inside}'\nc = 1  # spawnfix: ignore\n")
    assert [line for line in range(1, 5) if document.ignored(line)("SF101")] == [4]


@seeded
@given(st.lists(st.sampled_from([*comment_pieces, "'", '"""', "\\", "\n", "\r", "(", "f'{"])).map("".join))
def test_whatever_follows_an_ignore_comment_does_not_undo_it(rest):
    assert read("a = 1  # spawnfix: ignore[SF101]\n" + rest).ignored(1)("SF101")
