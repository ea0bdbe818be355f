"""Finds the constructs that have a qualified name, which Markdown may have mangled."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from pathlib import Path

from spawnfix.runtime.constructs import Construct, ConstructKind, plain_qualname
from spawnfix.runtime.errors import ErrorKind, ParsedError
from spawnfix.runtime.frames import same_file, without_emphasis
from spawnfix.runtime.sources import Sources


def constructs_named(parsed: ParsedError, sources: Sources, in_frames: set[Path]) -> list[Construct]:
    """Those that fit best. Each further hint narrows the choice, unless it would leave nothing."""
    for spelling in (plain_qualname, _mangled, _loosely):
        for module, name in _readings(parsed):
            found = [each for each in _candidates(name, sources) if spelling(each.qualname) == spelling(name)]
            if found := _in_module(found, module, parsed):
                return _narrowed(found, parsed, in_frames)
    return []


def is_named_by(parsed: ParsedError, construct: Construct) -> bool:
    return any(_loosely(construct.qualname) == _loosely(name) for _, name in _readings(parsed))


def _mangled(name: str) -> str:
    """`f.<locals>.<lambda>` becomes `f..` where it is taken for HTML."""
    return without_emphasis(re.sub(r"<\w+>", "", plain_qualname(name)))


def _loosely(name: str) -> str:
    """A comprehension that was mangled leaves one more dot, and some sites drop only the brackets."""
    return re.sub(r"\.+", ".", re.sub(r"\b(?:locals|lambda)\b", "", _mangled(name))).lstrip(".")


def _readings(parsed: ParsedError) -> Iterator[tuple[str, str]]:
    """Module and qualified name; `a.b.C` does not say where the one ends."""
    if not parsed.name_has_module:
        yield parsed.module, parsed.name
        return
    parts = parsed.name.split(".")
    for cut in range(1, len(parts)):
        if all(part and "<" not in part for part in parts[:cut]):
            yield ".".join(parts[:cut]), ".".join(parts[cut:])


def _candidates(name: str, sources: Sources) -> Iterator[Construct]:
    longest_word = max(_loosely(name).split("."), key=len)
    for index in sources.mentioning(longest_word or "lambda"):
        yield from index.constructs


def _in_module(found: list[Construct], module: str, parsed: ParsedError) -> list[Construct]:
    module = without_emphasis(module)
    if module in ("", "main", "mp_main"):
        return found
    # A class that a call makes may claim its maker's module.
    if module in ("abc", "types", "builtins", "enum") and parsed.kind is ErrorKind.UNNAMEABLE:
        return [each for each in found if each.kind is ConstructKind.CLASS]
    wanted = module.split(".")
    return [each for each in found if _module_parts(each.location.path)[-len(wanted) :] == wanted]


def _module_parts(path: Path) -> list[str]:
    parts = path.parent.parts if path.stem == "__init__" else path.with_suffix("").parts
    return [without_emphasis(part) for part in parts]


def _narrowed(found: list[Construct], parsed: ParsedError, in_frames: set[Path]) -> list[Construct]:
    named = same_file(parsed.file, {each.location.path for each in found}) if parsed.file else []
    attributes = [attribute for _, attribute in parsed.holders]
    hints: list[Callable[[Construct], bool]] = [
        lambda each: each.location.path in named,
        lambda each: parsed.kind is not ErrorKind.MISSING or _is_hidden_from_workers(each),
        lambda each: each.location.path in in_frames,
        lambda each: each.label in attributes,
    ]
    for hint in hints:
        found = list(filter(hint, found)) or found
    return found


def _is_hidden_from_workers(construct: Construct) -> bool:
    path = construct.location.path
    return construct.is_guarded or construct.is_nested or path.suffix == ".ipynb" or path.name == "__main__.py"
