"""Which variable of which module an expression reads, under whatever name it was imported."""

from __future__ import annotations

import ast
import builtins
import re
from collections.abc import Iterable, Iterator

from spawnfix.analysis.effects.execution import is_rooted_at_global
from spawnfix.analysis.inference.classes import receiver_class
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, Constant, Instance, ModuleValue, Value
from spawnfix.syntax.captures import named_in_text
from spawnfix.syntax.index import last_name
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import constant, is_store, module_of, parent, scope_of, variable_of
from spawnfix.syntax.scopes import Variable

HINT_READERS = ("typing.get_type_hints", "inspect.get_annotations")
_FIELD = re.compile(r"(?:{|%\()(\w+)")


def globals_read(inference: Inference, nodes: Iterable[ast.AST]) -> dict[Variable, list[ast.AST]]:
    """Each with its reads. An imported name counts together with the global that it stands for."""
    found: dict[Variable, list[ast.AST]] = {}
    for node in nodes:
        is_read = not is_store(node) or isinstance(parent(node), ast.AugAssign)
        if isinstance(node, ast.Name) and is_read and variable_of(node).is_global:
            for variable, read in _meanings(inference, node):
                found.setdefault(variable, []).append(read)
        elif isinstance(node, ast.Name) and is_read:  # A function may import a module, or a name, for itself.
            origin, read = _origin(inference, variable_of(node), node)
            if origin:
                found.setdefault(origin, []).append(read)
        elif isinstance(node, ast.Call) and last_name(node.func) in ("getattr", "hasattr", "vars") and node.args:
            for variable in looked_up(inference, node):
                found.setdefault(variable, []).append(node)
        elif isinstance(node, ast.Call):
            named = [*map(scope_of(node).resolve, named_in_text(node)), *_filled_in(inference, node)]
            for variable in (each for each in named if each.is_global and each.bindings):
                for each in (variable, *filter(None, [_origin(inference, variable, node)[0]])):
                    found.setdefault(each, []).append(node)
    return found


def _filled_in(inference: Inference, call: ast.Call) -> Iterator[Variable]:
    """For a call of `globals()`: those that `"{name}".format(**globals())` or `"%(name)s" % globals()` reads."""
    if last_name(call.func) != "globals":
        return
    match parent(parent(call)) if isinstance(parent(call), ast.keyword) else parent(call):
        case ast.Call(ast.Attribute(template, "format" | "format_map")) | ast.BinOp(template, ast.Mod()):
            texts = (str(value.value) for value in inference.values(template) if isinstance(value, Constant))
            yield from (module_of(call).global_variable(name) for text in texts for name in _FIELD.findall(text))


def looked_up(inference: Inference, call: ast.Call) -> Iterator[Variable]:
    """The data in a module or a class that `getattr(owner, name)` or `vars(module)` may read."""
    name = constant(call.args[1]) if call.args[1:] else None
    for value in inference.values(call.args[0]) if name is None or _may_be_class(call.args[0]) else ():
        module = inference.imports.module_at(value.stem) if isinstance(value, ModuleValue) else None
        lineage = inference.classes.lineage(value.scope) if isinstance(value, ClassValue) else []
        members = {item.name: item for cls in reversed(lineage) for item in cls.variables.values() if item.bindings}
        for variable in module.bound_globals() if module else members.values():
            if name in (None, variable.name) and all(isinstance(item, ast.Name) for item in variable.bindings):
                yield variable


def _meanings(inference: Inference, name: ast.Name) -> Iterable[tuple[Variable, ast.AST]]:
    found: dict[Variable, ast.AST] = {}
    variable = inference.exporter(module_of(name), variable_of(name).name)
    if not variable and not hasattr(builtins, name.id):
        variable = variable_of(name)  # Another module may be the only one to give it a value.
    read: ast.AST = name
    while variable and variable not in found:
        found[variable] = read
        variable, read = _origin(inference, variable, read)
    return found.items()


def _origin(inference: Inference, variable: Variable, read: ast.AST) -> tuple[Variable | None, ast.AST]:
    """One step from an imported name towards the global of another module that it stands for."""
    binding, imports = variable.bindings[0] if variable.bindings else None, inference.imports
    if not isinstance(binding, ast.alias):
        return None, read
    above = parent(read)
    for value in inference.assigned(binding, None):
        if isinstance(value, ModuleValue):
            while isinstance(above, ast.Attribute) and (below := imports.submodule(value.stem, above.attr)):
                value, above = ModuleValue(below), parent(above)
            module = imports.module_at(value.stem)
            if not module or not isinstance(above, ast.Attribute):
                return None, read
            return inference.exporter(module, above.attr) or module.global_variable(above.attr), above
    stem = imports.imported_stem(binding)
    source = stem and imports.module_at(stem)
    return inference.exporter(source, binding.name) if source else None, read


def in_templates(inference: Inference, nodes: Iterable[ast.AST]) -> dict[str, ast.AST]:
    """The attributes that these nodes read through a template, as `root` in `"{run.root}".format(...)`."""
    found: dict[str, ast.AST] = {}
    for node in nodes:
        if isinstance(node, ast.Attribute) and node.attr in ("format", "format_map"):
            texts = (str(value.value) for value in inference.values(node.value) if isinstance(value, Constant))
            found |= {name: node for text in texts for name in re.findall(r"\.(\w+)(?=[^{}]*})", text)}
    return found


def imported_variables(inference: Inference, alias: ast.alias) -> list[Variable]:
    """The globals of the project that `from module import name` reads."""
    stem = isinstance(parent(alias), ast.ImportFrom) and inference.imports.imported_stem(alias)
    source = inference.imports.module_at(stem) if stem else None
    if not source:
        return []
    return source.bound_globals() if alias.name == "*" else list(filter(None, [inference.exporter(source, alias.name)]))


def class_attributes(inference: Inference, node: ast.Attribute) -> Iterator[Variable]:
    """The class-level variables that `x.name` may mean."""
    classes = inference.classes
    for owner in _owners(inference, node):
        if isinstance(owner, ClassValue):
            yield classes.member(owner.scope, node.attr) or owner.scope.variable(node.attr)
        elif isinstance(owner, Instance) and not is_store(node):
            member = classes.member(owner.cls, node.attr)
            stores = (store for cls in classes.lineage(owner.cls) for store in classes.stores(cls, node.attr))
            # An attribute that every instance is given hides the class's.
            is_hidden = any(scope_of(store).enclosing_function.name == "__init__" for store in stores)
            if member and not is_hidden and not _has_factory(inference, member):
                yield member


def _has_factory(inference: Inference, member: Variable) -> bool:
    """Whether it is a dataclass's field of which each instance gets a new one."""
    values = [getattr(parent(binding), "value", None) for binding in member.bindings]
    return bool(values) and all(
        isinstance(value, ast.Call)
        and any(keyword.arg == "default_factory" for keyword in value.keywords)
        and inference.paths(value.func) == ["dataclasses.field"]
        for value in values
    )


def _owners(inference: Inference, node: ast.Attribute) -> Iterable[Value]:
    """To infer the owner of every attribute would cost more than all other checks together."""
    owner = node.value
    if cls := receiver_class(owner):
        return [ClassValue(cls) if variable_of(owner).scope.takes_class else Instance(cls)]
    if _may_be_class(owner) or (is_store(node) and (_is_looped(owner) or _is_parameter(owner))):
        return inference.values(owner)
    word = Mention.SET_FROM_OUTSIDE
    modules = inference.program.mentioning(word.of(node.attr))
    stores = (store for module in modules for store in module.attributes(node.attr, word))
    is_patched = any(
        isinstance(value, ClassValue)
        for store in stores
        if _may_be_class(store.value) or _is_looped(store.value)
        for value in _owners(inference, store)
    )
    return inference.values(owner) if is_patched else ()


def _is_parameter(node: ast.AST) -> bool:
    return isinstance(node, ast.Name) and any(isinstance(binding, ast.arg) for binding in variable_of(node).bindings)


def _is_looped(node: ast.AST) -> bool:
    """As `rule` is in `for rule in RULES:`, where that is a global."""
    loops = map(parent, variable_of(node).bindings) if isinstance(node, ast.Name) else ()
    return any(isinstance(loop, ast.For) and is_rooted_at_global(loop.iter) for loop in loops)


def _may_be_class(node: ast.AST) -> bool:
    """A dotted global, `cls`, `type(self)`, `self.__class__` or `Class()`."""
    if isinstance(node, ast.Attribute):
        return node.attr == "__class__" or (not receiver_class(node.value) and _may_be_class(node.value))
    name = node.func if isinstance(node, ast.Call) else node
    return isinstance(name, ast.Name) and (variable_of(name).is_global or bool(receiver_class(name)))
