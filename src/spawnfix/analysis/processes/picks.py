"""The functions that a lookup by a computed name may give."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, Instance, ModuleValue
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Def, call_of, children, constant, module_of, own_scope, scope_of, variable_of
from spawnfix.syntax.scopes import Scope

_FIELD = re.compile(r"%(\(\w+\))?[^a-zA-Z]*[a-zA-Z]")


def picked_by(inference: Inference, call: ast.Call) -> Iterator[Scope]:
    """For `globals()` and `getattr(owner, name)`. Of a module, only those that no code names are there to be picked."""
    paths = inference.paths(call.func) if isinstance(call.func, ast.Name) else []
    if paths == ["builtins.globals"]:
        yield from _unnamed(inference, module_of(call))
    elif paths == ["builtins.getattr"] and call.args[1:] and constant(call.args[1]) is None:
        words = _fixed_words(call.args[1])
        offered = (function for owner in inference.values(call.args[0]) for function in _offered(inference, owner))
        yield from (function for function in offered if all(word in function.name for word in words))


def lookups_of(inference: Inference, function: Scope) -> Iterator[ast.Call]:
    """Each `globals()[name]` or `getattr(owner, name)` nearby that may pick it."""
    modules = dict.fromkeys([function.module, *map(module_of, inference.imports.importers(function.module))])
    loads = (load for each in modules for name in ("globals", "getattr") for load in each.global_variable(name).loads)
    return (call for call in filter(None, map(call_of, loads)) if function in picked_by(inference, call))


def _offered(inference: Inference, owner: object) -> Iterator[Scope]:
    if isinstance(owner, ModuleValue) and (module := inference.imports.module_at(owner.stem)):
        yield from _unnamed(inference, module)
    elif isinstance(owner, Instance | ClassValue):
        family = inference.classes.family(owner.cls if isinstance(owner, Instance) else owner.scope)
        yield from (method for member in family for method in member.methods if not method.name.startswith("__"))


def _unnamed(inference: Inference, module: Module) -> Iterator[Scope]:
    for node in module.outer.definitions:
        is_function = isinstance(node, Def) and scope_of(node).kind == "module"
        if is_function and not inference.references.loads(variable_of(node)):
            yield own_scope(node)


def _fixed_words(text: ast.expr) -> list[str]:
    """Those of `"do_" + name`, `f"do_{name}"` or `"do_%s" % name`."""
    parts = children(text) if isinstance(text, ast.JoinedStr | ast.BinOp) else ()
    return [word for part in parts for word in re.findall(r"\w+", _FIELD.sub(" ", str(constant(part) or "")))]
