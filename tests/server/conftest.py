from importlib.util import find_spec

collect_ignore = [] if find_spec("pytest_lsp") else ["test_protocol.py"]
