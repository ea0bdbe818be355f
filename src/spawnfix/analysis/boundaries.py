"""Whether a call of a library really pickles: that depends on its workers, its start method and its other arguments."""

from __future__ import annotations

import ast
import fnmatch
from collections.abc import Iterator
from dataclasses import dataclass

from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.fork_pins import ForkPins, Pin, PinKind, runs_only_under_fork
from spawnfix.analysis.inference.calls import argument_node, initializer_calls, real_call
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import (
    CallContext,
    ClassValue,
    Constant,
    Container,
    Field,
    FieldKind,
    Instance,
    Library,
    LibraryTarget,
    Partial,
    Unknown,
    Value,
)
from spawnfix.models.schema import Boundary, Carrier, Parameter, Scalar, Serializer
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    ancestors,
    assigned_name,
    call_of,
    module_of,
    parent,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

_SETTERS = {FieldKind.ITEM: "__setitem__", FieldKind.ATTRIBUTE: "__setattr__"}
_UNKNOWN_CALLEE = LibraryTarget(Library("?"))
Place = tuple[ast.Call, CallContext | None, LibraryTarget]


@dataclass(frozen=True, eq=False)
class Site:
    call: ast.Call
    context: CallContext | None
    row: Boundary
    target: LibraryTarget
    has_workers: bool
    pins: tuple[Pin, ...]
    """What forces it to fork."""
    forked: bool
    """Whether it counts as forking. A pinned one does not if the user has asked to look behind the pins."""

    @property
    def is_guess(self) -> bool:
        """Whether only a keyword such as `num_workers` suggests that it has workers."""
        return self.target is _UNKNOWN_CALLEE

    @property
    def pickles(self) -> bool:
        """Whether it refuses a lambda."""
        is_plain = self.row.serializer is not Serializer.CLOUDPICKLE
        return is_plain and self.has_workers and (self.row.when == "always" or not self.forked)

    @property
    def has_optional_workers(self) -> bool:
        """Whether the project decides here, by a number of workers, if what it sends has to be picklable."""
        return bool(self.row.workers) and self.row.serializer is Serializer.PICKLE and not self.is_guess

    @property
    def spawns(self) -> bool:
        """Whether the other side may be a fresh interpreter, which has inherited nothing."""
        return self.has_workers and self.row.to == "process" and not self.forked

    def argument(self, parameter: Parameter) -> ast.expr | None:
        return argument_node(self.call, parameter, self.target.shift)


class Sites:
    def __init__(self, inference: Inference) -> None:
        self._inference = inference
        self._answers = Answers(inference.ledger, self._find)
        self.fork_pins = ForkPins(inference)
        self._packages = inference.program.packages
        self._guesses = {
            name: Boundary((), pickles=(Parameter("*"),), workers=Parameter(name))
            for name in inference.program.conventions.worker_keywords.patterns
        }
        catalog, rows = inference.catalog, list(inference.catalog.all(Boundary))
        self._settable = {part.name for row in rows if row.starts == "iteration" for part in row.pickles}
        sending = [row for row in rows if any(part.name in ("self", "type") for part in row.pickles)]
        passing = [row for row in catalog.all(Carrier) if Parameter("self") in (*row.keeps, row.returns)]
        self.receiver_takers = catalog.last_names([*sending, *passing])
        """The names of the libraries' methods that pickle, keep or return their receiver."""
        names = catalog.last_names(row for row in rows if row.to == "process")
        telling = [name for name in names if name not in inference.program.conventions.common_methods]
        self._launch_words = {mention.of(name): name for name in telling for mention in (Mention.NAME, Mention.READ)}

    def may_launch(self, module: Module) -> bool:
        """Whether it names anything that starts processes or sends to them."""
        return bool(module.mentioned(self._launch_words))

    def launching_calls(self, module: Module) -> list[ast.Call]:
        """The calls that plainly name something that starts workers."""
        names = sorted({self._launch_words[word] for word in module.mentioned(self._launch_words)})
        calls = filter(None, (call_of(use) for name in names for use in module.uses_of(name)))
        return [
            call for call in calls if any(site.row.starts != "never" and site.has_workers for site in self.of(call))
        ]

    def of(self, call: ast.Call, context: CallContext | None = None) -> list[Site]:
        targets = (
            callee for callee in self._inference.calls.callees(call, context) if isinstance(callee, LibraryTarget)
        )
        return [site for target in targets for site in self.at(call, context, target)]

    def receiving(self, owner: Value, key: Field) -> list[Site]:
        """The boundaries that pickle what is stored into an object, as with `loader.collate_fn = f` or a shelf."""
        if key.kind in _SETTERS and isinstance(owner, Library) and owner.node:
            setter = LibraryTarget(Library(f"{owner.path}.{_SETTERS[key.kind]}", start=owner.start))
            if sites := self.at(owner.node, owner.context, setter):
                return sites
        if (
            key.kind != FieldKind.ATTRIBUTE
            or key.name not in self._settable
            or not isinstance(owner, (Library, Instance))
        ):
            return []
        sites = self.of(owner.node, owner.context) if owner.node else []
        if isinstance(owner, Instance) and not sites:
            sites = self._in_initializers(owner.cls)
        return [site for site in sites if site.row.workers and key.name in (part.name for part in site.row.pickles)]

    def sending_instances(self, cls: Scope) -> list[Site]:
        """The calls of a library base's `__init__` that arrange for the instance itself to be sent."""
        catalog, bases = self._inference.catalog, self._inference.classes.library_bases(cls)
        rows = [row for base in bases for row in catalog.rows(Boundary, base) if Parameter("self") in row.pickles]
        return [site for site in self._in_initializers(cls) if site.row in rows] if rows else []

    def _in_initializers(self, cls: Scope) -> list[Site]:
        sites: list[Site] = []
        for member in self._inference.classes.lineage(cls):
            method = self._inference.classes.method(member, "__init__")
            calls = initializer_calls(method) if method and method.owner is member else []
            sites += (site for call in calls for site in self.of(call))
        return sites

    def at(self, call: ast.Call, context: CallContext | None, target: LibraryTarget) -> list[Site]:
        return self._answers((call, context, target)) if self._rows(target.callee.path) else []

    def _rows(self, path: str) -> list[Boundary]:
        rows = self._inference.catalog.rows(Boundary, path)
        return rows if rows or not self._packages else self._packages.boundaries(path)

    def guessed(self, call: ast.Call, context: CallContext | None) -> Site | None:
        """For a call that is out of sight, and is given a number of workers."""
        for keyword in call.keywords:
            if keyword.arg in self._guesses and not any(
                map(self._is_known, self._inference.calls.paths(call, context))
            ):
                with self._inference.ledger.collecting():
                    return self._site((call, context, _UNKNOWN_CALLEE), self._guesses[keyword.arg])
        return None

    def _is_known(self, path: str) -> bool:
        is_serial = self._packages is not None and self._packages.launches(path.partition(".")[0]) is False
        return is_serial or bool(self._rows(path))

    def _find(self, place: Place) -> list[Site]:
        rows = [row for row in self._rows(place[2].callee.path) if self._is_on(place, row)]
        # These gaps hide nothing: with an unknown number of workers or start method, the call counts as spawning.
        with self._inference.ledger.collecting():
            return [self._site(place, row) for row in rows]

    def _is_on(self, place: Place, row: Boundary) -> bool:
        blocks = self._blocks_around(place, row.within) if row.within else [place]
        return (
            any(all(self._tests(block, row.only_if)) for block in blocks)
            and not any(self._tests(place, row.except_if))
            and not any(_is_present(place, name) for name in row.unless)
            and (not row.given or any(_is_present(place, name) for name in row.given))
            and (not row.sent_by or bool(self._senders(place[0], row.sent_by)))
        )

    def _tests(self, place: Place, tests: dict[Parameter, tuple[Scalar, ...]]) -> Iterator[bool]:
        return (self._is_one_of(self._given(place, name), wanted) for name, wanted in tests.items())

    def _blocks_around(self, place: Place, paths: tuple[str, ...]) -> Iterator[Place]:
        """The calls of these paths whose `with` blocks hold this call."""
        call, context, _ = place
        items = (item for above in ancestors(call) if isinstance(above, ast.With) for item in above.items)
        for manager in (item.context_expr for item in items if isinstance(item.context_expr, ast.Call)):
            for callee in self._inference.calls.callees(manager, context):
                if isinstance(callee, LibraryTarget) and callee.callee.path in paths:
                    yield manager, context, callee

    def _site(self, place: Place, row: Boundary) -> Site:
        call, context, target = place
        has_workers = self._has_workers(place, row)
        if row.default_context and runs_only_under_fork(call):
            return Site(call, context, row, target, has_workers, (), forked=True)
        pins = self._pins(place, row)
        forked = bool(pins) and not self._inference.program.workspace.settings.unpin_fork
        return Site(call, context, row, target, has_workers, pins, forked)

    def _senders(self, call: ast.Call, method: str) -> list[tuple[Pin, ...]]:
        """The pins of each place that may call the method, or `with`, on the class that this call is made on."""
        owner, found = last_name(getattr(call.func, "value", call.func)), list[tuple[Pin, ...]]()
        related = self._inference.imports.related(module_of(call))
        for module in filter(related.__contains__, self._inference.program.mentioning(Mention.NAME.of(owner))):
            for sender in filter(None, map(call_of, module.attributes(method, Mention.READ))):
                if not any(isinstance(callee, LibraryTarget) for callee in self._inference.calls.callees(sender)):
                    found.append(self.fork_pins.over(module))
                elif self._has_class_of(sender, call):
                    found += (site.pins for site in self.of(sender) if Parameter("type") in site.row.pickles)
            if module.mentions(Mention.ENTERED.of(owner)):
                found += (site.pins for use in module.uses_of(owner) for site in self.entering(call_of(use)))
        return found

    def _has_class_of(self, call: ast.Call, class_call: ast.Call) -> bool:
        """Whether the receiver of one call may be an instance of the receiver of the other."""
        receivers, classes = (self._inference.values(getattr(one.func, "value", one)) for one in (call, class_call))
        own = {cls.scope for cls in classes if isinstance(cls, ClassValue)}
        lineages = (self._inference.classes.lineage(value.cls) for value in receivers if isinstance(value, Instance))
        return not own or any(own.intersection(lineage) for lineage in lineages)

    def entering(self, maker: ast.Call | None) -> list[Site]:
        """The boundaries of `with maker(...):`."""
        if not maker or not isinstance(parent(maker), ast.withitem):
            return []
        methods = self._inference.attributes.of(self._inference.values(maker), "__enter__", maker)
        targets = (LibraryTarget(Library(value.path, maker)) for value in methods if isinstance(value, Library))
        return [site for target in targets for site in self.at(maker, None, target)]

    def _given(self, place: Place, parameter: Parameter) -> list[Value]:
        """An argument of the call, else of a partial around the callee, else of the call that made its receiver."""
        call, context, target = place
        arguments = self._inference.arguments
        found = arguments.of(call, parameter, context, target.shift)
        if not found:
            for value in self._inference.values(call.func, context):
                if isinstance(value, Partial):
                    found += arguments.of(value.node, parameter, value.context, -1)
        if not found and target.callee.node:
            found = arguments.of(target.callee.node, parameter, target.callee.context)
        return found

    def _given_later(self, call: ast.Call, parameter: Parameter, context: CallContext | None) -> list[Value]:
        """What the callers of a partial add, where `call` is the call that it stands for."""
        maker = real_call(call)
        if not maker or "functools.partial" not in self._inference.calls.paths(maker):
            return []
        name = assigned_name(maker)
        uses = [call_of(load) for load in self._inference.references.loads(variable_of(name))] if name else [None]
        keyword = Parameter(parameter.name)
        return [
            value
            for use in uses
            for value in (self._inference.arguments.of(use, keyword, context) if use else [Unknown(call, context)])
        ]

    @staticmethod
    def _is_one_of(given: list[Value], wanted: tuple[Scalar, ...]) -> bool:
        plain = [value.value for value in given if isinstance(value, Constant)]
        plain += [value.path for value in given if isinstance(value, Library)]
        patterns = [option for option in wanted if isinstance(option, str)]
        return any(
            any(fnmatch.fnmatchcase(value, pattern) for pattern in patterns)
            if isinstance(value, str)
            else value in wanted
            for value in plain
        )

    def _has_workers(self, place: Place, row: Boundary) -> bool:
        if not row.workers:
            return True
        if row.settings:
            owners = self._settings(place, row.settings)
            given = [value for owner in owners for value in self._setting(owner, row.workers, row)]
        else:
            given = self._given(place, row.workers) or self._given_later(place[0], row.workers, place[1])
        default = Constant(row.default_workers)
        given = [default if value == Constant(None) else value for value in given] or [default]
        return not all(self._is_serial(value, row) for value in given)

    def _is_serial(self, workers: Value, row: Boundary) -> bool:
        """Some libraries take a `map` function in place of a number."""
        if isinstance(workers, Library) and workers.path.endswith(".map"):
            return not any(row.pickles for row in self._inference.catalog.rows(Boundary, workers.path))
        return isinstance(workers, Constant) and workers.value in row.serial

    def _settings(self, place: Place, parameter: Parameter) -> list[Value]:
        return [place[2].callee] if parameter.name == "self" else self._given(place, parameter)

    def _setting(self, owner: Value, parameter: Parameter, row: Boundary) -> list[Value]:
        if isinstance(owner, Library) and owner.node:
            maker = owner.path.rpartition("()")[0] if row.settings == Parameter("self") else owner.path
            if maker.rpartition(".")[2][:1].isupper():
                return self._inference.arguments.of(owner.node, parameter, owner.context)
        if isinstance(owner, Container):
            return list(self._inference.items.of([owner], parameter.name))
        return [] if isinstance(owner, Constant) or row.trusts_unknown_settings else [owner]

    def _pins(self, place: Place, row: Boundary) -> tuple[Pin, ...]:
        """What makes the call fork, if it does so on every platform."""
        call, _, target = place
        callee = target.callee
        if row.sent_by:
            senders = self._senders(call, row.sent_by)
            return tuple(dict.fromkeys(pin for pins in senders for pin in pins)) if all(senders) else ()
        chosen = [
            (node, value)
            for node, values in self._contexts(place, row)
            for value in values
            if not (isinstance(value, Unknown) and isinstance(value.node, ast.keyword))
        ]
        if any(value != Constant(None) for _, value in chosen):
            pins = [_pin_of(value, node) for node, value in chosen]
        elif callee.start:
            pins = [_pin_of(callee, call)]
        else:
            return self.fork_pins.over(module_of(call)) if row.default_context else ()
        return tuple(dict.fromkeys(filter(None, pins))) if all(pins) else ()

    def _contexts(self, place: Place, row: Boundary) -> Iterator[tuple[ast.expr, list[Value]]]:
        """Each argument that gives the call a start method or a context, with its values."""
        call, _, target = place
        option = row.context
        if option and row.settings:
            for owner in self._settings(place, row.settings):
                if isinstance(owner, Library) and owner.node:
                    yield argument_node(owner.node, option) or owner.node, self._setting(owner, option, row)
        elif option:
            yield argument_node(call, option, target.shift) or call, self._given(place, option)
        else:
            rows = self._inference.catalog.rows(Boundary, target.callee.path.rpartition("()")[0])
            if option := next((other.context for other in rows if other.context), None):
                for maker, context in self._makers(place):
                    yield argument_node(maker, option) or maker, self._inference.arguments.of(maker, option, context)

    def _makers(self, place: Place) -> Iterator[tuple[ast.Call, CallContext | None]]:
        """The calls of the library's class, or of a subclass with the same `__init__`, that made the receiver."""
        call, context, target = place
        if target.callee.node:
            yield target.callee.node, target.callee.context
        elif isinstance(call.func, ast.Attribute):
            method = self._inference.classes.method
            for owner in self._inference.values(call.func.value, context):
                if isinstance(owner, Instance) and owner.node and not method(owner.cls, "__init__"):
                    yield owner.node, owner.context


def _is_present(place: Place, parameter: Parameter) -> bool:
    """In the call itself, or by keyword in the call that made its receiver."""
    call, _, target = place
    maker = target.callee.node
    nodes = (argument_node(call, parameter, target.shift), maker and argument_node(maker, Parameter(parameter.name)))
    return any(node and not (isinstance(node, ast.Constant) and node.value is None) for node in nodes)


def _pin_of(context: Value, argument: ast.expr) -> Pin | None:
    if isinstance(context, Library) and context.start and context.start.is_fork:
        return Pin(PinKind.CONTEXT, context.start.chosen_by)
    return Pin(PinKind.ARGUMENT, argument) if context == Constant("fork") else None
