"""Whether a candidate that arrives at a boundary really stops the program there."""

from __future__ import annotations

import ast
import pickle
from itertools import combinations

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.candidates import Candidate, Fails
from spawnfix.analysis.flow.objects import AbstractObject, Hop, Route, UseKind, Verb, hops
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.handlers import catches
from spawnfix.analysis.inference.values import CAPTURE, CLASS, FieldKind
from spawnfix.analysis.processes.call_graph import CallGraph
from spawnfix.analysis.processes.launches import Launch
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.conventions import Conventions
from spawnfix.models.schema import Serializer
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect, ValueKind
from spawnfix.syntax.captures import outer_variables
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import (
    Function,
    ancestors,
    block_of,
    defaults,
    guard_of,
    is_within,
    module_of,
    parent,
    scope_of,
    start_of,
    statement_of,
    targets_of,
)
from spawnfix.syntax.scopes import Scope

_TIED_TO_A_PROCESS = (ValueKind.THREAD_LOCK, ValueKind.THREAD_QUEUE, ValueKind.PROCESS_LOCK, ValueKind.CONNECTION)
_PICKLING_ERRORS = (pickle.PicklingError, AttributeError, TypeError)


def fails_at(candidate: Candidate, crossing: Crossing, site: Site, router: Router, inference: Inference) -> bool:
    conventions = inference.program.conventions
    if (
        candidate.code == Code.HIDDEN_FUNCTION
        and not isinstance(candidate.node, ast.ClassDef)
        and any(edge.key == CAPTURE for edge in crossing.chain)
    ):
        return False  # The wrapper that captures the function is reported instead.
    if candidate.kind is Defect.REDEFINED_IN_LOOP:
        return site.pickles and _is_kept_past_its_turn(parent(candidate.node), crossing, site, router)
    if _is_meant_to_fail(inference, crossing, site) or _is_pieced_together(candidate, crossing, conventions):
        return False
    if _is_only_a_base(crossing):
        return False
    if site.is_guess and not (candidate.is_code or crossing.chain):
        return False  # An iterator or a file that is given by itself is more likely read in the parent.
    if site.row.serializer is Serializer.CLOUDPICKLE:
        return site.has_workers and candidate.kind in _TIED_TO_A_PROCESS
    if not crossing.chain and _needs_no_pickle(candidate, site.row.serializer):
        return False
    if candidate.fails is Fails.IN_FRESH_INTERPRETER:
        return site.spawns
    if candidate.fails is Fails.IN_FILE:
        return site.pickles and site.row.to == "file"
    if candidate.fails is Fails.IN_TASK:
        return site.pickles and site.row.when == "always" and site.row.starts == "never"
    if candidate.fails is Fails.AT_START:
        return site.spawns and site.row.when == "spawn"
    if candidate.fails is Fails.ONCE_STARTED:
        return site.pickles and _is_started_before(candidate, crossing, site, router)
    return site.pickles


def _needs_no_pickle(candidate: Candidate, serializer: Serializer) -> bool:
    if serializer is Serializer.INTERPRETERS and isinstance(candidate.node, Function):
        is_closed = not any(variable.bindings for variable in outer_variables(candidate.node))
        return is_closed and not defaults(candidate.node)
    return serializer is Serializer.NUMPY and candidate.kind is ValueKind.VIEW


def _is_only_a_base(crossing: Crossing) -> bool:
    """Whether a local class is never called, only extended at module level: its `self` is then importable."""
    if not crossing.chain or crossing.chain[0].key != CLASS:
        return False
    cls = crossing.chain[0].value
    subclasses = [above for use in cls.used(UseKind.CLASS) if isinstance(above := parent(use), ast.ClassDef)]
    is_extended = bool(subclasses) and all(
        scope_of(node).kind == "module" and not guard_of(node) for node in subclasses
    )
    return is_extended and not (cls.calls or cls.incomplete or cls.used(UseKind.UNKNOWN))


def _is_kept_past_its_turn(loop: ast.AST, crossing: Crossing, site: Site, router: Router) -> bool:
    is_kept = is_within(next((edge.node for edge in crossing.chain if edge.key != CLASS), site.call), loop)
    return is_kept and any(not is_within(point, loop) for point in router.launch_points(site) or [site.call])


def _is_started_before(process: Candidate, crossing: Crossing, site: Site, router: Router) -> bool:
    """A process pickles while it is being started, but not afterwards."""
    assert isinstance(process.node, ast.Call)
    starts = router.starts(process.node)
    if not starts or not any(edge.key.kind == FieldKind.ATTRIBUTE for edge in crossing.chain):
        return False
    if site.call is process.node:  # As in `self.children.append(Process(target=self.run))`, in a loop.
        return any(edge.key.kind == FieldKind.ITEM and not isinstance(edge.node, ast.Tuple) for edge in crossing.chain)
    launch_points = router.launch_points(site)
    return any(
        scope_of(start).enclosing_function is scope_of(point).enclosing_function
        and graph_of(scope_of(start)).can_follow(start, point)
        for start in starts
        for point in launch_points
    )


def _is_pieced_together(candidate: Candidate, crossing: Crossing, conventions: Conventions) -> bool:
    """Whether two steps of the route never happen in one run, and meet only because they use the same class.

    They lie in two tests, or they set one attribute in the two branches of an `if`.
    """
    nodes = [candidate.node, *(hop.node for hop in crossing.hops())]
    tests = [_test_of(node, conventions) for node in nodes]
    if tests[0] and len(set(filter(None, tests))) > 1:
        return True
    stores = dict.fromkeys(filter(None, map(_attribute_assigned, nodes)))
    return any(_exclude_each_other(*pair) for pair in combinations(stores, 2))


def _test_of(node: ast.AST, conventions: Conventions) -> Scope | None:
    functions = (scope for scope in scope_of(node).chain() if scope.kind == "function")
    tests = (function for function in functions if function.name in conventions.test_functions)
    return next(tests, None) if module_of(node).path.stem in conventions.test_files else None


def _attribute_assigned(node: ast.AST) -> ast.Attribute | None:
    target = next(iter(targets_of(statement_of(node))), None)
    return target if isinstance(target, ast.Attribute) and receiver_class(target.value) else None


def _exclude_each_other(first: ast.Attribute, second: ast.Attribute) -> bool:
    """Whether two stores to one attribute stand in different branches of an `if`."""
    fork = next((above for above in ancestors(first) if is_within(second, above)), None)
    if first.attr != second.attr or not isinstance(fork, ast.If):
        return False
    return len({any(is_within(store, statement) for statement in fork.body) for store in (first, second)}) == 2


def _is_meant_to_fail(inference: Inference, crossing: Crossing, site: Site) -> bool:
    """Whether the program expects the error: in a test of it, or to ask whether something can be pickled."""
    for node in (hop.node for hop in hops(crossing.route) if isinstance(hop.node, ast.Call)):
        for above in ancestors(node):
            if isinstance(above, ast.With):
                managers = (getattr(item.context_expr, "func", item) for item in above.items)
                if any(last_name(manager) in inference.program.conventions.expected_errors for manager in managers):
                    return True
    return _fallback_of(inference, site) is not None


def _fallback_of(inference: Inference, site: Site) -> ast.ExceptHandler | None:
    """The handler that takes over, and does not raise, where plain pickle fails."""
    attempt = next((above for above in ancestors(site.call) if isinstance(above, ast.Try)), None)
    if site.row.to != "file" or not attempt or not any(is_within(site.call, statement) for statement in attempt.body):
        return None
    for handler in attempt.handlers:
        if catches(inference, handler, *_PICKLING_ERRORS) and not any(
            isinstance(node, ast.Raise) for node in handler.body
        ):
            return handler
    return None


def is_behind_probe(inference: Inference, sent: AbstractObject, site: Site) -> bool:
    """Whether the function has tried to pickle the object, and returned on failure, before it comes to this site."""
    for handler in filter(None, (_fallback_of(inference, sink.site) for sink in sent.sinks)):
        attempt = statement_of(handler)
        later = block_of(attempt)[block_of(attempt).index(attempt) + 1 :]
        if isinstance(handler.body[-1], ast.Return) and any(is_within(site.call, statement) for statement in later):
            return True
    return False


def raised_in_task(obj: AbstractObject, launches: list[Launch], graph: CallGraph) -> Crossing | None:
    """An exception that a pool's task raises is pickled on its way to the parent."""
    raised = [node for node, _ in obj.seen if isinstance(parent(node), ast.Raise)]
    if not raised or not obj.cls:
        return None
    for site in (site for launch in launches for site in (launch.site, *launch.tasks) if site.row.returns):
        code = graph.closure(graph.worker_entries(site))
        for node in sorted(raised, key=lambda node: (scope_of(node).module.path, start_of(node))):
            if scope_of(node).enclosing_function in code and not _may_be_caught(
                scope_of(node).enclosing_function, code, graph
            ):
                route = Route(
                    Route(None, Hop(Verb.RAISED, scope_of(node).enclosing_function.node)),
                    Hop(Verb.SENT_BACK, site.call),
                )
                return Crossing(site, (), route)
    return None


def in_batch(obj: AbstractObject, collators: dict[ast.AST, Site], router: Router) -> Crossing | None:
    """What a loader's `collate_fn` returns is pickled on its way to the parent."""
    for holder, chain in router.carriers(obj, lambda holder: collators.keys() & holder.used(UseKind.RETURNED)):
        function = next(node for node in holder.used(UseKind.RETURNED) if node in collators)
        site = collators[function]
        return Crossing(site, chain, Route(Route(None, Hop(Verb.RETURNED, function)), Hop(Verb.SENT_BACK, site.call)))
    return None


def _may_be_caught(function: Scope | None, callers: dict[Scope, Scope | None], graph: CallGraph) -> bool:
    while function and not any(isinstance(node, ast.ExceptHandler) for node in graph.nodes(function)):
        function = callers[function]
    return function is not None
