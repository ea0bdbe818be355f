"""Which of a project's classes are made to be sent to workers, whether or not the project sends them itself."""

from __future__ import annotations

import re

from spawnfix.analysis.inference.expressions import Inference
from spawnfix.models.schema import Carrier
from spawnfix.syntax.mentions import Mention
from spawnfix.syntax.nodes import brief, decorations
from spawnfix.syntax.scopes import Scope

_TRANSFORMS = re.compile(r"(?:^|_)(?:transforms?|augment[a-z]*)(?:$|_)")
_REGISTRIES = {"dataset": "dataset", "transform": "transform", "pipeline": "transform"}


def role_of(cls: Scope, inference: Inference) -> str:
    """A carrier row's `role`, or empty."""
    classes = inference.classes
    bases = classes.library_bases(cls)
    for base in bases:
        if rows := [row for row in inference.catalog.rows(Carrier, base) if row.role]:
            return rows[0].role
    if not cls.module.mentioned([*map(Mention.NAME.of, ("torch", "torchvision", "mmcv", "mmengine", "paddle"))]):
        return ""
    if any(base.endswith("Dataset") for base in bases):
        return "dataset"
    for decorator in (brief(call.func).lower() for call in decorations(cls.node)):
        for word, role in _REGISTRIES.items():
            if word in decorator and ".register" in decorator and not any(".nn." in base for base in bases):
                return role
    if bases:
        return ""
    if classes.member(cls, "__getitem__") and classes.member(cls, "__len__"):
        return "dataset" if "dataset" in cls.name.lower() or classes.stores(cls, "transform") else ""
    is_among_transforms = any(_TRANSFORMS.search(part) for part in (cls.module.path.stem, cls.module.path.parent.name))
    return "transform" if is_among_transforms and classes.member(cls, "__call__") else ""
