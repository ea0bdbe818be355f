"""Whether a value that is made again in the worker is as good as the copy that fork would give it."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import cached_property

from spawnfix.analysis.queries import (
    AbstractObject,
    Constant,
    Culprit,
    FieldKind,
    Instance,
    Queries,
    UseKind,
    receiver_class,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.hooks import paths
from spawnfix.fixes.hooks.contents import Shape, Source, source_of
from spawnfix.fixes.shared.closures import cite
from spawnfix.fixes.shared.observers import attribute_name
from spawnfix.fixes.shared.timeline import Timeline
from spawnfix.models.schema import How, Recipe, Scalar
from spawnfix.rules import remedies
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    ancestors,
    assigned_name,
    call_of,
    constant,
    guard_of,
    is_store,
    is_within,
    module_of,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_OUT_OF_SIGHT = (UseKind.UNKNOWN, UseKind.UNMODELLED)
_READING = ("read", "readline", "readlines", "readinto", "peek", "seek", "tell", "fileno")
_MANAGING = ("__enter__", "__exit__")
_BY_NAME = {"builtins.getattr", "builtins.hasattr", "builtins.vars"}


class State:
    """For one attribute. Each check raises Declined, or adds to the assumptions."""

    def __init__(
        self, queries: Queries, culprit: Culprit, timeline: Timeline, cls: Scope, name: str, assumes: list[str]
    ) -> None:
        self._queries = queries
        self._culprit = culprit
        self._timeline = timeline
        self._cls = cls
        self._name = name
        self._assumes = assumes
        self.remedy = advice.advice_for(culprit).remedy

    def _cite(self, node: ast.AST) -> str:
        return cite(node, self._culprit.node)

    def check(self, source: Source) -> None:
        source = source.file or source
        how = source.recipe.how
        if isinstance(source.node, ast.Call):
            self._check_arguments(source.recipe, source.node)
        if how is How.NEW:
            self._check_fresh(source)
        elif how is How.OPEN:
            paths.check_stays(self._queries, self._timeline, source, self._culprit, self._assumes)
            self._check_settings(source)
            self._check_path_unread(source)
        elif how is How.CONNECT:
            self._assumes.append(
                f"a new connection serves a worker as `{self._name}` does: it needs no session, transaction or "
                "setting of the parent's"
            )
        elif how is How.PART:
            for value in self._queries.values(getattr(getattr(source.node, "func", None), "value", source.node)):
                if whole := source_of(self._queries, value, source.node):
                    self.check(whole)
        else:
            self._check_not_replaced(source)

    # What is left out.

    def check_unused(self, is_closed: bool = False) -> None:
        """No worker may read the attribute. Of a closed handle it may ask whether that exists, since it still does."""
        because = "the parent may have closed it" if is_closed else "only the process that started it can use it"
        getters = self._queries.calls_to(["operator.attrgetter"], self._cls.module)
        by_text = {name: each for each in getters for path in each.args for name in str(constant(path)).split(".")}
        if use := by_text.get(self._name) or self._queries.in_templates(self._timeline.worker_nodes).get(self._name):
            raise Declined(f"{because}, and a worker may use `{self._name}` ({self._cite(use)})", self.remedy)
        family = self._queries.classes.family(self._cls)
        finalizers = filter(None, (self._queries.classes.method(member, "__del__") for member in family))
        for node in (*self._timeline.worker_nodes, *(node for method in finalizers for node in walk(method.node))):
            if isinstance(node, ast.Attribute) and not is_store(node):
                owner, name = node.value, scope_of(node).mangle(node.attr)
            elif isinstance(node, ast.Call) and node.args and isinstance(node.func, ast.Name):
                called = _BY_NAME.intersection(self._queries.called_paths(node))
                if not called or (called == {"builtins.hasattr"} and is_closed):
                    continue
                owner, name = node.args[0], attribute_name(node) or "__dict__"
            elif isinstance(node, ast.MatchClass) and self._name in self._queries.classes.matched_by(node):
                owner, name = next(each.subject for each in ancestors(node) if isinstance(each, ast.Match)), self._name
            else:
                continue
            if name not in (self._name, "__dict__") or scope_of(node).enclosing_function.name == "__setstate__":
                continue
            if _is_set_anew(node):
                continue
            owners = self._queries.values(owner)
            is_ours = any(isinstance(value, Instance) and value.cls in family for value in owners)
            is_ours = is_ours or (name == self._name and node in self._reads_of_instances)
            if name == self._name and (is_ours or not self._queries.is_known(owner)):
                raise Declined(f"{because}, and a worker may use `{name}` ({self._cite(node)})", self.remedy)
            if is_ours and name == "__dict__":
                self._assumes.append(f"a worker does not come to `{self._name}` on {self._cite(node)}")

    @cached_property
    def _reads_of_instances(self) -> list[ast.AST]:
        """Flow follows an object through a library's containers, where inference loses it."""
        return self._queries.instances_of(self._cls).used(UseKind.ATTRIBUTE_READ)

    def is_closed(self, source: Source) -> bool:
        """Whether the parent may have closed it by the launch."""
        source = source.file or source
        if source.recipe.how not in (How.OPEN, How.PART, How.CONNECT):
            return False
        obj = self._object(source)
        calls = [read for read in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(read) in source.recipe.closes]
        blocks = [use for use in obj.used(UseKind.ENTERED) if not self._timeline.is_launched_within(statement_of(use))]
        closing = calls + (blocks if source.recipe.how is not How.CONNECT else [])
        return any(map(self._timeline.is_before_launch, closing))

    # What is made again.

    def _object(self, source: Source) -> AbstractObject:
        return self._queries.object_of(source.node)

    def _check_arguments(self, recipe: Recipe, call: ast.Call) -> None:
        advice = remedies.PRIVATE_DATABASE if recipe.how is How.CONNECT else remedies.WRITABLE
        for parameter, options in (*recipe.only_if.items(), *recipe.if_given.items(), *recipe.unless.items()):
            given = self._queries.given(call, parameter)
            known = [value.value for value in given if isinstance(value, Constant)]
            if parameter in recipe.unless:
                is_wrong = any(_is_one_of(value, options) for value in known)
            else:
                is_missing = not given and parameter in recipe.only_if
                is_wrong = is_missing or not all(_is_one_of(value, options) for value in known)
                if len(known) < len(given):
                    self._assumes.append(f"{self._cite(call)} opens it only for reading")
            if is_wrong:
                raise Declined(*advice)

    def _check_settings(self, source: Source) -> None:
        """A file that is opened again has the options of the call that opened it, and none that were set later."""
        obj, reading = self._object(source), (*source.recipe.looks, *source.recipe.closes, *_READING)
        reads = obj.used(UseKind.ATTRIBUTE_READ)
        uses = [use for use in reads if source.recipe.has_position or isinstance(parent(call_of(use) or use), ast.Expr)]
        others = [*obj.used(UseKind.ATTRIBUTE_SET), *(use for use in uses if attribute_name(use) not in reading)]
        for call in filter(None, map(call_of, reads)):  # What a method gives may be the handle's own record of a part.
            is_part = any(row.gives == "part" for row in self._queries.effects.callees(call).rows)
            shown = (change.node for change in self._queries.effects.changes_of_result(call) if change.is_shown)
            others += (node for node in shown if is_part or isinstance(node, ast.Attribute))
        for part in (read for read in reads if isinstance(read, ast.Attribute) and not call_of(read)):
            shown = (change.node for change in self._queries.effects.changes_of_result(part) if change.is_shown)
            others += (node for node in shown if is_store(node))
        if setting := next((use for use in others if self._timeline.is_before_launch(use) is not False), None):
            self._assumes.append(f"{self._cite(setting)} sets nothing on `{self._name}` that a worker needs")

    def _check_path_unread(self, source: Source) -> None:
        """The new handle tells its absolute path, where the old one told the path as it was given."""
        reads = self._object(source).used(UseKind.ATTRIBUTE_READ)
        recipe, nodes = source.recipe, self._timeline.worker_nodes
        found = [read for read in reads if attribute_name(read) == recipe.path_is and read in nodes]
        found += (node for name, node in self._queries.in_templates(nodes).items() if name == recipe.path_is)
        for node in (node for node in nodes if recipe.item_path_is and isinstance(node, ast.Attribute)):
            found += [node] if f"{last_name(node.value)}.{node.attr}" == recipe.item_path_is else []
        for read in found:
            self._assumes.append(f"it does no harm that {self._cite(read)} gets the absolute path in a worker")

    def _check_fresh(self, source: Source) -> None:
        """A new one differs only if the parent has changed the old, and a worker looks."""
        obj, recipe = self._object(source), source.recipe
        uses = [
            *obj.used(UseKind.ATTRIBUTE_READ, UseKind.ATTRIBUTE_SET, UseKind.FUNCTION),
            *(use for use in obj.used(*_OUT_OF_SIGHT) if not self._has_recipe(use)),
        ]
        # Whoever waits for a lock that was held at the launch would wait for ever under fork.
        acting = (use for use in uses if is_store(use) or attribute_name(use) not in recipe.looks)
        changes = [use for use in acting if not self._is_brief(use, source)]
        reads = [use for use in uses if not self._is_brief(use, source) or _has_arguments(use)]
        changes += (use for use in obj.used(UseKind.ENTERED) if self._may_launch_within(statement_of(use)))
        changes += (*_stackings(obj), *(self._computed_reads() if reads else ()))
        orders = {change: self._timeline.is_before_launch(change) for change in changes} if reads else {}
        wrapping = (use for use in obj.used(UseKind.ENTERED) if _calls_parameter(statement_of(use)))
        orders |= {use: orders.get(use) or None for use in wrapping}
        early = sorted((change for change in orders if orders[change] is not False), key=lambda at: not orders[at])
        if not early or not (read := next((use for use in reads if use in self._timeline.worker_nodes), None)):
            return
        if orders[early[0]]:
            reason = (
                f"the parent may change `{self._name}` before the launch ({self._cite(early[0])}), and a worker "
                f"reads it ({self._cite(read)})"
            )
            raise Declined(reason, self.remedy)
        self._assumes.append(f"{self._cite(early[0])} has not changed `{self._name}` when a worker starts")

    def _computed_reads(self) -> Iterator[ast.Call]:
        """`getattr(self, name)` may give any attribute."""
        family = self._queries.classes.family(self._cls)
        for call in self._queries.calls_to(["builtins.getattr"], self._cls.module):
            owners = self._queries.values(call.args[0]) if call.args[1:] and constant(call.args[1]) is None else ()
            if any(isinstance(value, Instance) and value.cls in family for value in owners):
                yield call

    def _has_recipe(self, call: ast.AST) -> bool:
        """As `Condition(lock)` has, which is then made again from the new lock."""
        called = self._queries.called_paths(call) if isinstance(call, ast.Call) else []
        return any(self._queries.catalog.rows(Recipe, path) for path in called)

    def _is_brief(self, use: ast.AST, source: Source) -> bool:
        """Whether it is one of an `acquire` and a `release` in one function, with no launch between them."""
        function, pair = scope_of(use).enclosing_function, source.recipe.held_between
        if attribute_name(use) not in pair:
            return False
        if function.owner and function.name in _MANAGING and self._is_held_by_blocks(function.owner, source):
            return True
        own = [other for other in self._object(source).used(UseKind.ATTRIBUTE_READ) if is_within(other, function.node)]
        starts, ends = ([other for other in own if attribute_name(other) == name] for name in pair)
        if not starts or not ends or isinstance(function.node, ast.Lambda):
            return False
        graph = graph_of(function)
        held = {point for start in starts for point in graph.after(graph.point(start), [*map(graph.point, ends)])}
        is_in_finally = all(
            any(step in getattr(parent(step), "finalbody", ()) for step in [*ancestors(end)][:-1]) for end in ends
        )
        unreleased = held - set(map(graph.point, ends))
        if any(isinstance(point, ast.Return) or point in graph.ends for point in unreleased) and not is_in_finally:
            return False  # It may still be held when the function returns.
        ways = self._timeline.ways(self._timeline.starts)
        return not any(scope_of(way).enclosing_function is function and graph.point(way) in held for way in ways)

    def _is_held_by_blocks(self, cls: Scope, source: Source) -> bool:
        """Whether the class takes it for the length of a `with` block, and no such block launches."""
        reads = self._object(source).used(UseKind.ATTRIBUTE_READ)
        for name, call in zip(_MANAGING, source.recipe.held_between, strict=True):
            method = self._queries.classes.method(cls, name)
            own = [read for read in reads if method and is_within(read, method.node)]
            if (
                not method
                or [attribute_name(read) for read in own] != [call]
                or statement_of(own[0]) not in method.body
            ):
                return False
        instances = self._queries.instances_of(cls)
        by_hand = any(attribute_name(read) in _MANAGING for read in instances.used(UseKind.ATTRIBUTE_READ))
        blocks = [*map(statement_of, instances.used(UseKind.ENTERED))]
        return not (by_hand or _stackings(instances) or any(map(self._may_launch_within, blocks)))

    def _may_launch_within(self, block: ast.stmt) -> bool:
        """A block that yields stays open while other code runs."""
        is_suspended = any(isinstance(node, ast.Yield | ast.YieldFrom) for node in walk(block))
        return is_suspended or self._timeline.is_launched_within(block)

    def check_sharing(self, source: Source, store: ast.AST, shape: Shape, has_position: bool) -> None:
        """Each object that arrives makes one of its own, though they may have shared one."""
        recipe = source.recipe
        if recipe.how is not How.NEW and not recipe.once and not has_position:
            return
        obj, given = self._object(source), getattr(parent(store), "value", None)
        keepers = {edge.node for edge in obj.holders if edge.key.kind is FieldKind.ATTRIBUTE}
        is_own = scope_of(source.node).enclosing_function is scope_of(store).enclosing_function
        is_process = any(launch.site.target.instance for launch in self._timeline.launches)
        is_global = any(variable.is_global for variable in obj.variables)
        is_repeated = shape is not Shape.SINGLE and (assigned_name(source.node) or isinstance(given, ast.BinOp))
        if len(keepers) > 1 or is_global or is_repeated or not (is_own or isinstance(given, ast.Call) or is_process):
            self._assumes.append(f"nothing else in a worker needs the very same object as `{self._name}`")
        elif recipe.once and (way := next(self._other_openings(source), None)):
            self._assumes.append(f"a worker does not have it open already, by {self._cite(way)}")

    def _other_openings(self, source: Source) -> Iterator[ast.AST]:
        for way in self._timeline.ways([source.node]):
            if scope_of(way).enclosing_function.kind == "module" and not guard_of(way):
                yield way
        site = self._culprit.crossing.site if self._culprit.crossing else None
        if site and site.row.when == "always":
            yield site.call

    def needs_position(self, source: Source) -> bool:
        """Whether a worker reads on from where the file stands. Forked processes share that position."""
        if not source.recipe.has_position:
            return False
        obj, timeline = self._object(source), self._timeline
        seeks = [use for use in obj.used(UseKind.ATTRIBUTE_READ) if attribute_name(use) == "seek"]
        uses = obj.used(UseKind.ATTRIBUTE_READ, UseKind.ITERATED, *_OUT_OF_SIGHT)
        passive = (*source.recipe.looks, *source.recipe.closes, "seek")
        onward = [use for use in uses if attribute_name(use) not in passive and not _follows_one_of(use, seeks)]
        relative = [seek for seek in seeks if (call := call_of(seek)) and not all(map(_is_absolute, call.args[1:]))]
        read = next((use for use in onward + relative if use in timeline.worker_nodes), None)
        if read and timeline.is_sent_twice(source.node):
            raise Declined(f"several workers may read on through it ({self._cite(read)})", remedies.SHARED_POSITION)
        for use in onward if read or any(use in timeline.worker_nodes for use in uses) else ():
            if timeline.precedes(timeline.starts, [use]):
                reason = f"the parent reads on through it after the launch ({self._cite(use)})"
                raise Declined(reason, remedies.SHARED_POSITION)
            is_iterated = not isinstance(use, ast.Attribute) or use in obj.used(UseKind.ITERATED)
            if read and is_iterated and not self._is_binary(source) and timeline.is_before_launch(use):
                reason = f"a text file cannot tell its position while it is iterated ({self._cite(use)})"
                raise Declined(reason, "read those lines with `readline()`; then run spawnfix again")
        return bool(read)

    def _is_binary(self, source: Source) -> bool:
        assert isinstance(source.node, ast.Call)
        modes = [value for mode in source.recipe.if_given for value in self._queries.given(source.node, mode)]
        return bool(modes) and all("b" in str(getattr(value, "value", "")) for value in modes)

    def _check_not_replaced(self, source: Source) -> None:
        for node in self._replacements(source):
            order = self._timeline.is_before_launch(node)
            if order:
                reason = f"{self._cite(node)} may have replaced it, and a worker would find the original"
                raise Declined(reason, self.remedy)
            if order is None and not self._queries.is_test(module_of(node)):
                self._assumes.append(f"{self._cite(node)} has not replaced it when a worker starts")

    def _replacements(self, source: Source) -> Iterator[ast.AST]:
        """`sys.stdout = ...` or a call that does so; for a module, `sys.modules[...] = ...`."""
        queries, related = self._queries, self._queries.imports.related(self._cls.module)
        owner, _, name = (source.path if source.recipe.how is How.LOOK_UP else "sys.modules").rpartition(".")
        mention = Mention.SET if source.recipe.how is How.LOOK_UP else Mention.READ
        for module in filter(related.__contains__, queries.mentioning(mention.of(name))):
            for node in module.attributes(name, mention):
                if owner not in queries.paths(node.value):
                    continue
                if is_store(node) or (is_store(parent(node)) and self._may_name(parent(node), source)):
                    yield node
        for call in queries.calls_to(source.recipe.replaced_by, self._cls.module):
            block = statement_of(call)
            is_made_within = any(is_within(way, block) for way in self._timeline.ways([source.node]))
            if not isinstance(parent(call), ast.withitem) or is_made_within or self._may_launch_within(block):
                yield call

    def _may_name(self, item: ast.AST, source: Source) -> bool:
        key = constant(getattr(item, "slice", None))
        named = source.node.args[:1] if isinstance(source.node, ast.Call) else []
        known = [*self._queries.paths(source.node), *map(constant, named)]
        return key is None or key in known or not all(known) or not known


def _is_one_of(value: object, options: tuple[Scalar, ...]) -> bool:
    return value in options or any(
        isinstance(value, str) and isinstance(option, str) and fnmatchcase(value, option) for option in options
    )


def _has_arguments(method: ast.AST) -> bool:
    call = call_of(method)
    return bool(call and (call.args or call.keywords))


def _follows_one_of(use: ast.AST, earlier: list[ast.AST]) -> bool:
    """On every path through its function."""
    function = scope_of(use).enclosing_function
    if isinstance(function.node, ast.Lambda):
        return False
    graph = graph_of(function)
    points = [graph.point(node) for node in earlier if scope_of(node).enclosing_function is function]
    return graph.point(use) not in graph.after(graph.entry, points)


def _is_set_anew(read: ast.AST) -> bool:
    """Whether `self.name` has been assigned on every way through its method, and so is not what was sent."""
    if not isinstance(read, ast.Attribute) or not receiver_class(read.value):
        return False
    same = (node for node in walk(scope_of(read).enclosing_function.node) if attribute_name(node) == read.attr)
    stores = (node for node in same if isinstance(node, ast.Attribute) and isinstance(parent(node), ast.Assign))
    assigned: list[ast.AST] = [node for node in stores if is_store(node) and receiver_class(node.value)]
    is_tried = any(isinstance(above, ast.Try) for node in assigned for above in ancestors(node))
    return bool(assigned) and not is_tried and _follows_one_of(read, assigned)


def _is_absolute(whence: ast.expr) -> bool:
    return constant(whence) in (0, 2) or last_name(whence) in ("SEEK_SET", "SEEK_END")


def _calls_parameter(block: ast.stmt) -> bool:
    """As a decorator's wrapper does. What it wraps may launch."""
    callees = (variable_of(node) for node in walk(block) if isinstance(node, ast.Name) and call_of(node))
    return any(isinstance(binding, ast.arg) for variable in callees for binding in variable.bindings)


def _stackings(obj: AbstractObject) -> list[ast.AST]:
    """The calls that enter it for as long as an `ExitStack` lasts."""
    takers = (parent(node) for node, _ in obj.seen)
    return [call for call in takers if attribute_name(getattr(call, "func", call)) == "enter_context"]
