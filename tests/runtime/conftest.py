import pytest
from runtime.running import Project, interpreters


@pytest.fixture
def project(tmp_path):
    folder = tmp_path.resolve() / "project"
    folder.mkdir()
    return Project(folder)


@pytest.fixture(params=interpreters())
def python(request):
    """This interpreter, and each one in SPAWNFIX_TEST_PYTHONS."""
    return request.param
