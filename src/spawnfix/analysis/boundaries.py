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
    Constant,
    Field,
    FieldKind,
    Instance,
    Library,
    LibraryTarget,
    Partial,
    Unknown,
    Value,
)
from spawnfix.models.schema import Boundary, Carrier, Parameter, Scalar
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    assigned_name,
    call_of,
    module_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope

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
    def pickles(self) -> bool:
        return self.has_workers and (self.row.when == "always" or not self.forked)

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
        if key.kind == FieldKind.ITEM and isinstance(owner, Library) and owner.node:
            return self.at(owner.node, owner.context, LibraryTarget(Library(owner.path + ".__setitem__")))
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
        is_boundary = self._inference.catalog.rows(Boundary, target.callee.path)
        return self._answers((call, context, target)) if is_boundary else []

    def _find(self, place: Place) -> list[Site]:
        call, _, target = place
        rows = [
            row
            for row in self._inference.catalog.rows(Boundary, target.callee.path)
            if all(self._is_one_of(self._given(place, name), wanted) for name, wanted in row.only_if.items())
            and not any(argument_node(call, name, target.shift) for name in row.unless)
            and (not row.sent_by or self._is_used_with(call, row.sent_by))
        ]
        # These gaps hide nothing: with an unknown number of workers or start method, the call counts as spawning.
        with self._inference.ledger.collecting():
            return [self._site(place, row) for row in rows]

    def _site(self, place: Place, row: Boundary) -> Site:
        call, context, target = place
        has_workers = self._has_workers(place, row)
        if row.default_context and runs_only_under_fork(call):
            return Site(call, context, row, target, has_workers, (), forked=True)
        pins = self._pins(place, row)
        forked = bool(pins) and not self._inference.program.workspace.settings.unpin_fork
        return Site(call, context, row, target, has_workers, pins, forked)

    def _is_used_with(self, call: ast.Call, method: str) -> bool:
        """Whether the method may be called on the class that this call is made on."""
        owner = last_name(getattr(call.func, "value", call.func))
        related = self._inference.imports.related(module_of(call))
        return any(
            module in related and module.mentions(Mention.READ.of(method))
            for module in self._inference.program.mentioning(Mention.NAME.of(owner))
        )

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
            given = [value for owner in self._given(place, row.settings) for value in self._setting(owner, row.workers)]
        else:
            given = self._given(place, row.workers) or self._given_later(place[0], row.workers, place[1])
        given = given or [Constant(row.default_workers)]
        return not all(self._is_serial(value, row) for value in given)

    def _is_serial(self, workers: Value, row: Boundary) -> bool:
        """Some libraries take a `map` function in place of a number."""
        if isinstance(workers, Library) and workers.path.endswith(".map"):
            return not any(row.pickles for row in self._inference.catalog.rows(Boundary, workers.path))
        return isinstance(workers, Constant) and workers.value in row.serial

    def _setting(self, owner: Value, parameter: Parameter) -> list[Value]:
        if isinstance(owner, Library) and owner.node and owner.path.rpartition(".")[2][0].isupper():
            return self._inference.arguments.of(owner.node, parameter, owner.context)
        return [] if isinstance(owner, Constant) else [owner]

    def _pins(self, place: Place, row: Boundary) -> tuple[Pin, ...]:
        """What makes the call fork, if it does so on every platform."""
        call, _, target = place
        callee = target.callee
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
        maker, option = target.callee.node, row.context
        if option and row.settings:
            for owner in self._given(place, row.settings):
                if isinstance(owner, Library) and owner.node:
                    yield argument_node(owner.node, option) or owner.node, self._setting(owner, option)
        elif option:
            yield argument_node(call, option, target.shift) or call, self._given(place, option)
        elif maker:
            makers = self._inference.catalog.rows(Boundary, target.callee.path.rpartition("()")[0])
            if option := next((other.context for other in makers if other.context), None):
                values = self._inference.arguments.of(maker, option, target.callee.context)
                yield argument_node(maker, option) or maker, values


def _pin_of(context: Value, argument: ast.expr) -> Pin | None:
    if isinstance(context, Library) and context.start and context.start.is_fork:
        return Pin(PinKind.CONTEXT, context.start.chosen_by)
    return Pin(PinKind.ARGUMENT, argument) if context == Constant("fork") else None
