"""Changes of whole files as the editor's edits, which replace only the lines that differ."""

from __future__ import annotations

import json
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from lsprotocol import types
from pygls.workspace import PositionCodec

from spawnfix.project.text import decode
from spawnfix.report.matching import LineMatcher
from spawnfix.results import Change, SpawnfixError
from spawnfix.server.buffers import Buffer, Text
from spawnfix.syntax.parse import split_lines

Rewrite = tuple[Text, str]
"""A text, and what it is to become."""


def matcher(old: Sequence[str], new: Sequence[str]) -> LineMatcher:
    return LineMatcher(*([line.encode(errors="surrogatepass") for line in lines] for lines in (old, new)))


class Edits:
    def __init__(self, capabilities: types.ClientCapabilities, codec: PositionCodec) -> None:
        given = (capabilities.workspace and capabilities.workspace.workspace_edit) or None
        self._has_versions = bool(given and given.document_changes)
        operations = (given and given.resource_operations) or ()
        self.can_create_files = self._has_versions and types.ResourceOperationKind.Create in operations
        self._codec = codec

    def of_changes(self, changes: Sequence[Change], buffers: Mapping[Path, Buffer]) -> types.WorkspaceEdit:
        rewrites = [rewrite for change in changes for rewrite in _rewrites(change, buffers.get(change.path))]
        return self.of_texts(rewrites, [change.path.as_uri() for change in changes if change.before is None])

    def of_texts(self, rewrites: Sequence[Rewrite], created: Sequence[str] = ()) -> types.WorkspaceEdit:
        edits = {text: list(self._text_edits(text.lines, split_lines(new))) for text, new in rewrites}
        if not self._has_versions:
            return types.WorkspaceEdit(changes={text.uri: each for text, each in edits.items()})
        edited = (
            types.TextDocumentEdit(types.OptionalVersionedTextDocumentIdentifier(text.uri, text.version), each)
            for text, each in edits.items()
        )
        return types.WorkspaceEdit(document_changes=[*map(types.CreateFile, created), *edited])

    def _text_edits(self, old: Sequence[str], new: Sequence[str]) -> Iterator[types.TextEdit]:
        def start(line: int) -> types.Position:
            if line and not old[line - 1].endswith(("\n", "\r")):  # The text has no line after its last.
                return types.Position(line - 1, self._codec.client_num_units(old[line - 1]))
            return types.Position(line, 0)

        for kind, first, last, new_first, new_last in matcher(old, new).get_opcodes():
            if kind != "equal":
                yield types.TextEdit(types.Range(start(first), start(last)), "".join(new[new_first:new_last]))


def _rewrites(change: Change, buffer: Buffer | None) -> Iterator[Rewrite]:
    if not buffer:
        yield Text(change.path.as_uri(), None, decode(change.before or b"")), decode(change.after)
    elif buffer.data != change.before:
        raise SpawnfixError(f"the fix also edits {change.path.name}, which cannot be read as it is now")
    elif None in buffer.texts:
        yield buffer.texts[None], decode(change.after)
    else:
        cells = zip(buffer.texts.values(), json.loads(change.after)["cells"], strict=True)
        yield from ((text, new) for text, cell in cells if (new := "".join(cell["source"])) != text.source)
