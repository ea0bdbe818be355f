"""Turns a factory of preset classes into a class of the same name, so that its callers stay as they are.

def partialclass(cls, *args, **kwargs):         class partialclass(partial):
    class Preset(cls):                              '''A picklable constructor with some arguments preset.'''
        __init__ = partialmethod(...)
    return Preset
"""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Sequence

from spawnfix.analysis.queries import UseKind
from spawnfix.editing import fragments, imports
from spawnfix.editing.patch import Patch
from spawnfix.fixes.factory.plan import FactoryCallsPlan, FactoryPlan
from spawnfix.fixes.factory.presets import copies_name
from spawnfix.syntax.nodes import is_docstring, is_within, module_of, parent, variable_of, walk

_UNCHECKED = "# type: ignore"


def rewrite(plans: Sequence[FactoryPlan], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    factory, unit = plan.factory, source.indent
    first, last = source.first_line(factory), source.last_line(factory)
    orphans = list(_orphans(factory))
    replaced = next((alias for alias in orphans if alias.name == "partialmethod" and not alias.asname), None)
    if replaced and "partial" not in source.words and patch.is_unclaimed("partial"):
        base = patch.claim("partial")
        patch.replace(replaced, base)
    else:
        base, replaced = patch.imported("functools", "partial", factory), None
    imports.remove(
        patch,
        [alias for alias in orphans if alias is not replaced and variable_of(alias).name != base.partition(".")[0]],
    )

    strings = [node for node in walk(factory) if is_docstring(node)]
    spans = [source.of(node) for node in strings]
    code = re.sub("|".join(map(re.escape, spans)) or "$^", "", source.between(first, last))
    found = [comment.rstrip() for comment in re.findall(r"#[^\r\n]*", code)]
    comments = "".join(f"{unit}{comment}\n" for comment in found if comment != _UNCHECKED)
    docstring = (
        spans[0] if is_docstring(factory.body[0]) else '"""A picklable constructor with some arguments preset."""'
    )
    members = "\n".join(
        fragments.render(fragments.statements(member, unit)[0], unit) for member in _members(plan, patch)
    )
    indent = source.indent_at(factory.lineno)
    # `partial[...]` fails before Python 3.9.
    note = f"  {_UNCHECKED}" if _UNCHECKED in found else f"  {_UNCHECKED}[type-arg]" * bool(factory.returns)
    text = f"class {factory.name}({base}):{note}\n{unit}{docstring}\n" + f"\n{comments}{members}" * bool(
        comments or members
    )
    patch.replace_lines(first, last, re.sub(r"(?m)^(?=.)", indent, text))


def _members(plan: FactoryPlan, patch: Patch) -> Iterator[str]:
    string = patch.source.string
    if UseKind.NAME in plan.seen and copies_name(plan.factory):
        yield f"@{patch.builtin('property')}\ndef __name__(self):\n    return self.func.__name__"
    elif UseKind.NAME in plan.seen:
        yield f"__name__ = {string(getattr(plan.culprit.node, 'name', ''))}"
    if UseKind.BOUND in plan.seen:
        yield "def __get__(self, instance, owner=None):\n    return self  # like a class, it never binds as a method"
    if UseKind.ATTRIBUTE_READ in plan.seen:
        yield (
            "def __getattr__(self, name):\n"
            f"    if name.startswith({string('__')}):\n"
            f"        raise {patch.builtin('AttributeError')}(name)\n"
            f"    return {patch.builtin('getattr')}(self.func, name)"
        )
    if UseKind.COPY in plan.seen:
        yield "def __deepcopy__(self, memo):\n    return self  # like a class, it is never cloned"


def _orphans(factory: ast.FunctionDef) -> Iterator[ast.alias]:
    """The standard library's imports that nothing but the factory uses."""
    module = module_of(factory)
    for alias in module.imports:
        if alias.name != "*" and isinstance(parent(parent(alias)), ast.Module) and imports.is_standard(alias):
            loads = variable_of(alias).loads
            if loads and all(is_within(load, factory) for load in loads) and module.path.stem != "__init__":
                yield alias


def rewrite_calls(plans: Sequence[FactoryCallsPlan], patch: Patch) -> None:
    for module in plans[0].modules:
        part = patch.elsewhere(module)
        calls = [call for call in plans[0].calls if module_of(call) is module]
        for call in calls:
            part.replace(call.func, part.imported("functools", "partial", call))
        callees = [call.func for call in calls]
        variables = {variable_of(callee) for callee in callees if isinstance(callee, ast.Name)}
        unused = (
            variable.bindings[0]
            for variable in variables
            if len(variable.bindings) == 1 and all(load in callees for load in variable.loads)
        )
        aliases = [alias for alias in unused if isinstance(alias, ast.alias)]
        imports.remove(part, [alias for alias in aliases if len(getattr(parent(alias), "names", ())) > 1])
