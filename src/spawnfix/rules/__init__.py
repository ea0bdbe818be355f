"""The rules. Their pages, in pages/, are the one source of `spawnfix explain` and of docs/rules.md."""

from __future__ import annotations

from dataclasses import dataclass

from spawnfix.rules.codes import Code


@dataclass(frozen=True)
class Rule:
    code: Code
    summary: str
    fixable: bool = False
    """Whether `apply` has a rewrite for it. A single finding may still be declined."""

    @property
    def name(self) -> str:
        return self.code.name.lower().replace("_", "-")

    def page(self) -> str:
        """Why it fails, an example and the fix, as Markdown."""
        from importlib.resources import files

        body = (files(__name__) / "pages" / f"{self.code}.md").read_text(encoding="utf-8")
        return f"## {self.code} {self.name}\n\n{body}"


RULES: dict[str, Rule] = {
    rule.code.value: rule
    for rule in (
        Rule(Code.LAMBDA, "A lambda is sent to a worker", fixable=True),
        Rule(Code.NESTED_FUNCTION, "A function defined inside another is sent to a worker", fixable=True),
        Rule(Code.LOCAL_CLASS, "A class defined inside a function is sent to a worker", fixable=True),
        Rule(Code.CLASS_FACTORY, "A class made by a factory is sent to a worker", fixable=True),
        Rule(
            Code.HIDDEN_FUNCTION,
            "A function or a class whose name has been taken over is sent to a worker",
            fixable=True,
        ),
        Rule(Code.MISSING_GUARD, "A script starts workers without a main guard", fixable=True),
        Rule(Code.DEFINED_UNDER_GUARD, "Workers need a definition under the main guard", fixable=True),
        Rule(Code.NOT_IMPORTABLE, "Workers need a definition in a notebook or __main__.py", fixable=True),
        Rule(Code.REPEATED_WORK, "Each worker repeats work that stands outside the main guard", fixable=True),
        Rule(Code.UNPICKLABLE_VALUE, "A lock, open file, connection or the like is sent to a worker", fixable=True),
        Rule(Code.CANNOT_LOAD, "An object pickles, but the other process cannot load it", fixable=True),
        Rule(Code.ARRIVES_ALTERED, "A value pickles, but means something else in the worker", fixable=True),
        Rule(Code.LITERAL_IDENTITY, "Workers compare with a literal by `is`", fixable=True),
        Rule(Code.DROPPED_STATE, "`__getstate__` leaves out an attribute that workers use", fixable=True),
        Rule(Code.REFILLED, "A worker rebuilds its copy of a subclass's instance wrongly", fixable=True),
        Rule(Code.PARENT_ONLY_GLOBAL, "Workers read a global that only the parent sets", fixable=True),
        Rule(Code.PARENT_ONLY_LOGGING, "Workers log, but only the parent sets logging up", fixable=True),
        Rule(Code.PARENT_ONLY_PATCH, "Workers use something that only the parent patches", fixable=True),
        Rule(
            Code.PARENT_ONLY_SETTING, "Workers depend on a setting or a seed that only the parent makes", fixable=True
        ),
        Rule(Code.FORCED_FORK, "Fork is forced, and Windows has none (with `--unpin-fork`)", fixable=True),
        Rule(Code.SYNTAX_ERROR, "A file has a syntax error"),
        Rule(Code.UNREADABLE_FILE, "A file cannot be opened or decoded"),
        Rule(Code.OVER_LIMIT, "A file is too large or too deeply nested"),
        Rule(Code.NEWER_SYNTAX, "A file needs a newer Python than the one that runs spawnfix"),
        Rule(Code.DAMAGED_NOTEBOOK, "A notebook is damaged or in an old format"),
        Rule(Code.UNUSED_IGNORE, "An ignore comment silences nothing"),
        Rule(Code.INTERNAL_ERROR, "spawnfix failed on a file"),
    )
}
