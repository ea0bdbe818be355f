"""Who can find a definition once it stands at module level: code that lists a module, and collectors of classes."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.queries import ClassValue, Instance, Library, ModuleValue, Queries, receiver_class
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.closures import cite
from spawnfix.models.conventions import conventions
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Definition,
    ancestors,
    assigned_name,
    call_of,
    constant,
    module_of,
    own_scope,
    parent,
    scope_of,
    variable_of,
    walk,
)
from spawnfix.syntax.scopes import Scope

_BY_NAME = {
    *(f"builtins.{name}" for name in ("getattr", "hasattr", "setattr", "delattr", "eval", "exec", "__import__")),
    *("builtins.print", "importlib.reload", "importlib.resources.files", "inspect.getfile", "timeit.timeit"),
}
"""They take a module or its namespace, and list nothing in it."""
_DICT_LOOKUPS = ("get", "pop", "setdefault", "update")
_LISTERS = {"getmembers": "inspect.getmembers", "dir": "builtins.dir", "vars": "builtins.vars"}
_BY_HAND = "move it to a module where that does no harm, and import it from there"


def assumption(queries: Queries, construct: ast.AST, is_private: bool = True) -> str:
    """Empty unless something would come upon the global that this construct becomes."""
    found = [*listings(queries, module_of(construct))]
    if isinstance(construct, ast.ClassDef):
        found += _plugin_searches(queries, own_scope(construct))
    listing = next((node for node in found if not (is_private and _skips_private_names(node))), None)
    if listing:
        return f"the code on {cite(listing, construct)}, which may list the names in this module, ignores a new one"
    documented = (node for node in walk(construct) if isinstance(node, Definition))
    tested = next((node for node in documented if ">>>" in (ast.get_docstring(node) or "")), None)
    return f"the doctest of `{tested.name}`, which can then be found, passes" if tested else ""


def listings(queries: Queries, module: Module) -> Iterator[ast.AST]:
    """Each place where the module, or its namespace, is used for more than to look one name up."""
    for name in ("globals", "locals", "vars", "dir"):
        for call in filter(None, map(call_of, module.global_variable(name).loads)):
            is_of_module = name == "globals" or scope_of(call).kind == "module"
            if is_of_module and not call.args and queries.called_paths(call) == [f"builtins.{name}"]:
                yield from _wider_uses(queries, call, True, set())
    for table in module.attributes("modules"):
        entry = parent(table)
        is_own = isinstance(entry, ast.Subscript) and getattr(entry.slice, "id", None) == "__name__"
        if is_own and "sys.modules" in queries.paths(table):
            yield from _wider_uses(queries, entry, False, set())
    value = ModuleValue(queries.imports.stem(module))
    for variable in dict.fromkeys(
        variable_of(alias) for alias in queries.imports.importers(module) if alias.name != "*"
    ):
        for load in variable.loads:
            node: ast.AST = load
            while value not in queries.values(node) and isinstance(parent(node), ast.Attribute):
                node = parent(node)
            if value in queries.values(node):
                yield from _wider_uses(queries, node, False, set())


def assumption_about_hooks(queries: Queries, cls: Scope) -> str:
    """Empty unless some code lists the members of a class that gets pickling hooks."""
    family = set(map(ClassValue, queries.classes.family(cls)))
    for call in queries.calls_to(_LISTERS.values(), cls.module):
        is_named = bool(call.args) and isinstance(call.args[0], ast.Name) and variable_of(call.args[0]).is_global
        if is_named and not family.isdisjoint(queries.values(call.args[0])) and not _skips_private_names(call):
            return f"the code on {cite(call, cls.node)}, which lists the members of `{cls.name}`, ignores new ones"
    return ""


def check_collectors(queries: Queries, node: ast.ClassDef) -> None:
    """Raises Declined for a class that is found by its base, whatever its name."""
    scope = own_scope(node)
    lineage, foreign = queries.classes.lineage(scope), queries.classes.library_bases(scope)
    has_tests = any(name.startswith("test") or name == "runTest" for cls in lineage for name in cls.variables)
    may_be_test_case = any(
        base.partition(".")[0] == "unittest" or scope.module.path.stem in conventions().test_files for base in foreign
    )
    if (has_tests and may_be_test_case) or queries.classes.member(scope, "__test__"):
        raise Declined("a test runner would collect it at module level", _BY_HAND)
    related = queries.imports.related(scope.module)
    for module in queries.mentioning(Mention.READ.of("__subclasses__")) if node.bases else ():
        for read in module.attributes("__subclasses__") if module in related else ():
            if _may_be_base(queries, read.value, lineage[1:], foreign):
                raise Declined(f"it would always be among the `__subclasses__()` on {cite(read, node)}", _BY_HAND)


def _may_be_base(queries: Queries, owner: ast.expr, bases: list[Scope], foreign: list[str]) -> bool:
    if cls := receiver_class(owner):
        return cls in bases
    values = queries.values(owner)
    if all(isinstance(value, ClassValue | Library) for value in values):
        return any(
            value.scope in bases if isinstance(value, ClassValue) else getattr(value, "path", "") in foreign
            for value in values
        )
    return bool(bases)


def _wider_uses(queries: Queries, node: ast.AST, is_dict: bool, seen: set[ast.AST]) -> Iterator[ast.AST]:
    above = parent(node)
    call = parent(above) if isinstance(above, ast.keyword) else above
    if node in seen or isinstance(above, ast.Subscript | ast.Compare | ast.Expr | ast.If | ast.FormattedValue):
        return
    seen.add(node)
    if isinstance(above, ast.Attribute):
        if above.attr == "__dict__":
            yield from _wider_uses(queries, above, True, seen)
        elif is_dict and above.attr not in _DICT_LOOKUPS:
            yield node
    elif name := assigned_name(node):
        for load in variable_of(name).loads:
            yield from _wider_uses(queries, load, is_dict, seen)
    elif not isinstance(call, ast.Call):
        yield node
    elif (paths := queries.called_paths(call)) == ["builtins.vars"]:
        yield from _wider_uses(queries, call, True, seen)
    else:
        names_one = call.args[:1] == [node] and any(isinstance(constant(name), str) for name in call.args[1:2])
        if not (names_one or (paths and _BY_NAME.issuperset(paths))):  # as `patch.object(module, "name")` does
            yield node


def _plugin_searches(queries: Queries, cls: Scope) -> Iterator[ast.AST]:
    """Listings of a module that is chosen at run time, in a file that knows one of the class's bases."""
    related = queries.imports.related(cls.module)
    for base in queries.classes.lineage(cls)[1:]:
        for module in (found for found in queries.mentioning(Mention.NAME.of(base.name)) if found in related):
            for name, path in _LISTERS.items():
                for call in module.calls_of(name):
                    if call.args and path in queries.called_paths(call) and _may_be_any_module(queries, call.args[0]):
                        yield call


def _may_be_any_module(queries: Queries, node: ast.expr) -> bool:
    return any(
        value.path.partition(".")[0] in ("importlib", "sys", "builtins")
        if isinstance(value, Library)
        else not isinstance(value, ModuleValue | ClassValue | Instance)
        for value in queries.values(node)
    )


def _skips_private_names(listing: ast.AST) -> bool:
    """`[... for name in dir(module) if not name.startswith("_")]`"""
    loop = next((above for above in ancestors(listing) if isinstance(above, ast.comprehension)), None)
    if not loop:
        return False
    name = loop.target.elts[0] if isinstance(loop.target, ast.Tuple) else loop.target
    for test in loop.ifs:
        for part in test.values if isinstance(test, ast.BoolOp) and isinstance(test.op, ast.And) else [test]:
            match part:
                case ast.UnaryOp(
                    ast.Not(), ast.Call(ast.Attribute(ast.Name() as tested, "startswith"), [ast.Constant("_")])
                ) if isinstance(name, ast.Name) and variable_of(tested) is variable_of(name):
                    return True
    return False
