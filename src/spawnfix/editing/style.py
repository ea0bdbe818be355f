"""What a project has told Black or ruff about the layout of its code."""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from spawnfix.project.roots import enclosing_folders

if sys.version_info >= (3, 11):
    import tomllib
else:
    import tomli as tomllib

_HOOK = re.compile(r"(?ms)^[ -]*id: *['\"]?(?:black|ruff)\b(.*?)(?=^ *- *(?:id|repo):|\Z)")
_LENGTH_FLAG = re.compile(r"(?:--line-length|(?<![\w-])-l)\W*(\d+)")
_KEEP_QUOTES_FLAG = re.compile(r"--skip-string-normalization|(?<![\w-])-S\b")


@dataclass(frozen=True)
class Style:
    """The defaults are those of both tools."""

    line_length: int = 88
    quote: str | None = '"'
    """None if strings are left as they are written."""
    magic_trailing_comma: bool = True
    preview: bool = False
    target_versions: tuple[str, ...] = ()


def configured_style(file: Path) -> Style | None:
    """None if the project uses neither tool. A mistake in their settings is theirs to report."""
    folders = list(enclosing_folders(file.parent))
    style = next((style for folder in folders for style in _in_settings(folder)), None)
    for hook in _HOOK.findall("\n".join(_read(folder / ".pre-commit-config.yaml") for folder in folders)):
        style = style or Style()
        if length := _LENGTH_FLAG.search(hook):
            style = replace(style, line_length=int(length[1]))
        if _KEEP_QUOTES_FLAG.search(hook):
            style = replace(style, quote=None)
    return style


def _in_settings(folder: Path) -> Iterator[Style]:
    """Black's come first: a project that has both formats with Black and lints with ruff."""
    with suppress(ValueError, TypeError, AttributeError):
        pyproject = tomllib.loads(_read(folder / "pyproject.toml"))
        tools = pyproject.get("tool", {})
        if "black" in tools:
            yield _of_black(pyproject)
        for name in (".ruff.toml", "ruff.toml"):
            if (folder / name).is_file():
                yield _of_ruff(tomllib.loads(_read(folder / name)))
        if "ruff" in tools:
            yield _of_ruff(tools["ruff"])


def _of_black(pyproject: dict[str, Any]) -> Style:
    from black.files import infer_target_version

    table = {key.replace("-", "_"): value for key, value in pyproject["tool"]["black"].items()}
    targets = table.get("target_version") or [version.name for version in infer_target_version(pyproject) or ()]
    return Style(
        line_length=int(table.get("line_length", Style.line_length)),
        quote=None if table.get("skip_string_normalization") else '"',
        magic_trailing_comma=not table.get("skip_magic_trailing_comma"),
        preview=bool(table.get("preview")),
        target_versions=tuple(version.upper() for version in targets),
    )


def _of_ruff(table: dict[str, Any]) -> Style:
    formatter = table.get("format", {})
    return Style(
        line_length=int(table.get("line-length", Style.line_length)),
        quote={"double": '"', "single": "'"}.get(formatter.get("quote-style", "double")),
        magic_trailing_comma=not formatter.get("skip-magic-trailing-comma"),
    )


def _read(file: Path) -> str:
    try:
        return file.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return ""
