"""The real server, on its standard streams."""

import asyncio
import functools
import json
import sys

import pytest
from cli.driving import LIBRARY, LIBRARY_USER, LOCKED, NOTEBOOK, TRAIN, contents, write
from lsprotocol import types
from server.editing import at, editing

import spawnfix

pytestmark = pytest.mark.filterwarnings("error::pytest_lsp.LspSpecificationWarning")

GUESSED = """\
from torch.utils.data import Dataset


class Rows(Dataset):
    def make_collator(self):
        return lambda batch: batch[0]
"""


def asynchronous(test):
    return functools.wraps(test)(lambda *arguments, **named: asyncio.run(test(*arguments, **named)))


@pytest.fixture
def project(tmp_path):
    return write(tmp_path.resolve() / "mon café", {"pyproject.toml": "", "train.py": TRAIN})


def fixed(project, name, text):
    """What the command makes of this text."""
    [change] = spawnfix.apply(project / name, write=False, cache=False, buffers={project / name: text.encode()}).changes
    return change.after.decode()


@asynchronous
async def test_from_typing_to_the_fix(project):
    # A character outside the BMP counts twice in UTF-16, and a form feed ends no line.
    text = "# \f\n" + TRAIN.replace("print(pool.map(lambda x: x * size,", "print('🙂', pool.map(abs,")
    before = contents(project)
    async with editing(project) as editor:
        editor.open("train.py", text.replace("\n", "\r\n").rstrip())
        await editor.shown("train.py")
        editor.type("train.py", types.Range(types.Position(6, 29), types.Position(6, 32)), "lambda x: x * size")
        [found] = await editor.shown("train.py", "SF101")
        assert found.range == types.Range(types.Position(6, 29), types.Position(6, 47))
        assert [(step.location.range.start.line, step.message) for step in found.related_information] == [
            (6, "pickled by pool.map(func=...)")
        ]
        assert "## SF101 lambda" in await editor.hover("train.py", found.range.start)
        assert await editor.hover("train.py", types.Position(0, 0)) is None

        fix, ignore, fix_all = await editor.actions("train.py", found.range)
        uri = editor.uri("train.py")
        expected = {uri: fixed(project, "train.py", editor.texts[uri])}
        assert fix.is_preferred and await editor.edited(fix) == expected == await editor.edited(fix_all)
        assert "[1, 2]))  # spawnfix: ignore[SF101]\r\n" in (await editor.edited(ignore))[uri]

        editor.type("train.py", at(0, 0), "\n")
        assert await editor.edited(fix) is None
        assert "has changed" in editor.client.messages[-1].message
        editor.client.text_document_did_close(types.DidCloseTextDocumentParams(types.TextDocumentIdentifier(uri)))
        await editor.shown("train.py")
    assert contents(project) == before


@asynchronous
async def test_an_unsafe_fix_is_marked_and_a_refusal_is_explained(project):
    write(project, {"pyproject.toml": "[tool.spawnfix]\nunsafe_fixes = true\n", "a.py": GUESSED, "b.py": LOCKED})
    async with editing(project) as editor:
        editor.open("a.py")
        [found] = await editor.shown("a.py", "SF101")
        fix, _ = await editor.actions("a.py", found.range)
        assert "Unsafe fix for SF101, which assumes: it does reach" in fix.title and not fix.is_preferred
        assert "lambda" not in (await editor.edited(fix))[editor.uri("a.py")]
        assert not await editor.actions("a.py", found.range, ["source.fixAll"])
        editor.open("b.py", LOCKED.replace("threading.Lock()", "(x for x in open(__file__))"))
        found = (await editor.shown("b.py", "SF301"))[0]
        assert "**Remedy:**" in await editor.hover("b.py", found.range.start)


@asynchronous
async def test_a_finding_in_another_file_shows_at_its_launch_and_is_fixed_there(project):
    write(project, {"library.py": LIBRARY, "user.py": LIBRARY_USER})
    async with editing(project) as editor:
        editor.open("user.py")
        [found] = await editor.shown("user.py", "SF101")
        assert found.message.startswith("library.py:2: lambda") and found.range.start.line == 6
        seen = len(editor.published[editor.uri("user.py")])
        editor.type("user.py", at(0, 0), "# moved\n")
        [found] = await editor.shown("user.py", "SF101")
        assert found.range.start.line == 7
        assert all(each.diagnostics for each in editor.published[editor.uri("user.py")][seen:])

        fix, ignore, _ = await editor.actions("user.py", found.range)
        assert list(await editor.edited(ignore)) == [editor.uri("user.py")]
        changed = LIBRARY + "# saved by another program, with no last line end"
        write(project, {"library.py": changed.encode("utf-8-sig")})
        assert await editor.edited(fix) == {editor.uri("library.py"): fixed(project, "library.py", changed)}

        editor.open("library.py", "def scaler(size):\n    return abs\n")
        await editor.shown("user.py")


@asynchronous
async def test_a_notebook(project):
    first, second = ("".join(cell["source"]) for cell in json.loads(NOTEBOOK)["cells"])
    names = [f"vscode-notebook-cell:/n.ipynb#{number}" for number in range(3)]
    kinds = [types.NotebookCellKind.Markup, types.NotebookCellKind.Code, types.NotebookCellKind.Code]
    async with editing(project) as editor:
        uri = editor.uri("n.ipynb")
        cells = list(map(editor.item, names, ["# Don't", f"%matplotlib inline\n{first}", second]))
        notebook = types.NotebookDocument(uri, "jupyter-notebook", 1, list(map(types.NotebookCell, kinds, names)))
        editor.client.notebook_document_did_open(types.DidOpenNotebookDocumentParams(notebook, cells))
        await editor.shown(names[2], "SF101")
        typed = types.NotebookDocumentCellContentChanges(*editor.change(names[2], at(0, 0), "size = 1\n"))
        change = types.NotebookDocumentChangeEvent(cells=types.NotebookDocumentCellChanges(text_content=[typed]))
        editor.client.notebook_document_did_change(
            types.DidChangeNotebookDocumentParams(types.VersionedNotebookDocumentIdentifier(2, uri), change)
        )
        [found] = await editor.shown(names[2], "SF101")
        assert found.range.start == types.Position(2, 19) and found.related_information[0].location.uri == names[2]
        texts = await editor.edited((await editor.actions(names[2], found.range))[0])
        [module] = [name for name in texts if name.endswith(".py")]
        assert "return x * 2" in texts[module] and "lambda" not in texts[names[2]] and names[0] not in texts


@asynchronous
async def test_settings_reload_and_a_wrong_one_is_shown(project):
    async with editing(project) as editor:
        editor.open("train.py")
        await editor.shown("train.py", "SF101")
        assert "**/pyproject.toml" in str(editor.watched)
        for setting, codes in [("ignore = ['SF1']", []), ("ignroe = 1", [None]), ("exclude = ['train.py']", [])]:
            write(project, {"pyproject.toml": f"[tool.spawnfix]\n{setting}\n"})
            event = types.FileEvent(editor.uri("pyproject.toml"), types.FileChangeType.Changed)
            editor.client.workspace_did_change_watched_files(types.DidChangeWatchedFilesParams([event]))
            assert all("unknown key 'ignroe'" in each.message for each in await editor.shown("train.py", *codes))
        write(project, {"pyproject.toml": ""})  # and the editor does not say so
        editor.type("train.py", at(0, 0), "\n")
        await editor.shown("train.py", "SF101")


FAULTY = """
import os, sys
from spawnfix.cli import main
from spawnfix.engine import Session

def look(self, files, *arguments, real=Session.look):
    if any(b"# crash" in self.workspace.sources[file].document.data for file in files):
        raise KeyError("broken")
    return real(self, files, *arguments)

def watch(event, arguments):
    if os.name != "nt" and event in ("socket.connect", "socket.bind", "socket.getaddrinfo", "socket.sendto"):
        os._exit(3)

Session.look = look
sys.addaudithook(watch)
sys.argv[1:] = ["server", "--stdio"]
main()
"""


@asynchronous
async def test_it_outlives_a_crash_and_a_half_typed_line_and_stays_off_the_network(project):
    async with editing(project, command=[sys.executable, "-c", FAULTY]) as editor:
        editor.open("train.py")
        for typed, code in [("# crash\n", "SF990"), ("def (\n", "SF901"), ("# coding: none\n", "SF902")]:
            editor.type("train.py", at(0, 0), typed)
            await editor.shown("train.py", code)
            assert not await editor.actions("train.py", at(0, 1))
            editor.type("train.py", types.Range(types.Position(0, 0), types.Position(1, 0)), "")
            await editor.shown("train.py", "SF101")


@asynchronous
async def test_a_plain_client_gets_whole_edits_for_any_buffer_of_the_users(project):
    latin = "# coding: latin-1\n" + TRAIN.replace("x * size", "x * size * len('é')")
    async with editing(project, types.ClientCapabilities()) as editor:
        editor.open("lib/site-packages/theirs.py", TRAIN)
        for name, text in [("untitled:Untitled-1", TRAIN), ("new.py", latin)]:
            editor.open(name, text)
            [found] = await editor.shown(name, "SF101")
            fix = (await editor.actions(name, found.range))[0]
            assert fix.edit.changes and "lambda x: x *" not in (new := (await editor.edited(fix))[editor.uri(name)])
        assert new.count("len('é')") == 1 and len(editor.published) == 2
