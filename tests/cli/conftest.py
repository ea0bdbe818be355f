import pytest
from cli.driving import TRAIN, write


@pytest.fixture(autouse=True)
def private_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("SPAWNFIX_CACHE_DIR", str(tmp_path / "cache"))


@pytest.fixture
def project(tmp_path):
    """A project with one fixable lambda, in a folder whose name needs care."""
    return write(tmp_path.resolve() / "mon café", {"pyproject.toml": "", "train.py": TRAIN})
