from cli.driving import LIBRARY, LIBRARY_USER, REPOSITORY, TRAIN, contents, git, needs, run, write
from cli.installing import committed_copy, needs_installs


@needs("actionlint")
def test_workflows_pass_actionlint():
    workflows = list((REPOSITORY / ".github" / "workflows").glob("*.yml"))
    outcome = run(REPOSITORY, "actionlint", *workflows)
    assert workflows and outcome.status == 0, outcome.out


@needs("pre-commit")
@needs_installs
def test_pre_commit_hooks_are_right_when_given_only_the_changed_files(project, tmp_path):
    hooks = committed_copy(tmp_path / "hooks")
    configuration = f"""\
repos:
  - repo: {hooks.as_uri()}
    rev: {git(hooks, "rev-parse", "HEAD").out.strip()}
    hooks: [{{id: spawnfix-check}}, {{id: spawnfix-apply}}]
"""
    write(project, {".pre-commit-config.yaml": configuration, "library.py": "scaler = abs\n", "user.py": LIBRARY_USER})
    git(project, "init")
    git(project, "add", ".")
    git(project, "commit", "--message", "Start")

    def hook(name):
        git(project, "add", ".")
        return run(project, "pre-commit", "run", name, PRE_COMMIT_HOME=str(tmp_path / "home"))

    # Only the culprit's file is staged. The Pool is in a file that is not, and train.py's finding is an old one.
    write(project, {"library.py": LIBRARY})
    checked = hook("spawnfix-check")
    assert checked.status == 1
    assert "library.py:2:12: SF101" in checked.out and "train.py" not in checked.out

    assert "files were modified by this hook" in hook("spawnfix-apply").out
    after = contents(project)
    assert b"lambda" not in after["library.py"] and after["train.py"] == TRAIN.encode()
    assert hook("spawnfix-check").status == 0
