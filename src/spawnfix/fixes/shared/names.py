"""Names for a function that moves to module level, best first."""

from __future__ import annotations

import ast
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

from spawnfix.fixes.shared import vocabulary
from spawnfix.fixes.shared.vocabulary import SAYS_NOTHING, snake_case
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Def, Definition, Function, ancestors, parent, scope_of, walk

if TYPE_CHECKING:
    from spawnfix.editing.patch import Patch

_ONLY_A_PART = frozenset(
    {"wrapper", "wrapped", "wrap", "decorator", "deco", "decorate", "hook", "method", "gen", "thunk"}
    | {"new_func", "new_fn", "new_function"}
)
"""They say which part a def plays in the function around it, and nothing at module level."""

_LONGEST = 40
_MOST_RIVALS = 200


class _Traits(NamedTuple):
    """What a function's name can be made of."""

    word: str
    code: str
    places: list[list[str]]
    details: list[str]

    @classmethod
    def of(cls, node: Function) -> _Traits:
        own = [snake_case(node.name)] if isinstance(node, Def) and len(node.name) > 2 else []
        return cls(_word(node), ast.dump(node), _places(node), [*own, *vocabulary.details(node)])


def words(node: Function, patch: Patch) -> list[str]:
    """In snake case, without a leading underscore. Functions of one file that would share a word are all qualified."""
    own = _Traits.of(node)
    word, stem = own.word, re.sub(r"_(fn|func|function)$", "", own.word)
    namesakes = patch.once(_by_word).get((type(node), word), [])
    rivals = [other for other in namesakes[:_MOST_RIVALS] if other.code != own.code]
    extras = [extra for extra in _qualifiers(own, rivals) if not set(extra.split("_")) <= set(word.split("_"))]
    qualified = [name for extra in extras if len(name := f"{stem}_{extra}") <= _LONGEST]
    leading = qualified[:1] if rivals and word != "identity" else []
    return list(dict.fromkeys([*leading, word, *qualified, snake_case(getattr(node, "name", word))]))


def _by_word(module: Module) -> dict[tuple[type, str], list[_Traits]]:
    found = defaultdict(list)
    for node in module.definitions:
        if isinstance(node, Function) and getattr(parent(node), "arg", "") != "key":  # a sort key stays where it is
            traits = _Traits.of(node)
            found[type(node), traits.word].append(traits)
    return dict(found)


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
        own = "wrapper" if own.startswith("new_") else own
        return f"{purpose}_{own}" if own in _ONLY_A_PART and own not in purpose.split("_") else purpose
    if vocabulary.is_identity(node):
        return "identity"
    is_returned = isinstance(parent(node), ast.Return) and not isinstance(node.body, ast.Constant)
    results = scope_of(node).enclosing_function.returns if is_returned else ()
    if sum(isinstance(part, ast.Lambda) for result in results for part in walk(result)) > 1:  # Each needs its own.
        purpose = vocabulary.action(node) or purpose
    return (
        (purpose if is_returned else vocabulary.role(node))
        or vocabulary.action(node)
        or vocabulary.surroundings(node, purpose)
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


def _qualifiers(traits: _Traits, rivals: list[_Traits]) -> Iterator[str]:
    """What this one has and no rival has: first in the names of the definitions around it, then in its code."""
    for level, own in enumerate(traits.places):
        theirs = [rival.places[level] for rival in rivals if len(rival.places) > level]
        if own not in theirs:
            shared = set(own).intersection(*theirs) if theirs else {"test"}
            if left := [part for part in own if part not in shared and part not in SAYS_NOTHING | _ONLY_A_PART]:
                yield "_".join(left)
                yield "_".join(left[-2:])
    taken = {detail for rival in rivals for detail in rival.details}
    yield from (detail for detail in traits.details if detail not in taken)


def _places(node: ast.AST) -> list[list[str]]:
    """The words of each definition around it, outermost first."""
    return [snake_case(above.name).split("_") for above in ancestors(node) if isinstance(above, Definition)][::-1]
