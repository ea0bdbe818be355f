"""Keeps what looks like a secret out of the findings, which end up in logs and bug reports."""

from __future__ import annotations

import re

HIDDEN = "<hidden>"

_WORDS = r"secret|token(?!iz)|passw|passphrase|pwd|credential|cookie|bearer|private|signature|api_?key|access_?key"
_SHORT_WORDS = r"keys?|pass|pw|pin|auth|authorization|authkey|salt|dsn|jwt|otp"
_NAME = re.compile(rf"{_WORDS}|(?<![a-z])(?:{_SHORT_WORDS})(?![a-z])")
_VALUE = re.compile(
    rf"""://[^/\s]*@                                  # a URL with a login
      | (?i:(?:{_WORDS}|key|sig)\w*["']?\s*[=:])      # a query, a connection string or JSON
      | -----BEGIN | \b(?:Bearer|Basic)\s | \b(?:sk|pk|rk|hf|gh[opsu]|xox[a-z]|glpat)[-_]\w | \bAKIA
      | (?=[A-Za-z0-9+=]*\d)(?=[0-9+=]*[A-Za-z](?!-\d))[A-Za-z0-9+=]{{16,}}   # a long run of letters and digits
      | [0-9a-f]{{8}}(?:-[0-9a-f]{{4}}){{3}}""",
    re.VERBOSE,
)


def is_secret_name(name: str) -> bool:
    return _NAME.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()) is not None


def is_secret_value(text: str) -> bool:
    return _VALUE.search(text) is not None
