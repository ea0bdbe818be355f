"""What counts as crossing with no boundary in sight: library code by default, and all that escapes on request."""

from __future__ import annotations

import ast

from spawnfix.analysis.checks.candidates import Candidate, Fails
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import AbstractObject, RoleKind, Use, UseKind
from spawnfix.analysis.flow.roles import role_of
from spawnfix.analysis.inference.values import Library
from spawnfix.analysis.inference.wrappers import takes_name_of_wrapped
from spawnfix.analysis.processes.routes import Crossing, Router
from spawnfix.models.schema import Carrier
from spawnfix.rules.codes import Code
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Definition, brief, module_of, own_scope, parent, scope_of, variable_of, walk
from spawnfix.syntax.scopes import Scope

_ESCAPES = (UseKind.RETURNED, UseKind.STORED, UseKind.UNKNOWN)


class ScopeRules:
    def __init__(self, flow: Flow, router: Router) -> None:
        self._inference = flow.inference
        self._router = router
        self._data_modules: dict[Module, bool] = {}

    def for_users_of_library(self, candidate: Candidate, obj: AbstractObject) -> Crossing | None:
        """The loader is in the hands of the library's users."""
        if module_of(candidate.node).path.stem in self._inference.program.conventions.test_files:
            return None  # A test has no users.
        if any(found.site and found.site.has_optional_workers for found in self._router.crossings(obj)):
            return None
        if found := self._router.made_for_loader(obj):
            return found
        if not candidate.is_code:
            return None
        for node in obj.used(UseKind.RETURNED):
            function = own_scope(node)
            if scope_of(candidate.node).enclosing_function is not function or not self._offers_transforms(function):
                continue
            is_wrapper = takes_name_of_wrapped(self._inference, candidate.node) or _is_decorator(
                function, candidate.node
            )
            if not is_wrapper and not self._serves_another_purpose(obj):
                purpose = "whose name suggests a `collate_fn`" if function.owner else "for its callers' loaders"
                last_word = node, f"returned by {function.name}(), {purpose}"
                return Crossing(None, (), None, last_word, is_last_word_a_guess=bool(function.owner))
        return None

    def _offers_transforms(self, function: Scope) -> bool:
        """A public function of a module that deals in datasets or transforms, or a dataset's maker of collators."""
        if function.name.startswith(("_", "<")) or function.module.is_notebook:
            return False
        if function.owner:
            role = role_of(function.owner, self._inference)
            is_dataset = role is not None and role.kind is RoleKind.DATASET
            return is_dataset and function.name in self._inference.program.conventions.collator_makers
        if not function.outer or function.outer.kind != "module" or not self._is_data_module(function.module):
            return False
        if self._is_script(function.module) and variable_of(function.node).loads:
            return False
        if function.module.path.stem.startswith("_") and function.module.path.stem != "__init__":
            users = self._inference.program.mentioning(Mention.NAME.of(function.name))
            related = self._inference.imports.related(function.module)
            return any(user.path.stem == "__init__" and user in related for user in users)
        return True

    def _is_script(self, module: Module) -> bool:
        """It reads the command line when it is imported, so the callers of its functions are all in it."""
        command_line = self._inference.program.conventions.command_line
        values = (value for variable in module.bound_globals() for value in self._inference.variable(variable))
        parses = any(isinstance(value, Library) and value.path in command_line for value in values)
        return parses and not any(self._inference.imports.importers(module))

    @staticmethod
    def _serves_another_purpose(obj: AbstractObject) -> bool:
        """Whether the project's own use shows that the result is no transform."""
        return bool(obj.used(UseKind.STATELESS, UseKind.BOUND))

    def _is_data_module(self, module: Module) -> bool:
        if module not in self._data_modules:
            catalog, classes = self._inference.catalog, self._inference.classes
            defined = [own_scope(node) for node in module.outer.definitions if isinstance(node, ast.ClassDef)]
            bases = [base for cls in defined for base in classes.library_bases(cls)]
            imported = [
                f"{getattr(parent(alias), 'module', None) or ''}.{alias.name}".lstrip(".")
                for alias in module.outer.imports
            ]
            self._data_modules[module] = any(
                row.role == "dataset" for base in bases for row in catalog.rows(Carrier, base)
            ) or any(f"{name}.".startswith(f"{known}.") for name in imported for known in catalog.transform_modules)
        return self._data_modules[module]

    def escaping(self, candidate: Candidate, obj: AbstractObject) -> Crossing | None:
        if (
            candidate.code not in (Code.LAMBDA, Code.NESTED_FUNCTION, Code.LOCAL_CLASS)
            or candidate.fails is not Fails.ALWAYS
        ):
            return None
        if takes_name_of_wrapped(self._inference, candidate.node) or scope_of(candidate.node).kind == "class":
            return None
        for holder, chain in self._router.carriers(obj, lambda holder: holder.used(*_ESCAPES)):
            if chain and takes_name_of_wrapped(self._inference, holder.node):
                continue
            for use in holder.uses:
                if use.kind in _ESCAPES:
                    return Crossing(None, chain, None, (use.node, _describe(use)))
        return None


def _describe(use: Use) -> str:
    if use.kind == UseKind.RETURNED:
        return f"returned by {own_scope(use.node).name}()"
    if use.kind == UseKind.STORED:
        return f"stored in {brief(use.node)}"
    return f"handed to {brief(use.node)}, which may keep it"


def _is_decorator(function: Scope, inner: ast.AST) -> bool:
    """Whether what a function returns wraps a function that it was given, or makes such a wrapper."""
    if not isinstance(inner, Definition | ast.Lambda) or isinstance(inner, ast.ClassDef):
        return False
    nested = [node for node in walk(inner) if isinstance(node, Definition) and node is not inner]
    returned = [node for node in own_scope(inner).returns if isinstance(node, ast.Name)]
    if any(set(variable_of(name).bindings) & {*nested, *inner.args.args[:1]} for name in returned) and nested:
        return True
    calls = (node.func for node in walk(inner) if isinstance(node, ast.Call) and isinstance(node.func, ast.Name))
    wraps = any(
        variable_of(name).scope is function and isinstance(variable_of(name).bindings[0], ast.arg) for name in calls
    )
    return wraps and inner.args.vararg is not None
