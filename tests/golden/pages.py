"""The examples on the rules' pages, and docs/rules.md, which is made of those pages.

A block's label is its language, its role and, unless that is example.py, its file. `before` is a program that `apply`
turns into `after`; `failing` is one that a person turns into `corrected`; `unreadable` cannot be checked.
"""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath

from golden.fixtures import REPOSITORY

from spawnfix.rules import RULES

MANUAL = REPOSITORY / "docs" / "rules.md"
BLOCK = re.compile(r"^```\w+ (?P<role>\w+) ?(?P<name>.*)\n(?P<text>(?:.*\n)*?)```$", re.MULTILINE)
INTRODUCTION = """\
<!-- Made by scripts/update_golden.py from src/spawnfix/rules. Edit the pages there. -->

# Rules

`spawnfix explain CODE` prints a rule's section of this page. `apply` has a rewrite for each fixable rule. Where that
could change what the program does, it declines, and the finding gives the reason and the edit to make.

| Code | Finding | Fixable |
| --- | --- | --- |
"""


@dataclass(frozen=True)
class Example:
    name: str
    text: str

    @property
    def files(self):
        return {self.name: self.text.encode()}

    @property
    def command(self):
        path = PurePosixPath(self.name)
        return ["-m", path.parent.name] if path.name == "__main__.py" else [self.name]


def examples(page):
    return {found["role"]: Example(found["name"] or "example.py", found["text"]) for found in BLOCK.finditer(page)}


def pair(page, role):
    """The example with this role, and its repair."""
    found = examples(page)
    return found[role], found[{"before": "after", "failing": "corrected"}[role]]


def manual():
    rows = (
        f"| [{code}](#{code.lower()}-{rule.name}) | {rule.summary.replace('__main__.py', '`__main__.py`')} "
        f"| {'yes' if rule.fixable else 'no'} |\n"
        for code, rule in RULES.items()
    )
    return INTRODUCTION + "".join(rows) + "".join("\n" + rule.page() for rule in RULES.values())
