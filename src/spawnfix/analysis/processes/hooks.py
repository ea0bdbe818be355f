"""Reads a class's own pickling hook, to tell what becomes of one attribute.

The hook is interpreted for that one name. Each expression stands for what it holds of the attribute's value, and
whatever is not understood makes the answer unknown.
"""

from __future__ import annotations

import ast
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from spawnfix.analysis.inference.classes import STATE_HOOKS, receiver_class
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, Constant, Container
from spawnfix.syntax.nodes import call_of, constant, is_clear, is_store, parent, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Scope, Variable

_COPIES = ("builtins.dict", "copy.copy", "copy.deepcopy", "collections.OrderedDict")
_SUMMARIES = (
    *(f"builtins.{name}" for name in ("len", "str", "repr", "bool", "int", "type", "id", "dict.fromkeys")),
    *("builtins.hasattr", "builtins.isinstance", "builtins.print", "dill.dumps", "cloudpickle.dumps"),
)
"""They leave their argument as it is, and their result does not hold it."""


class Fate(Enum):
    KEPT = auto()
    DROPPED = auto()
    UNKNOWN = auto()


@dataclass(frozen=True)
class Entry:
    """What an expression holds of the attribute."""

    fate: Fate
    node: ast.AST | None = None
    """The code that drops it, or that is not understood."""
    is_dict: bool = False
    """It is a dict of attributes, in which this one can only be under its own name."""
    is_live: bool = False
    """That dict is the object's own, so a change to it changes the object."""
    stand_in: ast.expr | None = None
    """What the dict has in the dropped value's place."""


_NOTHING = Entry(Fate.DROPPED)
_Locals = dict[Variable, Entry]
_Items = Iterable[tuple[ast.expr | None, ast.expr]]
"""Those of a dict display. The key of `**other` is None."""


class HookReader:
    def __init__(self, inference: Inference, cls: Scope, name: str) -> None:
        self._inference = inference
        self._classes = inference.classes
        self._cls = cls
        self._name = name
        self._own = Entry(Fate.KEPT, is_dict=True, is_live=True)
        self._keys: dict[Variable, object] = {}
        """The loop variables that stand for an attribute's name."""
        self._reading: list[Scope] = []
        self.entries: dict[ast.AST, Entry] = {}
        """For each expression that was read."""

    def read(self) -> Entry:
        hook = next((name for name in STATE_HOOKS if self._classes.member(self._cls, name)), None)
        return self._call(hook, None) if hook else self._own

    def _call(self, hook: str, after: Scope | None) -> Entry:
        member = self._classes.member(self._cls, hook, after)
        if not member and hook == "__getstate__":
            return self._own
        if not member:  # `object` reduces to a tuple with the state in it.
            return _held([self._call("__getstate__", None)])
        method = self._classes.method(self._cls, hook, after)
        if not method or method in self._reading:
            return Entry(Fate.UNKNOWN, member.bindings[0])
        self._reading.append(method)
        results: list[Entry] = []
        self._block(method.body, {}, results)
        self._reading.pop()
        return _either(results or [_NOTHING], method.node)

    # Statements.

    def _block(self, statements: Sequence[ast.stmt], state: _Locals, results: list[Entry]) -> None:
        for statement in statements:
            self._statement(statement, state, results)

    def _statement(self, node: ast.stmt, state: _Locals, results: list[Entry]) -> None:
        match node:
            case ast.Return(value):
                results.append(self._value(value, state) if value else _NOTHING)
            case ast.Assign(targets, value):
                entry = self._value(value, state)
                for target in targets:
                    self._assign(target, value, entry, state)
            case ast.AnnAssign(target, _, ast.expr() as value):
                self._assign(target, value, self._value(value, state), state)
            case ast.Delete(targets):
                for target in targets:
                    self._assign(target, None, _NOTHING, state)
            case ast.If():
                self._branch(node, state, results)
            case ast.For(ast.Name() as target, items) if (names := self._strings(items)) is not None:
                for name in names:
                    self._keys[variable_of(target)] = name
                    self._block(node.body, state, results)
            case ast.With(_, body):
                self._block(body, state, results)
            case ast.Try(body, _, orelse, finalbody):  # A handler is there for an attribute that is absent.
                self._block([*body, *orelse, *finalbody], state, results)
            case ast.Expr(value) if self._value(value, state).fate is not Fate.UNKNOWN:
                pass
            case _:
                self._forget(node, state)
                results += (Entry(Fate.UNKNOWN, inner) for inner in walk(node) if isinstance(inner, ast.Return))

    def _branch(self, node: ast.If, state: _Locals, results: list[Entry]) -> None:
        if (holds := self._holds(node.test)) is not None:
            return self._block(node.body if holds else node.orelse, state, results)
        before, one, other = self._own, dict(state), dict(state)
        self._block(node.body, one, results)
        after, self._own = self._own, before
        self._block(node.orelse, other, results)
        # A test of the attribute itself asks whether there is anything to drop.
        is_about_it = any(self._is_attribute(part) or self._key(part) == self._name for part in walk(node.test))

        def merged(*entries: Entry) -> Entry:
            dropped = [entry for entry in entries if is_about_it and entry.fate is Fate.DROPPED and entry.node]
            return dropped[0] if dropped else _either(entries, node)

        self._own = merged(after, self._own)
        for variable in {**one, **other}:
            state[variable] = merged(*(side[variable] for side in (one, other) if variable in side))
        return None

    def _assign(self, target: ast.expr, value: ast.expr | None, entry: Entry, state: _Locals) -> None:
        if isinstance(target, ast.Name):
            state[variable_of(target)] = entry
        elif isinstance(target, ast.Subscript):
            self._set(target.value, self._key(target.slice), value, entry, target, state)
        elif isinstance(target, ast.Tuple | ast.List):
            for part in target.elts:
                self._assign(part, value, _NOTHING if entry.fate is Fate.DROPPED else Entry(Fate.UNKNOWN, part), state)
        elif self._is_attribute(target):
            self._own = self._with_item(self._own, self._name, value, entry, target)

    def _set(
        self, whole: ast.expr, key: object, value: ast.expr | None, entry: Entry, place: ast.AST, state: _Locals
    ) -> None:
        """Puts an item into a dict, or with no `value` takes it out."""
        old = self._value(whole, state)
        if old.is_live:
            self._own = self._with_item(old, key, value, entry, place)
        elif isinstance(whole, ast.Name):
            state[variable_of(whole)] = self._with_item(old, key, value, entry, place)

    def _with_item(self, old: Entry, key: object, value: ast.expr | None, entry: Entry, place: ast.AST) -> Entry:
        if old.is_dict and key == self._name:
            return replace(old, fate=entry.fate, node=entry.node or place, stand_in=value)
        if old.fate is Fate.KEPT and (key is None or (key == self._name and not old.is_dict)):
            return replace(old, fate=Fate.UNKNOWN, node=place)
        return old if entry.fate is Fate.DROPPED else _held([old, entry])

    def _forget(self, code: ast.AST, state: _Locals) -> None:
        """Code that is not understood may do anything to the dicts that it mentions."""
        is_near = any(self._touches(node, state) for node in walk(code))
        for name in (node for node in walk(code) if is_near and isinstance(node, ast.Name)):
            known = state.get(variable_of(name))
            if is_store(name) or (known and not known.node):
                state[variable_of(name)] = Entry(Fate.UNKNOWN, code)

    # Expressions.

    def _value(self, node: ast.expr, state: _Locals) -> Entry:
        entry = self.entries[node] = self._evaluate(node, state)
        return entry

    def _evaluate(self, node: ast.expr, state: _Locals) -> Entry:
        match node:
            case ast.Name() if not receiver_class(node):
                entry = state.get(variable_of(node), _NOTHING)
                return self._own if entry.is_live else entry
            case ast.Attribute(owner, "__dict__") if receiver_class(owner):
                return self._own
            case ast.Attribute(owner) if receiver_class(owner):
                return self._item(self._own) if self._is_attribute(node) else _NOTHING
            case ast.Attribute() | ast.Compare() | ast.JoinedStr():
                return _NOTHING
            case ast.Subscript(whole, index):
                return self._look_up(self._value(whole, state), index, node)
            case ast.Tuple(parts) | ast.List(parts) | ast.BoolOp(_, parts):
                return _held(self._value(part, state) for part in parts)
            case ast.BinOp(left, ast.Add(), right) | ast.IfExp(_, left, right):
                return _held([self._value(left, state), self._value(right, state)])
            case ast.Dict(keys, values):
                return self._display(zip(keys, values, strict=True), Entry(Fate.DROPPED, is_dict=True), state)
            case ast.DictComp(generators=[loop]) if found := self._selection(node, loop, state):
                return found
            case ast.DictComp(value=item, generators=[loop]) | ast.ListComp(item, [loop]):
                source = self._value(getattr(getattr(loop.iter, "func", None), "value", loop.iter), state)
                if source.fate is Fate.KEPT and not source.is_dict:
                    names = (name for name in walk(loop.target) if isinstance(name, ast.Name))
                    return _held([self._value(item, state | dict.fromkeys(map(variable_of, names), source))])
            case ast.Call() if found := self._result(node, state):
                return found
        return Entry(Fate.UNKNOWN, node) if any(self._touches(part, state) for part in walk(node)) else _NOTHING

    def _result(self, call: ast.Call, state: _Locals) -> Entry | None:
        paths, given = self._inference.calls.paths(call), call.args
        keywords = [(ast.Constant(item.arg) if item.arg else None, item.value) for item in call.keywords]
        if paths and all(path in _SUMMARIES for path in paths):
            return _NOTHING
        if paths and all(path in _COPIES for path in paths):
            start = self._value(given[0], state) if given else Entry(Fate.DROPPED, is_dict=True)
            return self._display(keywords, replace(start, is_live=False), state)
        if given and receiver_class(given[0]) and paths == ["builtins.vars"]:
            return self._own
        if given[1:] and receiver_class(given[0]) and paths == ["builtins.getattr"]:
            return self._own if constant(given[1]) == "__dict__" else self._look_up(self._own, given[1], call)
        if isinstance(call.func, ast.Attribute) and call.func.attr in STATE_HOOKS:
            return self._inherited(call.func)
        if isinstance(call.func, ast.Attribute) and not receiver_class(call.func.value):
            if (owner := self._value(call.func.value, state)).is_dict:
                return self._of_dict(call, call.func, owner, keywords, state)
        elif isinstance(call.func, ast.Attribute) and isinstance(parent(call), ast.Expr):
            if self._own.fate is Fate.KEPT and self._may_be_cleared():  # as by `self.close()`
                self._own = replace(self._own, fate=Fate.UNKNOWN, node=call)
            return _NOTHING
        elif isinstance(call.func, ast.Attribute):
            return self._call(call.func.attr, None) if not given and not keywords else None
        # A method of the value, such as `self.file.tell()`, tells something about it.
        is_plain = all(self._value(node, state).fate is Fate.DROPPED for node in (*given, *dict(keywords).values()))
        return _NOTHING if is_plain and getattr(call.func, "attr", "") != "copy" else None

    def _of_dict(
        self,
        call: ast.Call,
        method: ast.Attribute,
        owner: Entry,
        keywords: _Items,
        state: _Locals,
    ) -> Entry | None:
        if method.attr == "copy":
            return replace(owner, is_live=False)
        if method.attr in ("get", "pop") and call.args:
            if method.attr == "pop":
                self._set(method.value, self._key(call.args[0]), None, _NOTHING, call, state)
            return self._look_up(owner, call.args[0], call)
        if method.attr == "update" and isinstance(method.value, ast.Name) and not owner.is_live:
            items = [*((None, node) for node in call.args), *keywords]
            state[variable_of(method.value)] = self._display(items, owner, state)
            return _NOTHING
        return None

    def _inherited(self, hook: ast.Attribute) -> Entry:
        """`super().__getstate__`, or the same by the name of a base."""
        lineage = self._classes.lineage(self._cls)
        named = [value.scope for value in self._inference.values(hook.value) if isinstance(value, ClassValue)]
        if receiver_class(hook.value):
            return self._call(hook.attr, None)
        if named and named[0] in lineage[1:]:
            return self._call(hook.attr, lineage[lineage.index(named[0]) - 1])
        is_above = isinstance(hook.value, ast.Call) or bool(self._inference.paths(hook.value))
        return self._call(hook.attr, scope_of(hook).enclosing_function.owner) if is_above else _NOTHING

    def _display(self, items: _Items, entry: Entry, state: _Locals) -> Entry:
        for key, value in items:
            if isinstance(key, ast.expr):
                entry = self._with_item(entry, self._key(key), value, self._value(value, state), value)
            elif (more := self._value(value, state)).is_dict:
                entry = replace(more, is_live=False) if more.fate is not Fate.DROPPED or more.stand_in else entry
            else:
                entry = _held([entry, more]) if more.fate is not Fate.DROPPED else entry
        return entry

    def _selection(self, node: ast.DictComp, loop: ast.comprehension, state: _Locals) -> Entry | None:
        """`{k: v for k, v in self.__dict__.items() if ...}`, or `{k: getattr(self, k) for k in names}`."""
        match loop.target, loop.iter:
            case ast.Tuple([ast.Name() as key, ast.Name() as item]), ast.Call(ast.Attribute(whole, "items")):
                source = self._value(whole, state)
                state = state | {variable_of(item): self._item(source)}
            case ast.Name() as key, whole:
                names = self._strings(whole)
                is_listed = names is not None and self._name in names
                source = self._value(whole, state) if names is None else self._own
                if names is not None and not is_listed:
                    return Entry(Fate.DROPPED, is_dict=True)
            case _:
                return None
        if not source.is_dict or not isinstance(node.key, ast.Name) or variable_of(node.key) is not variable_of(key):
            return None
        self._keys[variable_of(key)] = self._name
        tests = [self._holds(test) for test in loop.ifs]
        if source.fate is not Fate.KEPT:
            return replace(source, is_live=False)
        if False in tests:
            return Entry(Fate.DROPPED, node, is_dict=True)
        if None in tests:
            return Entry(Fate.UNKNOWN, node)
        value = node.value
        while isinstance(value, ast.IfExp) and (holds := self._holds(value.test)) is not None:
            value = value.body if holds else value.orelse
        if isinstance(value, ast.IfExp):
            return Entry(Fate.UNKNOWN, node)
        return self._with_item(replace(source, is_live=False), self._name, value, self._value(value, state), node)

    def _look_up(self, whole: Entry, index: ast.expr, place: ast.AST) -> Entry:
        if whole.fate is not Fate.KEPT:
            return self._item(whole)
        if not whole.is_dict or (key := self._key(index)) is None:
            return whole if isinstance(index, ast.Slice) else Entry(Fate.UNKNOWN, place)
        return self._item(whole) if key == self._name else _NOTHING

    @staticmethod
    def _item(whole: Entry) -> Entry:
        return _NOTHING if whole.fate is Fate.DROPPED else Entry(whole.fate, whole.node)

    # Names and tests.

    def _holds(self, test: ast.expr) -> bool | None:
        """The result of a test of attributes' names, where this attribute is there."""
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                return None if (holds := self._holds(operand)) is None else not holds
            case ast.BoolOp(operator, parts):
                results, decisive = [self._holds(part) for part in parts], isinstance(operator, ast.Or)
                return decisive if decisive in results else None if None in results else not decisive
            case ast.Compare(left, [operator], [right]) if isinstance(key := self._key(left), str):
                if isinstance(operator, ast.Eq | ast.NotEq) and (other := self._key(right)) is not None:
                    return (key == other) == isinstance(operator, ast.Eq)
                if isinstance(operator, ast.In | ast.NotIn) and (names := self._strings(right)) is not None:
                    return (key in names) == isinstance(operator, ast.In)
            case ast.Call(ast.Attribute(name, "startswith" | "endswith" as method), [ast.Constant(str(part))]):
                return getattr(key, method)(part) if isinstance(key := self._key(name), str) else None
            case ast.Call(_, [owner, name]) if self._inference.calls.paths(test) == ["builtins.hasattr"]:
                return True if receiver_class(owner) and self._key(name) == self._name else None
        return None

    def _key(self, node: ast.AST) -> object:
        """None if it is computed."""
        if isinstance(node, ast.Name) and variable_of(node) in self._keys:
            return self._keys[variable_of(node)]
        values = self._inference.values(node) if isinstance(node, ast.Name) else ()
        return values[0].value if len(values) == 1 and isinstance(values[0], Constant) else constant(node)

    def _strings(self, node: ast.expr) -> list[object] | None:
        """The items of one collection of constants."""
        values = self._inference.values(node)
        if len(values) != 1 or not isinstance(values[0], Container):
            return None
        keys = getattr(values[0].node, "keys", None)
        items = [Constant(constant(key)) for key in keys] if keys else list(self._inference.items.of(values, None))
        names = [item.value for item in items if isinstance(item, Constant)]
        return names if names and len(names) == len(items) else None

    def _is_attribute(self, node: ast.AST) -> bool:
        is_own = isinstance(node, ast.Attribute) and receiver_class(node.value)
        return bool(is_own) and scope_of(node).mangle(getattr(node, "attr", "")) == self._name

    def _touches(self, node: ast.AST, state: _Locals) -> bool:
        """Whether this name may lead to the value."""
        if not isinstance(node, ast.Name) or is_store(node):
            return False
        if not receiver_class(node):
            return state.get(variable_of(node), _NOTHING).fate is not Fate.DROPPED
        above = parent(node)
        is_other = isinstance(above, ast.Attribute) and above.attr != "__dict__" and not call_of(above)
        return not is_other or self._is_attribute(above)

    def _may_be_cleared(self) -> bool:
        stores = (store for cls in self._classes.lineage(self._cls) for store in self._classes.stores(cls, self._name))
        return any(is_clear(store) and scope_of(store).enclosing_function.name != "__init__" for store in stores)


def _held(parts: Iterable[Entry]) -> Entry:
    """For something that holds all of these."""
    found = list(parts)
    first = next((part for fate in (Fate.KEPT, Fate.UNKNOWN) for part in found if part.fate is fate), _NOTHING)
    return Entry(first.fate, first.node)


def _either(entries: Sequence[Entry], place: ast.AST) -> Entry:
    """For something that is one of these."""
    if len({entry.fate for entry in entries}) > 1:
        return Entry(Fate.UNKNOWN, place)
    return entries[0] if all(entry.is_dict for entry in entries) else _held(entries)
