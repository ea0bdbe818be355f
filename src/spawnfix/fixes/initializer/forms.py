"""The lines that take the parent's state, and those that set it in a worker."""

from __future__ import annotations

import ast
import builtins
import keyword
import re
import textwrap

from spawnfix.editing.patch import Patch
from spawnfix.fixes.initializer.items import Copied, GeneratorState, Item, SetUp, UpdateMode
from spawnfix.fixes.shared import options
from spawnfix.syntax.nodes import line_of, start_of
from spawnfix.syntax.scopes import is_private

_GLOBALS = '"""A spawned worker does not inherit the globals that the parent has set."""'
_SET_UP = '"""A spawned worker does not inherit what the parent has set up."""'
_KEY = "parent state"
_CARRIER = '"""Gives a spawned worker the state that a forked one inherits when it starts."""'
_DONE = "pass  # __setstate__ has done the work"
_HOOKS = '"""Take along the state that only a forked process would inherit."""'


class State:
    """All that one launch hands over. Lines are indented from the block that they are for."""

    def __init__(self, patch: Patch, items: list[Item], place: ast.AST) -> None:
        self._source = patch.source
        self._indent = patch.source.indent
        self._copied = list({item.target: item for item in items if isinstance(item, Copied)}.values())
        self._generators = list(dict.fromkeys(item for item in items if isinstance(item, GeneratorState)))
        set_up = dict.fromkeys(item for item in items if isinstance(item, SetUp))
        self._set_up = sorted(set_up, key=lambda item: start_of(item.statement))
        self.arguments = list(dict.fromkeys(name for item in self._set_up for name in item.arguments))
        """The launching function's variables that the set-up reads."""
        self._taken = {item.target.partition(".")[0] for item in self._copied}
        patch.names.update(self._taken)
        self._taken.update(self.arguments)
        is_cut = any(item.options for item in self._copied)
        namespace = patch.imported("argparse", "Namespace", place) if is_cut else ""
        self.values = [
            *(
                options.spelled(namespace, item.target, item.options) if item.options else item.target
                for item in self._copied
            ),
            *(f"{item.getter}()" for item in self._generators),
            *self.arguments,
        ]
        self.parameters = [
            *map(self._parameter, self._copied),
            *(self.free(item.name) for item in self._generators),
            *self.arguments,
        ]

    def free(self, *names: str, beside: str = "") -> str:
        """A name for a parameter, which hides none that the new code uses."""
        used = {*self._taken, beside.partition(".")[0]}
        used.update(word for item in self._set_up for word in re.findall(r"\w+", self._source.of(item.statement)))
        name = next((name for name in names if name not in used), None) or self.free(names[-1] + "_", beside=beside)
        self._taken.add(name)
        return name

    def _parameter(self, item: Copied) -> str:
        name = item.target.rpartition(".")[2].strip("_")
        plain = name.lower() if name.isupper() else name
        is_clear = plain.isidentifier() and not keyword.iskeyword(plain) and not hasattr(builtins, plain)
        is_free = is_clear and not self._source.module.global_variable(plain).bindings
        return self.free(*[plain] * is_free, f"parent_{plain}")

    def settings(self) -> list[str]:
        """The body of a function that gets `values` as its `parameters`."""
        return [_SET_UP if self._set_up or self._generators else _GLOBALS, *self._restore(self.parameters)]

    def carrier_class(self, has_function: bool, may_be_none: bool) -> list[str]:
        """The body of a class that stands in for a worker's first function. Under fork it only calls that."""
        kept = [*["function"] * has_function, *self.arguments]
        making = self._method(f"__init__({', '.join(['self', *kept])})", [f"self.{name} = {name}" for name in kept])
        calling = ["self.function(*args, **kwargs)" if has_function else _DONE]
        if may_be_none:
            calling = ["if self.function is not None:", self._indent + calling[0]]
        return [
            _CARRIER,
            "",
            *([*making, ""] if kept else []),
            *self._method("__call__(self, *args, **kwargs)", calling),
            "",
            *self._hooks([], is_empty=not kept and bool(self.values)),
        ]

    def process_hooks(self) -> list[str]:
        """Two methods for a subclass of Process, which is pickled when it starts."""
        return self._hooks([_HOOKS], is_open=True)

    def _hooks(self, docstring: list[str], is_open: bool = False, is_empty: bool = False) -> list[str]:
        """`is_open`: the state stays a dict of attributes, so that these hooks can be extended.

        `is_empty`: the object has no attributes of its own.
        """
        result = "return " if is_empty else "return self.__dict__, "
        string, state = self._source.string, self.free("state", "inherited")
        keys = [string(item.target) for item in self._copied] + [string(item.name) for item in self._generators]
        if not keys:
            restored = [
                "self.__dict__ = " + state,
                *(f"{name} = self.{name}" for name in self.arguments),
                *self._restore([]),
            ]
            return self._method(f"__setstate__(self, {state})", docstring + restored)
        optional = {string(item.target): item.target for item in self._copied if item.is_optional}
        listed = {f"{item.getter}()" for item in self._generators if item.from_list}
        values = (f"{value}.tolist()" if value in listed else self._unmangled(value) for value in self.values)
        pairs = [f"{key}: {value}" for key, value in zip(keys, values, strict=False) if key not in optional]
        display = f"{{{', '.join(pairs)}}}"
        start = f"{state} = " if optional or is_open else result
        if len(start + display) + 2 * len(self._indent) <= self._source.width:
            getter = [start + display]
        else:
            getter = [start + "{", *(f"{self._indent}{pair}," for pair in pairs), "}"]
        for key, target in optional.items():
            owner, _, name = target.rpartition(".")
            test = f"hasattr({owner}, {string(name)})" if owner else f"{key} in globals()"
            getter += [f"if {test}:", f"{self._indent}{state}[{key}] = {self._unmangled(target)}"]
        if is_open:
            getter.append(f"return {{**self.__dict__, {string(_KEY)}: {state}}}")
        elif optional:
            getter.append(result + state)
        pickled = state if is_empty else self.free("pickled")
        setter = self._restore([f"{state}[{key}]" for key in keys], state)
        unpacking = [f"{state} = {pickled}.pop({string(_KEY)})", f"self.__dict__.update({pickled})"]
        after = len(self._declarations(in_class=True))
        setter[after:after] = [
            *(unpacking if is_open else [] if is_empty else [f"self.__dict__, {state} = {pickled}"]),
            *(f"{name} = self.{name}" for name in self.arguments),
        ]
        return [
            *self._method("__getstate__(self)", docstring + getter),
            "",
            *self._method(f"__setstate__(self, {pickled})", setter),
        ]

    def _method(self, signature: str, body: list[str]) -> list[str]:
        return [f"def {signature}:", *(self._indent + line for line in body)]

    def _unmangled(self, target: str) -> str:
        """For use in a class, where `__name` would mean another variable."""
        owner, _, name = target.rpartition(".")
        table = f"vars({owner})" if owner else "globals()"
        return f"{table}[{self._source.string(name)}]" if is_private(name) else target

    def _own(self) -> list[str]:
        copied = [item.target for item in self._copied if "." not in item.target and item.mode is UpdateMode.REBIND]
        return list(dict.fromkeys([*copied, *(item.binds for item in self._set_up if item.binds)]))

    def _declarations(self, in_class: bool) -> list[str]:
        names = ", ".join(name for name in self._own() if not (in_class and is_private(name)))
        room = self._source.width - len("global ") - 2 * len(self._indent)
        return [f"global {line.rstrip(',')}" for line in textwrap.wrap(names, room, break_long_words=False)]

    def _restore(self, values: list[str], state: str = "") -> list[str]:
        """`state` names the dict that holds the values, in code that only a spawned worker runs."""
        lines = self._declarations(in_class=bool(state))
        for item, value in zip(self._copied, values, strict=False):
            setting = self._setting(item, value, is_spawned=bool(state))
            if item.is_optional:
                setting = [
                    f"if {self._source.string(item.target)} in {state}:",
                    *(self._indent + line for line in setting),
                ]
            lines += setting
        lines += (
            f"{item.setter}({f'{item.from_list}({value})' if state and item.from_list else value})"
            for item, value in zip(self._generators, values[len(self._copied) :], strict=False)
        )
        for set_up in self._set_up:
            margin, inner = self._source.indent_at(line_of(set_up.statement)), self._indent * bool(set_up.test)
            lines += [f"if {self._source.of(set_up.test)}:"] if set_up.test else []
            lines += (inner + line.removeprefix(margin) for line in self._repeated(set_up.statement).splitlines())
        return lines

    def _repeated(self, statement: ast.stmt) -> str:
        """Without an annotation, which a name that is declared `global` may not have."""
        source = self._source
        if not isinstance(statement, ast.AnnAssign):
            return source.of(statement)
        rest = source.text[source.end(statement.annotation) : source.end(statement)]
        return f"{source.of(statement.target)} ={rest.partition('=')[2]}"

    def _setting(self, item: Copied, value: str, is_spawned: bool) -> list[str]:
        target = self._unmangled(item.target) if is_spawned else item.target
        attributes = [f"{target}.__dict__.update({value}.__dict__)"]
        if item.mode in (UpdateMode.UPDATE, UpdateMode.ITEMS_AND_ATTRIBUTES):
            lines = [f"{target}.clear()", f"{target}.update({value})"]
            lines += attributes if item.mode is UpdateMode.ITEMS_AND_ATTRIBUTES else []
            test = f"if {target} is not {value}:  # a forked worker gets the very same object"
            return lines if is_spawned else [test, *(self._indent + line for line in lines)]
        if item.mode is UpdateMode.ATTRIBUTES:
            return attributes
        return [f"{target}{'[:]' if item.mode is UpdateMode.SLICE else ''} = {value}"]
