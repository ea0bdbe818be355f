"""New code is laid out by Black, with the project's settings, and other code stays as it is."""

import subprocess
import sys

import black
import pytest
from golden.programs import project
from golden.rewriting import passes_black

import spawnfix
from spawnfix.editing.style import Style, configured_style

FITS_ALONE = "print(sum(results), min(results), max(results), sorted(results), len(results), 10000)"
SCRIPT = f"""\
from multiprocessing import Pool

results = Pool(2).map(abs, [1, 2])
{FITS_ALONE}
"""
UNTIDY = SCRIPT.replace("Pool\n", "Pool\nLIMIT=( 'a' )\n", 1)
WRAPPED = f"    print(\n        {FITS_ALONE[6:-1]}\n    )\n"
BLACK = {"pyproject.toml": b"[tool.black]\n"}
HOOK = "repos:\n- repo: x\n  hooks:\n  - id: {}\n- repo: y\n  hooks:\n  - id: isort\n    args: [-l, '70']\n"


def applied(text, others={}, **options):  # noqa: B006 - never changed
    with project({"main.py": text.encode(), **others}) as folder:
        result = spawnfix.apply(folder, cache=False, write=False, **options)
    return result.changes[0].after.decode(), result


@pytest.mark.parametrize(
    ("name", "text", "style"),
    [
        ("pyproject.toml", "[tool.isort]\nline_length = 70", None),
        ("pyproject.toml", "[tool.black", None),
        ("pyproject.toml", "[tool.ruff]\nline-length = 'long'", None),
        ("pyproject.toml", "[tool.black]\nline-length = 99\nskip-string-normalization = true", Style(99, None)),
        ("pyproject.toml", "[tool.ruff]\nline-length = 120\n[tool.black]\nline-length = 79", Style(79)),
        ("pyproject.toml", "\ufeff[tool.ruff.format]\r\nquote-style = 'single'", Style(88, "'")),
        ("pyproject.toml", "\ufeff[tool.black]\r\nline-length = 99", Style(99)),
        ("ruff.toml", "line-length = 100", Style(100)),
        (".pre-commit-config.yaml", HOOK.format("flake8"), None),
        (".pre-commit-config.yaml", HOOK.format("ruff-format"), Style()),
        (".pre-commit-config.yaml", HOOK.format('black\n    args: [--line-length, "99", -S]'), Style(99, None)),
    ],
)
def test_settings_are_found_above_the_file(tmp_path, name, text, style):
    (tmp_path / ".git").mkdir()
    (tmp_path / name).write_bytes(text.encode())
    assert configured_style(tmp_path / "package" / "main.py") == style


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_file_that_passed_black_still_does(newline):
    assert passes_black(SCRIPT.encode())
    after, _ = applied(SCRIPT.replace("\n", newline))
    assert passes_black(after.encode()) and after.endswith(WRAPPED.replace("\n", newline))


def test_the_settings_decide_what_passes():
    mode = {"line_length": 60, "string_normalization": False}
    before = black.format_str(SCRIPT + "print('done')\n", mode=black.Mode(**mode))
    after, _ = applied(before, {"pyproject.toml": b"[tool.black]\nline-length=60\nskip-string-normalization=true"})
    assert passes_black(after.encode(), **mode) and '"' not in after


def test_a_file_without_strings_gets_the_configured_quotes():
    assert "'__main__'" in applied(SCRIPT, {"ruff.toml": b"format.quote-style = 'single'"})[0]


def test_indented_line_is_wrapped_only_where_the_project_has_a_formatter():
    assert applied(UNTIDY)[0].endswith(f"    {FITS_ALONE}\n")
    after, _ = applied(UNTIDY, BLACK)
    assert after.endswith(WRAPPED) and "LIMIT=( 'a' )\n" in after


@pytest.mark.parametrize(
    "kept",
    [
        FITS_ALONE.replace("10000", "100000000000"),
        FITS_ALONE.replace(", 10000)", ")#noqa"),
        f"# fmt: off\n{FITS_ALONE}",
        FITS_ALONE.replace("10000)", '"""a\n""")'),
    ],
    ids=["long-before", "directive", "switched-off", "long-string"],
)
def test_lines_that_are_not_wrapped(kept):
    after, _ = applied(UNTIDY.replace(FITS_ALONE, kept), BLACK)
    assert all(line in after for line in kept.split("\n"))


def test_headers_are_wrapped_in_the_files_own_indentation():
    test = FITS_ALONE.replace("print", "f")
    after, _ = applied(
        UNTIDY.replace(FITS_ALONE, f"if 0:\n\tpass\nelif {test.replace('10000', '100000')}:\n\tpass"), BLACK
    )
    assert after.endswith(f"\telif f(\n\t\t{test[2:-1]}0\n\t):\n\t\tpass\n")


def test_a_long_item_is_wrapped_without_the_rest_of_its_statement():
    names = [letter * 16 for letter in "abcd"]
    body = "\n".join(f"                              {name} +" for name in names)
    after, _ = applied(
        f"from multiprocessing import Pool\ndef main({', '.join(names)}):\n    Pool( 2 ).map(\n"
        f"                lambda x: (\n{body} x),\n                [1,2])\n"
    )
    assert "    Pool( 2 ).map(\n" in after and after.endswith("\n                ),\n                [1,2])\n")
    assert max(map(len, after.split("\n"))) <= 88


def test_findings_keep_their_places_when_lines_above_them_are_wrapped():
    after, result = applied(SCRIPT + "Pool(2).map(lambda x: x + 1, [1])\n")
    assert WRAPPED in after and "lambda" not in after
    assert [(finding.code, finding.location.line) for finding in result.fixed] == [("SF201", 3), ("SF101", 5)]


def test_an_ignore_comment_stays_with_its_code():
    line = "Pool(2).map(lambda number: number + 1000000000000000, [1000, 2000])  # spawnfix: ignore"
    assert passes_black(f"{SCRIPT}{line}\n".encode())
    after, result = applied(f"{SCRIPT}{line}\n")
    assert line in after and not result.remaining


def test_check_does_not_import_black():
    code = "import sys, spawnfix; assert spawnfix.check('.', cache=False); assert 'black' not in sys.modules"
    with project({"main.py": SCRIPT.encode(), **BLACK}) as folder:
        subprocess.run([sys.executable, "-c", code], cwd=folder, check=True)


RUFF_FORMATTED = """\
from multiprocessing import Pool

{padding}
assert SIZE_0 < 1, (
    "ruff puts brackets around the message of an assertion, where Black splits its test"
)


def main():
    assert len([SIZE_0, SIZE_1, SIZE_2, SIZE_3, SIZE_4, SIZE_5, SIZE_6]) == 7, (
        "seven sizes are expected here"
    )
    with Pool(2) as pool:
        return pool.map(
            lambda number: number * 1000000000000000000000000000000, range(SIZE_9)
        )
"""


def test_file_that_another_formatter_laid_out_gets_its_new_lines_formatted():
    text = RUFF_FORMATTED.format(padding="\n".join(f"SIZE_{number} = {number}" for number in range(40)))
    assert not passes_black(text.encode())
    after, _ = applied(text, {"ruff.toml": b""})
    call = text[text.index("pool.map(") :]
    assert after.endswith(text[text.index("def main") :].replace(call, "pool.map(_multiply, range(SIZE_9))\n"))


VISUAL_INDENT = """\
from multiprocessing import Pool

UNTOUCHED = max(1,
            2)


def main():
    def sum(first,
            second=(1,
                    2)):
        return first + second[0]

    return Pool(2).map(sum, [1])
"""


def test_lines_stay_under_their_bracket_when_it_moves():
    after, _ = applied(VISUAL_INDENT)
    assert "def _sum(first,\n         second=(1,\n                 2)):\n" in after
    assert "UNTOUCHED = max(1,\n            2)\n" in after


def test_a_last_item_without_a_comma_is_wrapped_too():
    names = [f"a_rather_long_name_{number}" for number in range(4)]
    after, _ = applied(
        "from multiprocessing import Process\nLIMIT=( 'a' )\n"
        f"def main({', '.join(name[-6:] for name in names)}):\n"
        + "".join(f"    {name} = {name[-6:]}\n" for name in names)
        + f"    def work():\n        print({'+'.join(names)[:41]})\n        print({'+'.join(names[2:])})\n"
        "    return (\n        1,\n        Process(target=work)\n    )\n"
    )
    assert "        1,\n        Process(\n            target=_work,\n" in after
