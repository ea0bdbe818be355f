"""The code that runs on each side of a launch: in the parent alone, and again in each worker as it imports."""

from __future__ import annotations

import ast
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from spawnfix.analysis.checks.altered_values import AlteredValues
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.effects.execution import arguments_of, evaluated, is_rooted_at_global
from spawnfix.analysis.effects.library import library_of, third_party
from spawnfix.analysis.effects.names import imported_variables, in_templates
from spawnfix.analysis.effects.parent import Parent
from spawnfix.analysis.flow.objects import Origin
from spawnfix.analysis.inference.values import ClassValue, FunctionValue, Value
from spawnfix.analysis.parity.calls import calls_in, is_installed
from spawnfix.analysis.parity.mutations import Mutation, mutations
from spawnfix.models.schema import Does
from spawnfix.rules.kinds import Difference
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    call_of,
    constant,
    decorations,
    end_of,
    is_guard,
    is_store,
    module_of,
    own_scope,
    parent,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope, Variable


class Doubt(NamedTuple):
    node: ast.AST
    claim: str
    """What must hold of the node, as the rest of a sentence."""


class Sides:
    def __init__(self, launch: Parent, findings: Sequence[Culprit], altered: AlteredValues) -> None:
        """`findings` has the state that the launch is known to lack. Each is fixed, or is an assumption by itself."""
        self.parent = launch
        self.altered = altered
        self.worker = launch.worker
        self.inference = launch.inference
        self.effects = launch.effects
        self.reported_variables = {finding.variable for finding in findings}
        self.reported_variables |= {variable_of(item.node) for item in findings if isinstance(item.node, Definition)}
        self.reported_variables |= {variable for variable in launch.reads if self._only_imports_reported(variable)}
        self.reported_nodes = {node for finding in findings for node in (finding.node, *finding.together)}
        self.rebuilt_nodes = [finding.node for finding in findings if finding.kind is Difference.REBUILT]

    def _only_imports_reported(self, variable: Variable) -> bool:
        aliases = [binding for binding in variable.bindings if isinstance(binding, ast.alias)]
        origins = [origin for alias in aliases for origin in imported_variables(self.inference, alias)]
        return len(aliases) == len(variable.bindings) and bool(origins) and self.reported_variables.issuperset(origins)

    def is_sent(self, origin: Origin) -> bool:
        """At the launch, or as a part of what workers are handed."""
        return self.altered.is_sent(origin, self.parent, self.reported_variables)

    def reached(self, roots: Iterable[ast.AST]) -> list[ast.AST]:
        return [node for node, _ in self.effects.execution.with_callees(roots)]

    @cached_property
    def in_parent(self) -> dict[ast.AST, None]:
        """All that the parent evaluates before the launch, other than on import."""
        launching = set(self.parent.launching)
        own = [node for node in self.parent.own_nodes() if node not in launching]
        statements = dict.fromkeys(map(statement_of, own))
        # The statement that launches may also set something up, in its arguments or as the head of a `with`.
        leading = set(map(statement_of, launching))
        early = {
            item for item in statements if item in leading or self.parent.sets_before_launch(item, counts_hooks=False)
        }
        nodes = [node for node in own if statement_of(node) in early and not self.parent.is_on_import(node)]
        found = dict.fromkeys(self.effects.with_generators(dict(self.effects.execution.from_nodes(nodes))))
        imports = self.inference.imports
        stems = (imports.imported_stem(node) for node in found if isinstance(node, ast.alias))
        modules = dict.fromkeys(filter(None, map(imports.module_at, filter(None, stems))))
        late = (item for module in modules for item in module.outer.statements if not self.parent.is_on_import(item))
        return found | dict.fromkeys(self.reached(item for item in late if not is_guard(item)))

    @cached_property
    def named_by_parent(self) -> list[Scope]:
        """The top-level classes of which it makes instances, and the top-level functions that it hands on."""
        nodes = (*self.in_parent, *self.parent.own_nodes())  # What comes after the launch may go through a queue.
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute) and not is_store(node))
        found: dict[Scope, None] = {}
        for node in filter(is_rooted_at_global, names):
            for value in self.inference.values(node):
                if isinstance(value, ClassValue) or (isinstance(value, FunctionValue) and not call_of(node)):
                    found[value.scope] = None
        return [scope for scope in found if scope_of(scope.node).kind == "module"]

    def unfollowed(self) -> list[Scope]:
        """What the flow cannot follow: methods of enums, what the parent picks unnamed, and a library's plug-ins."""
        enums = filter(self.inference.classes.is_enum, (each for each in self.named_by_parent if each.kind == "class"))
        found = [method for cls in enums for method in cls.methods if method.name in self.attributes_read]
        for call in self.parent_calls:
            if self.inference.paths(call.func) == ["builtins.globals"] and self._is_pick_sent(parent(call)):
                tops = (node for node in module_of(call).outer.definitions if isinstance(node, Definition))
                found += (own_scope(node) for node in tops if not self.inference.references.loads(variable_of(node)))
            elif isinstance(call.func, ast.Attribute) and call.func.attr == "__subclasses__":
                bases = (
                    value.scope for value in self.inference.values(call.func.value) if isinstance(value, ClassValue)
                )
                found += (cls for base in bases for cls in self.inference.classes.descendants(base))
        return [*found, *self._registered(), *self._plugged_in()]

    def _registered(self) -> Iterator[Scope]:
        """The functions with which a library that workers use is set up, as a converter is."""
        for call in (*self.parent_calls, *calls_in(evaluated(self.on_import))):
            given = [node for node in arguments_of(call) if isinstance(node, ast.Name | ast.Attribute | ast.Lambda)]
            callees = self.effects.callees(call) if given else None
            is_setting = callees and any(row.does is Does.SETUP and not row.is_cosmetic for row in callees.rows)
            if callees and is_setting and not self.libraries.isdisjoint(map(library_of, callees.paths)):
                yield from (function for node in given for function in self.inference.references.functions(node))
        for store in (node for node in evaluated(self.on_import) if isinstance(node, ast.Attribute | ast.Subscript)):
            if (
                is_store(store)
                and self.effects.is_patch(store)
                and not self.libraries.isdisjoint(map(library_of, self.inference.paths(store.value)))
            ):
                yield from self.inference.references.functions(getattr(parent(store), "value", None) or store)

    def _plugged_in(self) -> Iterator[Scope]:
        """The methods of a class that no code names, and that a library which workers use gets as it is defined."""
        inference = self.inference
        for cls in (own_scope(node) for node in self.on_import if isinstance(node, ast.ClassDef)):
            bases = inference.classes.bases_without_row(cls)
            decorators = (path for call in decorations(cls.node) for path in inference.calls.paths(call))
            is_taken = not self.libraries.isdisjoint(map(library_of, third_party([*bases, *decorators])))
            if is_taken and not inference.references.loads(variable_of(cls.node)):
                yield from cls.methods

    def _is_pick_sent(self, lookup: ast.AST) -> bool:
        """For `table[name]` or `table.get`, and what calling that gives."""
        picks = [lookup]
        picks += filter(None, (call_of(pick) for pick in picks))
        return not is_store(lookup) and any(self.is_sent(Origin(pick)) for pick in picks)

    @cached_property
    def parent_calls(self) -> list[ast.Call]:
        return calls_in(self.in_parent)

    @cached_property
    def parent_mutations(self) -> list[Mutation]:
        return list(mutations(self.inference, self.effects, self.in_parent))

    @cached_property
    def worker_mutations(self) -> list[Mutation]:
        return list(mutations(self.inference, self.effects, self.worker.nodes))

    @cached_property
    def filled_by_workers(self) -> set[Value]:
        """The objects that they assign items of, or change by an operator such as `+=`."""
        stores = (each for each in self.worker_mutations if not isinstance(each.node, ast.Call))
        targets = (each.target for each in stores if each.node is each.target or isinstance(each.node, ast.Subscript))
        return {value for target in targets for value in self.inference.values(target)}

    def values_in_worker(self, node: ast.expr) -> list[Value]:
        """Without what only the parent's calls of its function pass in, if the workers' own calls are all known."""
        function = scope_of(node).enclosing_function
        callers = () if function in self.worker.entries else self.worker.functions.get(function, ())
        known = self.inference.references.contexts(function) if callers else ()
        contexts = [each for each in known if each.call in callers]
        if not contexts or {each.call for each in contexts} != set(callers):
            return list(self.inference.values(node))
        return [value for context in contexts for value in self.inference.values(node, context)]

    @cached_property
    def worker_calls(self) -> list[ast.Call]:
        return calls_in(self.worker.nodes)

    @cached_property
    def unsurveyed_calls(self) -> list[ast.Call]:
        """The workers' calls into installed libraries, of which the rows may not tell all."""
        surveyed, callees = self.inference.program.conventions.surveyed, self.effects.callees
        installed = (call for call in self.worker_calls if is_installed(callees(call)))
        return [call for call in installed if any(path not in surveyed for path in third_party(callees(call).paths))]

    @cached_property
    def worker_decorators(self) -> list[ast.expr]:
        """What these make of a function runs in its place."""
        return [node for function in self.worker.functions for node in getattr(function.node, "decorator_list", ())]

    @cached_property
    def libraries(self) -> set[str]:
        """Those that workers name, whose objects they handle, or whose classes theirs extend."""
        nodes = (*self.worker.nodes, *evaluated(self.worker_decorators))
        names = (node for node in nodes if isinstance(node, ast.Name | ast.Attribute))
        paths = [path for node in names if not is_store(node) for path in self.inference.paths(node)]
        paths += (base for cls in self.worker.classes for base in self.inference.classes.library_bases(cls))
        # A pattern asks `collections.abc` what counts as a sequence or a mapping.
        paths += ("collections" for node in nodes if isinstance(node, ast.MatchSequence | ast.MatchMapping))
        return set(map(library_of, paths))

    @cached_property
    def attributes_read(self) -> set[object]:
        """The names that workers may look up on some object, by `getattr` too."""
        nodes = self.worker.nodes
        attributes = (node for node in nodes if isinstance(node, ast.Attribute))
        dotted = (node.attr for node in attributes if not is_store(node) or isinstance(parent(node), ast.AugAssign))
        matched = (
            name
            for node in nodes
            if isinstance(node, ast.MatchClass)
            for name in self.inference.classes.matched_by(node)
        )
        named = (*filter(None, map(constant, nodes)), *in_templates(self.inference, nodes), *matched)
        return {*dotted, *named, *(variable.name for variable in self.parent.reads)}

    @cached_property
    def known_changes(self) -> set[ast.AST]:
        """The places that are shown to change what workers read, or what they are handed."""
        variables = filter(None, (*self.reported_variables, *self.parent.reads))
        return {
            change.node for variable in variables for change in self.effects.changes_of(variable) if change.is_shown
        }

    @cached_property
    def on_import(self) -> list[ast.stmt]:
        """The top-level statements of the project that each worker runs again, other than plain definitions."""
        loaded = {module for script in self.parent.scripts for module in self.inference.imports.loaded_by(script)}
        # A file that only a computed name may load is not taken to be loaded on import.
        loaded = {
            module
            for module in loaded
            if module.path.stem == "__init__" or any(self.inference.imports.importers(module))
        }
        modules = sorted(
            loaded | {*self.parent.scripts} | {function.module for function in self.worker.functions},
            key=lambda item: item.path,
        )
        statements = (statement for module in modules for statement in self.effects.execution.at_top_level(module))
        return [item for item in statements if not is_guard(item) and self.parent.is_on_import(item)]

    @cached_property
    def reached_on_import(self) -> set[ast.AST]:
        return {node for statement in self.on_import for node in self.reached([statement])}

    def below(self, node: ast.AST) -> list[ast.stmt]:
        """The statements of its file that run later on import."""
        own = (item for item in self.on_import if module_of(item) is module_of(node))
        return [item for item in own if end_of(item) > end_of(node)]

    @cached_property
    def sources(self) -> dict[Variable, list[ast.AST]]:
        """What workers read, and all that it is made from on import. Each comes with the code that makes it."""
        defined = (variable for variable in self.worker.definitions if variable.bindings[1:])
        chosen = (variable for variable in defined if all(isinstance(item, Definition) for item in variable.bindings))
        return self.makers_of([*self.parent.reads, *chosen])

    @cached_property
    def _handed_members(self) -> set[ast.stmt]:
        """The statements of a class's body whose values a worker replaces with the parent's."""
        members = (variable for variable in self.reported_variables if variable and variable.scope.kind == "class")
        return {
            statement_of(binding) for member in members for binding in member.bindings if isinstance(binding, ast.Name)
        }

    def makers_of(self, variables: Iterable[Variable]) -> dict[Variable, list[ast.AST]]:
        found: dict[Variable, list[ast.AST]] = {}
        pending = list(variables)
        for variable in pending:
            if variable not in found and variable not in self.reported_variables:
                changes = self.effects.changes_of(variable)
                ways = (way for change in changes if change.is_shown for way in self.parent.ways_to(change.node))
                makers = filter(self.parent.is_on_import, ways if variable.scope.kind != "function" else ())
                nodes = self.reached(dict.fromkeys(part for node in makers for part in _deciding(node)))
                found[variable] = [node for node in nodes if statement_of(node) not in self._handed_members]
                pending += self.effects.variables_read(found[variable])
        return found


def _deciding(change: ast.AST) -> Iterator[ast.AST]:
    """Its statement, and all that decides whether that runs."""
    yield statement_of(change)
    for above in ancestors(change):
        yield from filter(None, (getattr(above, part, None) for part in ("test", "subject", "guard", "iter")))
        yield from above.body if isinstance(above, ast.Try) and above.handlers else ()
