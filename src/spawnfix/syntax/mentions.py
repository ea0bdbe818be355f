"""The questions that a file's index can answer without parsing: which names a body mentions, and in what way."""

from __future__ import annotations

from enum import Enum
from typing import NewType

Word = NewType("Word", str)
"""One entry of the index. Make one with `Mention.of`, `module_attribute` or `Feature.word`."""


class Mention(Enum):
    """Each value is the mark that the index stores before the name."""

    NAME = ""
    """`name`, used, defined or imported."""
    READ = "."
    """`x.name`"""
    CALLED = ")"
    """`x.name(...)`, as a decorator too."""
    SET = "="
    """`x.name = ...`"""
    SET_FROM_OUTSIDE = "^"
    """`x.name = ...`, where `x` is not `self`."""
    BASE = "("
    """`class C(name):`"""
    GLOBAL = "!"
    """`global name`, or `globals()["name"] = ...`"""
    IMPORTED = ">"
    """`from module import name`"""
    KEPT = "+"
    """`name(...)` or `module.name`, whose value may be kept."""
    ENTERED = "@"
    """`with name(...):`"""
    VALUE = "$"
    """`from a import b`, where `b` is then used as a value. Its name is `a.b`."""
    KEYWORD = "%"
    """`f(name=...)`, outside the functions' bodies."""
    DECORATOR = "&"
    """`@name` or `@module.name`, outside the functions' bodies."""
    GENERATOR = "~"
    """`def name(): yield`"""

    def of(self, name: str) -> Word:
        return Word(self._value_ + name)


class Feature(Enum):
    LOCAL_DEFINITION = "<def>"
    """A local class, or a lambda or nested def that may be handed on; or a name that is defined again."""
    DECORATED_CLASS = "<decorated>"
    """A class outside the functions' bodies with a decorator."""
    MAIN_TEST = "<main>"
    """A comparison of `__name__`."""
    LAZY_VALUE = "<lazy>"
    """A kept generator or dict view, or a module used as a value."""
    NAMED_INIT = "<init>"
    """`x.__init__`, where `x` is not `super()`."""
    IMPORT = "<import>"
    STAR_IMPORT = "*"

    @property
    def word(self) -> Word:
        return Word(self._value_)


def module_attribute(package: str, name: str) -> Word:
    """`x.name`, where `x` is imported from this top-level package, which is empty for a relative import."""
    return Word(f"{package}:{name}")


def other_attribute(name: str) -> Word | None:
    """`x.Name`, where `x` is not imported. Only a name that starts with a capital has such a word."""
    return Word(f"?:{name}") if name[0].isupper() else None


class Listing(Enum):
    """The kinds of name that can be listed, for callers who do not know which to look for."""

    BASES = Mention.BASE.value
    GENERATORS = Mention.GENERATOR.value
    VALUES = Mention.VALUE.value
    GLOBALS = Mention.GLOBAL.value
    DUNDER_READS = Mention.READ.of("__")
    """Private and special attributes."""


LISTED = tuple(listing.value for listing in Listing)
