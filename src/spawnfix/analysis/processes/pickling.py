"""Whether pickling a holder pickles one particular thing that it keeps."""

from __future__ import annotations

import ast
from itertools import takewhile

from spawnfix.analysis.evidence import Answers, Gap, GapKind
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import HeapEdge, View
from spawnfix.analysis.inference.classes import STATE_HOOKS, enclosing_method, receiver_class
from spawnfix.analysis.inference.values import BASE, CLASS, STATE, ClassValue, Field, FieldKind
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.hooks import Entry, Fate, HookReader
from spawnfix.analysis.processes.worker_only import WorkerOnlyCode
from spawnfix.syntax.index import DICT_VIEWS, last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    ancestors,
    block_of,
    call_of,
    given_to,
    guard_of,
    is_clear,
    is_store,
    parent,
    scope_of,
    start_of,
    statement_of,
    targets_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_NOT_UNDERSTOOD = "a pickling hook was not understood, so it may pass on something that cannot be pickled"


class Pickling:
    def __init__(self, flow: Flow, graph: CallGraph, worker_code: WorkerOnlyCode) -> None:
        self._inference = flow.inference
        self._classes = flow.inference.classes
        self._graph = graph
        self._worker_code = worker_code
        self._is_in_state = Answers(flow.inference.ledger, self._in_state)
        self.entry = Answers[tuple[Scope, str], Entry](
            flow.inference.ledger, lambda field: HookReader(flow.inference, *field).read()
        )
        """What the pickled state of a class's instances holds of one attribute."""

    def carries(self, edge: HeapEdge) -> bool:
        holder = edge.holder
        if edge.by_reference:
            return False
        if edge.key == STATE:
            return holder.cls is not None and self._classes.method(holder.cls, "__getstate__") is enclosing_method(
                edge.node
            )
        if edge.key == BASE:  # An importable class is pickled by its name alone, without its bases.
            return scope_of(holder.node).enclosing_function.kind != "module" or bool(guard_of(holder.node))
        if holder.view is View.GENERATOR or isinstance(holder.node, ast.GeneratorExp):
            return False  # It is the generator that does not pickle.
        if holder.cls and not self._is_in_state((holder.cls, edge.key)):
            return False
        method = enclosing_method(edge.node)
        if edge.key == CLASS or not method:
            return True
        if not _root_is_self(edge.node):
            is_made_here = scope_of(holder.node).enclosing_function is method
            return (
                is_made_here
                or method.name not in self._inference.program.conventions.dataset_methods
                or not isinstance(edge.node, ast.Attribute)
            )
        is_stored_later = self._worker_code.has(method, [holder]) and not self._is_sampled(edge)
        return not is_stored_later and not (_is_reset(edge.node) or _is_replaced(edge.node))

    def _is_sampled(self, edge: HeapEdge) -> bool:
        """Whether the parent too comes to the store, by taking an item of the dataset for itself."""
        names = self._inference.program.conventions.dataset_methods
        ways = self._graph.callers_of(edge.node).items()
        reads = (way for way, inner in ways if inner and scope_of(inner).enclosing_function.name in names)
        return not all(self._worker_code.has(scope_of(read).enclosing_function, [edge.holder]) for read in reads)

    def _in_state(self, field: tuple[Scope, Field]) -> bool:
        """Whether the class's own pickling hooks, if it has any, are shown to pass this on. Unknown leaves a gap."""
        cls, key = field
        if self._has_reducer(cls):
            return False
        name = next((name for name in STATE_HOOKS if self._classes.member(cls, name)), None)
        is_attribute = key.kind is FieldKind.ATTRIBUTE and key != CLASS
        if not name or (name == "__getstate__" and not is_attribute):
            return True
        hook = self._classes.method(cls, name)
        nodes = walk(hook.node) if hook else ()
        if key == CLASS:
            return any(last_name(node) in ("type", "__class__", cls.name) for node in nodes if _is_handed_on(node))
        if not is_attribute:
            return any(map(_takes_contents, nodes))
        entry = self.entry((cls, str(key.name)))
        if entry.fate is Fate.UNKNOWN:
            self._inference.ledger.add(Gap(GapKind.PASSED_OVER, _NOT_UNDERSTOOD, entry.node or cls.node))
        return entry.fate is Fate.KEPT

    def _has_reducer(self, cls: Scope) -> bool:
        """`copyreg.pickle(cls, ...)` or `ForkingPickler.register(cls, ...)`."""
        inference = self._inference
        for word in ("copyreg", "ForkingPickler"):
            related = inference.imports.related(cls.module)
            for module in filter(related.__contains__, inference.program.mentioning(Mention.NAME.of(word))):
                for call in map(call_of, module.attributes("pickle") + module.attributes("register")):
                    is_named = call and len(given_to(call)) > 1 and last_name(given_to(call)[0]) == cls.name
                    if call and is_named and ClassValue(cls) in inference.values(given_to(call)[0]):
                        return True
        return False


def _root_is_self(node: ast.AST) -> bool:
    while isinstance(node, (ast.Attribute, ast.Subscript, ast.Call)):
        node = node.func if isinstance(node, ast.Call) else node.value
    return receiver_class(node) is not None


def _is_handed_on(node: ast.AST) -> bool:
    """Whether a value goes into a hook's result as it is, not through a call that might convert it."""
    if isinstance(node, ast.Name) and node.id == "type":
        node = parent(node)
    return hasattr(node, "_parent") and isinstance(parent(node), (ast.Return, ast.Tuple, ast.List, ast.Dict))


def _takes_contents(node: ast.AST) -> bool:
    """Whether it is a `self` whose items go into the hook's result, as by `list(self)` or `self.items()`."""
    if not receiver_class(node):
        return False
    above = parent(node)
    if isinstance(above, ast.Attribute):
        return above.attr in (*DICT_VIEWS, "default_factory")
    return not (isinstance(above, ast.Call) and last_name(above.func) in ("type", "vars", "getattr", "len", "super"))


def _is_replaced(store: ast.AST) -> bool:
    """Whether a constructor goes on to give `self.name` another value, before any other code gets `self`."""
    is_own = isinstance(store, ast.Attribute) and receiver_class(store.value)
    if not is_own or scope_of(store).name != "__init__" or not targets_of(statement := statement_of(store)):
        return False
    block = block_of(statement)
    for later in takewhile(targets_of, block[block.index(statement) + 1 :]):
        uses = (parent(node) for node in walk(later) if receiver_class(node))
        if not all(isinstance(use, ast.Attribute) and not call_of(use) for use in uses):
            return False
        if ast.dump(store) in map(ast.dump, targets_of(later)):
            return True
    return False


def _is_reset(store: ast.AST) -> bool:
    """Whether the same method ends by deleting the attribute or setting it to None."""
    if not isinstance(store, ast.Attribute):
        return False
    function = scope_of(store).enclosing_function
    for other in function.module.attributes(store.attr):
        if is_store(other) and scope_of(other).enclosing_function is function and start_of(other) > start_of(store):
            block = parent(parent(other))
            if is_clear(other) and not isinstance(block, (ast.If, ast.ExceptHandler)) and block in ancestors(store):
                return True
    return False
