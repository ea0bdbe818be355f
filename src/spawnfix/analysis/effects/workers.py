"""The code that a launch's workers may run, and what it reads."""

from __future__ import annotations

import ast
from collections import defaultdict
from collections.abc import Iterable, Iterator, Set
from functools import cached_property
from graphlib import CycleError, TopologicalSorter
from itertools import takewhile

from spawnfix.analysis import limits
from spawnfix.analysis.effects.effects import Effects
from spawnfix.analysis.effects.execution import arguments_of, is_rooted_at_global, operands
from spawnfix.analysis.effects.library import UNKNOWN, library_of
from spawnfix.analysis.effects.names import in_templates
from spawnfix.analysis.effects.patience import Patience
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import (
    ClassValue,
    Container,
    FunctionValue,
    Instance,
    Library,
    Partial,
    Target,
    Unknown,
    Value,
)
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.picks import picked_by
from spawnfix.models.schema import Carrier, Does, Effect
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    ancestors,
    call_of,
    constant,
    defaults,
    guard_of,
    is_special,
    is_store,
    parameters,
    parent,
    scope_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable

_RUN_UNSEEN = ("__call__", "__setstate__", "forward")
"""The methods of an object that a worker gets, which a library or pickle may call there."""
_RUN_OPENLY = (
    *("__init__", "__new__", "__post_init__", "__del__", "__init_subclass__", "__set_name__", "__class_getitem__"),
    *("__getstate__", "__reduce__", "__reduce_ex__", "__getnewargs__", "__getnewargs_ex__", "__copy__", "__deepcopy__"),
    *("__call__", "__enter__", "__exit__", "__aenter__", "__aexit__", "__iter__", "__next__", "__len__"),
    *("__getitem__", "__setitem__", "__delitem__", "__setattr__", "__set__"),
)
"""These count where code is seen to run them. Any operator or builtin may run the other special methods."""
_BRANCHES = (ast.If, ast.IfExp, ast.BoolOp, ast.ExceptHandler, ast.match_case)
_ITERATING = ("iter", "next", "list", "tuple", "sorted", "sum", "enumerate", "zip", "map", "filter", "islice", "join")
_RUNNING_METHODS = {"dataclasses.replace", "copy.deepcopy", "operator.methodcaller", "operator.attrgetter"}
_TELLING = (
    *(ast.Call, ast.Name, ast.Attribute, ast.Subscript, ast.BinOp, ast.For, ast.AsyncFor, ast.comprehension),
    *(ast.withitem, ast.Assign, ast.Starred, ast.YieldFrom, ast.Raise),
)


class WorkerCode:
    def __init__(
        self,
        inference: Inference,
        effects: Effects,
        graph: CallGraph,
        entries: Iterable[Scope],
        related: Set[Module],
        is_thorough: bool = False,
    ) -> None:
        """`entries` are the functions that a worker starts with, and the classes whose instances it gets.

        Only code in the `related` files counts: inference merges what all scripts give to a class that they share.
        A proof has to be thorough, and infer every operand in case it runs a special method.
        """
        self._is_thorough = is_thorough
        self._inference = inference
        self._effects = effects
        self._graph = graph
        self._related = related
        self.entries = [entry for entry in entries if entry.module in related]
        self.functions: dict[Scope, list[ast.AST]] = defaultdict(list)
        """Each with the nodes of workers' code that run it."""
        self.classes: dict[Scope, None] = {}
        self.nodes: dict[ast.AST, None] = {}
        self._unresolved: set[str] = set()
        """The methods that are called on objects of an unknown class."""
        self._patience = Patience(inference.ledger)
        self._entered: set[Scope] = set()
        self._seen: set[Value | Variable] = set()
        pending = [scope for entry in self.entries for scope in self._with_hooks(entry)]
        pending += (cls for entry in self.entries for cls in self._given_to(entry))
        while pending:
            self._enter_all(pending)
            named = (method for cls in self.classes for method in cls.methods if self._may_run_unnamed(method))
            pending = [method for method in named if method not in self._entered]

    def _given_to(self, entry: Scope) -> Iterator[Scope]:
        """The classes of a task's arguments, whose special methods any builtin may run."""
        given = parameters(entry.function) if entry.kind == "function" and not entry.owner else []
        with self._inference.ledger.collecting():  # What the task does with them is followed by itself.
            values = [value for parameter in given for value in self._inference.assigned(parameter, None)]
        yield from (value.cls for value in values if isinstance(value, Instance))

    def _may_run_unnamed(self, method: Scope) -> bool:
        return method.name in self._unresolved or (is_special(method.name) and method.name not in _RUN_OPENLY)

    def always_runs(self, node: ast.AST) -> bool:
        """Whether some way from an entry leads to this node of the workers' code without a condition."""
        pending = [node]
        for step in pending:
            function = scope_of(step).enclosing_function
            inside = takewhile(lambda above: not isinstance(above, Def | ast.Lambda), ancestors(step))
            if not any(isinstance(above, _BRANCHES) for above in inside):
                if function in self.entries or not self.functions.get(function):
                    return True
                pending += (call for call in self.functions[function] if call not in pending)
        return False

    def calls_of(self, function: Scope) -> list[ast.AST]:
        """The nodes through which alone a worker gets into this function. None for an entry."""
        if function not in self.functions and function.outer:
            return [function.node] if function.node in self.nodes else []
        return [] if function in self.entries else self.functions[function]

    def may_catch(self, node: ast.AST) -> bool:
        """Whether a handler of its function, or of a caller, may take an error that it raises."""
        pending = [node]
        for step in pending:
            if any(isinstance(above, ast.Try) and above.handlers for above in ancestors(step)):
                return True
            callers = self.functions.get(scope_of(step).enclosing_function, ())
            pending += (call for call in callers if call not in pending)
        return False

    def _enter_all(self, pending: list[Scope]) -> None:
        ledger = self._inference.program.ledger
        for scope in pending:
            if scope.kind == "class":
                self.classes.update(dict.fromkeys(self._inference.classes.lineage(scope)))
            elif scope not in self._entered:
                self._entered.add(scope)
                if ledger.exceeds(limits.FUNCTIONS_RUN, len(self._entered), self.entries[0].node):
                    continue
                self.functions.setdefault(scope, [])
                pending += (*filter(None, [scope.owner]), *self._effects.execution.wrappers(scope.node))
                pending += self._effects.execution.implementations(scope)
                for node in [node for node in (*self._graph.nodes(scope), *_defaults(scope)) if node not in self.nodes]:
                    self.nodes[node] = None
                    for other in self._run_at(node) if isinstance(node, _TELLING) else ():
                        pending.append(other)
                        if other.kind == "function":
                            self.functions[other].append(node)

    def _with_hooks(self, scope: Scope) -> Iterator[Scope]:
        yield scope
        if scope.kind != "class":
            return
        classes = self._inference.classes
        names = (*self._inference.program.conventions.dataset_methods.patterns, *_RUN_UNSEEN)
        yield from filter(None, (classes.method(scope, name) for name in names))
        if classes.library_bases(scope):  # What the project never calls is there for the library to call.
            public = (method for method in scope.methods if not method.name.startswith("_"))
            program, related = self._inference.program, self._inference.imports.related(scope.module)
            yield from (method for method in public if all(map(_is_on_super, program.uses_of(method.name, related))))

    def _run_at(self, node: ast.AST) -> Iterable[Scope]:
        if self._patience.is_spent(self.entries[0].node):
            found = dict.fromkeys(self._named_by(node))
        else:
            with self._patience.asking():
                found = dict.fromkeys(self._run_by(node))
        return [scope for scope in found if scope.module in self._related]

    def _named_by(self, node: ast.AST) -> Iterator[Scope]:
        """The functions that it plainly names: by an import, a def or `self`."""
        if isinstance(node, ast.Attribute) and (cls := receiver_class(node.value)):
            yield from filter(None, [self._inference.classes.method(cls, node.attr)])
        elif isinstance(node, ast.Name) and all(
            isinstance(item, Def | ast.alias) for item in variable_of(node).bindings
        ):
            yield from self._inference.references.functions(node)

    def _run_by(self, node: ast.AST) -> Iterator[Scope]:
        """Unlike `Execution.run_by` it infers a receiver only where the project has a method that may be meant."""
        inference, execution = self._inference, self._effects.execution
        if isinstance(node, ast.Call):
            yield from self._called(node)
            yield from self._made_by_callee(node)
            if self._is_thorough or self._runs_methods(node):
                yield from execution.run_by(node)
                self._unresolved.update(str(constant(text)) for text in node.args)  # as in `attrgetter("total")`
        elif isinstance(node, ast.Name | ast.Attribute):
            yield from execution.run_by(node)
            yield from self._graph.called_in([node])
            self._unresolved.update(in_templates(inference, [node]))
            yield from self._generators(node) if _may_be_iterated(node) else ()
            is_global = isinstance(node, ast.Name) and not is_store(node) and variable_of(node).is_global
            if is_global and not call_of(node) and variable_of(node) not in self._seen:
                self._seen.add(variable_of(node))
                yield from (scope for value in inference.values(node) for scope in self._held(value))
        elif isinstance(node, ast.Raise):
            yield from self._constructors(filter(None, [node.exc, node.cause]))
        elif self._is_thorough:
            yield from execution.run_by(node)
        elif isinstance(node, ast.withitem):
            is_own = any(execution.may_define(name, node.context_expr) for name in ("__exit__", "__aexit__"))
            yield from execution.run_by(node) if is_own else ()
        elif any(is_rooted_at_global(operand) or _is_item_of_field(node) for operand in operands(node)):
            yield from execution.run_by(node)

    def _runs_methods(self, call: ast.Call) -> bool:
        """Whether the standard library runs methods that no code names, of the objects that it is given."""
        return is_rooted_at_global(call.func) and not _RUNNING_METHODS.isdisjoint(self._inference.calls.paths(call))

    def _generators(self, iterable: ast.expr) -> Iterator[Scope]:
        """A generator's body runs where its items are taken, wherever it was made."""
        inference = self._inference
        with inference.ledger.collecting():  # One that is missed here cannot be pickled, and gets no fix.
            made = [getattr(value, "node", None) for value in inference.values(iterable)]
            callees = [each for call in made if isinstance(call, ast.Call) for each in inference.calls.callees(call)]
        yield from (each.function for each in callees if isinstance(each, Target) and each.function.is_generator)

    def _called(self, call: ast.Call) -> Iterator[Scope]:
        inference, execution, callee = self._inference, self._effects.execution, call.func
        if isinstance(callee, ast.Attribute) and (cls := receiver_class(callee.value)):
            family = (cls, *inference.classes.descendants(cls))
            if overrides := [method for member in family if (method := inference.classes.method(member, callee.attr))]:
                yield from overrides
                return
        elif isinstance(callee, ast.Attribute) and not is_rooted_at_global(callee):
            if not execution.may_define(callee.attr, call):
                return
            unknown = (Unknown, Library) if self._is_thorough else Unknown  # A queue's `get` may give anything.
            if any(isinstance(value, unknown) for value in inference.values(callee)):
                self._unresolved.add(callee.attr)
        elif isinstance(callee, ast.Attribute) and execution.may_define(callee.attr, call):  # as in `Kind.A.run()`
            self._unresolved.update(callee.attr for value in inference.values(callee) if isinstance(value, Unknown))
        if last_name(callee) == "closing" and "contextlib.closing" in inference.calls.paths(call):
            self._unresolved.add("close")
        if isinstance(callee, ast.Attribute) and callee.attr == "__subclasses__":
            bases = (value.scope for value in inference.values(callee.value) if isinstance(value, ClassValue))
            yield from (cls for base in bases for cls in inference.classes.descendants(base))
        for value in inference.values(callee):
            yield from self._held(value) if isinstance(value, Library | ClassValue | Instance) else ()
            if isinstance(value, ClassValue):
                yield from execution.makers(value.scope)
                yield from self._with_hooks(value.scope) if inference.classes.library_bases(value.scope) else ()
        yield from (target.function for target in inference.calls.callees(call) if isinstance(target, Target))
        yield from picked_by(inference, call)

    def _made_by_callee(self, call: ast.Call) -> Iterator[Scope]:
        """A library may call a class that it is given, as `map` and `defaultdict` do."""
        names = [node for node in arguments_of(call) if isinstance(node, ast.Name | ast.Attribute)]
        values = (value for node in filter(is_rooted_at_global, names) for value in self._inference.values(node))
        classes = (value.scope for value in values if isinstance(value, ClassValue))
        extending = (cls for cls in classes if self._inference.classes.library_bases(cls))  # as in `cls=Encoder`
        if found := [*self._constructors(names), *(scope for cls in extending for scope in self._with_hooks(cls))]:
            callees = self._effects.callees(call)
            yield from found if callees.paths and not callees.only_tests else ()

    def _constructors(self, nodes: Iterable[ast.expr]) -> Iterator[Scope]:
        values = (value for node in filter(is_rooted_at_global, nodes) for value in self._inference.values(node))
        for cls in (value.scope for value in values if isinstance(value, ClassValue)):
            yield from self._effects.execution.constructors(cls)

    def _held(self, value: Value) -> Iterator[Scope]:
        """The functions and classes that a value is or keeps, as a table of handlers or a `Compose` does."""
        if value in self._seen:
            return
        self._seen.add(value)
        inner: Iterable[Value] = ()
        if isinstance(value, FunctionValue | ClassValue):
            yield value.scope
        elif isinstance(value, Instance):
            yield value.cls
            yield from filter(
                None, (self._inference.classes.method(value.cls, name) for name in ("__call__", "forward"))
            )
        elif isinstance(value, Container):
            inner = self._inference.items.of([value], None)
            yield from self._made_by_callee(value.node) if isinstance(value.node, ast.Call) else ()
        elif isinstance(value, Library | Partial) and value.node:
            callees = self._effects.callees(value.node)
            carriers = (row for path in callees.paths for row in self._inference.catalog.rows(Carrier, path))
            is_keeper = any(row.defers for row in callees.rows) or any(row.keeps and not row.role for row in carriers)
            inner = (item for node in arguments_of(value.node) if is_keeper for item in self._inference.values(node))
        for item in list(inner):
            yield from self._held(item)

    @cached_property
    def reads(self) -> dict[Variable, list[ast.AST]]:
        """Globals of any module, and attributes of classes."""
        return self._effects.variables_read(self.nodes)

    @cached_property
    def kept(self) -> dict[Variable, list[ast.AST]]:
        """The variables of functions that outlive a call: those with a mutable default, and those of closures."""
        found: dict[Variable, list[ast.AST]] = {}
        for node in self.nodes:
            if isinstance(node, ast.Name) and (variable := variable_of(node)).scope.kind == "function":
                is_read = not is_store(node) or isinstance(parent(node), ast.AugAssign)
                if is_read and (variable in found or variable.scope.node not in self._bodies or _has_display(variable)):
                    found.setdefault(variable, []).append(node)
        return found

    @cached_property
    def _bodies(self) -> set[ast.AST]:
        return {*(function.node for function in self.functions), *self.nodes}

    @cached_property
    def definitions(self) -> list[Variable]:
        """The names under which a worker has to find its functions and classes."""
        nodes = (scope.node for scope in (*self.functions, *self.classes) if isinstance(scope.node, Definition))
        return [variable_of(node) for node in nodes if scope_of(node).kind == "module"]

    @cached_property
    def calls(self) -> list[ast.Call]:
        """Those that may be a library's own functions, or methods that log or draw random numbers."""
        catalog = self._inference.catalog
        telling = (Does.LOGS, Does.LOGGING, Does.DRAWS)
        methods = catalog.last_names(row for row in catalog.all(Effect) if row.does in telling or row.of == "level")
        found = (node for node in self.nodes if isinstance(node, ast.Call))
        return [
            call
            for call in found
            if self._is_thorough or is_rooted_at_global(call.func) or last_name(call.func) in methods
        ]

    def doing(self, does: Does) -> list[tuple[ast.Call, Effect]]:
        return [(call, row) for call in self.calls for row in self._effects.callees(call).rows if row.does is does]

    @cached_property
    def libraries(self) -> dict[str, ast.Call]:
        """The libraries that it calls, each with one call."""
        found: dict[str, ast.Call] = {}
        for call in self.calls:
            for path in self._effects.callees(call).paths:
                found.setdefault(library_of(path), call)
        return {name: call for name, call in found.items() if name != UNKNOWN}

    @cached_property
    def recursion(self) -> ast.AST | None:
        """A call by which a function comes to itself again, directly or not. A deep copy does so too."""
        callers = {
            function: {scope: call for call in calls for scope in scope_of(call).chain()}
            for function, calls in self.functions.items()
        }
        try:
            TopologicalSorter(callers).prepare()
        except CycleError as error:
            caller, function, *_ = error.args[1]
            return callers[function][caller]
        return next((call for call in self.calls if "copy.deepcopy" in self._inference.calls.paths(call)), None)

    @cached_property
    def arithmetic(self) -> ast.AST | None:
        """An operator, which may use the context of `decimal` without any call."""
        return next((node for node in self.nodes if isinstance(node, ast.BinOp)), None)

    @cached_property
    def unmodelled_call(self) -> ast.Call | None:
        """A call into a library that may use any other library's state."""
        paths = ((call, path) for call in self.calls for path in self._effects.callees(call).unmodelled)
        return next((call for call, path in paths if library_of(path) not in (UNKNOWN, "builtins")), None)


def _defaults(function: Scope) -> list[ast.expr]:
    """The globals whose very objects, or whose methods, an importable function keeps as defaults."""
    node = function.node
    if not isinstance(node, Def) or scope_of(node).enclosing_function.kind != "module" or guard_of(node):
        return []
    owners = (item.value if isinstance(item, ast.Attribute) else item for item in defaults(node).values())
    return [owner for owner in owners if isinstance(owner, ast.Name)]


def _is_on_super(use: ast.AST) -> bool:
    owner = getattr(use, "value", None)
    return isinstance(owner, ast.Call) and last_name(owner.func) == "super"


def _has_display(parameter: Variable) -> bool:
    """Whether its default is made where the def stands, as `[]` or `Counter()` is."""
    first = next(iter(parameter.bindings), None)
    default = defaults(parameter.scope.function).get(first) if isinstance(first, ast.arg) else None
    return isinstance(default, ast.List | ast.Dict | ast.Set | ast.Call)


def _is_item_of_field(node: ast.AST) -> bool:
    """`self.inner[index]` or `for item in self.inner`, by which one dataset wraps another."""
    whole = node.value if isinstance(node, ast.Subscript) else getattr(node, "iter", None)
    method = scope_of(node).enclosing_function
    return method.name.startswith("__") and isinstance(whole, ast.Attribute) and bool(receiver_class(whole.value))


def _may_be_iterated(node: ast.Name | ast.Attribute) -> bool:
    """Whether it is a parameter or a field of `self`, and a loop or a builtin takes it."""
    above = parent(node)
    callee = above.func if isinstance(above, ast.Call) and node in above.args else None
    is_taken = callee is not None and last_name(callee) in _ITERATING
    if not (is_taken or getattr(above, "iter", None) is node or isinstance(above, ast.YieldFrom)):
        return False
    if isinstance(node, ast.Attribute):
        return bool(receiver_class(node.value))
    return any(isinstance(binding, ast.arg) for binding in variable_of(node).bindings)
