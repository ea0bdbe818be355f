"""Follows one object forwards, from expression to expression, through variables, containers and returns."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from spawnfix.analysis import limits
from spawnfix.analysis.boundaries import Sites
from spawnfix.analysis.flow.calls import CallFlow
from spawnfix.analysis.flow.containers import ContainerFlow
from spawnfix.analysis.flow.heap import Heap, field_of
from spawnfix.analysis.flow.instances import Instances
from spawnfix.analysis.flow.library import LibraryFlow
from spawnfix.analysis.flow.members import MemberFlow
from spawnfix.analysis.flow.objects import (
    AbstractObject,
    Instantiation,
    Origin,
    RoleKind,
    State,
    UseKind,
    Verb,
    View,
)
from spawnfix.analysis.flow.receivers import Receivers
from spawnfix.analysis.flow.reflection import Reflection
from spawnfix.analysis.flow.returns import ReturnFlow
from spawnfix.analysis.flow.variables import VariableFlow
from spawnfix.analysis.flow.worklist import Work, Worklist
from spawnfix.analysis.inference.calls import ImpliedCall, slot_of
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.operators import Operation, OperatorCall
from spawnfix.analysis.inference.values import (
    ANY_ITEM,
    BASE,
    CAPTURE,
    CallContext,
    Constant,
    Field,
    FieldKind,
    Library,
    Unknown,
)
from spawnfix.analysis.inference.wrappers import takes_name_of_wrapped
from spawnfix.analysis.limits import Limit
from spawnfix.syntax.captures import takes_globals_along, workers_skip
from spawnfix.syntax.nodes import (
    Definition,
    Function,
    constant,
    decorations,
    defaults,
    guard_of,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
    walk,
)

if TYPE_CHECKING:
    from spawnfix.analysis.flow.follow import Flow


class Search:
    def __init__(self, flow: Flow, origin: Origin, is_cautious: bool) -> None:
        """A cautious search also takes the routes that it merely cannot rule out."""
        self.flow = flow
        self.inference: Inference = flow.inference
        self.sites: Sites = flow.sites
        self.is_cautious = is_cautious
        self.files = flow.inference.imports.related(module_of(origin.node))
        self.worklist = Worklist()
        self.guesses: list[tuple[Work, State, Any]] = []
        """They wait until all else is done, so that a guess never takes the place of a route that can be shown."""
        self.heap = Heap(self)
        self.instances = Instances(self)
        self.receivers = Receivers(self)
        self.variables = VariableFlow(self)
        self.calls = CallFlow(self)
        self.returns = ReturnFlow(self)
        self.members = MemberFlow(self)
        self.containers = ContainerFlow(self)
        self.reflection = Reflection(self)
        self.library = LibraryFlow(self)
        self.origin = origin

    def solve(self, budget: Limit) -> AbstractObject:
        root, steps = self.heap.start(self.origin), 0
        while (is_unfinished := self._has_work()) and steps < budget.most:
            self.worklist.take_step()
            steps += 1
            if steps == budget.most and not self.is_cautious and (self.calls.may_pick_launch or self.heap.is_sent):
                budget = limits.FLOW_STEPS_NEAR_A_LAUNCH
        self.heap.close(root, self.inference.ledger.exceeds(budget, steps + is_unfinished, root.node))
        vars(self).clear()  # Its parts refer to each other.
        return root

    def _has_work(self) -> bool:
        if self.worklist:
            return True
        self.instances.open_escaped()
        if not self.worklist and self.guesses:
            self.worklist.add(*self.guesses.pop(0))
        return bool(self.worklist)

    def reach(self, state: State, node: ast.AST) -> None:
        """Note that `node` may evaluate to the object."""
        seen, place = state.obj.seen, (node, state.context)
        if place not in seen and module_of(node) in self.files:
            seen[place] = None
            self.worklist.add(self._step, state, node)

    def _step(self, state: State, node: ast.AST) -> None:
        above = parent(node)
        if isinstance(node, Definition):
            self._defined(state, node)
        elif isinstance(node, ast.AugAssign):  # It stands for what its operator returns.
            self.assign(state, node.target)
        elif isinstance(node, ImpliedCall):
            self.library.result(state, node)
        elif isinstance(node, OperatorCall):
            self.reach(state, above)
        elif isinstance(above, ast.Call):
            if above.func is node:
                self.calls.called(state, above)
            elif passed := slot_of(node):
                self.calls.argument(state, *passed)
        elif step := getattr(self, "_in_" + type(above).__name__, None):
            step(state, node, above)

    def _defined(self, state: State, node: Definition) -> None:
        if decorations(node):
            self.calls.argument(state, decorations(node)[0], 0)
        # A decorator's wrapper is pickled by this definition's name. Where workers lack the name, they lack both.
        is_missing = scope_of(node).kind == "module" and (guard_of(node) or workers_skip(module_of(node)))
        if is_missing or not decorations(node):
            self.variables.bind(state, variable_of(node), node)

    def _in_FunctionDef(self, state: State, node: ast.AST, definition: Definition) -> None:
        if node not in decorations(definition):
            return
        if state.obj.node is not definition and scope_of(definition).enclosing_function.kind == "module":
            state.obj.use(UseKind.REPLACES, definition)
            if takes_name_of_wrapped(self.inference, state.obj.node):
                return  # From here on it is pickled by that name.
        self.variables.bind(state, variable_of(definition), definition)

    _in_AsyncFunctionDef = _in_FunctionDef

    def _in_ClassDef(self, state: State, node: ast.AST, definition: ast.ClassDef) -> None:
        if node not in definition.bases:
            self._in_FunctionDef(state, node, definition)
            return
        state.obj.use(UseKind.CLASS, node)
        if state.obj.makes_instances:
            self.heap.store(state, self.heap.made_at(definition), BASE, definition)

    def _in_keyword(self, state: State, node: ast.AST, keyword: ast.keyword) -> None:
        call = parent(keyword)
        if not isinstance(call, ast.Call):
            state.obj.use(UseKind.CLASS, node)
        elif keyword.arg:
            self.calls.argument(state, call, keyword.arg)
        else:
            self.calls.spread(state, call, None)

    def _in_Starred(self, state: State, node: ast.AST, star: ast.Starred) -> None:
        above = parent(star)
        state.obj.use(UseKind.ITERATED, star)
        if isinstance(above, ast.Call):
            self.calls.spread(state, above, above.args.index(star))
        else:
            self.containers.copy_items(state, above)

    def _in_Attribute(self, state: State, node: ast.AST, attribute: ast.Attribute) -> None:
        self.members.attribute(state, attribute)

    def _in_Subscript(self, state: State, node: ast.AST, subscript: ast.Subscript) -> None:
        if node is subscript.slice:
            state.obj.use(UseKind.COMPARED, subscript)
            if isinstance(subscript.ctx, ast.Store):
                self.heap.store_into(state, subscript.value, Field(FieldKind.KEY), subscript)
        elif isinstance(subscript.slice, ast.Slice):
            self.containers.copy_items(state, subscript)
            if self.origin.has_slices and state.obj.node is self.origin.node and isinstance(subscript.ctx, ast.Load):
                self.reach(state, subscript)
        elif isinstance(subscript.ctx, ast.Load):
            obj = state.obj
            is_class = obj.view is View.NAMED and isinstance(obj.node, ast.ClassDef)  # as in `Box[int]`
            if obj.makes_instances or is_class or (obj.has_parts and self._names_part(subscript, state.context)):
                self.reach(state, subscript)
            self.heap.read(state, field_of(subscript), lambda item, _: self.reach(item, subscript))
            self.instances.call(state, "__getitem__", subscript)

    def _names_part(self, subscript: ast.Subscript, context: CallContext | None) -> bool:
        """`file["images"]` is part of an open file, whereas `file["images"][0]` is data."""
        if isinstance(subscript.slice, ast.JoinedStr | ast.Constant):
            return not isinstance(constant(subscript.slice), int)
        parts = [subscript.slice, *(getattr(subscript.slice, side, None) for side in ("left", "right"))]
        keys = (value for part in parts if part for value in self.inference.values(part, context))
        if any(isinstance(key, Constant) and isinstance(key.value, str) for key in keys):
            return True
        paths = self.inference.paths(subscript.value, context)
        return any(path.endswith("()") and not path.endswith(".get()") for path in paths)

    def _in_Match(self, state: State, node: ast.AST, match: ast.Match) -> None:
        state.obj.use(UseKind.COMPARED, match)
        for case in match.cases:
            for pattern in walk(case.pattern):
                if isinstance(pattern, ast.MatchAs) and pattern.name:
                    self._capture(state, pattern, is_whole=pattern is case.pattern)

    def _capture(self, state: State, pattern: ast.MatchAs, is_whole: bool) -> None:
        if is_whole:
            self.variables.bind(state, variable_of(pattern), pattern)
            return
        above, key = parent(pattern), ANY_ITEM
        if isinstance(above, ast.MatchClass):
            key = Field(FieldKind.ATTRIBUTE, dict(zip(above.kwd_patterns, above.kwd_attrs, strict=True)).get(pattern))
        self.heap.read(state, key, lambda item, _: self.variables.bind(item, variable_of(pattern), pattern))

    def _in_Assign(self, state: State, node: ast.AST, statement: Any) -> None:
        if node is statement.value:
            for target in getattr(statement, "targets", None) or [statement.target]:
                self.assign(state, target)
            if isinstance(statement, ast.NamedExpr):
                self.reach(state, statement)

    _in_AnnAssign = _in_NamedExpr = _in_Assign

    def _in_AugAssign(self, state: State, node: ast.AST, statement: ast.AugAssign) -> None:
        target = statement.target
        self._operand(state, node, statement)
        if node is not target and isinstance(statement.op, ast.BitOr):  # A dict takes the other's values too.
            self.heap.read(state, ANY_ITEM, lambda item, key: self.heap.store_into(item, target, key, statement))
        if node is not target:
            self.containers.iterate(state, lambda item, _: self.heap.store_into(item, target, ANY_ITEM, statement))
        if node is target or state.obj.role:
            self.assign(state, target)

    def _in_withitem(self, state: State, node: ast.AST, item: ast.withitem) -> None:
        state.obj.use(UseKind.ENTERED, node)
        if target := item.optional_vars:
            if state.obj.view is View.GENERATOR:
                self.containers.iterate(state, lambda yielded, _: self.assign(yielded, target))
            else:
                self.assign(state, target)
                self.instances.results(state, "__enter__", lambda result: self.assign(result, target))

    def _in_For(self, state: State, node: ast.AST, loop: ast.For | ast.comprehension) -> None:
        if node is loop.iter:
            state.obj.use(UseKind.ITERATED, node)
            if state.obj.makes_instances == Instantiation.BY_ATTRIBUTE:
                self.members.instance_at(state, loop.target)
            self.containers.iterate(state, lambda item, _: self.assign(item, loop.target))

    _in_AsyncFor = _in_comprehension = _in_For

    def _in_Tuple(self, state: State, node: ast.AST, display: ast.Tuple | ast.List | ast.Set) -> None:
        # A list may be reordered later, unless it is handed on at once.
        ordered = isinstance(display, ast.Tuple) or isinstance(parent(display), (ast.keyword, ast.Call))
        starred = any(isinstance(element, ast.Starred) for element in display.elts)
        place = next(place for place, element in enumerate(display.elts) if element is node)
        self._put(state, display, Field(FieldKind.ITEM, place if ordered and not starred else None))

    _in_List = _in_Set = _in_Tuple

    def _in_ListComp(self, state: State, node: ast.AST, comprehension: ast.AST) -> None:
        self._put(
            state, comprehension, Field(FieldKind.KEY) if node is getattr(comprehension, "key", None) else ANY_ITEM
        )

    _in_SetComp = _in_DictComp = _in_GeneratorExp = _in_ListComp

    def _in_Dict(self, state: State, node: ast.AST, display: ast.Dict) -> None:
        for key, value in zip(display.keys, display.values, strict=True):
            if key is node:
                self._put(state, display, Field(FieldKind.KEY))
            elif value is node and key is None:
                self.containers.copy_items(state, display)
            elif value is node:
                self._put(state, display, Field(FieldKind.ITEM, constant(key)))

    def _put(self, state: State, container: ast.AST, key: Field) -> None:
        if key.kind == FieldKind.KEY or isinstance(container, (ast.Set, ast.SetComp)):
            state.obj.use(UseKind.COMPARED, container)
        self.heap.store(state, self.heap.made_at(container, state.context), key, container)

    def _in_IfExp(self, state: State, node: ast.AST, above: ast.AST) -> None:
        is_only_tested = (
            isinstance(above, ast.BoolOp) and isinstance(above.op, ast.And) and node is not above.values[-1]
        )
        if node is not getattr(above, "test", None) and not is_only_tested:
            self.reach(state, above)

    _in_BoolOp = _in_Await = _in_IfExp

    def _operand(self, state: State, node: ast.AST, operation: Operation) -> None:
        for call in self.inference.operators.calls(operation):
            if call.func.value is node:
                self.instances.call(state, call.func.attr, operation)
            elif node in call.args:
                self.calls.operand(state, call)
        if isinstance(operation, ast.BinOp) and isinstance(state.obj.node, Function) and state.obj.view is View.MADE:
            other = operation.left if node is operation.right else operation.right
            if any(isinstance(value, Library | Unknown) for value in self.inference.values(other, state.context)):
                state.obj.use(UseKind.UNKNOWN, operation)  # as in `chain | function`

    _in_UnaryOp = _operand

    def _in_BinOp(self, state: State, node: ast.AST, operation: ast.BinOp) -> None:
        self._operand(state, node, operation)
        if state.obj.has_role(RoleKind.DATASET):  # datasets add up to a dataset that keeps both
            self.heap.store(state, self.heap.made_at(operation, state.context), Field(FieldKind.INSIDE), operation)
        elif isinstance(operation.op, (ast.Add, ast.BitOr, ast.Mult)):
            self.containers.copy_items(state, operation)

    def _in_Compare(self, state: State, node: ast.AST, comparison: ast.Compare) -> None:
        self._operand(state, node, comparison)
        sides = [comparison.left, *comparison.comparators]
        if node is not comparison.left and isinstance(comparison.ops[0], (ast.In, ast.NotIn)):
            if not state.obj.cls:
                state.obj.use(UseKind.ITERATED, comparison)
            self.containers.iterate(state, lambda item, _: item.obj.use(UseKind.COMPARED, comparison))
        elif not any(isinstance(side, ast.Constant) for side in sides):
            state.obj.use(UseKind.COMPARED, comparison)

    def _in_ExceptHandler(self, state: State, node: ast.AST, above: ast.AST) -> None:
        state.obj.use(UseKind.INSTANCE_TEST, node)

    _in_MatchClass = _in_ExceptHandler

    def _in_arguments(self, state: State, node: ast.AST, arguments: ast.arguments) -> None:
        function = own_scope(parent(arguments))
        for parameter, default in defaults(function.function).items():
            if default is node:
                self.variables.bind(state.within(None), variable_of(parameter), parameter)
                if not function.owner and (
                    scope_of(node).enclosing_function.kind == "function" or takes_globals_along(function)
                ):
                    holder = self.heap.made_at(function.node, state.context)
                    self.heap.store(state.via(Verb.CAPTURED, function.node), holder, CAPTURE, node)

    def _in_Return(self, state: State, node: ast.AST, above: ast.AST) -> None:
        self.returns.returned(state, node)

    _in_Lambda = _in_Return

    def _in_Yield(self, state: State, node: ast.AST, above: ast.AST) -> None:
        self.returns.yielded(state, node, above)

    _in_YieldFrom = _in_Yield

    def assign(self, state: State, target: ast.AST) -> None:
        if isinstance(target, (ast.Name, ast.arg)):
            self.variables.bind(state, variable_of(target), target)
        elif isinstance(target, (ast.Attribute, ast.Subscript)):
            if isinstance(target, ast.Attribute):
                state.obj.use(UseKind.STORED, target)
            self.heap.store_into(state.via(Verb.STORED, target), target.value, field_of(target), target)
        elif isinstance(target, (ast.Tuple, ast.List)):
            starred = any(isinstance(element, ast.Starred) for element in target.elts)
            for place, element in enumerate(target.elts):
                self._unpack(state, Field(FieldKind.ITEM, None if starred else place), element)

    def _unpack(self, state: State, key: Field, target: ast.expr) -> None:
        if isinstance(target, ast.Starred):
            self.containers.copy_items(state, target.value)
        else:
            self.heap.read(state, key, lambda item, _: self.assign(item, target))
