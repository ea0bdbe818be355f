"""Spells out how a worker makes a value again, from its recipe and the call that first made it.

The code is in templates. `$value` is the value, each saved part has its own name, and `$os` and the like are modules.
"""

from __future__ import annotations

import ast
import copy
from dataclasses import dataclass, replace

from spawnfix.analysis.queries import Culprit, Queries, library_of, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.editing.source import SourceText
from spawnfix.fixes.hooks import paths
from spawnfix.fixes.hooks.contents import Shape, Source, source_of
from spawnfix.fixes.hooks.home import Home
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.placement import runs_once
from spawnfix.fixes.shared.receivers import is_set_unnamed
from spawnfix.models.schema import Does, How, Recipe
from spawnfix.rules.remedies import SEND_LESS
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    decorations,
    guard_of,
    has_own_lines,
    is_literal,
    is_within,
    module_of,
    parent,
    root_of,
    scope_of,
    statement_of,
    taker_of,
    targets_of,
    variable_of,
    walk,
)

LOCALS = ("state", "key", "item", "path", "name", "position", "places", "value")
"""The names that the hooks may bind."""
_MARK = "\N{OBJECT REPLACEMENT CHARACTER}"
"""Stands for a template's `$` while those of the code are doubled."""
_OPERATIONS = (ast.Tuple, ast.BinOp, ast.UnaryOp, ast.JoinedStr, ast.FormattedValue)


@dataclass(frozen=True)
class Remake:
    made: str = ""
    """The expression for the new value; empty for one that is left out."""
    saved: tuple[tuple[str, str], ...] = ()
    """What is pickled in the value's place: the name and the expression of each part."""
    imports: tuple[str, ...] = ()
    """Statements that must run first."""
    is_same_object: bool = False
    """In the same process, it gives the very object again."""
    is_told_apart: bool = True
    """In the same process, it gives one that does not serve as the old one does."""


@dataclass(frozen=True)
class Note:
    """An attribute that is set beside the value, since the hooks need it and could not find it later."""

    store: ast.Attribute
    name: str
    value: str

    @property
    def module(self) -> Module:
        return module_of(self.store)


class Remaker:
    def __init__(
        self, queries: Queries, culprit: Culprit, home: Home, name: str, shape: Shape, assumes: list[str]
    ) -> None:
        self._queries = queries
        self._culprit = culprit
        self._home = home
        self._name = name
        self._shape = shape
        self._assumes = assumes
        self._source = SourceText(home.cls.module)
        self._store: ast.AST = culprit.node
        self._imports: list[str] = []
        self.notes: list[Note] = []
        self.reads: list[str] = []
        """The other attributes from which it is made."""

    def of(self, source: Source, store: ast.AST, needs_position: bool) -> Remake:
        self._store, self._imports, recipe = store, [], source.recipe
        if recipe.how is How.IMPORT:
            return Remake("$importlib.import_module($name)", (("name", "$value.__name__"),), (), True, False)
        if recipe.how is How.LOOK_UP:
            return Remake(f"${source.path}", is_same_object=True, is_told_apart=False)
        remake = self._item(source, source.file) if source.file else self._whole(source, "$value")
        if needs_position:
            remake = replace(remake, saved=(*remake.saved, ("position", "$value.tell()")))
        is_told_apart = recipe.how is not How.OPEN or recipe.once or recipe.has_position
        return replace(remake, imports=tuple(dict.fromkeys(self._imports)), is_told_apart=is_told_apart)

    def _whole(self, source: Source, handle: str) -> Remake:
        """`handle` is an expression for the old value, if there is one."""
        node, recipe = source.node, source.recipe
        if not isinstance(node, ast.Call):
            return Remake(f"{self._callee(source, node)}()")
        if recipe.how is How.OPEN:
            return self._opening(source, f"{handle}.{recipe.path_is}" if handle and recipe.path_is else "")
        if recipe.how is How.PART and isinstance(node.func, ast.Attribute):
            whole = self._receiver(node.func.value)
            return replace(whole, made=f"{whole.made}.{node.func.attr}({self._arguments(node)})")
        given = getattr(parent(self._store), "value", None)
        if recipe.how is How.CONNECT and isinstance(given, ast.Call) and not is_within(node, given):
            return Remake(f"{self._function(given.func)}({self._arguments(given)})")  # the project's own maker
        return Remake(f"{self._callee(source, node.func)}({self._arguments(node)})")

    def _opening(self, source: Source, asked: str) -> Remake:
        """`asked` is an expression that gets the path from the old value."""
        call, given = source.node, paths.argument(self._queries, source)
        assert isinstance(call, ast.Call) and given
        moves = paths.change_of_folder(self._queries, self._culprit.module)
        saved: tuple[tuple[str, str], ...] = (("path", f"$os.path.abspath({asked})"),)
        path = "$path"
        if moves and "$value" in asked and not self._can_note():
            self._assumes.append(f"{cite(moves, self._culprit.node)} does not change the folder while it is open")
        elif moves or "$value" not in asked:
            old = asked.replace("$value", f"$owner.{self._own_name()}") or self._evaluated_again(given)
            saved, path = (), self._note("path", f"$os.path.abspath({old})", given)
        if isinstance(call.func, ast.Attribute) and given is call.func.value:
            return Remake(f"$pathlib__Path({path}).{call.func.attr}({self._arguments(call)})", saved)
        return Remake(f"{self._callee(source, call.func)}({self._arguments(call, {given: path})})", saved)

    def _item(self, item: Source, file: Source) -> Remake:
        """A table is looked up again as it was, or else asked for its file and its name."""
        if self._shape is Shape.SINGLE and (text := self._look_up(item.node)):
            return Remake(text)
        opened = self._opening(file, f"$value.{file.recipe.item_path_is}")
        return Remake(f"{opened.made}[$name]", (*opened.saved, ("name", f"$value.{file.recipe.item_key_is}")))

    def _look_up(self, node: ast.expr) -> str:
        match node:
            case ast.Subscript(whole, key) if (inner := self._look_up(whole)) and (text := self._repeated(key)):
                return f"{inner}[{text}]"
            case ast.Call(ast.Attribute(whole, "get"), [key], []) if inner := self._look_up(whole):
                return f"{inner}.get({text})" if (text := self._repeated(key)) else ""
        return self._attribute(node)

    def _receiver(self, node: ast.expr) -> Remake:
        """For what a transaction or a cursor is made from."""
        if text := self._attribute(node):
            return Remake(text)
        sources = [source_of(self._queries, value, node) for value in self._queries.values(node)]
        if len(sources) != 1 or not sources[0] or self._shape is not Shape.SINGLE:
            raise self._lost(node)
        return self._whole(sources[0], node.id if isinstance(node, ast.Name) and self._is_at_store(node) else "")

    # Calls.

    def _callee(self, source: Source, node: ast.expr) -> str:
        """As the file spells it, where the hooks can."""
        if self._is_global(node):
            return self._text(node)
        if "(" in source.path:
            raise self._lost(node)
        if library_of(source.path) == "builtins":
            return f"${source.path.partition('.')[2]}"
        self._imports.append(f"import {source.path.rpartition('.')[0]}")
        return source.path

    def _function(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute) and receiver_class(node.value):
            return f"$owner.{node.attr}"
        if not self._is_global(node):
            raise self._lost(node)
        return self._text(node)

    def _is_global(self, node: ast.expr) -> bool:
        """Whether a dotted name means the same in the class's file, in a worker."""
        root = root_of(node)
        if not isinstance(root, ast.Name) or module_of(root) is not self._home.cls.module or root.id in LOCALS:
            return False
        return variable_of(root).is_global and not any(map(guard_of, variable_of(root).bindings))

    def _arguments(self, call: ast.Call, known: dict[ast.expr, str] | None = None) -> str:
        def text(node: ast.expr, label: str | None) -> str:
            if isinstance(node, ast.Starred):
                return "*" + self._note("arguments", f"$tuple({self._evaluated_again(node.value)})", node)
            found = (known or {}).get(node) or self._repeated(node)
            return found or self._note(label or last_name(node) or "argument", self._evaluated_again(node), node)

        def keyword(item: ast.keyword) -> str:
            if item.arg:
                return f"{item.arg}={text(item.value, last_name(item.value) or item.arg)}"
            return "**" + self._note("options", f"$dict({self._evaluated_again(item.value)})", item.value)

        return ", ".join([*(text(node, None) for node in call.args), *map(keyword, call.keywords)])

    # Arguments.

    def _repeated(self, node: ast.expr) -> str:
        """The expression as the hooks can evaluate it, with the same result. Empty if they cannot."""
        own: dict[ast.AST, str] = {}
        pending = [node]
        for part in pending:
            if text := self._attribute(part):
                own[part] = text
            elif isinstance(part, _OPERATIONS):
                pending += (child for child in ast.iter_child_nodes(part) if isinstance(child, ast.expr))
            elif not is_literal(part) and not self._is_constant(part):
                return ""
        return self._text(node, own)

    def _is_constant(self, node: ast.expr) -> bool:
        names = [part for part in walk(node) if isinstance(part, ast.Name)]
        return all(map(self._is_global, names)) and not self._queries.effects.obstacle_to_moving(node)

    def _attribute(self, node: ast.expr) -> str:
        """`self.name`, if the node has the value of an attribute that is set once."""
        function = scope_of(self._store).enclosing_function
        if isinstance(node, ast.Name) and len(variable_of(node).bindings) == 1 and scope_of(node) is function:
            assigned = (parent(load) for load in variable_of(node).loads if parent(load) in function.body)
            targets = (target for item in assigned for target in targets_of(item) if isinstance(target, ast.Attribute))
            only = (item for item in targets if self._stores(item) == [item])
            return next(filter(None, map(self._attribute, only)), "")
        is_own = isinstance(node, ast.Attribute) and receiver_class(node.value) and self._is_at_store(node)
        name = scope_of(node).mangle(getattr(node, "attr", ""))
        stores = self._stores(node) if is_own and name != self._name else []
        if is_own and not stores and self._is_method(name):
            return f"$owner.{spelled(self._home, name)}"
        if self._queries.classes.method(self._home.cls, name) or self._queries.classes.setter(self._home.cls, name):
            return ""  # A property need not give back what it was given.
        homes = {scope_of(store) for store in stores}
        is_initial = len(homes) == 1 and (homes == {function} or scope_of(stores[0]).name == "__init__")
        if not is_initial or not all(runs_once(store) and not self._may_follow(store, node) for store in stores):
            return ""
        if is_set_unnamed(self._queries, self._home.cls):
            return ""
        if self._may_change(node):
            self._assumes.append(f"`{ast.unparse(node)}` ({cite(node, self._culprit.node)}) is not changed later")
        self.reads.append(name)
        return f"$owner.{spelled(self._home, name)}"

    def _stores(self, attribute: ast.expr) -> list[ast.Attribute]:
        name = scope_of(attribute).mangle(getattr(attribute, "attr", ""))
        return [store for store in self._queries.stores(self._home.cls, name) if scope_of(store).name != "__setstate__"]

    def _is_method(self, name: str) -> bool:
        method = self._queries.classes.method(self._home.cls, name)
        return method is not None and not decorations(method.node)

    def _may_change(self, argument: ast.expr) -> bool:
        """A path or an option is taken to stay as it is. The data from which a value is computed has to be shown to."""
        library, rows = self._queries.effects.library, self._queries.catalog.rows
        if any(map(library.can_change, library.types(argument))):
            return True
        taker = taker_of(argument)
        recipes = (row for path in (self._queries.called_paths(taker) if taker else ()) for row in rows(Recipe, path))
        made = (kind for kind in library.types(argument) if kind.endswith("()"))
        is_data = any(not (library.is_constant_type(kind) or rows(Recipe, kind[:-2])) for kind in made)
        return is_data and any(recipe.how is How.NEW and not recipe.held_between for recipe in recipes)

    def _may_follow(self, store: ast.Attribute, use: ast.expr) -> bool:
        """Whether it may give the attribute another value than it had when the value was made."""
        is_later = scope_of(store) is scope_of(self._store) and store.lineno > getattr(self._store, "lineno", 0)
        return is_later and store is not use

    def _is_at_store(self, node: ast.AST) -> bool:
        return scope_of(node).enclosing_function is scope_of(self._store).enclosing_function

    def _evaluated_again(self, node: ast.expr) -> str:
        """The expression, for the line after the store."""
        is_here = statement_of(node) is statement_of(self._store)
        names = [variable_of(part) for part in walk(node) if isinstance(part, ast.Name)]
        is_stable = is_here or (self._is_at_store(node) and all(len(name.bindings) < 2 for name in names))
        has_call = any(isinstance(part, ast.Call | ast.NamedExpr | ast.Await | ast.Yield) for part in walk(node))
        effects = self._queries.effects
        changes = has_call and any(row.changes for call in effects.of(node).calls for row in effects.callees(call).rows)
        owners = self._queries.values(node.value) if isinstance(node, ast.Attribute) else ()
        makers = filter(None, (getattr(owner, "node", None) for owner in owners))
        # A method of what cannot be pickled would take that along.
        is_bound = any(not each.is_code for each in filter(None, map(self._queries.candidate_at, makers)))
        if not is_stable or is_bound or changes or (has_call and effects.obstacle_to_repeating(node, [Does.PROBES])):
            raise self._lost(node)
        is_copied = isinstance(parent(node), ast.Starred) or getattr(parent(node), "arg", "") is None
        if not is_copied and self._may_change(node):
            self._assumes.append(f"`{ast.unparse(node)}` ({cite(node, self._culprit.node)}) is not changed later")
        return self._text(node)

    def _can_note(self) -> bool:
        store = self._store
        is_plain = isinstance(store, ast.Attribute) and isinstance(store.value, ast.Name)
        has_room = self._home.has_dict and not self._home.guards_stores
        return is_plain and has_room and self._shape is Shape.SINGLE and has_own_lines(statement_of(store))

    def _note(self, label: str, value: str, place: ast.AST) -> str:
        if not self._can_note():
            raise self._lost(place)
        assert isinstance(self._store, ast.Attribute)
        stem = self._own_name().strip("_")
        name = f"_{stem}_{label.strip('_').removeprefix(stem + '_')}"
        taken = {note.name for note in self.notes if note.store is self._store and note.value != value}
        family = self._queries.classes.family(self._home.cls)
        while name in taken or any(member.module.mentions(Mention.SET.of(name)) for member in family):
            name += "_"
        self.notes += {Note(self._store, name, value)} - {*self.notes}
        return f"$owner.{name}"

    def _own_name(self) -> str:
        return getattr(self._store, "attr", self._name)

    def _lost(self, node: ast.AST) -> Declined:
        what = f"`{ast.unparse(node)}` ({cite(node, self._culprit.node)})"
        return Declined(
            f"a worker would need {what} to make `{self._name}` again, and the object does not keep it", SEND_LESS
        )

    def _text(self, node: ast.expr, replaced: dict[ast.AST, str] | None = None) -> str:
        """On one line, with the file's quotes, and fit for a template."""

        def respelled(part: object, in_string: bool) -> object:
            if isinstance(part, list):
                return [respelled(item, in_string) for item in part]
            if not isinstance(part, ast.AST):
                return part
            if replaced and part in replaced:
                return ast.Name(replaced[part].replace("$", _MARK))
            if isinstance(part, ast.Constant) and isinstance(part.value, str) and not in_string:
                return ast.Name(self._source.string(part.value))
            if isinstance(part, ast.Constant) and type(part.value) in (int, float) and not in_string:
                return ast.Name(SourceText(module_of(part)).of(part))  # as `1e12` or `0o644`
            new = copy.copy(part)
            for field, child in ast.iter_fields(part):
                setattr(new, field, respelled(child, in_string or isinstance(part, ast.JoinedStr)))
            return new

        tree = respelled(node, False)
        assert isinstance(tree, ast.AST)
        return ast.unparse(tree).replace("$", "$$").replace(_MARK, "$")


def spelled(home: Home, name: str) -> str:
    """An attribute's name as the class's own code writes it."""
    private = name.removeprefix(f"_{home.cls.mangler}")
    return private if home.cls.mangle(private) == name else name
