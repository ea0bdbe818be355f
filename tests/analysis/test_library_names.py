"""A namesake of a launching class is ruled out without parsing, and the class itself never is."""

import pytest
from analysis.analysing import analyse

SHARED = "\n--- shared.py\nimport multiprocessing\nfrom multiprocessing import Pool\n"


@pytest.mark.parametrize(
    "text",
    [
        "from shared import Pool\ndef go():\n    return Pool()",
        "from shared import *\ndef go():\n    return Pool()",
        "import shared\nimport layers\ndef go():\n    return layers.Pool(), shared.Pool()",
        "from shared import multiprocessing as mp\ndef go():\n    return mp.Pool()",
        "import shared\nimport layers\ndef go(mp=shared.multiprocessing):\n    return layers.Pool(), mp.Pool()",
        "try:\n    from layers import Pool\nexcept ImportError:\n    from shared import Pool\ndef go():\n    Pool()",
    ],
)
def test_a_launching_class_is_found_through_the_project(text, tmp_path):
    assert len(analyse(text + SHARED, tmp_path).launches) == 1


def test_a_file_is_not_parsed_for_another_librarys_class_of_that_name(tmp_path):
    use = "import layers\ndef go():\n    layers.Pool()"
    analysis = analyse("import shared\n--- net.py\nimport shared\n" + use + SHARED, tmp_path)
    [net] = (module for module in analysis.modules if module.path.name == "net.py")
    assert not analysis.launches
    assert not net.parsed_bodies()
