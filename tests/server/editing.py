"""A small editor on pytest-lsp's client, which also checks each answer against the protocol."""

import asyncio
import io
from contextlib import asynccontextmanager

from cli.driving import COMMAND, TIMEOUT, environment
from lsprotocol import types
from pytest_lsp import ClientServerConfig, LanguageClient, client_capabilities
from pytest_lsp.client import DEFAULT_CLIENT_FEATURES, register_lsp_features


def modern():
    capabilities = client_capabilities("visual-studio-code")
    capabilities.notebook_document = types.NotebookDocumentClientCapabilities(
        types.NotebookDocumentSyncClientCapabilities()
    )
    return capabilities


def offset(text, position):
    lines = [*io.StringIO(text, newline=""), ""]
    before = lines[position.line].encode("utf-16-le")[: 2 * position.character].decode("utf-16-le")
    return len("".join(lines[: position.line]) + before)


def at(line, character):
    return types.Range(types.Position(line, character), types.Position(line, character))


class Editor:
    def __init__(self, folder):
        self.folder = folder
        self.texts, self.versions, self.published, self.watched = {}, {}, {}, []
        self._news = asyncio.Event()
        self.client = LanguageClient()
        own = {
            types.TEXT_DOCUMENT_PUBLISH_DIAGNOSTICS: lambda params: self._take(params),
            types.CLIENT_REGISTER_CAPABILITY: lambda params: self.watched.extend(params.registrations),
        }
        register_lsp_features(self.client, DEFAULT_CLIENT_FEATURES | own)

    def _take(self, params):
        self.published.setdefault(params.uri, []).append(params)
        self._news.set()

    def uri(self, name):
        return name if ":" in name else (self.folder / name).as_uri()

    def item(self, name, text, language="python"):
        self.texts[self.uri(name)], self.versions[self.uri(name)] = text, 1
        return types.TextDocumentItem(self.uri(name), language, 1, text)

    def open(self, name, text=None):
        text = (self.folder / name).read_bytes().decode() if text is None else text
        self.client.text_document_did_open(types.DidOpenTextDocumentParams(self.item(name, text)))

    def change(self, name, span, new):
        """The document and its change, as a notification has them."""
        uri = self.uri(name)
        old = self.texts[uri]
        self.texts[uri] = old[: offset(old, span.start)] + new + old[offset(old, span.end) :]
        self.versions[uri] += 1
        document = types.VersionedTextDocumentIdentifier(self.versions[uri], uri)
        return document, [types.TextDocumentContentChangePartial(span, new)]

    def type(self, name, span, new):
        self.client.text_document_did_change(types.DidChangeTextDocumentParams(*self.change(name, span, new)))

    async def shown(self, name, *codes):
        """Waits until the diagnostics of the text as it is now have these codes."""
        uri = self.uri(name)
        while True:
            last = self.published.get(uri, [None])[-1]
            is_current = last and last.version in (self.versions[uri], None)
            if is_current and [each.code for each in last.diagnostics] == list(codes):
                return last.diagnostics
            self._news.clear()
            try:
                await asyncio.wait_for(self._news.wait(), TIMEOUT)
            except asyncio.TimeoutError:
                raise AssertionError(f"{name} has {last}, not {codes}") from None

    async def actions(self, name, span, only=None):
        document, context = types.TextDocumentIdentifier(self.uri(name)), types.CodeActionContext([], only)
        return await self.client.text_document_code_action_async(types.CodeActionParams(document, span, context))

    async def hover(self, name, position):
        params = types.HoverParams(types.TextDocumentIdentifier(self.uri(name)), position)
        found = await self.client.text_document_hover_async(params)
        return found and found.contents.value

    async def edited(self, action):
        """The texts as they would be after the action, by URI; None if it has no edit."""
        edit = action.edit or (await self.client.code_action_resolve_async(action)).edit
        if not edit:
            return None
        texts, edits = {}, dict(edit.changes or {})
        for change in edit.document_changes or ():
            if isinstance(change, types.CreateFile):
                texts[change.uri] = ""
            else:
                assert change.text_document.version == self.versions.get(change.text_document.uri)
                edits[change.text_document.uri] = change.edits
        saved = {path.as_uri(): path.read_bytes().decode("utf-8-sig", "replace") for path in self.folder.glob("*.py")}
        for uri, each in edits.items():
            text = (saved | self.texts | texts)[uri]
            for one in reversed(each):
                text = text[: offset(text, one.range.start)] + one.new_text + text[offset(text, one.range.end) :]
            texts[uri] = text
        return texts


@asynccontextmanager
async def editing(folder, capabilities=None, command=(*COMMAND, "server")):
    editor = Editor(folder)
    variables = environment(SPAWNFIX_CACHE_DIR=str(folder.parent / "cache"))
    client = await ClientServerConfig(list(command), lambda: editor.client, variables).start()
    try:
        await client.initialize_session(types.InitializeParams(capabilities or modern(), root_uri=folder.as_uri()))
        yield editor
    finally:
        await asyncio.wait_for(client.shutdown_session(), TIMEOUT)
        await client.stop()
    assert client.error is None
