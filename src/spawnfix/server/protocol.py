"""The requests and notifications that the server answers."""

from __future__ import annotations

import asyncio
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress

from lsprotocol import types
from pygls.exceptions import JsonRpcException
from pygls.lsp.server import LanguageServer

from spawnfix._version import __version__
from spawnfix.engine.sightings import Depth
from spawnfix.project.roots import PROJECT_FILES
from spawnfix.results import SpawnfixError
from spawnfix.server import actions
from spawnfix.server.buffers import Buffer, OpenDocuments
from spawnfix.server.checker import Checker, Report
from spawnfix.server.edits import Edits
from spawnfix.server.problems import Problem

_WATCHED = ("**/*.{py,pyw,ipynb}", "**/.gitignore", *(f"**/{name}" for name in PROJECT_FILES))
_SECONDS_BEFORE_PROGRESS = 0.5


class Server(LanguageServer):
    def __init__(self) -> None:
        # No cells are selected, so that all are sent and they can be counted as in the command's output.
        selector = types.NotebookDocumentFilterWithNotebook("jupyter-notebook")
        notebooks = types.NotebookDocumentSyncOptions([selector], save=True)
        super().__init__("spawnfix", __version__, notebook_document_sync=notebooks)
        self.checker = Checker(self._publish, self._progress)
        self._documents = OpenDocuments()
        self._published: set[str] = set()

    @property
    def edits(self) -> Edits:
        return Edits(self.client_capabilities, self.workspace.position_codec)

    def refresh(self, *, on_disk: bool) -> None:
        self.checker.changed(self._documents.buffers(self.workspace), on_disk=on_disk)
        still_open = {text.uri for buffer in self.checker.buffers.values() for text in buffer.texts.values()}
        for uri in self._published - still_open:
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(uri, []))
        self._published &= still_open

    def diagnostic(self, problem: Problem, buffer: Buffer) -> types.Diagnostic:
        return problem.diagnostic(buffer, self.checker.buffers, self.workspace.position_codec)

    def _publish(self, report: Report) -> None:
        for cell, text in report.buffer.texts.items():
            found = [self.diagnostic(each, report.buffer) for each in report.problems if each.place.cell == cell]
            self.text_document_publish_diagnostics(types.PublishDiagnosticsParams(text.uri, found, text.version))
            self._published.add(text.uri)

    @asynccontextmanager
    async def _progress(self) -> AsyncIterator[None]:
        """While it shows, the diagnostics may lack what comes from other files."""
        token = str(uuid.uuid4())

        async def show() -> None:
            await asyncio.sleep(_SECONDS_BEFORE_PROGRESS)
            await asyncio.shield(self.window_work_done_progress_create_async(types.WorkDoneProgressCreateParams(token)))
            begin = types.WorkDoneProgressBegin("spawnfix", message="following the other files")
            self.progress(types.ProgressParams(token, begin))

        window = self.client_capabilities.window
        showing = asyncio.ensure_future(show()) if window and window.work_done_progress else None
        try:
            yield
        finally:
            if showing and not showing.cancel():
                self.progress(types.ProgressParams(token, types.WorkDoneProgressEnd()))

    def buffer_of(self, uri: str) -> Buffer | None:
        buffers = self.checker.buffers.values()
        return next((buffer for buffer in buffers if any(text.uri == uri for text in buffer.texts.values())), None)

    async def problems_at(self, uri: str, wanted: types.Range) -> list[tuple[Problem, Buffer]]:
        """The findings that touch the range, with what can be done about each."""

        def touching(report: Report | None) -> Iterator[tuple[Problem, Buffer]]:
            for problem in report.problems if report else ():
                assert report
                span = problem.range(report.buffer, self.workspace.position_codec)
                is_here = report.buffer.texts[problem.place.cell].uri == uri
                if is_here and problem.finding.code and span.start <= wanted.end and wanted.start <= span.end:
                    yield problem, report.buffer

        buffer = self.buffer_of(uri)
        found = list(touching(await self.checker.report(buffer.path, Depth.NEAR))) if buffer else []
        if not buffer or not found:
            return []
        depth = Depth.WHOLE if any(problem.is_carried for problem, _ in found) else Depth.PLANNED
        return [pair for pair in touching(await self.checker.report(buffer.path, depth)) if not pair[0].is_carried]


server = Server()


@server.feature(types.INITIALIZED)
async def initialized(ls: Server, params: object) -> None:
    workspace = ls.client_capabilities.workspace
    if workspace and workspace.did_change_watched_files and workspace.did_change_watched_files.dynamic_registration:
        options = types.DidChangeWatchedFilesRegistrationOptions(list(map(types.FileSystemWatcher, _WATCHED)))
        registration = types.Registration("spawnfix-files", types.WORKSPACE_DID_CHANGE_WATCHED_FILES, options)
        with suppress(JsonRpcException):  # Without it, the disk is still read again on each save.
            await ls.client_register_capability_async(types.RegistrationParams([registration]))


def _edited(ls: Server, params: object) -> None:
    ls.refresh(on_disk=False)


def _touched_disk(ls: Server, params: object) -> None:
    ls.refresh(on_disk=True)


for _method in (types.TEXT_DOCUMENT_DID_CHANGE, types.NOTEBOOK_DOCUMENT_DID_CHANGE):
    server.feature(_method)(_edited)
for _method in (
    types.TEXT_DOCUMENT_DID_OPEN,
    types.TEXT_DOCUMENT_DID_SAVE,
    types.TEXT_DOCUMENT_DID_CLOSE,
    types.NOTEBOOK_DOCUMENT_DID_OPEN,
    types.NOTEBOOK_DOCUMENT_DID_SAVE,
    types.NOTEBOOK_DOCUMENT_DID_CLOSE,
    types.WORKSPACE_DID_CHANGE_WATCHED_FILES,
    types.WORKSPACE_DID_CHANGE_CONFIGURATION,
):
    server.feature(_method)(_touched_disk)


@server.feature(types.TEXT_DOCUMENT_HOVER)
async def hover(ls: Server, params: types.HoverParams) -> types.Hover | None:
    found = await ls.problems_at(params.text_document.uri, types.Range(params.position, params.position))
    pages = dict.fromkeys(problem.page() for problem, _ in found)
    return types.Hover(types.MarkupContent(types.MarkupKind.Markdown, "\n\n---\n\n".join(pages))) if pages else None


@server.feature(types.TEXT_DOCUMENT_CODE_ACTION, types.CodeActionOptions(actions.KINDS, resolve_provider=True))
async def code_actions(ls: Server, params: types.CodeActionParams) -> list[types.CodeAction]:
    uri, only = params.text_document.uri, params.context.only
    offered: dict[str, types.CodeAction] = {}
    found = await ls.problems_at(uri, params.range) if actions.is_asked_for(actions.KINDS[0], only) else []
    for problem, buffer in found:
        for action in actions.quick_fixes(problem, ls.diagnostic(problem, buffer), buffer, ls.edits):
            offered[repr((action.title, action.data, action.edit))] = action
    if actions.is_asked_for(actions.FIX_ALL, only) and (current := ls.buffer_of(uri)):
        # An editor asks without `only` at each move of the cursor, so that must not wait for the whole search.
        report = await ls.checker.report(current.path, Depth.WHOLE) if only else ls.checker.reports.get(current.path)
        if report and any(problem.finding.fixable for problem in report.problems):
            offered[actions.FIX_ALL] = actions.fix_all(report.buffer)
    if _resolves_edits(ls.client_capabilities):
        return list(offered.values())
    for action in offered.values():
        with suppress(SpawnfixError):
            await actions.add_edit(action, ls.checker, ls.edits) if action.data else None
    return [action for action in offered.values() if action.edit]


def _resolves_edits(capabilities: types.ClientCapabilities) -> bool:
    given = capabilities.text_document.code_action if capabilities.text_document else None
    return bool(given and given.data_support and given.resolve_support and "edit" in given.resolve_support.properties)


@server.feature(types.CODE_ACTION_RESOLVE)
async def resolve(ls: Server, action: types.CodeAction) -> types.CodeAction:
    try:
        if not action.edit:
            await actions.add_edit(action, ls.checker, ls.edits)
    except SpawnfixError as error:
        ls.window_show_message(types.ShowMessageParams(types.MessageType.Warning, f"spawnfix: {error}"))
    return action


def serve() -> None:
    """Until the editor says `exit`, or closes the stream."""
    try:
        server.start_io()
    finally:
        server.checker.stop()
