"""Which errors an `except` clause catches, however their classes are named."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.analysis.inference.values import ClassValue, Container, Library

Error = type[BaseException]


def may_catch(inference: Inference, handler: ast.ExceptHandler, *errors: Error) -> bool:
    """Whether it is not shown to let all of these pass."""
    return None in _classes(inference, handler.type) or catches(inference, handler, *errors)


def catches(inference: Inference, handler: ast.ExceptHandler, *errors: Error) -> bool:
    """Whether it is shown to catch one of these."""
    return not handler.type or names(inference, handler, *(base for error in errors for base in error.__mro__))


def names(inference: Inference, handler: ast.ExceptHandler, *errors: type) -> bool:
    """Whether it lists one of these very classes, and so expects that error."""
    paths = {f"{error.__module__.lstrip('_')}.{error.__name__}" for error in errors}
    return not paths.isdisjoint(_classes(inference, handler.type))


def _classes(inference: Inference, listed: ast.expr | None) -> Iterator[str | None]:
    """The access paths of those that are a library's. None stands for an unknown class."""
    pending = [listed] if listed else []
    for node in pending:
        for value in inference.values(node.value if isinstance(node, ast.Starred) else node):
            if isinstance(value, Container) and isinstance(value.node, ast.Tuple):
                pending += (part for part in value.node.elts if part not in pending)
            elif not isinstance(value, ClassValue):
                yield value.path if isinstance(value, Library) and not value.node else None
