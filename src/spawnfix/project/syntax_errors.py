"""Turns what the parser raises into one clear finding: a mistake, Python 2, newer syntax or too much nesting."""

from __future__ import annotations

import re
import sys

from spawnfix.project.text import Unreadable
from spawnfix.rules.codes import Code
from spawnfix.syntax.index import MAX_DEPTH, TooDeep
from spawnfix.syntax.parse import split_lines

PARSE_ERRORS = (SyntaxError, ValueError, RecursionError, MemoryError, TooDeep)

_GENERIC = r"^\s*(?:(?:async\s+)?def|class|type)\s+\w+\s*\["
# Searched for in the line that failed, with its strings emptied. The newest comes first.
_NEWER = (
    ((3, 15), "a lazy import", r"^\s*lazy\s+(?:import|from)\s+[\w.]"),
    ((3, 14), "a template string", r"(?i)\b(?:t|rt|tr)\"\""),
    ((3, 14), "`except` without brackets", r"^\s*except\*?\s+[\w.]+(?:\s*,\s*(?:\w+\.)*_?[A-Z]\w+)+\s*:"),
    ((3, 13), "a default for a type parameter", _GENERIC + r"[^\](]*="),
    ((3, 12), "a type parameter list", _GENERIC),
    ((3, 12), "a `type` statement", r"^\s*type\s+\w+\s*="),
    ((3, 11), "`except*`", r"^\s*except\s*\*"),
    ((3, 11), "`*` in a subscript or an annotation", r"\w\[(?:[^\[\]()]*,\s*)?\*\w|\*\w+\s*:\s*\*\w"),
)
_PYTHON_2 = (
    r"(?:^|[:;])\s*(?:print|exec)\s+[\w\"]|\bprint\"|^\s*except\b.*,\s*\w+\s*:|^\s*raise\s+[\w.]+\s*,"
    r"|`.+`|[\w)\]\"]\s*<>\s*[\w(\"]|\b0[0-7]*[1-7][0-7]*\b|\b(?:\d+|0x[\da-fA-F]+)L\b|\b[uU][rR]\""
    r"|^\s*def\s+\w+\((?:[\w\s,]*,)?\s*\("
)
_STRING_OR_COMMENT = r"\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'|(#.*)"
# Before 3.12, a field of an f-string could not hold the string's own quote, a backslash or a line break.
_OPEN_FIELD = r"""(?i)\b(?:f|rf|fr)(["'])(?:(?!\1).)*\{(?:(?!\1)[^{}])*(?:\1.*\1.*\}|\\.*\}|$)"""


def explain(error: Exception, text: str) -> Unreadable:
    """The finding for one of PARSE_ERRORS, raised for `text`."""
    too_deep = f"code is nested more than {MAX_DEPTH} levels deep, counting each operator of a chain and each elif"
    if isinstance(error, TooDeep):
        return Unreadable(Code.OVER_LIMIT, too_deep, error.line)
    if isinstance(error, RecursionError):
        return Unreadable(Code.OVER_LIMIT, too_deep)
    if isinstance(error, MemoryError):
        return Unreadable(Code.OVER_LIMIT, "code is too deeply nested or too large for Python's parser")
    if not isinstance(error, SyntaxError):
        return Unreadable(Code.SYNTAX_ERROR, f"syntax error: {error}")

    lines = split_lines(text) or [""]
    number = min(max(error.lineno or 1, 1), len(lines))
    line = lines[number - 1].rstrip("\r\n")
    place = number, min(max(error.offset or 1, 1), len(line) + 1)
    if re.match(r"too many (nested|levels)", error.msg):
        return Unreadable(Code.OVER_LIMIT, f"code is nested too deeply for Python's parser: {error.msg}", *place)
    return Unreadable(*_diagnose(error.msg, line[:500]), *place)


def _diagnose(complaint: str, line: str) -> tuple[Code, str]:
    if line.startswith(("<<<<<<< ", ">>>>>>> ")) or line == "=======":
        return Code.SYNTAX_ERROR, "syntax error: file has an unresolved merge conflict"
    code = re.sub(_STRING_OR_COMMENT, lambda match: "" if match[1] else '""', line)
    features = [(version, name) for version, name, pattern in _NEWER if re.search(pattern, code)]
    if re.search(_OPEN_FIELD, line) or complaint.startswith("f-string expression part cannot"):
        features.append(((3, 12), "this form of f-string"))
    if features and features[0][0] > sys.version_info[:2]:
        (major, minor), name = features[0]
        running = f"{sys.version_info.major}.{sys.version_info.minor}"
        return (
            Code.NEWER_SYNTAX,
            f"{name} needs Python {major}.{minor}: run spawnfix on that or newer, not on {running}",
        )
    if re.search(r"\b(?:async|await)\s*[=,)]", code):
        return Code.SYNTAX_ERROR, "syntax error: `async` and `await` cannot be names since Python 3.7"
    if re.search(_PYTHON_2, code):
        return Code.SYNTAX_ERROR, f"syntax error: this looks like Python 2, which spawnfix does not read ({complaint})"
    if complaint.startswith("f-string") and sys.version_info < (3, 12):
        return (
            Code.SYNTAX_ERROR,
            f"syntax error: {complaint}; if the code is for Python 3.12 or newer, run spawnfix on that",
        )
    return Code.SYNTAX_ERROR, f"syntax error: {complaint}"
