"""`spawnfix explain`."""

from __future__ import annotations

import sys

from spawnfix.cli import streams
from spawnfix.results import SpawnfixError
from spawnfix.rules import RULES


def list_rules() -> None:
    spans = []
    for rule in RULES.values():
        spans += [
            (rule.code, "bold red"),
            (f"  {rule.summary}", ""),
            (" [fixable]\n" if rule.fixable else "\n", "cyan"),
        ]
    streams.show(spans, sys.stdout)


def show_page(code_or_name: str) -> None:
    wanted = code_or_name.lower()
    rule = next((rule for rule in RULES.values() if wanted in (rule.code.lower(), rule.name.lower())), None)
    if rule is None:
        raise SpawnfixError(f"there is no rule {code_or_name!r}; `spawnfix explain` lists them")
    if streams.has_colour(sys.stdout):
        from rich.markdown import Markdown

        streams.console(sys.stdout).print(Markdown(rule.page(), code_theme="ansi_dark"))
    else:
        streams.say(rule.page().rstrip("\n") + "\n", sys.stdout)
