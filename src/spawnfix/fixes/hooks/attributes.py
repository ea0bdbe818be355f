"""Plans what the hooks do with each attribute."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import dataclass, field

from spawnfix.analysis.queries import Culprit, Fate, Instance, Queries, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.hooks import contents, positions, state, unused
from spawnfix.fixes.hooks.contents import MODULE, Contents, Shape, Source
from spawnfix.fixes.hooks.home import GET, SET, Home
from spawnfix.fixes.hooks.remakes import Note, Remake, Remaker
from spawnfix.fixes.hooks.subject import Subject
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import How, Recipe
from spawnfix.rules.remedies import SEND_LESS
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import constant, is_store, parent, scope_of, start_of, value_of, variable_of, walk


@dataclass
class Attribute:
    name: str
    """As the object's `__dict__` has it."""
    remake: Remake
    shape: Shape = Shape.SINGLE
    may_be_absent: bool = False
    may_be_none: bool = False
    by_name: list[str] = field(default_factory=list)
    """For one that may hold anything: the streams and modules that are sent by their names."""
    notes: list[Note] = field(default_factory=list)


def _may_be_given(source: Source, store: ast.AST) -> bool:
    """As in `self.out = out or sys.stdout`, where a caller that is out of sight may give another stream."""
    names = (node for node in walk(value_of(parent(store)) or store) if isinstance(node, ast.Name))
    given = (binding for name in names if not receiver_class(name) for binding in variable_of(name).bindings)
    return source.recipe.how is How.LOOK_UP and any(isinstance(binding, ast.arg) for binding in given)


class Attributes:
    def __init__(self, queries: Queries, culprit: Culprit, home: Home, timeline: Timeline) -> None:
        self._queries = queries
        self._culprit = culprit
        self._home = home
        self._timeline = timeline
        self._begun: set[str] = set()
        self.planned: dict[str, Attribute] = {}
        self.assumes: list[str] = []

    def add(self, name: str, recipe: Recipe) -> None:
        if name in self._begun:
            return
        self._begun.add(name)
        subject = Subject(self._queries, self._culprit, self._timeline, self._home.cls, name, self.assumes)
        if recipe.how is How.OMIT:
            unused.check_unused(subject)
            self._check_stand_ins(name)
            attribute = Attribute(name, Remake())
        else:
            attribute = self._remade(name, subject)
        self._check_hooks(attribute)
        self.planned[name] = attribute

    def _check_stand_ins(self, name: str) -> None:
        """A deep copy uses the hooks too, and has so far kept whatever could be pickled."""
        queries, cls = self._queries, self._home.cls
        values = (value for store in queries.stores(cls, name) for value in queries.assigned(store))
        if any(isinstance(value, Instance) and not queries.classes.library_bases(value.cls) for value in values):
            for call in queries.calls_to(["copy.deepcopy", "pickle.dump", "pickle.dumps"], cls.module)[:1]:
                self.assumes.append(f"the copy on {cite(call, self._culprit.node)} does not need `{name}`")

    def _remade(self, name: str, subject: Subject) -> Attribute:
        held = contents.of(self._queries, self._timeline, self._home.cls, name)
        attribute = Attribute(name, Remake(), Shape.SINGLE, held.may_be_absent, held.may_be_none)
        sources = [source for source, _ in held.sources]
        is_mixed = held.others or len({source.recipe.how is How.IMPORT or source.path for source in sources}) > 1
        is_mixed = is_mixed or any(_may_be_given(source, store) for source, store in held.sources)
        if is_mixed and held.shapes == {Shape.SINGLE} and not held.has_hopeless and self._have_names(sources):
            for source in sources:
                state.check(subject, source)
            attribute.by_name = list(dict.fromkeys(source.path for source in sources))
            attribute.remake = Remake(is_same_object=True, is_told_apart=False)
            return attribute
        self._check_alike(name, held)
        for call in (call for _, store in held.sources for call in self._unnamed_stores(store)):
            self.assumes.append(f"{cite(call, self._culprit.node)} does not replace `{name}`")
        (attribute.shape,) = held.shapes
        if any(unused.is_closed(subject, source) for source in sources):
            unused.check_unused(subject, is_closed=True)
            return attribute
        remaker = Remaker(self._queries, self._culprit, self._home, name, attribute.shape, self.assumes)
        remakes = {}
        for source, store in held.sources:
            state.check(subject, source)
            has_position = positions.needs_position(subject, source)
            state.check_sharing(subject, source, store, attribute.shape, has_position)
            remakes[remaker.of(source, store, has_position)] = store
        if len(remakes) > 1:
            places = " and ".join(cite(store, self._culprit.node) for store in list(remakes.values())[:2])
            raise Declined(f"`{name}` is made in different ways ({places})", subject.remedy)
        (attribute.remake,), attribute.notes = remakes, remaker.notes
        for other in remaker.reads:
            self._add_first(other, name)
        return attribute

    def _unnamed_stores(self, store: ast.AST) -> Iterator[ast.Call]:
        """The later calls of its method that set attributes by computed names."""
        later = (
            node
            for node in walk(scope_of(store).node)
            if isinstance(node, ast.Call) and start_of(node) > start_of(store)
        )
        for call in later:
            is_setattr = self._queries.called_paths(call) == ["builtins.setattr"] and call.args[2:]
            table = getattr(call.func, "value", None) if last_name(call.func) == "update" else None
            if (is_setattr and constant(call.args[1]) is None) or getattr(table, "attr", "") == "__dict__":
                yield call

    def _have_names(self, sources: list[Source]) -> bool:
        """Whether the hooks can name all that the attribute holds and that cannot be pickled."""
        statements = (node for node in self._home.cls.module.outer.statements if isinstance(node, ast.Import))
        imported = {alias.name for node in statements for alias in node.names if "." not in alias.name}
        modules = (each for each in sources if each.recipe.how is not How.LOOK_UP)
        named = (each.recipe is MODULE and each.path.partition(".")[0] in imported for each in modules)
        return bool(sources) and all(named)

    def _check_alike(self, name: str, held: Contents) -> None:
        if held.others or len(held.shapes) != 1 or not held.sources:
            place = f" ({cite(held.others[0], self._culprit.node)})" if held.others else ""
            raise Declined(
                f"`{name}` may also hold something else{place}, which a worker could not make again", SEND_LESS
            )

    def _add_first(self, name: str, reader: str) -> None:
        """An attribute from which another is made again has to be there by then."""
        held = contents.of(self._queries, self._timeline, self._home.cls, name)
        if held.sources and self._queries.pickled(self._home.cls, name).fate is Fate.KEPT:
            self.add(name, held.sources[0][0].recipe)
        is_lost = name in self.planned and not self.planned[name].remake.made
        is_restored = any(scope_of(store).name == SET for store in self._queries.stores(self._home.cls, name))
        if is_lost or not (is_restored or self._queries.pickled(self._home.cls, name).fate is Fate.KEPT):
            raise Declined(f"`{reader}` is made from `{name}`, which a worker would not have", SEND_LESS)

    def _check_hooks(self, attribute: Attribute) -> None:
        """Hooks that are there must pass the attribute on in a dict, and otherwise leave it alone."""
        cls, name, classes = self._home.cls, attribute.name, self._queries.classes
        if not self._queries.pickled(cls, name).is_dict and not self._home.own(GET):
            raise Declined(f"the `{GET}` that `{cls.name}` inherits does not return a dict of attributes", SEND_LESS)
        setters = [classes.method(member, SET) for member in classes.family(cls)]
        getters = [classes.method(member, GET) for member in classes.descendants(cls)]
        for hook in filter(None, [*setters, *(hook for hook in getters if hook is not classes.method(cls, GET))]):
            for node in walk(hook.node):
                is_set = isinstance(node, ast.Attribute) and is_store(node) and hook.mangle(node.attr) == name
                if is_set or constant(node) == name:
                    reason = f"`{hook.name}` deals with `{name}` already ({cite(node, self._culprit.node)})"
                    raise Declined(reason, f"make `{GET}` and `{SET}` agree on `{name}`, or take it out of both")
