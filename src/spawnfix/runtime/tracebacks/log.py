"""Finds the errors in a whole log, with the frames that belong to each."""

from __future__ import annotations

import re
from dataclasses import replace

from spawnfix.runtime.errors import ECHO, STARTING, ErrorKind, ParsedError, find_errors
from spawnfix.runtime.tracebacks.pasted import read_frames

_NOTE = re.compile(r"when serializing dict item '(\w+)'\s*[^\n']{0,200}?when serializing ([\w.<>]+) state")
_SHOWS_WORKER = re.compile(
    r"multiprocessing[\\/]+\w+\.py|(?:Spawn|ForkServer)(?:PoolWorker|Process)-\d|RemoteTraceback|DataLoader worker"
)
_ERROR = re.compile(r"(?:Error|Exception|Interrupt|Exit)(?::|\s*$)", re.MULTILINE)
_TRUNCATED = "pickle data was truncated"


def parse_log(text: str) -> list[ParsedError]:
    """The errors in a cleaned log, each with the frames above it."""
    frames = read_frames(text)
    found = find_errors(text, whole_log=True)
    # A terminal wraps anywhere, and a vague error counts only where there is no other.
    found = _telling(found) or _telling(find_errors(text.replace("\n", ""), whole_log=True)) or found
    is_cut_off = bool(frames) and not _ERROR.search(text, frames[-1][0])
    if not found and _TRUNCATED not in text and (is_cut_off or _SHOWS_WORKER.search(text)):
        return [ParsedError(ErrorKind.OTHER, "", frames=tuple(frame for _, frame in reversed(frames[-200:])))]
    errors = []
    for i, (start, end, parsed) in enumerate(found):
        above = found[i - 1][1] if i else 0
        if parsed.kind is ErrorKind.UNGUARDED:
            above = max([above, *(match.end() for match in STARTING.finditer(text, above, start))])
        # Windows interleaves the tracebacks of two processes, so those further away are kept as a second choice.
        own = [frame for offset, frame in frames if above <= offset < start] or [frame for _, frame in frames]
        notes = _NOTE.findall(text, end, found[i + 1][0] if i + 1 < len(found) else len(text))
        holders = tuple((owner, attribute) for attribute, owner in notes)
        errors.append(replace(parsed, frames=tuple(reversed(own[-200:])), holders=holders))
    return list(dict.fromkeys(errors))


def _telling(found: list[tuple[int, int, ParsedError]]) -> list[tuple[int, int, ParsedError]]:
    return [each for each in found if each[2].kind is not ErrorKind.VAGUE]


def explain_silence(text: str) -> str:
    """Why a text without a known error is of no use."""
    if _TRUNCATED in text:
        return (
            "the worker got only part of its data (pickle data was truncated), and the text names no culprit. "
            "If the parent's error is 'OSError: [Errno 22]', the data set is probably too large to send: "
            "load it inside the worker"
        )
    if echo := re.search(ECHO, text):
        return (
            f"'{echo[0].rstrip(']')}' only echoes a failure in another process, and names no culprit. "
            "Paste the whole output, with the other traceback, or try `spawnfix run`"
        )
    if vague := next((parsed for parsed in parse_log(text) if parsed.kind is ErrorKind.VAGUE), None):
        return f"'{vague.text}' names no culprit. Paste the error that stands above it too, or try `spawnfix run`"
    return "the text holds no error from pickle or from a worker's start, such as \"Can't pickle local object\""
