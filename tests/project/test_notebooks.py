import ast
import json
import re
from pathlib import Path

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from spawnfix.project.documents import Unreadable, read_document
from spawnfix.project.scans import scan
from spawnfix.results import Location, SpawnfixError

PATH = Path("n.ipynb")
seeded = settings(derandomize=True, database=None, deadline=None, max_examples=200)


def notebook(*sources, as_list=True, metadata=None):
    """Cell 1 is markdown, so code cells count from 2."""
    cells = [{"cell_type": "markdown", "metadata": {}, "source": ["# Größe <b>\n", "old"]}]
    for source in sources:
        saved = re.findall(r".*\n|.+", source) if as_list else source
        outputs = [{"source": ["old"], "text": ['"]}'], "time": 1.0}]
        cells.append({"cell_type": "code", "id": f"c{len(cells)}", "outputs": outputs, "source": saved})
    return {"cells": cells, "metadata": metadata or {}, "nbformat": 4}


def read(*sources, **options):
    return read_document(PATH, json.dumps(notebook(*sources, **options), indent=1).encode())


def sources_of(document):
    return ["".join(cell["source"]) for cell in json.loads(document.data)["cells"][1:]]


def python_of(source):
    """The cell as the analysis sees it, with M for a placeholder."""
    document = read(source)
    assert document.skipped_cell is None
    text = re.sub(r'get_ipython\(\)\.magic\("[\w-]+"\)', "M", document.text)
    return re.sub(r"  # spawnfix-\w+", "", text).partition("\n")[2][:-1]


MASKED = {
    "%matplotlib inline\nx = 1": "M\nx = 1",
    "!pip install it's (": "M",
    "for f in files:\n    !rm {f}\n    %cd ..": "for f in files:\n    M\n    M",
    "x = !ls": "x = M",
    "a, b.c = %env HOME": "a, b.c = M",
    "x?\n??x\nnp.*load*?\nx.y??": "M\nM\nM\nM",
    "x = 1  # why?\n!ls": "x = 1  # why?\nM",
    "!python train.py \\\n  --lr 1 \\\n  --fast\nx = 1": "M\nM\nM\nx = 1",
    "%time f(1)": "f(1)",
    "y = %time f(1)  # slow": "y = f(1)  # slow",
    "%timeit -n 1 -r2 -o f(1)": "f(1)",
    "%time !ls": "M",
    "%time\nx = 1": "M\nx = 1",
    "%%time\nf(1)\n!ls": "M\nf(1)\nM",
    "\n%%capture out\n%%time\nf(1)": "\nM\nM\nf(1)",
    "%%bash\nx=1\n\necho '": "M\nM\nM\nM",
    "%%capture\n%%writefile m.py\nx = 1": "M\nM\nM",
    "pip install torch": "M",
    "  x = 1\n  !ls": "x = 1\nM",
    "await f()\n!ls": "await f()\nM",
    "x = (1\n% 2\n!= 3)\n!ls": "x = (1\n% 2\n!= 3)\nM",
    "x = 1 \\\n% 2\n!ls": "x = 1 \\\n% 2\nM",
    "x = '''\n!ls\n%time a?\n'''\n!ls": "x = '''\n!ls\n%time a?\n'''\nM",
    'x = \'(\' + "\\"#"  # (\n!ls': 'x = \'(\' + "\\"#"  # (\nM',
    "x = a != b\ny = '= %s' %z\n!ls": "x = a != b\ny = '= %s' %z\nM",
    "s = 'a = !b'\nf('x=%d' % 1)\n!ls": "s = 'a = !b'\nf('x=%d' % 1)\nM",
    "# %%time\n!ls": "# %%time\nM",
}


@pytest.mark.parametrize("source", MASKED)
def test_masking(source):
    assert python_of(source) == MASKED[source]


@pytest.mark.parametrize("source", [*MASKED, "x = (", "if x:\n!ls", "print 'x'", "x = 1\n  y = 2", "x = 1\n%%time\n("])
def test_a_cell_is_valid_where_ipython_takes_it(source):
    transformers = pytest.importorskip("IPython.core.inputtransformer2")
    try:
        ast.parse(transformers.TransformerManager().transform_cell(source))
        valid = True
    except SyntaxError:
        valid = source == "pip install torch"  # a later stage of IPython adds its %
    assert (read(source).skipped_cell is None) == valid


def test_places():
    document = read("a = 1\n!ls\n", "", "y = %time f(g)", "  h(k)")
    lines = document.text.split("\n")
    assert sorted(document.cell_markers) == [1, 5, 7, 9]
    assert document.magics == {3: "!ls", 8: "y = %time f(g)"}
    assert document.locate(2, 5) == Location(PATH, 1, 5, 2)
    assert document.locate(8, lines[7].index("g") + 1) == Location(PATH, 1, 13, 4)
    assert document.locate(8, 1) == Location(PATH, 1, 1, 4)
    assert document.locate(10, 3) == Location(PATH, 1, 5, 5)
    assert document.locate(10, 0) == Location(PATH, 1, 0, 5)
    for line in set(range(1, 11)) - document.cell_markers:
        assert document.line_of(document.locate(line, 1)) == line


@pytest.mark.parametrize(("line", "cell"), [(1, None), (1, 1), (1, 3), (2, 2)])
def test_a_place_outside_the_code_is_an_error(line, cell):
    with pytest.raises(SpawnfixError, match=r"n\.ipynb"):
        read("a = 1").line_of(Location(PATH, line, 0, cell))


WRITERS = {
    "jupyter": lambda book: json.dumps(book, indent=1, ensure_ascii=False) + "\n",
    "escaped": lambda book: json.dumps(book, indent=2),
    "windows": lambda book: "\ufeff" + json.dumps(book, indent="\t", ensure_ascii=False).replace("\n", "\r\n"),
    "one line": lambda book: json.dumps(book, ensure_ascii=False),
    "compact": lambda book: json.dumps(book, separators=(",", ":"), ensure_ascii=False),
    "go": lambda book: json.dumps(book, indent=1, ensure_ascii=False).replace("<", "\\u003c").replace("1.0", "1.00"),
}


@pytest.mark.parametrize("writer", WRITERS.values(), ids=WRITERS)
@pytest.mark.parametrize("as_list", [True, False])
@pytest.mark.parametrize("source", ["old", "a = 1 < 2\n!ls 'é'\nold\n", "a = '\\\\n'\r\nb = 1\nold"])
def test_the_file_is_as_its_own_writer_would_save_it(writer, as_list, source):
    newline = "\r\n" if "\r" in source else "\n"
    document = read_document(PATH, writer(notebook("x = 0 < 1", source, as_list=as_list)).encode())
    edited = document.with_text(document.text.replace("old", "é = 1\nnew"))
    expected = notebook("x = 0 < 1", source.replace("old", f"é = 1{newline}new"), as_list=as_list)
    assert edited.data == writer(expected).encode()


def test_magics_survive_indenting_and_moving():
    document = read("x = !ls \\\n  -l\n%time f(old)\n", "g()")
    first, *body, blank, second, last = document.text.replace("old", "new").splitlines()
    text = "\n".join([first, blank, second, "if main:", *(f"    {line}" for line in body), last]) + "\n"
    edited = document.with_text(text)
    assert sources_of(edited) == ["", "if main:\n    x = !ls \\\n  -l\n    %time f(new)\ng()"]
    assert edited.text == text


@pytest.mark.parametrize(
    ("source", "expected"),
    [("%%time\nf()", "%%time\nimport m\nf()"), ("  f()", "  import m\n  f()"), ("", "import m\n")],
)
def test_a_line_added_at_the_top_of_a_cell(source, expected):
    document = read(source)
    assert sources_of(document.with_text("import m\n" + document.text)) == [expected]


@pytest.mark.parametrize(
    ("source", "edit"),
    [
        ("%%bash\nls", lambda text: text + "import m\n"),
        ("%%bash\nls", lambda text: "import m\n" + text),
        ("x = (", lambda text: text + "import m\n"),
        ("%time f(1)", lambda text: text.replace("f(1)", "f(\n1)")),
        ("x = 1", lambda text: text + "y = (\n"),
        ("x = 1", lambda text: "x = 1\n"),
        ("x = 1", lambda text: text + text),
    ],
)
def test_an_edit_that_a_cell_cannot_hold_is_refused(source, edit):
    document = read(source)
    with pytest.raises(Unreadable):
        document.with_text(edit(document.text))


def test_code_that_looks_like_a_marker_or_a_placeholder_is_left_alone():
    lookalike = read("!ls").text + "old"
    document = read("!ls", lookalike)
    edited = document.with_text(document.text.replace("old", "new"))
    assert sources_of(edited) == ["!ls", lookalike.replace("old", "new")]


def test_a_bad_cell_is_reported_and_the_others_are_read():
    document = read("old = 1", "!ls\nf(1,", "2)")
    problem = document.skipped_cell
    assert (problem.code, problem.cell, problem.line, problem.column) == ("SF901", 3, 2, 2)
    assert problem.message.endswith("this cell and 1 more were skipped")
    assert sources_of(document.with_text(document.text.replace("old", "new"))) == ["new = 1", "!ls\nf(1,", "2)"]


def test_a_cell_that_may_be_valid_but_cannot_be_read_stops_the_notebook():
    with pytest.raises(Unreadable) as caught:
        read("a = 1", "(" * 300 + ")" * 300)
    assert (caught.value.code, caught.value.cell) == ("SF903", 3)


@pytest.mark.parametrize(
    "metadata",
    [{"kernelspec": {"language": "R"}}, {"language_info": {"name": "julia"}}, {"kernelspec": {"name": "ir"}}],
)
def test_another_language_is_skipped(metadata):
    document = read("x <- function(y) {", metadata=metadata)
    assert (document.text, document.skipped_cell) == ("", None)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "not valid JSON"),
        (b'{"cells": [{"cell_type": "co', "not valid JSON"),
        (b"[]", "not a JSON object"),
        (b"{}", "no list of cells"),
        (b'{"cells": [3]}', "cell 1 has no type"),
        (b'{"cells": [{"cell_type": "code", "source": [1]}]}', "source of cell 1"),
        (b'{"worksheets": []}', "old format 3"),
        (b'{"a": "\xe9"}', "not UTF-8"),
        pytest.param(b"[" * 200_000, "damaged", id="deep"),
    ],
)
def test_damaged(data, message):
    with pytest.raises(Unreadable, match=message) as caught:
        read_document(PATH, data)
    assert caught.value.code == "SF905"


pieces = [
    *"%!?\\'\"#()=:;,\n\n\r\t \x0c\0é\ud800x",
    "%%",
    "%time ",
    "%%time",
    "'''",
    "if x:\n ",
    "x = ",
    "\n    ",
    "f(x)",
]
cell_sources = st.lists(st.sampled_from([*pieces, *MASKED]), max_size=8).map("".join)


@seeded
@given(st.lists(cell_sources, max_size=3), st.booleans())
def test_any_cells_become_python_line_for_line(sources, as_list):
    document = read(*sources, "old", as_list=as_list)
    ast.parse(document.text)
    assert document.text.count("\n") == sum(len(re.split("\r\n?|\n", source)) + 1 for source in sources) + 2
    assert sources_of(document.with_text(document.text.replace("\nold\n", "\nnew\n"))) == [*sources, "new"]


@seeded
@given(cell_sources, st.booleans())
@example("\r", False)
def test_an_edit_in_any_cell_keeps_its_other_lines(source, as_list):
    document = read("old = 1\n" + source, as_list=as_list)
    edited = document.with_text(document.text.replace("old = 1", "new = 1"))
    assert sources_of(edited) == [("old" if document.skipped_cell else "new") + " = 1\n" + source]


keys = st.sampled_from(["cells", "cell_type", "source", "metadata", "kernelspec", "language", "vscode"])
json_values = st.recursive(
    st.sampled_from([None, 1, "code", "python", "x = 1"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(keys, inner, max_size=3),
)


@seeded
@given(json_values, json_values, json_values, st.none() | st.integers(0, 80))
def test_any_json_is_read_or_called_damaged(cell, source, metadata, cut):
    data = json.dumps({"metadata": metadata, "cells": [{"cell_type": "code", "source": source}, cell]}).encode()
    scanned = scan("n.ipynb", data[:cut])
    index, problem = scanned.index, scanned.problem
    assert index is not None or problem.code == "SF905"
