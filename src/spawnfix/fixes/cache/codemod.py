"""Replaces `lru_cache(maxsize=2)(read)` with `_Cached(read, maxsize=2)`, an object that makes its cache afresh."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch
from spawnfix.fixes.cache.plan import PicklableCache
from spawnfix.syntax.nodes import module_of, variable_of

_CLASS = '''\
class {name}:
\t"""A function under lru_cache that can be pickled. Each copy starts empty."""

\tdef __init__(self, function, maxsize=128, typed=False):
\t\tself._arguments = function, maxsize, typed
\t\tself._cached = {lru_cache}(maxsize, typed)(function)
{methods}
\tdef __call__(self, *args, **kwargs):
\t\treturn self._cached(*args, **kwargs)

\tdef __reduce__(self):
\t\treturn {name}, self._arguments
'''


def rewrite(plans: Sequence[PicklableCache], patch: Patch) -> None:
    plan = plans[0]
    call, patch = plan.call, patch.elsewhere(module_of(plan.call))
    source, key = patch.source, f"cache with {plan.methods}"
    if not (name := patch.name_of_shared(key)):
        name = patch.shared[key] = patch.new_name("_Cached", "_CachedFunction")
        methods = "".join(f"\t\tself.{method} = self._cached.{method}\n" for method in plan.methods)
        code = _CLASS.format(name=name, lru_cache=_lru_cache(plan, patch), methods=methods)
        patch.hoist(call, code.replace("\t", source.indent))
    given = [*call.func.args, *call.func.keywords] if isinstance(call.func, ast.Call) else []
    patch.splice(source.start(call), source.end(call.func), name)
    patch.extend(CommaList(source, call).insert(1, ["maxsize=None"] if plan.is_unbounded else [*map(source.of, given)]))


def _lru_cache(plan: PicklableCache, patch: Patch) -> str:
    """An import of `cache` that would be left unused becomes that of `lru_cache`."""
    callee = plan.call.func
    if plan.is_unbounded and isinstance(callee, ast.Name) and patch.is_unused("lru_cache"):
        variable = variable_of(callee)
        if variable.is_global and variable.loads == [callee] and len(variable.bindings) == 1:
            patch.replace(variable.bindings[0], "lru_cache")
            return patch.claim("lru_cache")
    return patch.imported("functools", "lru_cache", plan.call)
