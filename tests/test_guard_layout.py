"""Where a new guard and new definitions go among comments, cell marks and an existing guard."""

import pytest
from golden.rewriting import rewrite

IMPORT = "from multiprocessing import Pool\nUNTIDY=1\n\n"
WORK = "def work(x):\n    return x\n"
LAUNCH = "Pool(2).map(work, [1])\n"
GUARD = 'if __name__ == "__main__":\n'


def fixed(text):
    result = rewrite({"main.py": (IMPORT + text).encode()})
    assert not result.remaining, result.report
    return result.files["main.py"].decode().removeprefix(IMPORT)


def test_comments_move_with_their_code_and_no_other():
    before = f"# Greeting\n\nprint(1)\n# print(2)\n\n# About work\n{WORK}\n\n# Launch\n\n{LAUNCH}# print(3)\n"
    assert fixed(before) == (
        f"\n# About work\n{WORK}\n\n{GUARD}    # Greeting\n\n    print(1)\n    # print(2)\n\n"
        f"    # Launch\n\n    {LAUNCH}    # print(3)\n"
    )


def test_a_comment_between_two_statements_belongs_to_the_second():
    assert f"# About work\n{WORK}" in fixed(f"print(1)\n# About work\n{WORK}\n{LAUNCH}")


def test_a_string_that_serves_as_a_comment_stays_in_its_place():
    header, about = '"""\nBy somebody\n"""\n', '"""About work"""\n'
    after = fixed(f"{header}print(1)\n\n{about}{WORK}\n{LAUNCH}")
    assert after.startswith(header) and about + WORK in after


def test_a_new_definition_does_not_part_such_a_string_from_its_function():
    about = '"""About main"""\n'
    assert f"    return x + 1\n\n\n{about}def main():\n" in fixed(
        f"{about}def main():\n    Pool(2).map(lambda x: x + 1, [1])\n"
    )


def test_the_guard_starts_below_the_mark_of_its_cell():
    assert fixed(f"{WORK}\n# %% Run\n{LAUNCH}").endswith(f"\n\n# %% Run\n{GUARD}    {LAUNCH}")


def test_a_whole_cell_moves_with_its_mark():
    after = fixed(f"# %% Greet\nprint(1)\n\n# %% Work\n{WORK}\n# %% Run\n{LAUNCH}")
    assert after == f"\n# %% Work\n{WORK}\n# %% Greet\n{GUARD}    print(1)\n\n    # %% Run\n    {LAUNCH}"


def test_a_mark_stays_with_what_is_left_of_its_cell():
    assert fixed(f"# %% Work\nprint(1)\n\n{WORK}\n{LAUNCH}").startswith(f"# %% Work\n{WORK}")


@pytest.mark.parametrize("heading", ["#%% Main\n", "# %% [markdown]\n# Words\n\n# %%\n# More\n", "# In[3]:\n\n\n"])
def test_a_new_definition_does_not_part_a_mark_from_its_cell(heading):
    after = fixed(f"{heading}def main():\n    Pool(2).map(lambda x: x + 1, [1])\n")
    assert f"    return x + 1\n\n\n{heading}def main():\n" in after


@pytest.mark.parametrize("guard", ["if __name__=='__main__' :\n", 'if ("__main__" == __name__):  # entry\n'])
@pytest.mark.parametrize("between", ["", WORK])
def test_work_joins_a_guard_in_any_spelling(guard, between):
    after = fixed(f"{WORK * (not between)}open('log', 'w').close()\n{between}\n{guard}    {LAUNCH}")
    assert after.count("__name__") == 1 and f"{guard}    open(" in after


def test_work_does_not_join_a_guard_that_tests_more():
    guard = 'if __name__ == "__main__" and UNTIDY:\n'
    assert f".close()\n\n{guard}" in fixed(f"{WORK}open('log', 'w').close()\n\n{guard}    {LAUNCH}")


def test_settings_above_the_definitions_stay_together():
    after = fixed(f"print(1)\nsize = 2\ntotal = 0\n\n{WORK}\ntotal += size\n{LAUNCH}")
    assert after.startswith("size = 2\n") and "    total = 0\n" in after


def test_a_string_that_serves_as_a_comment_is_indented_as_a_whole_and_no_other():
    after = fixed(f'{WORK}\n\nprint("""\ndata\n""")\n"""\nThe launch\n"""\n{LAUNCH}')
    assert after.endswith(f'    print("""\ndata\n""")\n    """\n    The launch\n    """\n    {LAUNCH}')


def test_a_paragraph_of_plain_assignments_stays_together():
    after = fixed(
        f"print(1)\n\n{WORK}\nresults = {{}}\nSIZE = 2\n\ndef size():\n    return SIZE\n\nresults[0] = 1\n{LAUNCH}"
    )
    assert "\nresults = {}\nSIZE = 2\n" in after


def test_a_class_that_its_library_may_register_stays_behind_work_with_that_library():
    after = fixed(
        f"import yaml\n{WORK}\n{LAUNCH}\nprint(yaml.safe_load('!a 1'))\nclass A(yaml.YAMLObject):\n    pass\n"
    )
    assert after.index("safe_load") < after.index("class A")
