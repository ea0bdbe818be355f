"""What has to go along when a definition leaves a notebook or a `__main__.py` for a module of its own."""

from __future__ import annotations

import ast
import builtins
import re
import sys
from dataclasses import dataclass, field

from spawnfix.analysis.queries import Fails, Queries, evaluated
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.script.slices import BackwardSlice, is_declaration, package_of
from spawnfix.models.schema import Does
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    Import,
    ancestors,
    constant,
    end_of,
    has_own_lines,
    is_guard,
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
class Dependencies:
    moved: list[ast.stmt] = field(default_factory=list)
    imports: set[ast.alias] = field(default_factory=set)
    registering: set[ast.alias] = field(default_factory=set)
    """Imports that are needed for what they do, whether or not their names are."""
    copied: set[ast.stmt] = field(default_factory=set)
    """Blocks that choose between imports."""
    published: dict[Variable, list[ast.stmt]] = field(default_factory=dict)
    """Data that stays where it is computed. The new module is given it after each of these assignments."""

    @property
    def first_line(self) -> int:
        """Where the new module is first imported."""
        assignments = (top_statement(statement) for found in self.published.values() for statement in found)
        return min(map(line_of, (*self.moved, *assignments)))


class Extraction:
    def __init__(self, queries: Queries, module: Module) -> None:
        self._queries = queries
        self._module = module
        self._body = module.tree.body
        self._magics = module.document.magics
        self._slice = BackwardSlice(queries, module)
        self._effects = queries.effects
        self._place = "the notebook" if module.is_notebook else "__main__.py"

    def dependencies_of(self, definition: ast.AST) -> Dependencies:
        """Raises Declined."""
        found = Dependencies([top_statement(definition)])
        found.imports = {
            alias for alias in self._module.imports if getattr(parent(alias), "module", "") == "__future__"
        }
        seen: set[tuple[Variable, bool]] = set()
        for statement in found.moved:
            self._check(statement)
            for node in walk(statement):
                if hasattr(node, "_variable") and (variable := variable_of(node)).is_global:
                    key = variable, node in self._effects.of(statement).nodes
                    if key not in seen:
                        seen.add(key)
                        self._take(variable, node, found)
            self._take_quoted(statement, found)
        found.registering.update(filter(self._registers, self._module.outer.imports))
        self._check_folder(found.first_line)
        return found

    def _take_quoted(self, statement: ast.stmt, found: Dependencies) -> None:
        """The imports that an annotation names in a string."""
        hints = filter(
            None, (getattr(node, key, None) for node in walk(statement) for key in ("annotation", "returns"))
        )
        for text in (node for hint in hints for node in walk(hint) if isinstance(constant(node), str)):
            for variable in map(self._module.global_variable, re.findall(r"(?<![\w.])\w+", str(constant(text)))):
                if variable.bindings and all(isinstance(parent(binding), Import) for binding in variable.bindings):
                    self._take(variable, text, found)

    def _registers(self, alias: ast.alias) -> bool:
        """Whether it loads a file of the project's that changes what workers read of another, as a plugin does."""
        imports = self._queries.imports
        module = imports.imported_module(alias) if parent(alias) is top_statement(alias) else None
        for each in imports.loaded_by(module) if module else ():
            changes = (self._effects.of(item).changes for item in each.outer.statements if not is_guard(item))
            changed = {key for one in changes for key in one if one[key].is_shown and key.scope.module is not each}
            launches = self._queries.launches_near(self._module) if changed else ()
            workers = map(self._queries.parent_state.worker_code, launches)
            if any(not changed.isdisjoint(worker.reads) for worker in workers):
                return True
        return False

    def _take(self, variable: Variable, mention: ast.AST, found: Dependencies) -> None:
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
            self._take_data(variable, mention, found)

    def _take_data(self, variable: Variable, mention: ast.AST, found: Dependencies) -> None:
        try:
            found.moved += [top for top in self._homes(variable) if top not in found.moved]
        except Declined:
            definitions = (top for top in self._module.tree.body if isinstance(top, Definition))
            tops = dict.fromkeys([top_statement(mention), *found.moved, *definitions])
            is_needed_on_import = any(mention in self._effects.of(top).nodes for top in tops)
            if is_needed_on_import or not (assignments := self._assignments(variable)):
                raise
            found.published[variable] = assignments

    def _assignments(self, variable: Variable) -> list[ast.stmt]:
        """All that rebinds the variable, if that is only plain top-level code and the value can be sent."""
        stores = [change.node for change in self._effects.changes_of(variable) if change.rebinds]
        statements = list(dict.fromkeys(map(statement_of, stores)))
        is_plain = all(isinstance(store, ast.Name) and scope_of(store).kind == "module" for store in stores) and all(
            isinstance(statement, ast.Assign | ast.AnnAssign | ast.AugAssign) and has_own_lines(statement)
            for statement in statements
        )
        is_sendable = all(
            found.is_code or found.fails is not Fails.ALWAYS for found in self._queries.unpicklable_in(variable)
        )
        sides = map(self._queries.parent_state.parent, self._queries.launches_near(self._module))
        is_altered = any(self._queries.parent_state.altered.held_by(variable, each) for each in sides)
        return statements if is_plain and is_sendable and not is_altered else []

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

    def _take_unbound(self, name: str, mention: ast.AST, found: Dependencies) -> None:
        stars = self._module.star_imports
        place = self._module.cite(mention)
        finds_folder = name == "__file__" and any(map(self._is_folder, ancestors(mention)))
        if name in ("globals", "eval", "exec", "get_ipython", "__doc__") or (name == "__file__" and not finds_folder):
            raise Declined(f"`{name}` ({place}) would mean something else in another module", self._by_hand())
        if not stars and not hasattr(builtins, name) and not name.startswith("__"):
            raise Declined(f"`{name}` ({place}) is not defined by the code of {self._place}", f"import `{name}` first")
        found.imports.update(stars if not name.startswith("__") else ())

    def _is_folder(self, node: ast.AST) -> bool:
        if isinstance(node, ast.Call):
            return self._effects.callees(node).paths == ["os.path.dirname"]
        is_parent = isinstance(node, ast.Attribute) and node.attr in ("parent", "parents")
        return (
            is_parent
            and isinstance(node, ast.Attribute)
            and self._effects.library.types(node.value) == {"pathlib.Path()"}
        )

    def _homes(self, variable: Variable, seen: frozenset[Variable] = frozenset()) -> list[ast.stmt]:
        """The statements that must move so that the variable lives in the new module alone."""
        outer = [binding for binding in variable.bindings if scope_of(binding).enclosing_function.kind == "module"]
        homes = list(dict.fromkeys(map(top_statement, sorted(outer, key=start_of))))
        if len(homes) > 1 and any(isinstance(binding, Definition) for binding in outer):
            raise self._redefined(variable, homes[1])
        for index in self._slice.changers[variable]:
            statement, change = self._body[index], self._slice.sets[index].changes[variable]
            is_by_function = change.rebinds and change.is_shown and scope_of(change.node).kind != "module"
            if statement not in homes[:1] and not is_by_function:
                if not isinstance(statement, Definition):
                    verb = "changes" if change.is_shown else "may change"
                    raise self._computed(variable.name, f"{self._module.cite(statement)} {verb} it")
                homes.append(statement)  # It registers itself there.
        if len(outer) < len(variable.bindings):  # An imported name would not follow a `global` assignment.
            for top in map(top_statement, [*variable.bindings, *variable.loads]):
                if top not in homes and not isinstance(top, Definition):
                    raise self._computed(variable.name, f"a function rebinds it and {self._module.cite(top)} reads it")
                homes.append(top)
        for home in homes:
            if not is_declaration(home) and (why := self._why_data(home)):
                raise self._computed(variable.name, why)
            for other in self._effects.of(home).reads if not is_declaration(home) else ():
                is_data = other.scope is variable.scope and not all(
                    isinstance(item, ast.alias) for item in other.bindings
                )
                if is_data and other is not variable and other not in seen:
                    self._homes(other, seen | {variable})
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
        index, cite = self._body.index(statement), self._module.cite
        if obstacle := self._slice.obstacle(index):
            return f"{cite(statement)} {obstacle.why}"
        for other in self._slice.dependencies_of(index):
            if self._slice.sets[other].changes.keys().isdisjoint(self._slice.sets[index].reads) and not is_declaration(
                statement
            ):
                return f"{cite(statement)} may depend on {cite(self._body[other])}"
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
            moves = any(part == "folder" for part, _ in self._effects.of(statement).process_changes)
            magics = (text for at, text in self._magics.items() if line_of(statement) <= at <= end_of(statement)[0])
            if moves or any(map(_CHANGES_FOLDER.match, magics)):
                raise Declined(
                    f"{self._module.cite(statement)} leaves the notebook's folder, so a module there may not be found",
                    "move the definition to a module in the folder that the notebook goes to, and import it",
                )

    def ready_from(self, dependencies: Dependencies) -> int:
        """The line after which the new module can be imported: all of it runs then, not just its first statement."""
        needs_library = [
            line_of(alias) for alias in dependencies.imports if package_of(alias) not in sys.stdlib_module_names
        ] + [line_of(block) for block in dependencies.copied]
        needs_world = [line_of(statement) for statement in dependencies.moved if self._does_work(statement)]
        last_import, last_work = max(needs_library + needs_world, default=0), max(needs_world, default=0)
        found = 0
        for statement in self._body:
            line = line_of(statement)
            if statement in dependencies.moved or line >= last_import:
                continue
            if self._prepares_imports(statement) or (line < last_work and self._may_prepare_work(statement)):
                found = line
        return found

    def _does_work(self, statement: ast.stmt) -> bool:
        """Whether running it earlier could matter."""
        touched = self._effects.of(statement)
        return bool(touched.process_reads or touched.library_reads or touched.unmodelled)

    def _prepares_imports(self, statement: ast.stmt) -> bool:
        if (magic := self._magics.get(line_of(statement))) is not None:
            return bool(_CHANGES_IMPORTS.search(magic) or _CHANGES_FOLDER.match(magic))
        touched = self._effects.of(statement)
        rows = (row for call in touched.calls for row in self._effects.callees(call).rows)
        return bool(touched.process_changes) or any(
            row.does is Does.SETUP and row.of in ("imports", "backend") for row in rows
        )

    def _may_prepare_work(self, statement: ast.stmt) -> bool:
        if (magic := self._magics.get(line_of(statement))) is not None:
            return not re.match(r"\s*%+(matplotlib|config|load_ext|autoreload|time)", magic)
        for call in self._effects.of(statement).calls:
            callees = self._effects.callees(call)
            is_setting = any(row.does is Does.SETUP and not row.is_cosmetic for row in callees.rows)
            if is_setting or (callees.library_calls and isinstance(parent(call), ast.Expr)):
                return True
        return bool(self._slice.patches(self._body.index(statement)))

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
