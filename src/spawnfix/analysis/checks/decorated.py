"""SF105: a decorated definition is sent, but the name by which pickle looks for it means the decorator's result."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.checks.candidates import Candidate, class_origin
from spawnfix.analysis.effects.changes import CACHES
from spawnfix.analysis.flow.follow import Flow
from spawnfix.analysis.flow.objects import Origin, View
from spawnfix.analysis.inference.classes import STATE_HOOKS
from spawnfix.analysis.inference.values import FunctionValue
from spawnfix.analysis.processes.routes import Router
from spawnfix.rules.codes import Code
from spawnfix.rules.kinds import Defect
from spawnfix.syntax.mentions import Feature, Mention
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    Def,
    Definition,
    ancestors,
    call_of,
    decorations,
    is_store,
    own_scope,
    parent,
    positional,
    scope_of,
    statement_of,
    variable_of,
)
from spawnfix.syntax.scopes import Scope


class Decorators:
    def __init__(self, flow: Flow, router: Router) -> None:
        self._flow = flow
        self._router = router
        self._inference = flow.inference

    def hidden_by(self, module: Module) -> Iterator[Candidate]:
        """The functions, of any file, that this file's decorators hide."""
        parts = module.parts_with(Feature.LOCAL_DEFINITION.word)
        for wrapper in [node for part in parts for node in part.definitions if isinstance(node, Def)]:
            yield from self._sent_by(wrapper)
        for cls in module.classes() if module.mentions(Mention.NAME.of("__call__")) else ():
            yield from self._kept_by(cls)
        yield from self._classes_in(module) if module.mentions(Feature.DECORATED_CLASS.word) else ()

    def _classes_in(self, module: Module) -> Iterator[Candidate]:
        """Those whose name goes to a function, as under `@singleton`. Each instance names its class to pickle."""
        for node in module.outer.definitions:
            if not isinstance(node, ast.ClassDef) or scope_of(node).kind != "module" or not decorations(node):
                continue
            call, classes = decorations(node)[-1], self._inference.classes
            if self._gives_function(call) and not _is_requalified(node, decorations(node)[0]):
                origin = class_origin(node, classes.library_bases(own_scope(node)))
                if not any(classes.member(own_scope(node), hook) for hook in STATE_HOOKS[:2]):
                    yield Candidate(
                        Code.HIDDEN_FUNCTION, node, f"class `{node.name}`", origin, kind=Defect.HIDDEN_BY_DECORATOR
                    )

    def _gives_function(self, decoration: ast.Call) -> bool:
        if paths := self._inference.calls.paths(decoration):
            return CACHES.issuperset(paths)
        results = self._inference.values(decoration)
        return bool(results) and all(isinstance(result, FunctionValue) for result in results)

    def _sent_by(self, wrapper: Def) -> Iterator[Candidate]:
        """A wrapper that sends the function which it has replaced."""
        decorator = scope_of(wrapper)
        if decorator.kind != "function" or not positional(decorator.function):
            return
        parameter = positional(decorator.function)[bool(decorator.receiver) :][:1]
        loads = [load for item in parameter for load in variable_of(item).loads if not call_of(load)]
        # Outside the wrapper, nearly every decorator hands its function to `wraps`, and searches cost time.
        is_near = self._flow.sites.may_launch(decorator.module)
        handed = [load for load in loads if (is_near if scope_of(load) is decorator else wrapper in ancestors(load))]
        if not any(isinstance(parent(load), (ast.Tuple, ast.List, ast.keyword, ast.Call)) for load in handed):
            return
        sent = Origin(parameter[0], View.SEPARATE, starts=tuple(handed))
        if any(holder.sinks for holder, _ in self._router.holders(self._flow.follow(sent))):
            yield from (_candidate(hidden, sent) for hidden, _ in self._decorated(decorator))

    def _kept_by(self, cls: Scope) -> Iterator[Candidate]:
        """An instance that stands in for a function, and takes that one along wherever it is sent."""
        classes = self._inference.classes
        if not self._inference.program.mentioning(Mention.DECORATOR.of(cls.name)):
            return
        maker = classes.method(cls, "__init__")
        if maker and not any(classes.member(cls, hook) for hook in STATE_HOOKS[:2]):
            innermost = (hidden for hidden, call in self._decorated(maker) if call is decorations(hidden)[0])
            yield from (_candidate(hidden, Origin(hidden)) for hidden in innermost)

    def _decorated(self, decorator: Scope) -> Iterator[tuple[Def, ast.Call]]:
        """The importable functions that it replaces, each with its call."""
        for context in self._inference.references.contexts(decorator):
            call, hidden = context.call, context.call and statement_of(context.call)
            if not (isinstance(hidden, Def) and isinstance(call, ast.Call) and call in decorations(hidden)):
                continue
            is_replaced = self._inference.values(call) != (FunctionValue(own_scope(hidden)),)
            is_importable = scope_of(hidden).enclosing_function.kind == "module"
            if is_replaced and is_importable and not _is_requalified(hidden, call):
                yield hidden, call


def _candidate(hidden: Def, origin: Origin) -> Candidate:
    return Candidate(Code.HIDDEN_FUNCTION, hidden, f"function `{hidden.name}`", origin, kind=Defect.HIDDEN_BY_DECORATOR)


def _is_requalified(hidden: Definition, decoration: ast.Call) -> bool:
    """As by `f.__wrapped__.__qualname__ += ".__wrapped__"`, with one step for each decorator down to this one."""
    steps = len(decorations(hidden)) - decorations(hidden).index(decoration)
    for load in variable_of(hidden).loads:
        chain = [above for above in ancestors(load) if isinstance(above, ast.Attribute)]
        if len(chain) == steps + 1 and chain[-1].attr == "__qualname__" and is_store(chain[-1]):
            return True
    return False
