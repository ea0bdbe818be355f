"""What the ignore comments hide, on a finding's own line or at a launch, and which of them hide nothing."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.evidence import Gap
from spawnfix.engine.launches import launch_calls
from spawnfix.engine.snapshot import Snapshot
from spawnfix.project.comments import EVERY_CODE, IgnoreComment
from spawnfix.results import Finding
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import line_of, module_of


class Silencing:
    def __init__(self, snapshot: Snapshot, code_of: Callable[[Culprit], Code]) -> None:
        self._snapshot = snapshot
        self._code_of = code_of
        self._left: dict[Culprit, Culprit | None] = {}
        self._hidden: dict[tuple[Path, int], set[str]] = defaultdict(set)
        """The codes that the comment on each line has been seen to silence."""

    def left_of(self, culprit: Culprit) -> Culprit | None:
        """None if comments silence it. If one silences only the launch that its route leads to, it gets another."""
        if culprit not in self._left:
            self._left[culprit] = culprit
            with self._snapshot.analysis.guarded(culprit.module):
                self._left[culprit] = self._find_left(culprit, self._code_of(culprit))
        return self._left[culprit]

    def _find_left(self, culprit: Culprit, code: Code) -> Culprit | None:
        if self._silences(culprit.node, code):
            return None
        commented: list[ast.AST] = []

        def is_ignored(site: Site) -> bool:
            calls = [call for call in launch_calls(site) if self._comment_covers(call, code)]
            commented.extend(calls)
            return bool(calls)

        if not any(map(is_ignored, culprit.boundaries[:1])):
            return culprit
        left = self._snapshot.search.by_other_route(culprit, is_ignored)
        for call in commented if left is None else ():
            self._silences(call, code)
        return left

    def hides(self, gap: Gap) -> bool:
        """A comment without codes also silences the notes about its line."""
        return isinstance(gap.place, ast.AST) and self._silences(gap.place, EVERY_CODE)

    def _comment_covers(self, node: ast.AST, code: str) -> bool:
        source = self._snapshot.workspace.sources.get(module_of(node).path)
        return source is not None and source.document.ignored(line_of(node))(code)

    def _silences(self, node: ast.AST, code: str) -> bool:
        """As `_comment_covers`, and the comment then counts as used."""
        if covers := self._comment_covers(node, code):
            self._hidden[module_of(node).path, line_of(node)].add(code)
        return covers

    def unused(self) -> Iterator[Finding]:
        """SF980, in the files to answer for. A comment for a rule that is not selected still counts as used."""
        snapshot = self._snapshot
        for culprit in snapshot.culprits:
            self.left_of(culprit)
        for gap in snapshot.search.gaps:
            self.hides(gap)
        for path, source in snapshot.workspace.sources.items() if not snapshot.crash else ():
            if snapshot.is_in_focus(path) and snapshot.modules[path] not in snapshot.analysis.failures:
                for line, comment in source.document.ignore_comments.items():
                    if message := _complaint(comment, self._hidden[path, line]):
                        found = Finding(Code.UNUSED_IGNORE.value, message, source.document.locate(line, comment.column))
                        yield replace(found, length=len(comment.text), anchor=comment.text)


def _complaint(comment: IgnoreComment, hidden: set[str]) -> str | None:
    if not comment.prefixes:
        return "ignore comment is malformed and silences nothing; write `# spawnfix: ignore[SF101]`"
    idle = [prefix for prefix in comment.prefixes if not any(code.startswith(prefix) for code in hidden)]
    if not hidden:
        return "ignore comment silences nothing"
    return f"ignore comment is not needed for {', '.join(idle)}" if idle else None
