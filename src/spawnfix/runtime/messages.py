"""Recognises what pickle and multiprocessing say when they fail, in the wordings of Python 3.6 to 3.14."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from spawnfix.runtime.pasted import Frame, read_frames


class Trouble(Enum):
    UNNAMEABLE = auto()
    """A function or class that pickle cannot look up by its name."""
    MISSING = auto()
    """A name that the worker does not have."""
    UNLOADABLE = auto()
    """A method or class that was pickled, and fails as it is loaded."""
    VALUE = auto()
    UNGUARDED = auto()


@dataclass(frozen=True)
class Clue:
    trouble: Trouble
    text: str
    name: str = ""
    """A qualified name, perhaps mangled by Markdown; for a value, its type."""
    module: str = ""
    file: str = ""
    name_has_module: bool = False
    frames: tuple[Frame, ...] = ()
    """Innermost first."""
    holders: tuple[tuple[str, str], ...] = ()
    """The attributes that lead to the culprit, as class and attribute, innermost first. Python 3.14 tells them."""


_NAME = r"[\w.<>*\\\s]{0,400}?"
_WORD = r"[\w.<>*\\]{0,400}"
_OBJECT = rf"(?:<function\s(?P<name>{_NAME})\s?at 0x\w+>|<class '(?P<dotted>{_NAME})'>)"
_ANY_OBJECT = rf"(?:{_OBJECT}|(?:<[^\n]{{0,300}}?>)?)"
_LOOKUP = rf"attribute lookup(?: (?P<lookup>{_WORD}))? on (?P<module>{_WORD}) failed"
_MODULE = rf"module '(?P<module>{_WORD})'(?: from '(?P<file>[^'\n]{{0,500}})'| (?P<builtin>\(built-in\)))?"

# Where two wordings overlap in the text, the earlier row wins. A space stands for any white space.
_WORDINGS = (
    (Trouble.UNNAMEABLE, rf"Can't (?:pickle|get) local (?:object|attribute) ['`](?P<name>{_NAME})['`]"),
    (Trouble.UNNAMEABLE, rf"Can't pickle local object {_OBJECT}"),
    (Trouble.UNNAMEABLE, rf"Can't pickle {_ANY_OBJECT}: {_LOOKUP}"),
    (Trouble.UNNAMEABLE, rf"Can't pickle {_ANY_OBJECT}: it's not (?:found|the same object) as (?P<full>{_WORD})"),
    (Trouble.UNNAMEABLE, rf"Can't pickle {_OBJECT}"),
    (Trouble.MISSING, rf"Can't (?:get attribute|resolve path) '(?P<name>{_NAME})' on(?: <?{_MODULE})?"),
    (Trouble.MISSING, rf"module '(?P<module>[_*]*(?:mp_)?main[_*]*)' has no attribute '(?P<name>{_NAME})'"),
    (Trouble.VALUE, rf"(?:[Cc]an't|cannot) (?:pickle|serialize) '?(?P<name>{_WORD})'? (?:object|instance)s?"),
    (Trouble.VALUE, r"(?P<name>ctypes) objects containing pointers cannot be pickled"),
    (Trouble.VALUE, r"\b(?P<name>\w{1,80}) objects cannot be (?:passed between processes or )?pickled"),
    (Trouble.VALUE, r"Pickling an (?P<name>AuthenticationString) object is disallowed"),
    (Trouble.VALUE, r"\b(?P<name>\w{1,80}) objects should only be shared between processes through inheritance"),
    (Trouble.VALUE, r"A (?P<name>SemLock) created in a fork context is being shared with a process in a spawn context"),
    (Trouble.UNGUARDED, r"An attempt has been made to start a new process before"),
)  # fmt: skip
# These say nothing of pickle, so they count only under the traceback of a load, or of a worker's start.
_WHILE_LOADING = (
    (Trouble.MISSING, rf"module '(?P<module>{_WORD})' has no attribute '(?P<name>{_NAME})'"),
    (Trouble.UNLOADABLE, r"'(?P<owner>\w+)' object has no attribute '(?P<name>__\w+|<lambda>)'"),
    (Trouble.UNLOADABLE, r"\b(?P<name>\w{1,200})\.[_*]*init[_*]*\(\) missing \d+ required"),
    (Trouble.UNLOADABLE, r"\b__init__\(\) missing \d+ required|RecursionError: maximum recursion depth"),
)  # fmt: skip
_WHILE_STARTING = ((Trouble.UNGUARDED, r"context has already been set"),)
_LOADING = re.compile(r"[Pp]ickle\w*\.loads?\(")
_STARTING = re.compile(r"_fixup_main_from_|import_main_path")
_ECHO = re.compile(
    r"EOFError: Ran out of input|WinError (?:5|87)\]|BrokenPipeError|BrokenProcessPool|ConnectionResetError"
)
_NOTE = re.compile(r"when serializing dict item '(\w+)'\s*[^\n']{0,200}?when serializing ([\w.<>]+) state")


def read_clues(text: str) -> list[Clue]:
    """The errors in a cleaned log, each with the frames above it."""
    frames = read_frames(text)
    found = _find(text, whole_log=True) or _find(text.replace("\n", ""), whole_log=True)  # a terminal wraps anywhere
    clues = []
    for i, (start, end, clue) in enumerate(found):
        above = found[i - 1][1] if i else 0
        if clue.trouble is Trouble.UNGUARDED:
            above = max([above, *(match.end() for match in _STARTING.finditer(text, above, start))])
        # Windows interleaves the tracebacks of two processes, so those further away are kept as a second choice.
        own = [frame for offset, frame in frames if above <= offset < start] or [frame for _, frame in frames]
        notes = _NOTE.findall(text, end, found[i + 1][0] if i + 1 < len(found) else len(text))
        holders = tuple((owner, attribute) for attribute, owner in notes)
        clues.append(replace(clue, frames=tuple(reversed(own[-200:])), holders=holders))
    return list(dict.fromkeys(clues))


def read_error(error: str) -> Clue | None:
    """One error that is known to come from pickling, loading or a worker's start."""
    return next((clue for _, _, clue in _find(error, whole_log=False)), None)


def explain_silence(text: str) -> str:
    """Why a text without a clue is of no use."""
    if "pickle data was truncated" in text:
        return (
            "the worker got only part of its data (pickle data was truncated), and the text names no culprit. "
            "If the parent's error is 'OSError: [Errno 22]', the data set is probably too large to send: "
            "load it inside the worker"
        )
    if echo := _ECHO.search(text):
        return (
            f"'{echo[0].rstrip(']')}' only echoes a failure in another process, and names no culprit. "
            "Paste the whole output, with the other traceback, or try `spawnfix run`"
        )
    return "the text holds no error from pickle or from a worker's start, such as \"Can't pickle local object\""


def _find(text: str, whole_log: bool) -> list[tuple[int, int, Clue]]:
    found: list[tuple[int, int, Clue]] = []
    taken: set[int] = set()
    for wordings, context in ((_WORDINGS, None), (_WHILE_LOADING, _LOADING), (_WHILE_STARTING, _STARTING)):
        for trouble, wording in wordings:
            for match in re.finditer(wording.replace(" ", r"\s+"), text):
                span = range(*match.span())
                if taken.isdisjoint(span) and not (whole_log and context and not _is_under(context, text, span.start)):
                    taken.update(span)
                    found.append((*match.span(), _clue(trouble, match)))
    return sorted(found, key=lambda each: each[0])


def _is_under(context: re.Pattern[str], text: str, offset: int) -> bool:
    top = text.rfind("Traceback (most recent", 0, offset)
    if top < 0 and context is _STARTING:
        return True  # the message alone was pasted
    return context.search(text, max(top, 0), offset) is not None


def _clue(trouble: Trouble, match: re.Match[str]) -> Clue:
    groups = {key: re.sub(r"[\s\\]", "", value) for key, value in match.groupdict().items() if value is not None}
    clue = Clue(trouble, " ".join(match[0].split()), groups.get("name", ""), groups.get("module", ""))
    if "file" in groups:
        return replace(clue, file=match["file"].replace("\n", ""))
    if "owner" in groups:
        return replace(clue, name=f"{groups['owner']}.{clue.name}")
    if "lookup" in groups and "name" not in groups:
        return replace(clue, name=groups["lookup"])
    if "name" in groups and "full" in groups and groups["full"].endswith("." + clue.name):
        return replace(clue, module=groups["full"].removesuffix("." + clue.name))
    if "name" not in groups and (dotted := groups.get("dotted") or groups.get("full")):
        return replace(clue, name=dotted, name_has_module=True)
    return clue
