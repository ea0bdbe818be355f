"""Which of the parent's logging handlers a worker may have too."""

from __future__ import annotations

import ast
from collections.abc import Iterable

from spawnfix.analysis.queries import Constant, Container, Parent, Queries, evaluated
from spawnfix.models.schema import Parameter
from spawnfix.syntax.nodes import assigned_name, constant, variable_of

_PLAIN_OPTIONS = ("level", "format", "datefmt", "style", "force")
CONFIGURE = "logging.config.dictConfig"
_LOG_FILE_MODES = {"logging.basicConfig": Parameter("filemode"), "logging.FileHandler": Parameter("mode", 1)}


def is_console_only(queries: Queries, calls: Iterable[ast.AST]) -> bool:
    """Whether these calls only set levels, and give the root logger a handler for a standard stream."""
    for call in calls:
        assert isinstance(call, ast.Call)
        paths = queries.effects.callees(call).paths
        others = [item for item in call.keywords if item.arg not in _PLAIN_OPTIONS]
        streams = ({*queries.paths(item.value)} for item in others if item.arg == "stream")
        is_plain = len(others) == sum(stream in ({"sys.stdout"}, {"sys.stderr"}) for stream in streams)
        if paths != ["logging.setLevel"] and not (paths == ["logging.basicConfig"] and is_plain):
            return False
    return True


def only_appends(queries: Queries, sides: Parent, call: ast.Call) -> bool:
    """Whether any log file that it opens is one to which a worker may add, and which it finds by the same path."""
    callees = queries.effects.callees(call)
    if not any(row.of in ("file", "file handler") for row in callees.rows):
        return True
    if callees.paths == [CONFIGURE]:
        return bool(call.args) and _configures_console(queries, call.args[0])
    mode = _LOG_FILE_MODES.get(callees.paths[0]) if len(callees.paths) == 1 else None
    if not mode or any(part == "folder" for (part, _), _ in sides.process_changes):
        return False
    return all(value in (Constant("a"), Constant("a+")) for value in queries.given(call, mode))


def _configures_console(queries: Queries, configuration: ast.expr) -> bool:
    """Whether it is written out as a dict that never changes, and whose handlers all print."""
    match queries.values(configuration):
        case [Container(ast.Dict() as display)]:
            name = assigned_name(display)
            if display is not configuration and not (
                name and len(queries.effects.shown_changes_of(variable_of(name))) == 1
            ):
                return False
            tables = [node for node in evaluated([display]) if isinstance(node, ast.Dict)]
            entries = [
                (constant(key), value) for table in tables for key, value in zip(table.keys, table.values, strict=True)
            ]
            handlers = (value for key, value in entries if key == "handlers")
            is_written = all(isinstance(table, ast.List) or _has_only_dicts(table) for table in handlers)
            classes = {constant(value) for key, value in entries if key in ("class", "()", None)}
            return is_written and classes <= {"logging.StreamHandler", "logging.NullHandler"}
    return False


def _has_only_dicts(table: ast.expr) -> bool:
    return isinstance(table, ast.Dict) and all(isinstance(value, ast.Dict) for value in table.values)
