"""Recognises what pickle and multiprocessing say when they fail, in the wordings of Python 3.6 to 3.15."""

from __future__ import annotations

import re
from dataclasses import dataclass, replace
from enum import Enum, auto

from spawnfix.runtime.frames import Frame


class ErrorKind(Enum):
    UNNAMEABLE = auto()
    """A function or class that pickle cannot look up by its name."""
    MISSING = auto()
    """A name that the worker does not have."""
    UNLOADABLE = auto()
    """A method or class that was pickled, and fails as it is loaded."""
    VALUE = auto()
    UNGUARDED = auto()
    UNDEFINED = auto()
    """A `NameError`, which a worker raises for a global that only the parent has."""
    NOT_SET_UP = auto()
    """A library whose set-up only the parent has called."""
    NO_FORK = auto()
    VAGUE = auto()
    """Something could not be sent, and the error does not say what."""
    OTHER = auto()
    """Any other text that shows a worker, such as a traceback that is cut off before its error."""


@dataclass(frozen=True)
class ParsedError:
    kind: ErrorKind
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

ECHO = r"EOFError: Ran out of input|WinError (?:5|87)\]|BrokenPipeError|BrokenProcessPool|ConnectionResetError"
"""What one process says when the other has failed."""

# Where two wordings overlap in the text, the earlier row wins. A space stands for any white space.
_WORDINGS = (
    (ErrorKind.UNNAMEABLE, rf"Can't (?:pickle|get) local (?:object|attribute) ['`](?P<name>{_NAME})['`]"),
    (ErrorKind.UNNAMEABLE, rf"Can't pickle local object {_OBJECT}"),
    (ErrorKind.UNNAMEABLE, rf"Can't pickle {_ANY_OBJECT}: {_LOOKUP}"),
    (ErrorKind.UNNAMEABLE, rf"Can't pickle {_ANY_OBJECT}: it's not (?:found|the same object) as (?P<full>{_WORD})"),
    (ErrorKind.UNNAMEABLE, rf"Can't pickle {_OBJECT}"),
    (ErrorKind.MISSING, rf"Can't (?:get attribute|resolve path) '(?P<name>{_NAME})' on(?: <?{_MODULE})?"),
    (ErrorKind.MISSING, rf"module '(?P<module>[_*]*(?:mp_)?main[_*]*)' has no attribute '(?P<name>{_NAME})'"),
    (ErrorKind.VALUE,
     rf"(?:[Cc]an't|cannot) (?:pickle|serialize) (?!local )['`]?(?P<name>{_WORD})['`]? (?:object|instance)s?"),
    (ErrorKind.VALUE, r"(?P<name>ctypes) objects containing pointers cannot be pickled"),
    (ErrorKind.VALUE, r"\b(?P<name>\w{1,80}) objects cannot be (?:passed between processes or )?pickled"),
    (ErrorKind.VALUE, r"Pickling an (?P<name>AuthenticationString) object is disallowed"),
    (ErrorKind.VALUE, r"\b(?P<name>\w{1,80}) objects should only be shared between processes through inheritance"),
    (ErrorKind.VALUE,
     r"A (?P<name>SemLock) created in a fork context is being shared with a process in a spawn context"),
    (ErrorKind.VALUE, r"no default [_*]*reduce[_*]* due to non-trivial"),  # Cython's
    (ErrorKind.VALUE, r"cannot be converted to a Python object for pickling"),
    (ErrorKind.UNGUARDED, r"An attempt has been made to start a new process before"),
    (ErrorKind.UNGUARDED, r"start method requires that your script guards the main"),  # Lightning's
    (ErrorKind.UNDEFINED, r"(?:NameError: |\b)name '(?P<name>\w{1,200})' is not defined"),
    (ErrorKind.NOT_SET_UP, r"AppRegistryNotReady: \w+ aren't loaded yet"),
    (ErrorKind.NO_FORK, r"cannot find context for '?fork\b'?"),
    (ErrorKind.NO_FORK, r"should specify a valid start method in [^\n]{0,80}multiprocessing_context='fork'"),
    (ErrorKind.VAGUE, r"Could not pickle the task to send it to the workers|failed to un-serialize|NotShareableError"),
    (ErrorKind.VAGUE, r"Please call `?iter\(combined_loader\)`? first"),  # Lightning's, on top of the real error
    (ErrorKind.VAGUE, r"[Cc]an(?:'t|not) (?:pickle|get local object)"),  # the rest was not pasted
    (ErrorKind.VAGUE, ECHO),
)  # fmt: skip
_WRONG_ARGUMENTS = r"\(\) (?:missing \d+ required|takes (?:from \d+ to )?\d+ positional argument)"
# These say nothing of pickle, so they count only under the traceback of a load, or of a worker's start.
_WHILE_LOADING = (
    (ErrorKind.MISSING, rf"module '(?P<module>{_WORD})' has no attribute '(?P<name>{_NAME})'"),
    (ErrorKind.UNLOADABLE, r"'(?P<owner>\w+)' object has no attribute '(?P<name>__\w+|<lambda>)'"),
    (ErrorKind.UNLOADABLE, rf"\b(?P<name>\w{{1,200}})\.[_*]*(?:init|new)[_*]*{_WRONG_ARGUMENTS}"),
    (ErrorKind.UNLOADABLE, rf"\b__(?:init|new)__{_WRONG_ARGUMENTS}|RecursionError: maximum recursion depth"),
    (ErrorKind.UNLOADABLE, r"FrozenInstanceError: cannot assign to field"),
)  # fmt: skip
_WHILE_STARTING = ((ErrorKind.UNGUARDED, r"context has already been set"),)
_LOADING = re.compile(r"[Pp]ickle\w*\.loads?\(")
STARTING = re.compile(r"_fixup_main_from_|import_main_path")


def parse_error(error: str) -> ParsedError | None:
    """One error that is known to come from pickling, loading or a worker's start."""
    found = (parsed for _, _, parsed in find_errors(error, whole_log=False))
    return next((parsed for parsed in found if parsed.kind is not ErrorKind.VAGUE), None)


def find_errors(text: str, whole_log: bool) -> list[tuple[int, int, ParsedError]]:
    """Each with its start and end in the text."""
    found: list[tuple[int, int, ParsedError]] = []
    taken: set[int] = set()
    for wordings, context in ((_WORDINGS, None), (_WHILE_LOADING, _LOADING), (_WHILE_STARTING, STARTING)):
        for kind, wording in wordings:
            for match in re.finditer(wording.replace(" ", r"\s+"), text):
                span = range(*match.span())
                if taken.isdisjoint(span) and not (whole_log and context and not _is_under(context, text, span.start)):
                    taken.update(span)
                    found.append((*match.span(), _parsed(kind, match)))
    return sorted(found, key=lambda each: each[0])


def _is_under(context: re.Pattern[str], text: str, offset: int) -> bool:
    top = text.rfind("Traceback (most recent", 0, offset)
    if top < 0 and context is STARTING:
        return True  # the message alone was pasted
    return context.search(text, max(top, 0), offset) is not None


def _parsed(kind: ErrorKind, match: re.Match[str]) -> ParsedError:
    groups = {key: re.sub(r"[\s\\]", "", value) for key, value in match.groupdict().items() if value is not None}
    parsed = ParsedError(kind, " ".join(match[0].split()), groups.get("name", ""), groups.get("module", ""))
    if "file" in groups:
        return replace(parsed, file=match["file"].replace("\n", ""))
    if "owner" in groups:
        return replace(parsed, name=f"{groups['owner']}.{parsed.name}")
    if "lookup" in groups and "name" not in groups:
        return replace(parsed, name=groups["lookup"])
    if "name" in groups and "full" in groups and groups["full"].endswith("." + parsed.name):
        return replace(parsed, module=groups["full"].removesuffix("." + parsed.name))
    if "name" not in groups and (dotted := groups.get("dotted") or groups.get("full")):
        return replace(parsed, name=dotted, name_has_module=True)
    return parsed
