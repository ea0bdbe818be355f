"""The rules. Their pages, in pages/, are the one source of `spawnfix explain` and of docs/rules.md."""

from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    code: str
    name: str
    summary: str
    fixable: bool = False
    """Whether `apply` has a rewrite for it. A single finding may still be declined."""

    def page(self) -> str:
        """Why it fails, an example and the fix, as Markdown."""
        from importlib.resources import files

        body = (files(__name__) / "pages" / f"{self.code}.md").read_text(encoding="utf-8")
        return f"## {self.code} {self.name}\n\n{body}"


RULES: dict[str, Rule] = {
    rule.code: rule
    for rule in (
        Rule("SF101", "lambda", "A lambda is sent to a worker", fixable=True),
        Rule("SF102", "nested-function", "A function defined inside another is sent to a worker", fixable=True),
        Rule("SF103", "local-class", "A class defined inside a function is sent to a worker", fixable=True),
        Rule("SF104", "class-factory", "A class made by a factory is sent to a worker", fixable=True),
        Rule("SF105", "hidden-function", "A function whose name has been taken over is sent to a worker"),
        Rule("SF201", "missing-guard", "A script starts workers without a main guard", fixable=True),
        Rule("SF202", "defined-under-guard", "Workers need a definition under the main guard", fixable=True),
        Rule("SF203", "not-importable", "Workers need a definition in a notebook or __main__.py", fixable=True),
        Rule("SF301", "unpicklable-value", "A lock, open file, connection or the like is sent to a worker"),
        Rule("SF302", "cannot-load", "An object pickles, but the other process cannot load it"),
        Rule("SF401", "parent-only-global", "Workers read a global that only the parent sets", fixable=True),
        Rule("SF402", "parent-only-logging", "Workers log, but only the parent sets logging up"),
        Rule("SF403", "parent-only-patch", "Workers use something that only the parent patches"),
        Rule("SF901", "syntax-error", "A file has a syntax error"),
        Rule("SF902", "unreadable-file", "A file cannot be opened or decoded"),
        Rule("SF903", "over-limit", "A file is too large or too deeply nested"),
        Rule("SF904", "newer-syntax", "A file needs a newer Python than the one that runs spawnfix"),
        Rule("SF905", "damaged-notebook", "A notebook is damaged or in an old format"),
        Rule("SF990", "internal-error", "spawnfix failed on a file"),
    )
}
