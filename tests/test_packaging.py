"""Installed outside the checkout, in the ways that people install it, spawnfix does its main job."""

import os
import shutil
import sys
import zipfile

import pytest
from cli.driving import needs, run
from cli.installing import committed_copy, copy_examples, needs_installs

pytestmark = needs_installs
SCRIPTS = "Scripts" if os.name == "nt" else "bin"


def succeed(folder, *command, **variables):
    outcome = run(folder, *command, **variables)
    assert outcome.status == 0, outcome.out + outcome.err
    return outcome


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    return committed_copy(tmp_path_factory.mktemp("clone"))


@pytest.fixture(scope="module")
def wheel(clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    succeed(folder, sys.executable, "-m", "pip", "wheel", "--no-deps", clone)
    [built] = folder.glob("*.whl")
    return built


def with_pip(folder, source):
    succeed(folder, sys.executable, "-m", "venv", "--without-pip", "venv")
    python = shutil.which("python", path=folder / "venv" / SCRIPTS)
    succeed(folder, sys.executable, "-m", "pip", "--python", python, "install", "--no-compile", source)
    return folder / "venv" / SCRIPTS


def with_uv(folder, source):
    places = {"UV_TOOL_DIR": str(folder / "tools"), "UV_TOOL_BIN_DIR": str(folder / "bin")}
    succeed(folder, "uv", "tool", "install", "--python", sys.executable, source, **places)
    return folder / "bin"


def test_wheel_has_every_file_of_the_package(clone, wheel):
    source = clone / "src"
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {path.relative_to(source).as_posix() for path in source.rglob("*") if path.is_file()}


@pytest.mark.parametrize("install", [with_pip, pytest.param(with_uv, marks=needs("uv"))], ids=["pip", "uv"])
@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_command_fixes_the_example(tmp_path, monkeypatch, clone, wheel, install, source):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))
    spawnfix = shutil.which("spawnfix", path=install(tmp_path, wheel if source == "wheel" else f"git+{clone.as_uri()}"))
    example = copy_examples(tmp_path / "work") / "examples" / "resize"

    failure = run(example, spawnfix, "run", "--", sys.executable, "train.py")
    assert failure.status == 1 and "SF101" in failure.out + failure.err
    succeed(example, spawnfix, "apply")
    assert succeed(example, sys.executable, "train.py").out == "[[0, 0, 127], [245, 235, 225], [255, 175, 95]]\n"
    assert "lambda" in succeed(example, spawnfix, "explain", "SF101").out
