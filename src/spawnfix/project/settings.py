"""`[tool.spawnfix]` in pyproject.toml, merged with the flags."""

from __future__ import annotations

import dataclasses
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

from spawnfix.models.catalog import TABLES, Model, parse_model
from spawnfix.project.patterns import Patterns, pattern_error
from spawnfix.results import SpawnfixError

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_MODEL_KEYS = (*TABLES, "aliases", "transform_modules")
_KEYS = (
    "exclude",
    "select",
    "ignore",
    "scope",
    "unsafe_fixes",
    "per_file_ignores",
    "unused_ignores",
    "baseline",
    "unpin_fork",
    "python",
    *_MODEL_KEYS,
)


@dataclass(frozen=True)
class Settings:
    scope: Literal["boundary", "escaping"] = "boundary"
    select: tuple[str, ...] = ()
    """Codes or their beginnings; empty for all."""
    ignore: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    unsafe_fixes: bool = False
    unpin_fork: bool = False
    per_file_ignores: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """Patterns, each with the codes that are ignored in its files."""
    unused_ignores: bool = False
    baseline: Path | None = None
    python: Path | Literal[False] | None = None
    """The environment or its interpreter; False for none, and None for whichever is found."""
    model: Model = field(default_factory=Model)
    folder: Path = field(default=Path(), compare=False)
    """That of the file that they come from."""

    def reports(self, code: str) -> bool:
        """Selecting some rules does not hide that a file could not be checked for them."""
        selected = not self.select or code.startswith((*self.select, "SF9"))
        return selected and not code.startswith(self.ignore)

    def reports_in(self, file: Path, code: str) -> bool:
        matching = (patterns for patterns, codes in self._ignored_files if code.startswith(codes))
        return self.reports(code) and not any(patterns.verdict(str(file), False) for patterns in matching)

    @cached_property
    def _ignored_files(self) -> list[tuple[Patterns, tuple[str, ...]]]:
        return [(Patterns(str(self.folder), [pattern]), codes) for pattern, codes in self.per_file_ignores]


def read_settings(file: Path) -> Settings | None:
    """The settings in a pyproject.toml, or None if it is absent or has none."""
    try:
        data = file.read_bytes() if file.is_file() else b""
    except OSError as error:
        raise SpawnfixError(f"{file}: cannot be read: {error.strerror}") from None
    if b"spawnfix" not in data.replace(b"\0", b""):  # a mistake in a file without our table is not ours to report
        return None
    try:
        tool = tomllib.loads(data.decode("utf-8-sig")).get("tool")
    except UnicodeDecodeError:
        raise SpawnfixError(f"{file}: is not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise SpawnfixError(f"{file}: is not valid TOML: {error}") from None
    if not isinstance(tool, dict) or "spawnfix" not in tool:
        return None
    settings = parse_settings(tool["spawnfix"], f"{file}: [tool.spawnfix]")
    python = settings.python and file.parent / settings.python
    return dataclasses.replace(
        settings, folder=file.parent, python=python, baseline=_from(file.parent, settings.baseline)
    )


def _from(folder: Path, file: Path | None) -> Path | None:
    return file and Path(os.path.realpath(folder / file))


def parse_settings(table: object, origin: str) -> Settings:
    if not isinstance(table, dict):
        raise SpawnfixError(f"{origin} must be a table, not {table!r}")
    for key in table:
        if key not in _KEYS:
            raise SpawnfixError(f"{origin}: unknown key '{key}'; the keys are {', '.join(_KEYS)}")
    model = parse_model({key: table[key] for key in _MODEL_KEYS if key in table}, origin)
    return Settings(model=model, **_checked(table, f"{origin}: "))


def with_options(settings: Settings, options: Mapping[str, object]) -> Settings:
    """`select` replaces both lists of codes, `ignore` and `exclude` add to theirs, and any other replaces its own."""
    given = _checked({key: value for key, value in options.items() if value not in (None, [], ())}, "")
    given["ignore"] = (() if "select" in given else settings.ignore) + given.get("ignore", ())
    given["exclude"] = settings.exclude + given.get("exclude", ())
    given["baseline"] = _from(Path(), given.get("baseline", settings.baseline))
    return dataclasses.replace(settings, **given)


def _checked(table: Mapping[str, object], origin: str) -> dict[str, Any]:
    checks = {
        "scope": _scope,
        "select": _codes,
        "ignore": _codes,
        "exclude": _patterns,
        "unsafe_fixes": _switch,
        "unpin_fork": _switch,
        "python": _environment,
    }
    checks |= {"per_file_ignores": _codes_by_pattern, "unused_ignores": _switch, "baseline": _file_or_false}
    return {key: check(table[key], f"{origin}'{key}'") for key, check in checks.items() if key in table}


def _scope(value: object, origin: str) -> object:
    if value not in ("boundary", "escaping"):
        raise SpawnfixError(f"{origin} must be 'boundary' or 'escaping', not {value!r}")
    return value


def _switch(value: object, origin: str) -> bool:
    if not isinstance(value, bool):
        raise SpawnfixError(f"{origin} must be true or false, not {value!r}")
    return value


def _strings(value: object, origin: str) -> tuple[str, ...]:
    items = [value] if isinstance(value, str) else value
    if not isinstance(items, list | tuple) or not all(isinstance(item, str) for item in items):
        raise SpawnfixError(f"{origin} must be a list of strings, not {value!r}")
    return tuple(items)


def _codes(value: object, origin: str) -> tuple[str, ...]:
    from spawnfix.rules import RULES

    prefixes = tuple(item.strip().upper() for item in _strings(value, origin))
    for prefix in prefixes:
        if not prefix.startswith("SF") or not any(code.startswith(prefix) for code in RULES):
            raise SpawnfixError(f"{origin} has an unknown code, '{prefix}'; the codes are {', '.join(RULES)}")
    return prefixes


def _codes_by_pattern(value: object, origin: str) -> tuple[tuple[str, tuple[str, ...]], ...]:
    if not isinstance(value, dict):
        raise SpawnfixError(f"{origin} must be a table of patterns, each with a list of codes, not {value!r}")
    if negated := [pattern for pattern in value if pattern.startswith("!")]:
        raise SpawnfixError(f"{origin} takes no pattern that starts with '!', such as '{negated[0]}'")
    return tuple((_patterns(key, origin)[0], _codes(codes, f"{origin}: '{key}'")) for key, codes in value.items())


def _file_or_false(value: object, origin: str) -> Path | None:
    if value is False:
        return None
    if not isinstance(value, str | os.PathLike) or not os.fspath(value) or "\0" in str(value):
        raise SpawnfixError(f"{origin} must be the path of a file, not {value!r}")
    return Path(value)


def _environment(value: object, origin: str) -> Path | Literal[False]:
    return _file_or_false(value, origin) or False


def _patterns(value: object, origin: str) -> tuple[str, ...]:
    # Windows users write backslashes, and a shell's completion adds "./".
    patterns = [item.replace("\\", "/") for item in _strings(value, origin)]
    patterns = [pattern[1:] if pattern.startswith("./") else pattern for pattern in patterns]
    for pattern in patterns:
        if error := pattern_error(pattern):
            raise SpawnfixError(f"{origin} has an invalid pattern, '{pattern}': {error}")
    return tuple(patterns)
