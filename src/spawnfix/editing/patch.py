"""The edits that one codemod asks for. They are splices into the text, so every other byte stays as it is."""

from __future__ import annotations

import ast
import builtins
import keyword
from collections.abc import Callable, Iterable, Sequence
from itertools import chain, count
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from spawnfix.editing import imports
from spawnfix.editing.declined import Declined
from spawnfix.editing.source import SourceText, Splice
from spawnfix.results import SpawnfixError
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import block_of, top_statement

if TYPE_CHECKING:
    from spawnfix.editing.editor import Editor, FileEditor


__all__ = ["Patch", "Splice"]

T = TypeVar("T")


class Patch:
    """For one file. New text may use "\\n": it gets the file's own line ends."""

    def __init__(self, editor: Editor, file: FileEditor, chosen: dict[ast.AST, str]) -> None:
        self._editor = editor
        self.queries = editor.queries
        self._file = file
        self.chosen = chosen
        """The user's names for what these culprits become. Each is taken out as it is given."""
        self.source: SourceText = file.source
        self.splices: list[Splice] = []
        self.hoists: list[tuple[ast.stmt, str]] = []
        self.imports: list[tuple[imports.NewImport, ast.stmt]] = []
        self.names: set[str] = set()
        """The globals that new code mentions, which no other fix of this round may introduce."""
        self.shared: dict[str, str] = {}
        self.waits = False
        self.others: dict[Module, Patch] = {}
        self.created: dict[Path, str] = {}

    def elsewhere(self, module: Module) -> Patch:
        """The part of the same fix that lies in another file."""
        if module is self.source.module:
            return self
        return self.others.setdefault(module, Patch(self._editor, self._editor.file(module), self.chosen))

    def once(self, work: Callable[[Module], T]) -> T:
        """Something about the whole file that each of its fixes needs, worked out by the first."""
        if work not in self._file.known:
            self._file.known[work] = work(self.source.module)
        return cast(T, self._file.known[work])

    def wait(self) -> None:
        """Leave this fix for the next round."""
        self.waits = True

    def create(self, path: Path, text: str) -> None:
        self.created[path] = text

    def splice(self, start: int, end: int, text: str) -> None:
        self.splices.append(Splice(start, end, text))

    def extend(self, splices: Iterable[Splice]) -> None:
        self.splices += splices

    def insert(self, offset: int, text: str) -> None:
        self.splice(offset, offset, text)

    def replace(self, node: ast.AST, text: str) -> None:
        self.splice(self.source.start(node), self.source.end(node), text)

    def replace_lines(self, first: int, last: int, text: str) -> None:
        self.splice(self.source.line_start(first), self.source.line_start(last + 1), text)

    def remove(self, statement: ast.stmt, through: ast.stmt | None = None, comments: bool = True) -> None:
        """Take out statements that have their lines to themselves, with the comments above and the gap they leave."""
        source, block, final = self.source, block_of(statement), through or statement
        first = source.lead_line(statement) if comments else source.first_line(statement)
        last = source.last_line(final)
        if block[0] is statement and block[-1] is final and block is not source.tree.body:
            self.replace_lines(first, last, source.indent_at(source.first_line(statement)) + "pass\n")
            return
        is_last, opens_block = block[-1] is final, block[0] is statement and block is not source.tree.body
        while (is_last or opens_block) and source.is_blank(first - 1):
            first -= 1
        if not is_last and (block[0] is statement or source.is_blank(first - 1) or hasattr(final, "body")):
            while source.is_blank(last + 1):
                last += 1
        self.replace_lines(first, last, "")

    def hoist(self, node: ast.AST, code: str) -> None:
        """Put a definition at module level, above the top-level statement that holds `node`."""
        self.hoists.append((top_statement(node), code.strip("\r\n")))

    def put_below(self, statement: ast.stmt, code: str, gap: int = 2) -> None:
        """Put a definition right after a statement, with this many blank lines between."""
        last = self.source.last_line(statement)
        end = self.source.line_start(last) + len(self.source.lines[last - 1].rstrip("\r\n"))
        self.insert(end, "\n" * (gap + 1) + code.strip("\r\n"))

    def insert_after(self, statement: ast.stmt, lines: Iterable[str]) -> None:
        """Add lines to a statement's block, at its indentation."""
        source = self.source
        last, margin = source.last_line(statement), source.indent_at(source.first_line(statement))
        end = source.line_start(last) + len(source.lines[last - 1].rstrip("\r\n"))
        self.insert(end, "".join(f"\n{margin}{line}" if line else "\n" for line in lines))

    def is_unused(self, name: str) -> bool:
        return name not in self.source.words and self.is_unclaimed(name) and not hasattr(builtins, name)

    def is_unclaimed(self, name: str) -> bool:
        """Whether no other fix of this round has introduced the name."""
        claimed = (self.names, self._file.names, self._editor.reserved)
        return not any(name in names for names in claimed) and not keyword.iskeyword(name)

    def may_keep(self, name: str, of: ast.AST) -> bool:
        """Whether a definition that moves may go by its old name, as far as the user and the other fixes go."""
        if self.chosen.get(of) == name:
            return bool(self.chosen.pop(of))
        return of not in self.chosen and self.is_unclaimed(name)

    def claim(self, name: str) -> str:
        self.names.add(name)
        return name

    def new_name(self, *choices: str, of: ast.AST | None = None) -> str:
        """The user's name, else the first of these that the file does not use in any way, else the first with a number.

        The user's goes to the first function or class that a fix names, unless `of` says which construct is meant.
        """
        node = of or next(iter(self.chosen), None)
        if node and node in self.chosen and not choices[0].isupper():
            return self.claim(self._checked(self.chosen.pop(node)))
        return self._unused_name(_public(choices) if self.source.module.is_notebook else choices)

    def new_method_name(self, of: ast.AST, is_taken: Callable[[str], bool], *choices: str) -> str:
        """It stays private in a notebook too, where a public one could override a method of a library's class."""
        if of not in self.chosen:
            # It may go by the name that it had as a nested def.
            keeps_name = getattr(of, "name", "") == choices[0] and self.is_unclaimed(choices[0])
            return self.claim(choices[0]) if keeps_name else self._unused_name(choices)
        if is_taken(name := self.chosen.pop(of)):
            raise SpawnfixError(f"{self.source.module.path}: the name `{name}` may be taken by an attribute")
        return self.claim(name)

    def _unused_name(self, choices: Sequence[str]) -> str:
        gap = "" if choices[0].lstrip("_")[:1].isupper() and not choices[0].isupper() else "_"
        numbered = (f"{choices[0]}{gap}{number}" for number in count(2))
        return self.claim(next(filter(self.is_unused, chain(choices, numbered))))

    def require_names_given(self) -> None:
        if self.chosen:
            module, (node, name) = self.source.module, self.chosen.popitem()
            raise SpawnfixError(f"{module.path}: the fix for {module.cite(node)} adds nothing to call `{name}`")

    def _checked(self, name: str) -> str:
        """A word in a comment or after a dot is no clash."""
        path = self.source.module.path
        if hasattr(builtins, name):
            raise SpawnfixError(f"{path}: the name `{name}` is taken by a builtin")
        if use := imports.first_use(self.source, name):
            raise SpawnfixError(f"{path}: the name `{name}` is taken ({self.source.module.cite(use)})")
        return name

    def name_of_shared(self, key: str) -> str | None:
        """The name under which an earlier fix of this round has hoisted the same code, unless the user has named it."""
        return None if self.chosen else self.shared.get(key) or self._file.shared.get(key)

    def builtin(self, name: str) -> str:
        """For use in hoisted code."""
        if self.source.module.global_variable(name).bindings:
            raise Declined(f"the file gives the builtin `{name}` another meaning", f"rename that `{name}`")
        self.names.add(name)
        return name

    def imported_module(self, module: str, at: ast.AST) -> str:
        """The same as `imported`, for a top-level module itself."""
        found = imports.existing(self.source, module, "__name__", at)
        if not (found and found.endswith(".__name__")):
            is_free = imports.means_only_module(self.source, module)
            new = imports.NewImport(module, None, None if is_free else f"_{module}")
            self.imports.append((new, top_statement(at)))
            found = new.alias or module
        return self.claim(found.removesuffix(".__name__"))

    def imported(self, module: str, name: str, at: ast.AST) -> str:
        """An expression for `module.name` that holds at this node and in what is hoisted above it."""
        found = imports.existing(self.source, module, name, at)
        if not found:
            pending = (new for new, _ in self.imports + self._file.imports)
            new = next((new for new in pending if new.offers(module, name)), None)
            new = new or imports.choose(self._editor.queries, self.source, module, name, self.is_unused)
            self.imports.append((new, top_statement(at)))
            found = new.expression(name)
        self.names.add(found.partition(".")[0])
        return found


def _public(choices: Iterable[str]) -> tuple[str, ...]:
    """A notebook imports its new definitions from a module. Without its `_`, a function's name may be a builtin's."""
    names = [choice.lstrip("_") if choice.lstrip("_").isidentifier() else choice for choice in choices]
    return (*names, *(f"{name}_fn" for name in names[:1] if name.islower()))
