"""The scope resolver agrees with the compiler's own `symtable` on what each function binds and captures."""

import ast
import os
import symtable
import sysconfig
import warnings
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from properties.grammar import scripts

from spawnfix.project.documents import Document
from spawnfix.syntax.index import build_index
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import Function, own_scope, scope_of, variable_of

STDLIB = Path(sysconfig.get_path("stdlib"))
IS_LONG_RUN = bool(os.environ.get("SPAWNFIX_TEST_PROGRAMS"))
COMPREHENSIONS = ("listcomp", "setcomp", "dictcomp", "genexpr", "<genexpr>")
IMPLICIT = {"__class__", "__classdict__", "__conditional_annotations__"}
TRAPS = """
def walrus(xs):
    [(k := x) for x in xs]
    return lambda: k
def patterns(value):
    match value:
        case [first, *rest] | {"a": first, **rest}: return lambda: (first, rest)
        case Point(x=1) as whole: return lambda: (x, whole)
def deleted():
    del k
    return lambda: k
class A:
    size = 1
    def method(self, __k, limit=size):
        return lambda: (_A__k, size, limit)
def declared():
    global shared
    count = shared = 0
    def step():
        nonlocal count
        count += shared
    try: import os.path as place, sys
    except OSError as error: return lambda n=count: (error, place, sys, n)
"""


def by_resolver(module):
    tree = module.tree
    for function in (node for node in ast.walk(tree) if isinstance(node, Function)):
        scope = own_scope(function)
        inside = [node for node in ast.walk(function) if hasattr(node, "_variable") and scope in scope_of(node).chain()]
        outer = [variable for variable in map(variable_of, inside) if scope not in variable.scope.chain()]
        declared = [statement for statement in ast.walk(function) if isinstance(statement, ast.Nonlocal)]
        outer += [
            variable
            for statement in declared
            for name in statement.names
            if scope not in (variable := scope_of(statement).resolve(scope.mangle(name))).scope.chain()
        ]
        in_comprehensions = {item.name for item in map(variable_of, inside) if item.scope.kind == "comprehension"}
        captured = {variable.name for variable in outer if not variable.is_global}
        yield function.lineno, frozenset(scope.variables), frozenset(captured - IMPLICIT), in_comprehensions


def by_compiler(table):
    for child in table.get_children():
        kind = getattr(child.get_type(), "value", child.get_type())
        if kind == "function" and not (child.get_name() in COMPREHENSIONS and ".0" in child.get_identifiers()):
            yield child.get_lineno(), frozenset(child.get_locals()), frozenset(child.get_frees()) - IMPLICIT
        yield from by_compiler(child)


def compare(data):
    """How many functions were compared."""
    document = Document(Path("program.py"), data)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        theirs = list(by_compiler(symtable.symtable(document.text, "program.py", "exec")))
    ours = list(by_resolver(Module(document, build_index(document.text))))
    # From Python 3.12 a comprehension's variables are listed as those of its function.
    inlined = Counter()
    for line, _, _, names in ours:
        inlined.update((line, name) for name in names)

    def rows(found):
        return Counter((line, frozenset(n for n in own if not inlined[line, n]), free) for line, own, free, *_ in found)

    assert rows(ours) == rows(theirs)
    return len(ours)


def test_known_traps():
    assert compare(TRAPS.encode()) == 12


@settings(max_examples=60, derandomize=True, database=None, deadline=None, suppress_health_check=HealthCheck)
@given(scripts())
def test_generated_programs(source):
    assert compare(source) > 0


@pytest.mark.parametrize("pattern", ["*.py" if IS_LONG_RUN else "[c-f]*.py", "asyncio/*.py", "multiprocessing/*.py"])
def test_standard_library(pattern):
    files = sorted(STDLIB.glob(pattern))
    if not files:
        pytest.skip("this Python has no source of its standard library")
    assert sum(compare(path.read_bytes()) for path in files) > 300
