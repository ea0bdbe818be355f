"""Turns a closure over `self` into a method.

def load(self):                                 def load(self):
    return Lambda(lambda x: self.scale(x))          return Lambda(self._scale_input)

                                                def _scale_input(self, x):
                                                    return self.scale(x)
"""

from __future__ import annotations

import ast

from spawnfix.editing import fragments
from spawnfix.editing.patch import Patch
from spawnfix.fixes.function import bodies
from spawnfix.fixes.function.plan import FunctionPlan
from spawnfix.fixes.shared import moving, names, receivers
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import Def, Function, own_scope, statement_of


def add(plan: FunctionPlan, patch: Patch, node: Function) -> str:
    """Returns the expression for the bound method."""
    source, receiver = patch.source, receivers.captured(plan.closure)
    assert receiver and receiver.scope.owner

    def is_taken(name: str) -> bool:
        """Any class of the project may be a subclass, and any attribute may be one of an instance."""
        classes = (
            own_scope(other)
            for module in patch.queries.mentioning(Mention.NAME.of(name))
            for other in module.definitions
            if isinstance(other, ast.ClassDef)
        )
        is_used = any(patch.queries.mentioning(kind.of(name)) for kind in (Mention.READ, Mention.SET))
        return is_used or any(name in cls.members for cls in classes)

    words = [f"_{word}" for word in names.words(node, patch)]
    # A library's base has private members that are out of sight, such as `_target`, so its subclass gets longer names.
    classes = patch.queries.classes
    has_base = any(classes.library_bases(cls) for cls in classes.family(receiver.scope.owner))
    free = [word for word in words if not is_taken(word) and not (has_base and word.count("_") == 1)]
    free = free or [f"{words[0]}_of_{receiver.scope.name.strip('_')}"]
    name = patch.new_method_name(node, is_taken, *free)
    method = statement_of(receiver.scope.node)
    margin, captures = source.indent_at(method.lineno), bodies.captures(plan, patch, node)
    function = bodies.as_def(plan, patch, node, name, bodies.common_edits(plan, patch, node), margin)
    function = fragments.with_leading_parameters(function, [receiver.name, *(item.declaration for item in captures)])
    function = fragments.with_prologue(function, moving.repeated_imports(plan.closure, node), source.indent)
    comments = moving.comments_above(source, node).splitlines(keepends=True) if isinstance(node, Def) else []
    patch.put_below(method, "".join(margin + line for line in comments) + fragments.render(function, margin), gap=1)
    return f"{receiver.name}.{name}"
