"""Names for a function that moves to module level, best first."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.fixes.shared import vocabulary
from spawnfix.fixes.shared.vocabulary import SAYS_NOTHING, snake_case
from spawnfix.syntax.nodes import Def, Definition, Function, ancestors, module_of, parent, scope_of

_ONLY_A_PART = frozenset({"wrapper", "wrapped", "wrap", "decorator", "deco", "decorate", "hook", "method", "gen"})
"""They say which part a def plays in the function around it, and nothing at module level."""

_LONGEST = 40
_MOST_RIVALS = 200


def words(node: Function) -> list[str]:
    """In snake case, without a leading underscore. Functions of one file that would share a word are all qualified."""
    word = _word(node)
    stem = re.sub(r"_(fn|func|function)$", "", word)
    others = [other for other in module_of(node).definitions if type(other) is type(node) and other is not node]
    rivals = [
        other
        for other in others[:_MOST_RIVALS]
        if isinstance(other, Function)
        and getattr(parent(other), "arg", "") != "key"  # a sort key stays where it is
        and _word(other) == word
        and ast.dump(other) != ast.dump(node)
    ]
    extras = [extra for extra in _qualifiers(node, rivals) if not set(extra.split("_")) <= set(word.split("_"))]
    qualified = [name for extra in extras if len(name := f"{stem}_{extra}") <= _LONGEST]
    leading = qualified[:1] if rivals and word != "identity" else []
    return list(dict.fromkeys([*leading, word, *qualified, snake_case(getattr(node, "name", word))]))


def camel_case(word: str) -> str:
    return "".join(part[:1].upper() + part[1:] for part in word.split("_"))


def is_vague(name: str) -> bool:
    word = snake_case(name)
    return len(word) < 3 or word in SAYS_NOTHING or word in _ONLY_A_PART


def _word(node: Function) -> str:
    purpose = _purpose(node)
    if isinstance(node, Def):
        own = snake_case(node.name)
        if not is_vague(own) or not purpose or node.name.startswith("__"):
            return own
        return f"{purpose}_{own}" if own in _ONLY_A_PART and own not in purpose.split("_") else purpose
    if vocabulary.is_identity(node):
        return "identity"
    is_returned = isinstance(parent(node), ast.Return) and not isinstance(node.body, ast.Constant)
    return (
        (purpose if is_returned else vocabulary.role(node))
        or vocabulary.action(node)
        or vocabulary.shape(node)
        or vocabulary.surroundings(node)
        or (f"{purpose}_fn" if purpose else "compute")
    )


def _purpose(node: Function) -> str:
    """What the function around it is about: `collator` for `make_collator`, and a constructor's class."""
    outer = scope_of(node).enclosing_function
    if outer.kind != "function":
        return ""
    name = snake_case(outer.owner.name if outer.owner and outer.name.startswith("__") else outer.name)
    name = re.sub(r"^(make|get|create|build|test)_|_(factory|maker|builder)$", "", name)
    if is_vague(name):
        return _purpose(outer.function)
    return name if len(name) <= _LONGEST - 10 else "_".join(name.split("_")[-3:])


def _qualifiers(node: Function, rivals: list[Function]) -> Iterator[str]:
    """What this one has and no rival has: first in the names of the definitions around it, then in its code."""
    for level, own in enumerate(_places(node)):
        theirs = [places[level] for rival in rivals if len(places := _places(rival)) > level]
        if own not in theirs:
            shared = set(own).intersection(*theirs) if theirs else {"test"}
            if left := [part for part in own if part not in shared and part not in SAYS_NOTHING]:
                yield "_".join(left)
                yield "_".join(left[-2:])
    taken = {detail for rival in rivals for detail in vocabulary.details(rival)}
    yield from (detail for detail in vocabulary.details(node) if detail not in taken)


def _places(node: ast.AST) -> list[list[str]]:
    """The words of each definition around it, outermost first."""
    return [snake_case(above.name).split("_") for above in ancestors(node) if isinstance(above, Definition)][::-1]
