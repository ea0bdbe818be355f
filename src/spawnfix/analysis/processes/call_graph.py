"""Which code runs before what, and which code runs in a worker: a call graph, built only where it is asked about."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from spawnfix.analysis import limits
from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.evidence import Answers
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, UseKind, View
from spawnfix.analysis.inference.calls import ImpliedCall, argument_node, only_binds, real_call
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.values import (
    ClassValue,
    Container,
    FunctionValue,
    Instance,
    Library,
    Partial,
    Super,
    Target,
    Unknown,
    Value,
)
from spawnfix.analysis.processes.callbacks import Callbacks
from spawnfix.analysis.processes.dispatches import Dispatches
from spawnfix.analysis.processes.picks import picked_by
from spawnfix.analysis.processes.takers import Takers
from spawnfix.models.schema import Parameter
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Function,
    assigned_name,
    call_of,
    guard_of,
    is_store,
    parent,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_RUN_BY_USE = {
    **dict.fromkeys(("__iter__", "__next__"), UseKind.ITERATED),
    **dict.fromkeys(("__enter__", "__exit__", "__aenter__", "__aexit__"), UseKind.ENTERED),
}


class CallGraph:
    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self._inference = flow.inference
        self._ledger = flow.inference.ledger
        self._callbacks = Callbacks(flow)
        self.dispatches = Dispatches(flow, self._callbacks)
        self.takers = Takers(flow, self._callbacks)
        self._entries = Answers[Scope, list[ast.AST]](self._ledger, lambda function: [*self._find_entries(function)])
        self._callees = Answers(self._ledger, self._find_callees)
        self._nodes: dict[Scope, list[ast.AST]] = {}
        self.callers_of = Answers(self._ledger, partial(self._find_callers, self._entries))
        """A node and every call that can lead to it, each with the next one on the way."""
        self.own_callers_of = Answers(self._ledger, partial(self._find_callers, self._own_entries))
        """The same, without the calls by which a helper is given other functions to run."""

    def callers_in_parent(self, node: ast.AST) -> list[ast.AST]:
        """As `callers_of`, and on past a main guard within a function, which stops only a worker."""
        found = list(self.callers_of(node))
        for way in found:
            is_inner = scope_of(way).enclosing_function.kind == "function" and _is_guarded_in_its_function(way)
            if is_inner and (guard := guard_of(way)):
                found += [call for call in self.callers_of(guard) if call is not guard and call not in found]
        return found

    def nodes(self, function: Scope) -> list[ast.AST]:
        """The nodes that a call of this function may evaluate, those of inner functions included."""
        if function not in self._nodes:
            body = function.body or function.returns
            self._nodes[function] = [inner for part in body for inner in walk(part) if hasattr(inner, "_parent")]
        return self._nodes[function]

    def _find_callers(
        self, entries: Callable[[Scope], Iterable[ast.AST]], node: ast.AST
    ) -> dict[ast.AST, ast.AST | None]:
        found: dict[ast.AST, ast.AST | None] = {node: None}
        pending, seen = [node], set[Scope]()
        for inner in pending:
            function = scope_of(inner).enclosing_function
            if function.kind == "function" and function not in seen and not _is_guarded_in_its_function(inner):
                seen.add(function)
                if self._ledger.exceeds(limits.FUNCTIONS, len(seen), node):
                    break
                calls = dict.fromkeys((call for call in entries(function) if call not in found), inner)
                found.update(calls)
                pending += calls
        return found

    def _find_entries(self, function: Scope) -> Iterator[ast.AST]:
        references = self._inference.references
        # Within a function, a `partial` counts as called where it is made, in case it is then lost from sight.
        calls = [context.call for context in references.contexts(function) if context.call]
        calls = [call for call in calls if not only_binds(call) or scope_of(call).kind != "module" or guard_of(call)]
        for call in (*calls, *self._callbacks.calls(function)):
            yield from self._uses_if_lazy(function, call) or [call]
        yield from self.dispatches.of(function)
        yield from () if calls else self.dispatches.guessed(function)
        if function.owner and function.name == "__init_subclass__":
            yield from (cls.node for cls in self._inference.classes.descendants(function.owner))
        elif function.is_property:
            yield from (read for read in references.mentions(function) if isinstance(read, ast.Attribute))
        elif function.owner and function.name in ("__new__", "__post_init__"):
            yield from (call for call, _ in self._flow.follow(Origin(function.owner.node, View.NAMED)).calls)
        elif function.owner and function.name in _RUN_BY_USE:
            yield from self._flow.any_instance(function.owner).used(_RUN_BY_USE[function.name])
        elif function.owner and function.name == "__getitem__":
            yield from self._item_reads(function.owner)
        elif function.owner and function.name in ("__call__", "forward"):
            yield from (call for call, _ in self._flow.any_instance(function.owner).calls)

    def _item_reads(self, cls: Scope) -> Iterator[ast.AST]:
        """By a subscript, by a template such as `"{0[name]}"`, or by a loop if the class has no `__iter__`."""
        instances = self._flow.any_instance(cls)
        for node, _ in instances.seen:
            if isinstance(above := parent(node), ast.Subscript) and above.value is node and not is_store(above):
                yield above
        calls = (use for use in instances.used(UseKind.UNKNOWN, UseKind.UNMODELLED) if isinstance(use, ast.Call))
        yield from (call for call in calls if last_name(call.func) in ("format", "format_map"))
        yield from () if self._inference.classes.member(cls, "__iter__") else instances.used(UseKind.ITERATED)

    def _uses_if_lazy(self, function: Scope, call: ast.AST) -> Sequence[ast.AST]:
        """A thread, a generator or a coroutine that is made on import runs where it is used."""
        is_lazy = call.row.lazy if isinstance(call, ImpliedCall) else _runs_later(function)
        is_on_import = scope_of(call).kind == "module" and not guard_of(call)
        name = assigned_name(real_call(call) or call) if is_lazy and is_on_import else None
        return self._inference.references.loads(variable_of(name)) if name else []

    def _own_entries(self, function: Scope) -> Iterator[ast.AST]:
        bringing = self._callbacks.bringing(function)
        return (call for entry in self._entries(function) for call in bringing.get(entry, [entry]))

    def is_run_directly(self, process: ast.Call | None) -> bool:
        """Whether the program calls `run()` on a process, and so runs its target in the parent."""
        reads = self._flow.follow_far(Origin(process)).used(UseKind.ATTRIBUTE_READ) if process else []
        return any(last_name(read) == "run" for read in reads)

    def is_called(self, function: Scope) -> bool:
        """Whether some call in sight leads to it."""
        return any(self._entries(function))

    def called_in(self, nodes: Iterable[ast.AST]) -> Iterator[Scope]:
        """The project's functions that these nodes call, or hand to others who will."""
        inference = self._inference
        for node in nodes:
            if isinstance(node, ast.Call):
                yield from (callee.function for callee in inference.calls.callees(node) if isinstance(callee, Target))
            elif isinstance(node, (ast.Name, ast.Attribute)) and not is_store(node) and not call_of(node):
                yield from self._named(node)

    def _named(self, node: ast.Name | ast.Attribute) -> Iterator[Scope]:
        inference = self._inference
        if isinstance(node, ast.Name):
            if all(isinstance(item, Function | ast.alias) for item in variable_of(node).bindings):
                yield from inference.references.functions(node)
        elif cls := receiver_class(node.value):
            yield from filter(None, [inference.classes.method(cls, node.attr)])

    def closure(self, entries: Iterable[Scope]) -> dict[Scope, Scope | None]:
        """These functions and all that they call, each with its caller."""
        found: dict[Scope, Scope | None] = dict.fromkeys(entries)
        pending = list(found)
        for count, function in enumerate(pending, 1):
            if self._ledger.exceeds(limits.FUNCTIONS, count, pending[0].node):
                break
            callees = [callee for callee in self._callees(function) if callee not in found]
            found.update(dict.fromkeys(callees, function))
            pending += callees
        return found

    def _find_callees(self, function: Scope) -> list[Scope]:
        return list(dict.fromkeys(self.called_in(self.nodes(function))))

    def worker_entries(self, site: Site) -> list[Scope]:
        """The functions that the workers of this boundary call."""
        found: list[Scope] = []
        seen, given = set[Value](), list[Scope]()
        for parameter in site.row.runs:
            for value in self._inference.arguments.of(site.call, parameter, site.context, site.target.shift):
                found += self._entries_of(value, seen)
                given += [value.scope] if isinstance(value, ClassValue) else []
            found += self._behind_inherited_method(argument_node(site.call, parameter), site, seen)
        if site.row.sent_by:
            found += self._served(found, given)
        if site.row.pickles[:1] == (Parameter("self"),) and isinstance(site.call.func, ast.Attribute):
            subject = site.call.args[0] if site.target.shift < 0 else site.call.func.value
            for owner in self._inference.values(subject, site.context):
                if isinstance(value := owner.receiver if isinstance(owner, Super) else owner, Instance):
                    found += filter(None, [self._inference.classes.method(value.cls, "run")])
        return list(dict.fromkeys(found))

    def _served(self, makers: list[Scope], given: list[Scope]) -> list[Scope]:
        """The methods of what these make. It stays in the manager's process, where any proxy may call them."""
        made = (value for maker in makers for node in maker.returns for value in self._inference.values(node))
        classes = [*given, *(value.cls for value in made if isinstance(value, Instance))]
        return [
            method for cls in classes for member in self._inference.classes.lineage(cls) for method in member.methods
        ]

    def run_with(self, values: Iterable[Value]) -> list[Scope]:
        """The functions that a worker calls if it is given these as its dataset or its transform."""
        seen: set[Value] = set()
        return [function for value in values for function in self._entries_of(value, seen)]

    def _behind_inherited_method(self, target: ast.AST | None, site: Site, seen: set[Value]) -> Iterator[Scope]:
        """`server.serve_forever`, on an instance of a subclass, runs that one's overrides and what it keeps."""
        if isinstance(target, ast.Attribute):
            classes = self._inference.classes
            for owner in self._inference.values(target.value, site.context):
                if isinstance(owner, Instance) and classes.library_bases(owner.cls):
                    is_own = classes.member(owner.cls, target.attr) or classes.stores(owner.cls, target.attr)
                    yield from () if is_own else (owner.cls, *self._entries_of(owner, seen))

    def _entries_of(self, value: Value, seen: set[Value], is_kept: bool = False) -> Iterator[Scope]:
        if value in seen:
            return
        seen.add(value)
        inference = self._inference
        inner: Iterable[Value] = ()
        if isinstance(value, FunctionValue):
            yield value.scope
        elif isinstance(value, ClassValue):
            makers = (inference.classes.method(value.scope, name) for name in ("__new__", "__init__", "__post_init__"))
            yield from filter(None, makers)
            if is_kept and inference.classes.library_bases(value.scope):
                yield value.scope  # The library calls its overrides, as a server does its handler's.
        elif isinstance(value, Instance):
            names = (*inference.program.conventions.dataset_methods.patterns, "__call__", "__setstate__")
            yield from filter(None, (inference.classes.method(value.cls, name) for name in names))
        elif isinstance(value, Unknown):
            lookup = getattr(value.node, "value", value.node)  # the call in `globals()[name]`
            yield from picked_by(inference, lookup) if isinstance(lookup, ast.Call) else ()
        elif isinstance(value, Container):
            inner = inference.items.of([value], None)
        wraps = isinstance(value, Instance) and inference.classes.library_bases(value.cls)
        if (isinstance(value, (Library, Partial)) or wraps) and (call := getattr(value, "node", None)):
            arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
            if isinstance(value, Partial):
                arguments = arguments[:1]
            inner = [item for node in arguments for item in inference.values(node)]
        for item in inner:
            yield from self._entries_of(item, seen, isinstance(value, Library | Instance))


def _runs_later(function: Scope) -> bool:
    is_plain = not getattr(function.node, "decorator_list", ())
    return is_plain and (function.is_generator or isinstance(function.node, ast.AsyncFunctionDef))


def _is_guarded_in_its_function(node: ast.AST) -> bool:
    """Whether a guard within the node's own function protects it."""
    guard = guard_of(node)
    return guard is not None and scope_of(guard) is scope_of(node).enclosing_function
