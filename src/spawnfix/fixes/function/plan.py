"""The rule for lambdas, nested defs, and defs under the main guard."""

from __future__ import annotations

import ast
from collections.abc import Collection, Hashable
from dataclasses import dataclass, replace

from spawnfix.analysis.queries import AbstractObject, Culprit, Queries, Target, UseKind
from spawnfix.editing.declined import Declined
from spawnfix.fixes.cache import plan as cache
from spawnfix.fixes.forwarding import plan as forwarding
from spawnfix.fixes.function import assertions, assumptions, construction, forms
from spawnfix.fixes.function.construction import ConstructionSite
from spawnfix.fixes.function.forms import Form
from spawnfix.fixes.shared import closures, discovery, outsiders, portability, probes, receivers, spelling
from spawnfix.fixes.shared.closures import Closure, cite
from spawnfix.fixes.shared.observers import Observations, attribute_name, attributes_used, observations
from spawnfix.fixes.shared.placement import runs_once, unready_annotations
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.wrapper import plan as wrappers
from spawnfix.rules.codes import Code
from spawnfix.syntax.control_flow import graph_of
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Function,
    assigned_name,
    call_of,
    decorations,
    guard_of,
    has_own_lines,
    is_within,
    module_of,
    own_scope,
    parent,
    positional,
    scope_of,
    taker_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Variable

_OF_FUNCTIONS = ("__class__", "__builtins__", "__type_params__", "__annotate__")
"""Attributes that an object lacks, or answers otherwise, and that have no kind of use of their own."""


@dataclass(eq=False)
class DefInPlacePlan(Plan):
    """`name = lambda` in a module or class becomes `def name`."""


@dataclass(eq=False)
class FunctionPlan(Plan):
    closure: Closure
    form: Form
    seen: Observations
    computed: dict[ast.arg, ast.expr]
    """The defaults that are evaluated where the callable is built."""
    state: list[Variable]
    """The captures that it rebinds with `nonlocal`."""
    cell_uses: list[ast.Name]
    taken_attributes: set[str | None]
    """Other code uses these attributes of it, so ours must keep out of the way."""
    construction_sites: dict[Function, ConstructionSite]
    fields: receivers.Fields
    """Those that it takes in place of `self`."""
    widened: list[ast.Call]
    """The asserted tests for a function that become `callable(...)`."""

    @property
    def modules(self) -> list[Module]:
        return list(dict.fromkeys([self.culprit.module, *map(module_of, self.widened)]))

    @property
    def batch(self) -> Hashable:
        return frozenset(self.closure.members)


def plan(queries: Queries, culprit: Culprit) -> Plan:
    node = culprit.node
    assert isinstance(node, Function)
    if spelling.in_f_string(node):
        raise Declined("it stands inside an f-string", "assign it to a variable first")
    obj = queries.object_of(node)
    probes.check(queries, obj)
    if found := wrappers.plan(queries, culprit, node):
        return found
    closure = closures.of_function(node, _leaves_globals(culprit))
    closures.check_imports(queries, closure)
    members = [member for member in closure.members if isinstance(member, Function)]
    seen = _observations(queries, members)
    if _can_become_def(node, closure, seen):
        return DefInPlacePlan(culprit)

    computed = {name: value for member in members for name, value in forms.computed_defaults(queries, member).items()}
    cell_uses = [use for member in members for use in closures.class_cell_uses(member)]
    state = _private_state(closure)
    fields = receivers.fields(queries, closure)
    takes_self = bool(receivers.captured(closure)) and not fields
    widened = assertions.to_widen(queries, obj) if closure.captures and len(members) == 1 else []
    if widened:
        seen = _observations(queries, members, widened)
    form = forms.choose(queries, obj, closure, seen, computed, bool(state), bool(cell_uses), takes_self)
    if form is not Form.FUNCTION and not (culprit.crossing and culprit.crossing.site):
        _check_not_documented(obj)
    for member in members:
        _check_body(queries, member, closure, form, cell_uses)
        _check_annotations(member, seen)
    if len(members) > 1 and (computed or cell_uses or any(map(decorations, members))):
        raise Declined("it is one of several functions that call each other", "move them to module level together")
    needs, brings = portability.companions(queries, culprit, closure, computed.values())
    brings += [queries.culprit_at(member) for member in members if member is not node]
    copied = [variable for variable in closure.captures if variable not in state]
    is_movable = not computed and UseKind.COMPARED not in seen and UseKind.ATTRIBUTE_SET not in seen and not state
    logs = {member: call for member in members if (call := assumptions.logged_name(queries, member))}
    sites = {
        member: construction.choose(queries, member, closure, copied, form, is_movable, member in logs)
        for member in members
    }
    if not (cell_uses or closure.helpers) and (forward := forwarding.plan(queries, culprit, closure)):
        return replace(forward, needs=needs, brings=brings)
    assumed = [
        assumptions.about_outsiders(queries, culprit, queries.object_of(member), form, widened) for member in members
    ]
    assumed += [assumptions.about_logged_name(call) for member, call in logs.items() if not sites[member].keeps_name]
    assumed.append(assumptions.about_changes(queries, culprit, closure))
    assumed.append(assumptions.about_copies(queries, obj, closure))
    if form is Form.CLASS and (
        _calls_itself(closure) or _is_chained(queries, node, closure) or _is_called_back(queries, obj)
    ):
        assumed.append(cache.SHALLOW)
    if any(cache.is_only_decorator(queries, call) for call in decorations(node)):
        assumed.append(cache.check(queries, culprit, obj, [own_scope(node)]))
    if not (isinstance(node, Def) and variable_of(node).is_global):
        assumed.append(discovery.assumption(queries, node, is_private=not sites[node].keeps_name))
    if outsider := next(outsiders.given_directly(obj), None):
        seen[UseKind.UNKNOWN] = outsider
    return FunctionPlan(
        culprit,
        closure,
        form,
        seen,
        computed,
        state,
        cell_uses,
        attributes_used(obj),
        sites,
        fields,
        widened,
        needs=needs,
        brings=brings,
        assumes=next(filter(None, assumed), ""),
    )


def _calls_itself(closure: Closure) -> bool:
    return any(call_of(name) for names in closure.own.values() for name in names)


def _is_called_back(queries: Queries, obj: AbstractObject) -> bool:
    """Whether it hands itself to a function that calls it."""
    takers = (taker_of(node) for node, _ in obj.seen if is_within(node, obj.node) and node is not obj.node)
    entered = {target.function for call in takers if call for target in queries.effects.callees(call).targets}
    return any(scope_of(call).enclosing_function in entered for call, _ in obj.calls)


def _is_chained(queries: Queries, node: Function, closure: Closure) -> bool:
    """Whether each may capture the one before it, in a loop or through `reduce`."""
    is_nested = any(held.node is node for variable in closure.captures for held in queries.unpicklable_in(variable))
    function = scope_of(node).enclosing_function
    takers = map(taker_of, variable_of(function.node).loads) if isinstance(function.node, Def) else ()
    if any(call and "functools.reduce" in queries.called_paths(call) for call in takers):
        return True
    return is_nested and function.kind == "function" and not all(map(runs_once, queries.calls_of(function)))


def _leaves_globals(culprit: Culprit) -> bool:
    """A def under the guard goes on reading the parent's globals, and SF401 takes over, where it cannot carry them:
    where workers call it by name, or where a pool would pickle them anew for each task."""
    node = culprit.node
    if culprit.code != Code.DEFINED_UNDER_GUARD:
        return False
    site = culprit.crossing.site if culprit.crossing else None
    is_task = site is not None and site.row.when == "always" and site.row.to == "process"
    return is_task or any(not guard_of(load) for load in variable_of(node).loads)


def _observations(queries: Queries, members: list[Function], ignored: Collection[ast.AST] = ()) -> Observations:
    seen: Observations = {}
    for member in members:
        obj = queries.object_of(member)
        own = observations(queries, obj, ignored)
        own.pop(UseKind.UNKNOWN, None)
        for read in obj.used(UseKind.ATTRIBUTE_READ):
            if attribute_name(read) in _OF_FUNCTIONS:
                own.setdefault(UseKind.FUNCTION, read)
        if wrapping := own.get(UseKind.WRAPS):  # Whoever gets the wrapper may read what is copied to it.
            own = dict.fromkeys((UseKind.NAME, UseKind.DOC), wrapping) | own
        seen = own | seen
        first = next(iter(positional(member)), None)
        if first and first.arg in ("self", "cls") and not queries.culprit_at(member).crossing:
            seen.setdefault(UseKind.BOUND, member)
        for call in decorations(member):
            if forms.is_wraps(queries, call):
                seen = {
                    kind: node
                    for kind, node in seen.items()
                    if kind not in (UseKind.NAME, UseKind.QUALNAME, UseKind.DOC)
                }
                seen |= {UseKind.ATTRIBUTE_SET: call, UseKind.WRAPS: call}
            elif cache.is_only_decorator(queries, call):  # That stays in place, and is mended in the next round.
                seen = {kind: node for kind, node in seen.items() if kind not in cache.COPIED}
            elif not _is_own_code(queries, call):
                reason = f"its decorator `{ast.unparse(call.func)}` is a library's, whose result may not pickle"
                raise Declined(
                    reason, "move it to module level with its decorator, and pass what it captures as arguments"
                )
    return seen


def _is_own_code(queries: Queries, decoration: ast.Call) -> bool:
    callees = queries.callees(decoration)
    return bool(callees) and all(isinstance(callee, Target) for callee in callees)


def _can_become_def(node: Function, closure: Closure, seen: Observations) -> bool:
    name, statement, scope = assigned_name(node), parent(node), scope_of(node)
    if not name or not isinstance(statement, ast.Assign) or scope.kind not in ("module", "class"):
        return False
    if (
        scope.enclosing_function.kind != "module"
        or guard_of(node)
        or closure.captures
        or closure.imports
        or closure.helpers
    ):
        return False
    if scope.kind == "module":
        graph = graph_of(scope)
        others = (binding for binding in variable_of(name).bindings if binding is not name)
        if not runs_once(node) or any(
            scope_of(other) is not scope or graph.can_follow(node, other) for other in others
        ):
            return False
        return has_own_lines(statement) and not {UseKind.NAME, UseKind.ATTRIBUTE_SET, UseKind.UNCHANGED} & seen.keys()
    if not has_own_lines(statement) or UseKind.NAME in seen or len(variable_of(name).bindings) > 1:
        reason = f"a bound method is pickled by its `__name__`, which cannot become `{name.id}` here"
        raise Declined(reason, f"write it as `def {name.id}(...)`")
    return True


def _private_state(closure: Closure) -> list[Variable]:
    """The variables that this def alone uses from its definition on, and rebinds. They can live on an instance."""
    node = closure.members[0]
    state = []
    for variable in closure.captures:
        inside = [binding for binding in variable.bindings if any(is_within(binding, item) for item in closure.members)]
        if not inside:
            continue
        graph = graph_of(scope_of(node))
        mentions = [*variable.bindings, *variable.loads]
        outside = [name for name in mentions if not is_within(name, node) and not isinstance(name, ast.arg)]
        sharer = next(
            (
                name
                for name in outside
                if scope_of(name).enclosing_function is not graph.scope or graph.can_follow(node, name)
            ),
            None,
        )
        if sharer or variable.scope is not scope_of(node) or not runs_once(node):
            where = f"the code on {cite(sharer)}" if sharer else "the other closures that this line makes"
            reason = f"it rebinds `{variable.name}` with `nonlocal`, and shares it with {where}"
            raise Declined(
                reason, "a worker has its own copy in any case: return the value, or use `multiprocessing.Value`"
            )
        for name in closure.captures[variable]:
            is_plain = isinstance(name, ast.Name) and not isinstance(parent(name), ast.NamedExpr | ast.Delete)
            if (
                not is_plain
                or scope_of(name).enclosing_function is not own_scope(node)
                or not spelling.can_rename(name)
            ):
                reason = f"`{variable.name}` cannot become an attribute on {cite(name)}"
                raise Declined(reason, "write it as a class with `__call__`")
        if not any(isinstance(binding, ast.arg) for binding in variable.bindings) and not graph.is_bound(
            variable, node
        ):
            raise Declined(f"`{variable.name}` has no value yet on {cite(node)}", "give it one before that line")
        state.append(variable)
    return state


def _check_body(queries: Queries, member: Function, closure: Closure, form: Form, cell_uses: list[ast.Name]) -> None:
    spelling.check_private_names(member)
    call = closures.frame_reader(queries, member)
    if call and not all(path.partition(".")[0] == "builtins" for path in queries.called_paths(call)):
        reason = f"`{ast.unparse(call)}` on {cite(call)} sees its name and its variables, and would see others"
        raise Declined(reason, "move it to module level by hand")
    if call and (form is not Form.FUNCTION or closure.imports or closure.helpers or closure.own):
        reason = f"`{ast.unparse(call)}` on {cite(call)} sees its variables by name, and would see others"
        raise Declined(reason, "name the variables that it needs instead")
    for node in walk(member):
        if isinstance(node, ast.Nonlocal):
            _check_nonlocal(node, member)
    for name in (name for name in cell_uses if is_within(name, member)):
        has_receiver = name.id == "__class__" or (scope_of(name) is own_scope(member) and positional(member))
        if not has_receiver or not spelling.can_rename(name) or scope_of(member).kind == "class":
            raise Declined(f"`{name.id}` on {cite(name)} depends on the class around it", "name the class instead")
    if isinstance(member, Def) and form is Form.CLASS and getattr(member, "type_params", None):
        raise Declined("it has type parameters", "move it to module level by hand")


def _check_not_documented(obj: AbstractObject) -> None:
    """With no worker in sight, a place in `help` and doctest, which list real functions only, is worth more."""
    for store in obj.used(UseKind.ATTRIBUTE_SET):
        if getattr(store, "attr", "") == "__doc__":
            reason = f"it is given a docstring on {cite(store, obj.node)}, which tools find on real functions only"
            raise Declined(reason, "write it out as a module-level function")


def _check_annotations(member: Function, seen: Observations) -> None:
    """An annotation that names a local has to become a string, which is fine unless somebody reads it."""
    reader = seen.get(UseKind.SIGNATURE) or seen.get(UseKind.FUNCTION)
    if reader and (annotation := next(unready_annotations(member, [member]), None)):
        what = f"its annotation `{ast.unparse(annotation)}` has no value at module level"
        raise Declined(f"{what}, and {cite(reader, member)} may read it", "move it to module level by hand")


def _check_nonlocal(statement: ast.Nonlocal, member: Function) -> None:
    """A declaration of outer variables has to go when the function moves."""
    scope = scope_of(statement)
    outer = [not is_within(scope.resolve(scope.mangle(name)).scope.node, member) for name in statement.names]
    if any(outer) and not (all(outer) and has_own_lines(statement)):
        reason = f"the `nonlocal` on {cite(statement)} has to go, but shares its line with other names or code"
        raise Declined(reason, "give each name a `nonlocal` on a line of its own, then run spawnfix again")
