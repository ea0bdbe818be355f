"""Replaces `read(path)` with `_LazyGenerator(read, path)`, an iterator that makes that call when it is first used."""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch
from spawnfix.fixes.unstarted.plan import StartLater
from spawnfix.syntax.nodes import module_of

_CLASS = '''\
class {name}:
\t"""A generator that is made on first use, and can be pickled until then."""

\tdef __init__(self, function, *args, **kwargs):
\t\tself._start = {partial}(function, *args, **kwargs)
\t\tself._generator = None

\tdef __iter__(self):
\t\tif self._generator is None:
\t\t\tself._generator = self._start()
\t\treturn self._generator

\tdef __next__(self):
\t\treturn next(iter(self))
'''
_KEY = "lazy generator"


def rewrite(plans: Sequence[StartLater], patch: Patch) -> None:
    call = plans[0].call
    patch = patch.elsewhere(module_of(call))
    source = patch.source
    if not (name := patch.name_of_shared(_KEY)):
        name = patch.shared[_KEY] = patch.new_name("_LazyGenerator")
        code = _CLASS.format(name=name, partial=patch.imported("functools", "partial", call))
        patch.hoist(call, code.replace("\t", source.indent))
    patch.splice(source.start(call), source.end(call.func), name)
    patch.extend(CommaList(source, call).prepend([source.of(call.func)]))
