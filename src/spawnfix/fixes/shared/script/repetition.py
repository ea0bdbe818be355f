"""Whether a worker that runs a statement again gets what the parent got, and does nothing twice."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator

from spawnfix.analysis.queries import Constant, Container, Queries, Target, argument_node
from spawnfix.fixes.shared.script.footprints import evaluated
from spawnfix.models.schema import Does, Effect, Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    ancestors,
    block_of,
    brief,
    call_of,
    constant,
    is_docstring,
    is_guard,
    is_store,
    mutation_of,
    parent,
    scope_of,
    variable_of,
)

_PURE = re.compile(
    r"builtins\.(int|float|str|bytes|bool|len|min|max|abs|round|range|dict|list|set|frozenset|tuple|object|property"
    r"|staticmethod|classmethod)|(os\.path|posixpath|math|typing|enum|dataclasses|collections|functools|abc)\..*"
    r"|pathlib\.\w+(\.(home|cwd))?(\(\)(\.parent)*\.(resolve|absolute|expanduser|joinpath))?|re\.compile"
    r"|logging\.getLogger|os\.(getenv|environ\.get|getcwd|cpu_count)|multiprocessing\.cpu_count"
    r"|contextlib\.\w*contextmanager|sys\.path\.\w+|torch\.no_grad"
)
_READS_FILES = re.compile(r"open|load|loadtxt|genfromtxt|fromfile|imread|read_\w+|File|connect")
_LISTS_FILES = re.compile(r"listdir|scandir|walk|i?glob|rglob|iterdir|exists|isfile|is_file|ImageFolder")
_CHANGES_FILES = re.compile(r"save\w*|imwrite|to_\w+|write_\w+|remove|unlink|rename|replace|rmtree|move|copy\w*|touch")
_MISSING_IMPORT = ("ImportError", "ModuleNotFoundError")
_SEEDLESS = {"Random", "RandomState", "default_rng", "SystemRandom"}
_TAKES_RANDOM_STATE = {"train_test_split", "sample", "make_classification", "make_regression", "make_blobs"}
_RANDOM_WEIGHTS = re.compile(
    r"torch\.nn\.(Linear|Bilinear|Conv\w+|Embedding\w*|LSTM\w*|GRU\w*|RNN\w*|Transformer\w*|MultiheadAttention)"
    r"|torch\.nn\.init\.\w*(uniform|normal|orthogonal)_"
)


class Effects:
    """The models' rows, and what depends on a call's arguments and so fits in no row."""

    def __init__(self, queries: Queries) -> None:
        self._queries = queries

    def paths(self, call: ast.Call) -> list[str]:
        callees = self._queries.callees(call)
        # A method of an unknown object still matches a row such as `*.write`.
        return self._queries.called_paths(call) if callees else [f"?.{last_name(call.func)}"]

    def rows(self, call: ast.Call) -> list[Effect]:
        paths = self.paths(call)
        found = [row for path in paths for row in self._queries.catalog.rows(Effect, path)]
        name, given = last_name(call.func), [*call.args, *call.keywords]
        if name in _SEEDLESS or any(path.startswith(("random.Random()", "random.SystemRandom")) for path in paths):
            return [Effect(())] if name in _SEEDLESS and not given else []
        if any(map(_RANDOM_WEIGHTS.fullmatch, paths)):
            return [Effect((), Does.DRAWS, "torch")]
        if not self._is_own(call) and name in _TAKES_RANDOM_STATE and not found and "default_rng" not in "".join(paths):
            return [] if _keyword(call, "random_state") else [Effect((), Does.DRAWS, "numpy")]
        if _keyword(call, "generator"):
            return [row for row in found if row.does.value != "draws"]
        return [row if given or row.does.value != "seed" else Effect(()) for row in found]

    def does(self, call: ast.Call, *effects: str) -> bool:
        return any(row.does.value in effects for row in self.rows(call))

    def _is_own(self, call: ast.Call) -> bool:
        return any(isinstance(callee, Target) for callee in self._queries.callees(call))

    def obstacle(self, nodes: Iterable[ast.AST]) -> tuple[ast.AST, str] | None:
        """The first node that must not run again in each worker, and a clause that says why. Draws are not judged."""
        for node in nodes:
            if (why := self._why_once(node)) and not _is_failure_report(node):
                return node, why
        return None

    def _why_once(self, node: ast.AST) -> str | None:
        if isinstance(node, ast.Attribute) and node.attr == "stdin" and "sys.stdin" in self._queries.paths(node):
            return "reads the standard input"
        if self._orders_set(node):
            return "depends on the order of a set, which differs from process to process"
        if not isinstance(node, ast.Call):
            return None
        makes_folder = last_name(node.func) in ("makedirs", "mkdir") and not _keyword(node, "exist_ok")
        if (
            self.does(node, "once", "logs", "varies", "shared", "writes", "costly")
            or self._opens_to_write(node)
            or (makes_folder and not self._is_own(node))
        ):
            return None if self._is_skipped_next_time(node) else f"calls {brief(node.func)}()"
        return None

    @staticmethod
    def _is_skipped_next_time(call: ast.Call) -> bool:
        """As in `if not os.path.exists(folder): os.makedirs(folder)`."""
        for above in ancestors(call):
            if isinstance(above, ast.If) and isinstance(above.test, ast.UnaryOp) and not above.orelse:
                asks = last_name(getattr(above.test.operand, "func", above)) in ("exists", "isdir", "is_dir")
                return asks and last_name(call.func) in ("makedirs", "mkdir")
        return False

    def _orders_set(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call) and last_name(node.func) in ("list", "tuple", "enumerate", "zip", "join"):
            sources = node.args
        elif isinstance(node, ast.ListComp):
            sources = [clause.iter for clause in node.generators]
        else:
            return False
        if last_name(getattr(parent(node), "func", node)) in ("sorted", "len", "set", "sum"):
            return False
        values = (value for source in sources for value in self._queries.values(source))
        return any(
            isinstance(value.node, ast.Set | ast.SetComp) or last_name(getattr(value.node, "func", node)) == "set"
            for value in values
            if isinstance(value, Container)
        )

    def _opens_to_write(self, call: ast.Call) -> bool:
        name = last_name(call.func)
        if name in ("basicConfig", "FileHandler"):
            modes = [argument_node(call, Parameter("filemode")), argument_node(call, Parameter("mode", 1))]
            return any(getattr(mode, "value", None) == "w" for mode in modes)
        if name not in ("open", "File", "FileType", "ZipFile"):
            return False
        texts = (getattr(node, "value", None) for node in [*call.args[:2], _keyword(call, "mode")])
        return any(isinstance(text, str) and re.fullmatch(r"[wax][bt+]*|r[bt]?\+b?", text) for text in texts)

    def reads_files(self, call: ast.Call) -> bool:
        name = last_name(call.func)
        named = _READS_FILES.fullmatch(name) or _LISTS_FILES.fullmatch(name)
        return bool(named) and not self._is_own(call) and not self._opens_to_write(call)

    def spoils(self, write: ast.Call, read: ast.Call) -> bool:
        """Whether one call may change the file that another reads, or the folder that it lists."""
        name = last_name(write.func)
        is_modelled = self.does(write, "once", "writes") or name in ("unlink", "touch", "rename")
        if not self._opens_to_write(write) and not (_CHANGES_FILES.fullmatch(name) and is_modelled):
            return False
        lists = bool(_LISTS_FILES.fullmatch(last_name(read.func)))
        ours = {key for node in _path_arguments(read)[:2] for key in self._spellings(node, lists)}
        return any(key in ours for node in _path_arguments(write) for key in self._spellings(node, lists))

    def _spellings(self, path: ast.AST, in_parts: bool) -> Iterator[object]:
        for node in evaluated([path]) if in_parts else [path]:
            if isinstance(node, ast.expr) and not self._queries.paths(node):
                texts = [value.value for value in self._queries.values(node) if isinstance(value, Constant)]
                for text in (text for text in texts if isinstance(text, str) and text not in ("r", "w", "rb", "wb")):
                    yield text.removeprefix("./").partition("/")[0] if in_parts else text
                if isinstance(node, ast.Name):
                    yield variable_of(node)
            if node is path and not isinstance(node, ast.Name | ast.Constant):
                yield ast.dump(node)

    def outdates(self, nodes: list[ast.AST], later: Iterable[ast.AST]) -> str | None:
        """`sys.argv` or `os.environ`, if these nodes use what they or later ones change: spawn passes on the result."""
        used = set(self._process_state(nodes))
        for name, key, is_changed in self._process_state(later) if used else ():
            is_read = (name, key, False) in used or (name == "sys.argv" and (name, key, True) in used)
            if is_changed and is_read:
                return name
        return None

    def _process_state(self, nodes: Iterable[ast.AST]) -> Iterator[tuple[str, object, bool]]:
        """Each use, with the variable of the environment that it names and whether it is a change."""
        for node in nodes:
            name, above = last_name(node) if isinstance(node, ast.Name | ast.Attribute) else "", parent(node)
            if name in ("parse_args", "parse_known_args"):
                yield "sys.argv", None, False
            elif name == "argv" and not (isinstance(node, ast.Name) and not variable_of(node).is_global):
                yield "sys.argv", None, is_store(node) or bool(mutation_of(node))
            elif name in ("environ", "getenv"):
                call = call_of(node) or call_of(above)
                key = constant(call.args[0] if call and call.args else getattr(above, "slice", None))
                if is_store(above) or last_name(above) == "pop":
                    yield "os.environ", key, True
                if not is_store(above) or isinstance(parent(above), ast.AugAssign):
                    yield "os.environ", key, False

    def is_pure(self, call: ast.Call) -> bool:
        paths = self._queries.called_paths(call)
        return bool(paths) and all(map(_PURE.fullmatch, paths)) and not self.reads_files(call)

    def is_trivial(self, statement: ast.stmt) -> bool:
        """It costs nothing to run, and does nothing but give names their values."""
        allowed = ast.Assign | ast.AnnAssign | ast.AugAssign | ast.If | ast.Pass | Import
        for node in evaluated([statement]):
            if isinstance(node, ast.stmt) and not isinstance(node, allowed) and not is_docstring(node):
                return False
            if isinstance(node, ast.Lambda | ast.comprehension):
                return False
            if isinstance(node, ast.Call) and not self.is_pure(node):
                return False
        return True


def is_declaration(statement: ast.stmt) -> bool:
    """An import or a definition, or a block that only chooses between some."""
    statements = [node for node in evaluated([statement]) if isinstance(node, ast.stmt)]
    statements = [node for node in statements if scope_of(node).kind == "module"]
    simple = [node for node in statements if not isinstance(node, ast.If | ast.Try | ast.Pass | ast.Raise)]
    declared = [node for node in simple if isinstance(node, Import | Definition)]
    is_fallback = isinstance(statement, ast.Try) and isinstance(statement.body[0], Import)
    others = [node for node in simple if node not in declared and not (is_fallback and isinstance(node, ast.Assign))]
    return bool(declared) and not others and not is_guard(statement)


def _keyword(call: ast.Call, name: str) -> ast.expr | None:
    return argument_node(call, Parameter(name))


def _path_arguments(call: ast.Call) -> list[ast.expr]:
    is_method = isinstance(call.func, ast.Attribute) and re.match(
        r"(read|write)_(text|bytes)|iterdir|r?glob|unlink|touch|exists|is_file|open", call.func.attr
    )
    return [call.func.value, *call.args[:2]] if is_method and isinstance(call.func, ast.Attribute) else call.args[:2]


def _is_failure_report(node: ast.AST) -> bool:
    """Whether it runs only on the way to an exit, which the parent did not take, or for a missing import."""
    for above in (node, *ancestors(node)):
        outer = parent(above) if isinstance(above, ast.stmt) else None
        if isinstance(outer, ast.ExceptHandler) and last_name(outer.type or outer) in _MISSING_IMPORT:
            return True
        if isinstance(above, ast.stmt) and isinstance(outer, ast.If | ast.ExceptHandler):
            last = block_of(above)[-1]
            callee = getattr(getattr(last, "value", None), "func", last)
            if isinstance(last, ast.Raise) or last_name(callee) in ("exit", "quit"):
                return True
    return False
