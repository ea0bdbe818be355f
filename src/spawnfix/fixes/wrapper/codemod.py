"""Lets pickle find a decorator's wrapper under the name of the function that it stands in for.

def logged(func):                   def logged(func):
    def wrapper(*args): ...             def wrapper(*args): ...
    return wrapper                      wrapper.__module__ = func.__module__
                                        wrapper.__qualname__ = func.__qualname__
                                        return wrapper

`functools.wraps` would do too, but it changes `__name__`, `__doc__` and the signature as well.
"""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.patch import Patch
from spawnfix.fixes.wrapper.plan import WrapperPlan
from spawnfix.syntax.nodes import Def


def rewrite(plans: Sequence[WrapperPlan], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    wrapper = plan.culprit.node
    assert isinstance(wrapper, Def)
    lines = [
        "# Pickle looks a function up by these two names.",
        *(f"{wrapper.name}.{name} = {plan.wrapped}.{name}" for name in ("__module__", "__qualname__")),
    ]
    indent = source.indent_at(wrapper.lineno)
    line = source.last_line(wrapper) + 1
    patch.insert(source.line_start(line + source.is_blank(line)), "".join(f"{indent}{text}\n" for text in lines))
