"""What has to go along when a definition leaves a notebook or a `__main__.py` for a module of its own."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from dataclasses import dataclass, field

from spawnfix.analysis.queries import Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.script.footprints import Footprints, evaluated
from spawnfix.fixes.shared.script.repetition import Effects, is_declaration
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    brief,
    end_of,
    has_own_lines,
    is_guard,
    is_within,
    line_of,
    parent,
    scope_of,
    start_of,
    statement_of,
    top_statement,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_CHANGES_IMPORTS = re.compile(r"\b(install|clone|checkout|writefile|env|set_env|unzip|cp)\b")
_CHANGES_FOLDER = re.compile(r"\s*%?(cd|pushd|popd)\b")


@dataclass
class Belongings:
    moved: list[ast.stmt] = field(default_factory=list)
    imports: set[ast.alias] = field(default_factory=set)
    copied: set[ast.stmt] = field(default_factory=set)
    """Blocks that choose between imports."""

    @property
    def first_line(self) -> int:
        return min(map(line_of, self.moved))


class Packer:
    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self._module = module
        self._body = module.tree.body
        self._magics = module.document.magics
        self._footprints = Footprints(queries, module)
        self._effects = Effects(queries)
        self._place = "the notebook" if module.is_notebook else "__main__.py"
        self._changers: dict[Variable, list[ast.stmt]] = {}
        for statement in self._body:
            for variable in self._footprints.of(statement).changes:
                self._changers.setdefault(variable, []).append(statement)

    def pack(self, definition: ast.AST) -> Belongings:
        """Raises Declined."""
        found = Belongings([top_statement(definition)])
        found.imports = {
            alias for alias in self._module.imports if getattr(parent(alias), "module", "") == "__future__"
        }
        seen: set[Variable] = set()
        for statement in found.moved:
            self._check(statement)
            for node in walk(statement):
                if hasattr(node, "_variable") and (variable := variable_of(node)).is_global and variable not in seen:
                    seen.add(variable)
                    self._take(variable, node, found)
        self._check_folder(found.first_line)
        return found

    def _take(self, variable: Variable, mention: ast.AST, found: Belongings) -> None:
        if not variable.bindings:
            self._take_unbound(variable.name, mention, found)
            return
        tops = list(dict.fromkeys(map(top_statement, variable.bindings)))
        aliases = [binding for binding in variable.bindings if isinstance(binding, ast.alias)]
        if len(aliases) == len(variable.bindings) and all(isinstance(top, Import) or is_guard(top) for top in tops):
            found.imports.update(self._effective(aliases, mention))
        elif aliases and all(is_declaration(top) and _only_imports(top) for top in tops):
            for top in tops:
                found.imports.update(alias for alias in aliases if parent(alias) is top)
                if not isinstance(top, Import) and top not in found.copied:
                    found.copied.add(top)
                    for name in (node for node in walk(top) if isinstance(node, ast.Name)):
                        self._take(variable_of(name), name, found)
        else:
            found.moved += (top for top in self._homes(variable, mention) if top not in found.moved)

    def _effective(self, aliases: list[ast.alias], mention: ast.AST) -> list[ast.alias]:
        """Imports may be repeated, and `import a.b` goes well with `import a.c`."""
        meanings = {
            (getattr(parent(alias), "module", None), alias.name if alias.asname else alias.name.partition(".")[0])
            for alias in aliases
        }
        if len(meanings) > 1:
            last = max(aliases, key=start_of)
            if start_of(last) > start_of(mention):
                raise self._redefined(variable_of(last), last)
            return [last]
        return list({alias.name: alias for alias in sorted(aliases, key=start_of, reverse=True)}.values())

    def _take_unbound(self, name: str, mention: ast.AST, found: Belongings) -> None:
        stars = self._module.star_imports
        place = self._module.cite(mention)
        finds_folder = name == "__file__" and re.search(r"dirname|parent", ast.dump(statement_of(mention)))
        if name in ("globals", "eval", "exec", "get_ipython", "__doc__") or (name == "__file__" and not finds_folder):
            raise Declined(f"`{name}` ({place}) would mean something else in another module", self._by_hand())
        if not stars and not hasattr(builtins, name) and not name.startswith("__"):
            raise Declined(f"`{name}` ({place}) is not defined by the code of {self._place}", f"import `{name}` first")
        found.imports.update(stars if not name.startswith("__") else ())

    def _homes(self, variable: Variable, mention: ast.AST) -> list[ast.stmt]:
        """The statements that must move so that the variable lives in the new module alone."""
        outer = [binding for binding in variable.bindings if scope_of(binding).enclosing_function.kind == "module"]
        homes = list(dict.fromkeys(map(top_statement, sorted(outer, key=start_of))))
        if len(homes) > 1 and any(isinstance(binding, Definition) for binding in outer):
            raise self._redefined(variable, homes[1])
        for statement in self._changers.get(variable, ()):
            if statement not in homes[:1]:
                if not isinstance(statement, Definition):
                    raise self._computed(variable.name, f"{self._module.cite(statement)} changes it")
                homes.append(statement)  # It registers itself there.
        if len(outer) < len(variable.bindings):  # An imported name would not follow a `global` assignment.
            for top in map(top_statement, [*variable.bindings, *variable.loads]):
                if top not in homes and not isinstance(top, Definition):
                    raise self._computed(variable.name, f"a function rebinds it and {self._module.cite(top)} reads it")
                homes.append(top)
        for home in homes:
            if not is_declaration(home) and (why := self._why_data(home)):
                raise self._computed(variable.name, why)
        return list(dict.fromkeys(homes))

    def _why_data(self, statement: ast.stmt) -> str | None:
        """Why an import cannot make the values that this statement makes."""
        cite = self._module.cite
        if is_guard(statement):
            return f"it is set under the main guard ({cite(statement)})"
        parts = [node for node in evaluated([statement]) if isinstance(node, ast.stmt)]
        allowed = ast.Assign | ast.AnnAssign | ast.If | ast.Try | ast.Pass | Definition | Import
        if not all(isinstance(node, allowed) or scope_of(node).kind == "class" for node in parts):
            return f"{cite(statement)} computes it"
        return self._why_unrepeatable(statement)

    def _why_unrepeatable(self, statement: ast.stmt) -> str | None:
        footprint, place = self._footprints.of(statement), self._module.cite(statement)
        if any(line_of(statement) <= line <= end_of(statement)[0] for line in self._magics):
            return f"{place} uses a magic"
        if obstacle := self._effects.obstacle(footprint.nodes):
            return f"{place} {obstacle[1]}"
        for call in footprint.calls:
            if self._queries.sites(call) or self._effects.reads_files(call) or self._effects.does(call, "draws"):
                return f"{place} gets it from {brief(call.func)}()"
        return None

    def _check(self, statement: ast.stmt) -> None:
        why = self._why_unrepeatable(statement) if is_declaration(statement) else self._why_data(statement)
        if not why and not has_own_lines(statement):
            why = f"{self._module.cite(statement)} holds other statements too"
        if why:
            raise Declined(f"a module of its own could not define it in the same way: {why}", self._by_hand())

    def _check_folder(self, line: int) -> None:
        earlier = [statement for statement in self._body if line_of(statement) < line and self._module.is_notebook]
        for statement in earlier:
            calls = (call for call in self._footprints.of(statement).calls if last_name(call.func) == "chdir")
            magics = (text for at, text in self._magics.items() if line_of(statement) <= at <= end_of(statement)[0])
            if any(calls) or any(map(_CHANGES_FOLDER.match, magics)):
                raise Declined(
                    f"{self._module.cite(statement)} leaves the notebook's folder, so a module there may not be found",
                    "move the definition to a module in the folder that the notebook goes to, and import it",
                )

    def ready_from(self, belongings: Belongings) -> int:
        """The line after which the new module can be imported: all of it runs then, not just its first statement."""
        needs_library = [
            line_of(alias) for alias in belongings.imports if _library(alias) not in sys.stdlib_module_names
        ] + [line_of(block) for block in belongings.copied]
        needs_world = [line_of(statement) for statement in belongings.moved if self._does_work(statement)]
        last_import, last_work = max(needs_library + needs_world, default=0), max(needs_world, default=0)
        found = 0
        for statement in self._body:
            line = line_of(statement)
            if statement in belongings.moved or line >= last_import:
                continue
            if self._prepares_imports(statement) or (line < last_work and self._may_prepare_work(statement)):
                found = line
        return found

    def _does_work(self, statement: ast.stmt) -> bool:
        """Whether running it earlier could matter."""
        calls = self._footprints.of(statement).calls
        reads_state = any(last_name(node) in ("environ", "getenv", "getcwd") for node in evaluated([statement]))
        is_builder = (self._effects.is_pure(call) or re.match(r"[A-Z]", last_name(call.func)) for call in calls)
        return reads_state or not all(is_builder)

    def _prepares_imports(self, statement: ast.stmt) -> bool:
        if (magic := self._magics.get(line_of(statement))) is not None:
            return bool(_CHANGES_IMPORTS.search(magic) or _CHANGES_FOLDER.match(magic))
        nodes = self._footprints.of(statement).nodes
        stores = (node.value for node in nodes if isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store))
        paths = [path for node in nodes if isinstance(node, ast.Call) for path in self._effects.paths(node)]
        return any(last_name(node) == "environ" for node in stores) or any(
            re.match(r"sys\.path\.|os\.(chdir|environ\.(update|setdefault))|matplotlib\.use", path) for path in paths
        )

    def _may_prepare_work(self, statement: ast.stmt) -> bool:
        if (magic := self._magics.get(line_of(statement))) is not None:
            return not re.match(r"\s*%+(matplotlib|config|load_ext|autoreload|time)", magic)
        for call in self._footprints.of(statement).calls:
            is_dropped = isinstance(parent(call), ast.Expr) and is_within(call, statement)
            is_module_call = any("(" not in path for path in self._queries.called_paths(call))
            is_for_effect = is_dropped and is_module_call and last_name(call.func) != "print"
            is_setup = is_for_effect or self._effects.does(call, "setup")
            if is_setup and not self._effects.does(call, "seed", "logs", "logging"):
                return True
        return False

    def _redefined(self, variable: Variable, again: ast.AST) -> Declined:
        name = variable.name
        return Declined(
            f"`{name}` is defined more than once ({self._module.cite(again)}), and a module can hold only one",
            f"give each `{name}` a name of its own, or delete those that are not needed; then run spawnfix again",
        )

    def _computed(self, name: str, why: str) -> Declined:
        return Declined(
            f"it needs `{name}`, which is data of {self._place} and cannot move to a module: {why}",
            f"pass `{name}` as an argument, or keep it on the object that workers get; then run spawnfix again",
        )

    def _by_hand(self) -> str:
        return f"move the definition to a .py file beside {self._place} yourself, and import it from there"


def _only_imports(statement: ast.stmt) -> bool:
    return not any(isinstance(node, Definition) for node in walk(statement))


def _library(alias: ast.alias) -> str:
    statement = parent(alias)
    return ((statement.module or "") if isinstance(statement, ast.ImportFrom) else alias.name).partition(".")[0]
