"""Runs `apply` on a project, and holds it to what is true of every run, on fixtures and generated programs alike."""

import io
import tokenize
from collections import Counter
from dataclasses import dataclass

import black
from golden.programs import project, read_files

import spawnfix


@dataclass(frozen=True)
class Rewrite:
    files: dict[str, bytes]
    fixed: list[str]
    """The code of each finding that was fixed."""
    remaining: list[str]
    """The code of each that remains."""
    report: str
    """The findings that remain, with their assumptions, or their reasons and remedies."""


def rewrite(files, may_withdraw=False, **options):
    """`may_withdraw`: a fix that has to wait for another may be declined once that one is made."""
    with project(files) as folder:
        announced = spawnfix.check(folder, cache=False, **options)
        assert read_files(folder) == files, "check changed a file"
        first = spawnfix.apply(folder, cache=False, **options)
        after = read_files(folder)
        report = _describe(first.remaining, folder)
        assert not any(finding.code == "SF990" for finding in first.remaining), report
        assert not any(finding.fixable for finding in first.remaining), f"fixable, but not fixed:\n{report}"
        withdrawn = _places(finding for finding in announced if finding.fixable) - _places(first.fixed)
        assert may_withdraw or not withdrawn, f"check called these fixable: {sorted(withdrawn)}\n{report}"
        assert bool(first.fixed) == (after != files), "the files and the list of fixes disagree"
        if after != files:
            assert not (lost := _comments(files) - _comments(after)), f"lost the comments {list(lost)}"
            assert not (spoilt := _spoilt_for_black(files, after)), f"no longer pass Black: {spoilt}"
            second = spawnfix.apply(folder, cache=False, **options)
            assert not second.changes, "a second apply changes more"
            assert _describe(second.remaining, folder) == report, "a second apply reports something else"
    return Rewrite(after, _codes(first.fixed), _codes(first.remaining), report)


def _spoilt_for_black(before, after):
    """The changed files that passed Black and fail it now. A new file must pass if all the changed ones did."""
    changed = [name for name in after if name.endswith(".py") and after[name] != before.get(name)]
    old = [name for name in changed if name in before]
    passed = [name for name in old if passes_black(before[name])]
    return [name for name in (changed if old and passed == old else passed) if not passes_black(after[name])]


def passes_black(data, **mode):
    text = io.TextIOWrapper(io.BytesIO(data), tokenize.detect_encoding(io.BytesIO(data).readline)[0]).read()
    return black.format_str(text, mode=black.Mode(**mode)) == text


def _codes(findings):
    return [finding.code for finding in findings]


def _places(findings):
    return {(finding.location.path.name, finding.location.line, finding.location.column) for finding in findings}


def _describe(findings, folder):
    lines = []
    for finding in findings:
        place = finding.location
        cell = f"cell {place.cell}:" if place.cell else ""
        path = place.path.relative_to(folder).as_posix()
        label = " [unsafe fix]" if finding.assumes else ""
        lines.append(f"{path}:{cell}{place.line}:{place.column}: {finding.code} {finding.message}{label}")
        notes = {"assumes": finding.assumes, "reason": finding.reason, "remedy": finding.remedy}
        lines += [f"    {name}: {note}" for name, note in notes.items() if note]
    return "".join(line + "\n" for line in lines)


def _comments(files):
    sources = (io.BytesIO(data) for name, data in files.items() if name.endswith(".py"))
    tokens = (token for source in sources for token in tokenize.tokenize(source.readline))
    return Counter(token.string.strip() for token in tokens if token.type == tokenize.COMMENT)
