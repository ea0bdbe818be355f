"""Follows each name of the old file to its place in the new one, and from there back to the variable that it meant."""

from __future__ import annotations

import ast
from collections import ChainMap, defaultdict
from collections.abc import Iterator, Mapping
from itertools import chain

from spawnfix.engine.verification.edit import Construct, Edit
from spawnfix.engine.verification.module_level import is_bound_alike
from spawnfix.engine.verification.pairing import Pairing, is_reference, is_same_attribute
from spawnfix.engine.verification.passing import Arguments, Passing, Site, preset_by
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    Function,
    assigned_name,
    brief,
    defaults,
    is_within,
    module_of,
    own_scope,
    parameters,
    parent,
    variable_of,
)
from spawnfix.syntax.scopes import Variable


class Bindings:
    def __init__(self, edit: Edit) -> None:
        self._edit = edit
        self._names = {node: _name_of(node) for node in edit.moved}
        self.moved_names = {variable for variable in self._names.values() if variable}
        self._homes: dict[Variable | None, list[Passing]] = defaultdict(list)
        """Where the constructs of each name have gone."""

        # A place is a splice's number or a kept name. Its owners are the constructs that stood or were used there.
        self._owners: dict[object, set[ast.AST]] = defaultdict(set)
        for node in edit.moved:
            for old in (node, *self._uses(node)):
                self._owners[edit.splice_of.get(old, edit.kept.get(old))].add(node)
        self._inside: dict[ast.AST, list[Construct]] = defaultdict(list)
        for written in edit.written:
            self._inside[edit.outermost(written)].append(written)
        self._sites = {definition: self._mentions(definition) for definition in self._inside}
        self._likely: dict[ast.AST, dict[ast.AST, None]] = defaultdict(dict)
        for definition, sites in self._sites.items():
            for owner in chain.from_iterable(map(self._owners_of, (definition, *sites))):
                self._likely[owner][definition] = None

    def _uses(self, node: ast.AST) -> list[ast.Name]:
        variable = self._names[node]  # type: ignore[index]
        return [load for load in variable.loads if self._edit.outermost(load) is load] if variable else []

    def _mentions(self, definition: ast.AST) -> list[Site]:
        """Where code that stayed in its place may build a callable from a new definition."""
        loads: list[Site] = [*variable_of(definition).loads] if isinstance(definition, Definition) else []
        if isinstance(definition, Def) and own_scope(definition).owner:
            loads += module_of(definition).attributes(definition.name, Mention.READ)
        outside = (load for load in loads if self._edit.outermost(load) is load)
        return [
            load for load in outside if not isinstance(parent(load), ast.Attribute) or load not in self._edit.splice_of
        ]

    def _owners_of(self, new: ast.AST) -> set[ast.AST]:
        return self._owners.get(self._edit.splice_of.get(new, new), set())

    def fault(self) -> str | None:
        mentions = []
        for node in self._edit.moved:
            found = self._find(node)
            if isinstance(found, str):
                return found
            self._homes[self._names[node]].append(found.passing)
            mentions += found.mentions
        for old, new in self._edit.kept.items():
            if isinstance(old, ast.Name) and isinstance(new, ast.Name):
                if variable_of(old) in self.moved_names:
                    mentions.append((old, new))
                elif not self.is_same_variable(variable_of(old), variable_of(new), self._edit.kept):
                    return _changed(old)
        return next((_changed(old) for old, new in mentions if not self._leads_home(old, new)), None)

    def _find(self, node: Construct) -> Move | str:
        """Where a construct has gone, or else what is wrong with the best candidate."""
        faults = []
        for definition in dict.fromkeys(chain(self._likely[node], self._inside)):
            sites = [site for site in self._sites[definition] if node in (self._owners_of(site) or {node})]
            for candidate in self._inside[definition]:
                pairing = Pairing(self.moved_names)
                if pairing.constructs(node, candidate):
                    move = Move(self, self._edit, node, pairing, Passing(definition, pairing))
                    if not (fault := self._unused(node, definition, sites) or move.fault(sites)):
                        return move
                    faults.append(fault)
        return next(iter(faults), f"the code on {self._edit.old.cite(node)} would be changed or lost")

    def _unused(self, node: Construct, definition: ast.AST, sites: list[Site]) -> str | None:
        is_used = not self._names[node] or any(not isinstance(parent(use), ast.Attribute) for use in self._uses(node))
        needs_site = is_used and isinstance(definition, Definition) and module_of(definition) is self._edit.new
        return f"nothing would use the code from {self._edit.old.cite(node)}" if needs_site and not sites else None

    def is_same_variable(self, old: Variable, new: Variable, nodes: Mapping[ast.AST, ast.AST]) -> bool:
        """`nodes` has the new node for each old one. An import may be repeated, and an assignment hoisted."""
        if old.is_global and new.is_global:  # `module_level` sees to it that a global keeps its meaning.
            return old.name == new.name
        if old.name == new.name and nodes.get(old.scope.node) is new.scope.node:
            return True
        if any(nodes.get(binding) in new.bindings for binding in old.bindings):
            return True
        is_movable = (isinstance(each, ast.alias) or each in self._edit.splice_of for each in old.bindings)
        return bool(old.bindings) and all(is_movable) and is_bound_alike(old, new)

    def _leads_home(self, old: ast.Name, new: ast.expr) -> bool:
        """For the name of a moved construct. Where it now calls itself, it must hand on its own captures."""
        new = (preset_by(new) or new) if isinstance(new, ast.Call) else new
        if not isinstance(new, ast.Name):
            return any(new in self._sites[home.definition] for home in self._homes[variable_of(old)])
        variable = variable_of(new)
        for home in self._homes[variable_of(old)]:
            if home.is_instance(new):
                return True
            if home.definition in variable.bindings:
                given = home.arguments(new)
                is_inside = self._edit.outermost(new) is not new and isinstance(home.definition, Function)
                handed = (getattr(given.get(each), "id", None) == each.arg for each in home.new_parameters)
                return not is_inside or all(handed)
        is_taken = any(binding in self._inside for binding in variable.bindings)
        return not is_taken and self.is_same_variable(variable_of(old), variable, self._edit.kept)


class Move:
    """One construct, paired with what may be its new code."""

    def __init__(self, file: Bindings, edit: Edit, node: Construct, pairing: Pairing, passing: Passing) -> None:
        self._file, self._edit, self._node, self._pairing = file, edit, node, pairing
        self._nodes = ChainMap(pairing.nodes, edit.kept)
        self.passing = passing
        self.mentions: list[tuple[ast.Name, ast.expr]] = []
        """Names of moved constructs, with what stands for them. They can be judged only once all are found."""

    def fault(self, sites: list[Site]) -> str | None:
        if self.passing.new_parameters and not sites:
            return None  # No callable is ever built from it.
        takes_values = self.passing.new_parameters or self._pairing.defaults
        bound = list(map(self.passing.arguments, sites)) if takes_values else []
        return next((fault for arguments in bound or [{}] for fault in self._faults(arguments)), None)

    def _faults(self, arguments: Arguments) -> Iterator[str]:
        for old, new in self._pairing.references:
            if not self._is_same(old, new, arguments):
                yield _changed(old)
        for default, parameter in self._pairing.defaults:
            value = self._default(parameter, arguments)
            if not value or not self._is_same(default, value, arguments):
                yield f"the default of `{parameter.arg}` would change"
        paired = set(self._pairing.nodes.values())
        functions = [node for node in self._pairing.nodes.values() if isinstance(node, Function)]
        added = [each for node in functions for each in parameters(node) if each is not own_scope(node).receiver]
        for parameter in self.passing.new_parameters + added:
            if parameter not in paired and parameter not in arguments:
                yield f"nothing would be passed for `{parameter.arg}`"

    def _default(self, parameter: ast.arg, arguments: Arguments) -> ast.expr | None:
        function = parent(parent(parameter))
        assert isinstance(function, Function)
        given = arguments.get(parameter)
        preset = [given] if given and self._is_preset(given) else []
        return next(iter(self.passing.added_values(parameter) or preset), defaults(function).get(parameter))

    def _is_preset(self, argument: ast.expr) -> bool:
        """Whether the edit added this argument. One that it only wrote out again is of a call that it left alone."""
        is_hoisted = self._edit.splice_of.get(self.passing.definition) != self._edit.splice_of[self._node]
        takes_captures = self.passing.new_parameters or isinstance(parent(argument), ast.keyword)
        return is_hoisted and bool(takes_captures) and argument in self._edit.splice_of

    def _is_same(self, old: ast.expr, new: ast.expr, arguments: Arguments) -> bool:
        if isinstance(old, ast.Name) and is_within(variable_of(old).scope.node, self._node):
            return isinstance(new, ast.Name) and self._is_own(variable_of(old), new, arguments)
        new = self.passing.origin(new, arguments)
        if isinstance(old, ast.Name):
            if variable_of(old) in self._file.moved_names:
                self.mentions.append((old, new))
                return True
            if isinstance(new, ast.Name):
                return self._file.is_same_variable(variable_of(old), variable_of(new), self._nodes)
            return old.id == "__name__" and isinstance(new, ast.Constant)
        if isinstance(old, ast.Attribute) and isinstance(new, ast.Attribute):
            return is_same_attribute(old, new) and self._is_same(old.value, new.value, arguments)
        inner = Pairing(self._file.moved_names)
        if is_reference(old) or not inner.code(old, new):
            return False
        self._nodes.maps.append(inner.nodes)
        return all(self._is_same(*pair, arguments) for pair in inner.references)

    def _is_own(self, old: Variable, new: ast.Name, arguments: Arguments) -> bool:
        """The construct's own variables get no value from new code, unless that stands for a default."""
        variable = variable_of(new)
        if not self._file.is_same_variable(old, variable, self._nodes):
            return False
        if any(parameter in variable.bindings for _, parameter in self._pairing.defaults):
            return True
        given = (arguments[binding] for binding in variable.bindings if binding in arguments)
        return not self.passing.added_values(new) and not any(map(self._is_preset, given))


def _name_of(node: Construct) -> Variable | None:
    name = assigned_name(node) if isinstance(node, ast.Lambda) else node
    return variable_of(name) if name else None


def _changed(old: ast.expr) -> str:
    return f"`{brief(old)}` would no longer mean the same variable"
