"""Whether a file that is opened again has to stand where the old one stood."""

from __future__ import annotations

import ast

from spawnfix.analysis.queries import (
    UseKind,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks.contents import Source
from spawnfix.fixes.hooks.subject import OUT_OF_SIGHT, Subject, follows_one_of
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.rules import remedies
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    call_of,
    constant,
)


def needs_position(subject: Subject, source: Source) -> bool:
    """Whether a worker reads on from where the file stands. Forked processes share that position."""
    if not source.recipe.has_position:
        return False
    obj, timeline = subject.object_of(source), subject.timeline
    seeks = [use for use in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(use) == "seek"]
    uses = obj.used(UseKind.ATTRIBUTE_READ, UseKind.ITERATED, *OUT_OF_SIGHT)
    passive = (*source.recipe.looks, *source.recipe.closes, "seek")
    onward = [use for use in uses if attribute_name(use) not in passive and not follows_one_of(use, seeks)]
    relative = [seek for seek in seeks if (call := call_of(seek)) and not all(map(_is_absolute, call.args[1:]))]
    read = next((use for use in onward + relative if use in timeline.worker_nodes), None)
    if read and timeline.is_sent_twice(source.node):
        raise Declined(f"several workers may read on through it ({subject.cite(read)})", remedies.SHARED_POSITION)
    for use in onward if read or any(use in timeline.worker_nodes for use in uses) else ():
        if timeline.precedes(timeline.starts, [use]):
            reason = f"the parent reads on through it after the launch ({subject.cite(use)})"
            raise Declined(reason, remedies.SHARED_POSITION)
        is_iterated = not isinstance(use, ast.Attribute) or use in obj.used(UseKind.ITERATED)
        if read and is_iterated and not _is_binary(subject, source) and timeline.is_before_launch(use):
            reason = f"a text file cannot tell its position while it is iterated ({subject.cite(use)})"
            raise Declined(reason, "read those lines with `readline()`; then run spawnfix again")
    return bool(read)


def _is_binary(subject: Subject, source: Source) -> bool:
    assert isinstance(source.node, ast.Call)
    modes = [value for mode in source.recipe.if_given for value in subject.queries.given(source.node, mode)]
    return bool(modes) and all("b" in str(getattr(value, "value", "")) for value in modes)


def _is_absolute(whence: ast.expr) -> bool:
    return constant(whence) in (0, 2) or last_name(whence) in ("SEEK_SET", "SEEK_END")
