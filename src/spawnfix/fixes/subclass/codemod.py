"""Replaces `HTTPServer(address, handler)` with the same call of a subclass that has pickling hooks."""

from __future__ import annotations

import ast
from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.shared.annotations import is_annotated
from spawnfix.fixes.subclass.plan import Subclass
from spawnfix.syntax.index import last_name
from spawnfix.syntax.nodes import module_of, scope_of, variable_of

_CLASS = '''\
class {name}({base}):{comment}
\t"""It can be sent to a new process, which then shares its socket."""

\tdef __getstate__(self){returns_state}:
\t\tstate = self.__dict__.copy()
{dropped}\t\treturn state

\tdef __setstate__(self, state{takes_state}){returns_none}:
\t\tself.__dict__.update(state)
{renewed}'''


def rewrite(plans: Sequence[Subclass], patch: Patch) -> None:
    plan, call = plans[0], plans[0].call
    patch = patch.elsewhere(module_of(call))
    source, base = patch.source, patch.source.of(call.func)
    if not (name := patch.name_of_shared(key := f"subclass of {base}")):
        name = patch.shared[key] = patch.new_name(f"_Sendable{last_name(call.func).removesuffix('Class').lstrip('_')}")
        event, function = patch.imported("threading", "Event", call), scope_of(call).enclosing_function
        is_typed = function.kind == "function" and is_annotated(function.node)
        bindings = variable_of(call.func).bindings if isinstance(call.func, ast.Name) else []
        is_variable = not all(isinstance(binding, ast.alias) for binding in bindings)
        kind = patch.imported("typing", "Any", call) if is_typed else ""
        code = _CLASS.format(
            name=name,
            base=base,
            comment="  # type: ignore[misc, valid-type]" * (is_typed and is_variable),
            returns_state=f" -> {kind}" * is_typed,
            takes_state=f": {kind}" * is_typed,
            returns_none=" -> None" * is_typed,
            dropped="".join(f"\t\tdel state[{source.string(each)}]\n" for each in plan.events),
            renewed="".join(f"\t\tself.{each} = {event}()\n" for each in plan.events),
        )
        patch.hoist(call, code.replace("\t", source.indent))
    patch.replace(call.func, name)
