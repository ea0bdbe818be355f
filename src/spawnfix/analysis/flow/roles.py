"""Which of a project's classes are made to be sent to workers, whether or not the project sends them itself."""

from __future__ import annotations

import ast

from spawnfix.analysis.flow.objects import Role, RoleKind
from spawnfix.analysis.inference.expressions import Inference
from spawnfix.models.schema import Carrier
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import brief, decorations
from spawnfix.syntax.scopes import Scope


def role_of(cls: Scope, inference: Inference) -> Role | None:
    bases = inference.classes.library_bases(cls)
    for base in bases:
        if rows := [row for row in inference.catalog.rows(Carrier, base) if row.role]:
            return Role(RoleKind(rows[0].role))
    conventions = inference.program.conventions
    frameworks = [*map(Mention.NAME.of, conventions.loader_frameworks.patterns)]
    # A loader takes any class with these two methods, so such a dataset's own file need not name the framework.
    is_named = cls.name.lower() in conventions.dataset_classes and _is_indexed(cls, inference)
    files = inference.imports.related(cls.module) if is_named else [cls.module]
    return _guess(cls, bases, inference) if any(module.mentioned(frameworks) for module in files) else None


def _is_indexed(cls: Scope, inference: Inference) -> bool:
    return all(inference.classes.member(cls, name) for name in ("__getitem__", "__len__"))


def _guess(cls: Scope, bases: list[str], inference: Inference) -> Role | None:
    classes, conventions = inference.classes, inference.program.conventions
    if base := next((base for base in bases if base in conventions.dataset_bases), None):
        return Role(RoleKind.DATASET, f"its base `{base.rpartition('.')[2]}`")
    is_network = any(base.startswith("torch.nn.") for base in bases)
    for decorator in () if is_network else (call.func for call in decorations(cls.node)):
        name = _dotted_name(decorator).lower()
        if name in conventions.dataset_registries:
            return Role(RoleKind.DATASET, f"its decorator `{brief(decorator)}`")
        if name in conventions.transform_registries:
            return Role(RoleKind.TRANSFORM, f"its decorator `{brief(decorator)}`")
    if bases:
        return None
    if _is_indexed(cls, inference):
        if cls.name.lower() in conventions.dataset_classes:
            return Role(RoleKind.DATASET, "its name")
        field = next((name for name in conventions.dataset_fields.patterns if classes.stores(cls, name)), None)
        return Role(RoleKind.DATASET, f"its attribute `{field}`") if field else None
    words = f"{cls.module.path.parent.name}_{cls.module.path.stem}".split("_")
    if classes.member(cls, "__call__") and any(word in conventions.transform_files for word in words):
        return Role(RoleKind.TRANSFORM, "the name of its file or folder")
    return None


def _dotted_name(node: ast.AST) -> str:
    """`a.b.c` for `a.b().c()`."""
    if isinstance(node, ast.Call):
        return _dotted_name(node.func)
    return f"{_dotted_name(node.value)}.{node.attr}" if isinstance(node, ast.Attribute) else getattr(node, "id", "")
