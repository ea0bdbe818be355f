"""Hands an error's text to `--traceback` within this process, and spoils it as people and programs do."""

import html
import json
import re
import textwrap

from runtime.failing import RECORDED

from spawnfix.project.loading import load_workspace
from spawnfix.runtime import tracebacks

RECORDINGS = {path.stem: json.loads(path.read_text()) for path in sorted(RECORDED.glob("*.json"))}


def workspace_of(*paths):
    return load_workspace(paths, cache=False, jobs=1)


def findings(text, workspace):
    return tracebacks.check(text if isinstance(text, bytes) else text.encode(), workspace)


def places(text, workspace):
    """Such as `main.py:3 SF101`."""
    return [
        f"{each.location.path.relative_to(workspace.root).as_posix()}:{each.location.line} {each.code}"
        for each in findings(text, workspace)
    ]


def _each_line(change):
    return lambda text: "".join(change(line) + "\n" for line in text.splitlines())


def _as_markdown_shows_it(text):
    text = re.sub(r"<\w+>", "", text)
    return re.sub(r"(?m)^ +", "", re.sub(r"\b__(\w+?)__\b", r"\1", text))


SPOILERS = {
    "log around": lambda text: f"Epoch 1:   0%|  | 0/9 [00:00<?, ?it/s]\r{text}wandb: Waiting... (failed 1).\n",
    "log prefix": _each_line(lambda line: f"2024-05-01T10:00:00.123Z [rank0]: {line}"),
    "quoted in a mail": _each_line(lambda line: f"> {line}"),
    "colour": _each_line(lambda line: re.sub(r"(\w+Error|\d+)", "\x1b[1;35m\\1\x1b[0m", line)),
    "colour shown as text": _each_line(lambda line: re.sub(r"(\w+Error)", "\u2190[0;31m\\1\u2190[0m", line)),
    "Windows line ends": _each_line(lambda line: line + "\r"),
    "lost indentation": _each_line(str.strip),
    "one line": lambda text: " ".join(text.split()),
    "wrapped at words": _each_line(lambda line: textwrap.fill(line, 70, break_long_words=False)),
    "curly quotes": lambda text: re.sub(r"'([^' ]*)'", "\u2018\\1\u2019", text).replace("n't", "n\u2019t"),
    "HTML": html.escape,
    "Markdown": _as_markdown_shows_it,
    "Markdown, bold": lambda text: re.sub(r"\b__(\w+?)__\b", r"**\1**", text),
    "JSON log": lambda text: json.dumps({"level": "error", "message": text}),
    "twice": lambda text: text + text,
}
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"]
