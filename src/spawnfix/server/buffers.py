"""The editor's open files and notebooks, as the bytes that they would be saved as."""

from __future__ import annotations

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from lsprotocol import types
from pygls.uris import to_fs_path
from pygls.workspace import TextDocument, Workspace

from spawnfix.project.text import encode
from spawnfix.syntax.parse import split_lines


@dataclass(frozen=True)
class Text:
    """A file or a cell, as the editor knows it."""

    uri: str
    version: int | None
    source: str

    @cached_property
    def lines(self) -> list[str]:
        return split_lines(self.source)


@dataclass(frozen=True)
class Buffer:
    path: Path
    data: bytes
    texts: Mapping[int | None, Text]
    """By cell number. A file has one text, under None."""
    is_untitled: bool


class _Document(TextDocument):
    """pygls also ends a line at a form feed or U+2028, and so would apply the editor's changes to the wrong line."""

    @property
    def lines(self) -> list[str]:
        return split_lines(self.source)


class OpenDocuments:
    def __init__(self) -> None:
        self._scratch: TemporaryDirectory[str] | None = None

    def buffers(self, workspace: Workspace) -> dict[Path, Buffer]:
        """Call this after each notification about a document, before the next arrives."""
        for key, old in workspace.text_documents.items():
            if not isinstance(old, _Document):
                new = _Document(old.uri, old.source, old.version, old.language_id, position_codec=old.position_codec)
                workspace.text_documents[key] = new
        return {buffer.path: buffer for buffer in (*self._files(workspace), *self._notebooks(workspace))}

    def _files(self, workspace: Workspace) -> Iterator[Buffer]:
        for document in workspace.text_documents.values():
            is_cell = workspace.get_notebook_document(cell_uri=document.uri) is not None
            if not is_cell and _is_python(document) and (path := self._path(document.uri, ".py")):
                yield Buffer(path, encode(document.source), {None: _text(document)}, _is_untitled(document.uri))

    def _notebooks(self, workspace: Workspace) -> Iterator[Buffer]:
        for notebook in workspace.notebook_documents.values():
            if path := self._path(notebook.uri, ".ipynb"):
                documents = [workspace.get_text_document(cell.document) for cell in notebook.cells]
                data = json.dumps({"cells": list(map(_saved_cell, notebook.cells, documents))}).encode()
                texts: dict[int | None, Text] = {number: _text(each) for number, each in enumerate(documents, 1)}
                yield Buffer(path, data, texts, _is_untitled(notebook.uri))

    def _path(self, uri: str, suffix: str) -> Path | None:
        """None for what is no file of the user's, such as the old side of a diff."""
        if not _is_untitled(uri):
            path = to_fs_path(uri)
            return Path(os.path.realpath(path)) if path else None
        self._scratch = self._scratch or TemporaryDirectory(prefix="spawnfix-")
        project = Path(self._scratch.name).resolve() / hashlib.sha256(ascii(uri).encode()).hexdigest()[:16]
        project.mkdir(exist_ok=True)
        return project / f"untitled{suffix}"


def _is_untitled(uri: str) -> bool:
    return uri.startswith("untitled:")


def _is_python(document: TextDocument) -> bool:
    """A stub never runs, and a notebook that is open as text has no cells to report in."""
    suffix = os.path.splitext(document.path)[1].lower()
    return suffix in (".py", ".pyw") or (document.language_id == "python" and suffix not in (".pyi", ".ipynb"))


def _text(document: TextDocument) -> Text:
    return Text(document.uri, document.version, document.source)


def _saved_cell(cell: types.NotebookCell, document: TextDocument) -> dict[str, str]:
    is_code = cell.kind == types.NotebookCellKind.Code and document.language_id == "python"
    return {"cell_type": "code" if is_code else "raw", "source": document.source}
