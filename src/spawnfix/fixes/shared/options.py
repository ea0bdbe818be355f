"""A parsed command line that has an open file among its options. A worker may need only the others."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.queries import Library, Parent, Queries, destination
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import call_of, is_special, is_store, module_of, parent, scope_of, statement_of

_PARSER = "argparse.ArgumentParser"
_FILES = {"argparse.FileType()", "builtins.open", "builtins.open()", "sys.stdin", "sys.stdout", "sys.stderr"}
_MAY_LEAVE_OUT = [Mention.READ.of("add_subparsers"), Mention.READ.of("SUPPRESS"), Mention.NAME.of("SUPPRESS")]


def parsing_call(queries: Queries, node: ast.AST) -> ast.Call | None:
    match queries.values(node):
        case [Library(path, ast.Call() as call)] if path == f"{_PARSER}().parse_args()":
            return None if call.args[1:] or call.keywords else call
    return None


def name_read(use: ast.AST) -> str:
    """Empty if it does anything else than read one option."""
    read = parent(use)
    is_plain = isinstance(read, ast.Attribute) and not (is_store(read) or call_of(read) or is_special(read.attr))
    return last_name(read) if is_plain else ""


def needed(queries: Queries, sides: Parent, parse: ast.Call, uses: Iterable[ast.AST]) -> tuple[str, ...]:
    """The options that these uses may read in a worker. Empty unless all of them surely exist, and none is a file.

    A function that no worker is seen to run counts too, as far as it can be served.
    """
    plain, files = _declared(queries, parse)
    launching = {scope_of(way).enclosing_function for way in sides.launching}
    names = set[str]()
    for use in uses:
        name, home = name_read(use), scope_of(use).enclosing_function
        is_deleted = isinstance(getattr(parent(use), "ctx", None), ast.Del)
        if is_deleted or (use in sides.worker.nodes and name not in plain):
            return ()
        if use in sides.worker.nodes or (home.kind == "function" and home not in launching):
            names.add(name)
    return tuple(name for name in plain if name in names) if files else ()


def _declared(queries: Queries, parse: ast.Call) -> tuple[list[str], list[str]]:
    """The options that every parse gives, and those that may be files."""
    module = module_of(parse)
    makers = [call for call in queries.calls_to([_PARSER], module) if module_of(call) is module]
    if len(makers) != 1 or module.mentioned(_MAY_LEAVE_OUT):
        return [], []
    sure, files = [], []
    for call in module.calls_of("add_argument"):
        paths = (path.removesuffix(".buffer") for each in call.keywords for path in queries.paths(each.value))
        files += [destination(call)] if not _FILES.isdisjoint(paths) else []
        sure += [destination(call)] if parent(statement_of(call)) is parent(statement_of(makers[0])) else []
    return [name for name in dict.fromkeys(sure) if name.isidentifier() and name not in files], files


def spelled(namespace: str, whole: str, names: Iterable[str]) -> str:
    return f"{namespace}({', '.join(f'{name}={whole}.{name}' for name in names)})"
