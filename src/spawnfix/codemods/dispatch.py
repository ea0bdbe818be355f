"""Which codemod carries out which plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spawnfix.codemods import (
    classes,
    def_in_place,
    extraction,
    factories,
    functions,
    guard,
    guarded_imports,
    initializer,
    made_classes,
    mixins,
    wrappers,
)
from spawnfix.codemods.patch import Patch
from spawnfix.plans.classes import ClassPlan
from spawnfix.plans.extraction import Extract
from spawnfix.plans.factories import FactoryCallsPlan, FactoryPlan
from spawnfix.plans.functions import DefInPlacePlan, FunctionPlan
from spawnfix.plans.guard import AddGuard
from spawnfix.plans.guarded_imports import RaiseImport
from spawnfix.plans.initializer import AddInitializer
from spawnfix.plans.made_classes import MadeClassPlan
from spawnfix.plans.mixins import MixinPlan
from spawnfix.plans.plan import Plan
from spawnfix.plans.wrappers import WrapperPlan

_CODEMODS: dict[type[Plan], Callable[[Any, Patch], None]] = {
    FunctionPlan: functions.rewrite,
    DefInPlacePlan: def_in_place.rewrite,
    WrapperPlan: wrappers.rewrite,
    ClassPlan: classes.rewrite,
    MadeClassPlan: made_classes.rewrite,
    MixinPlan: mixins.rewrite,
    FactoryPlan: factories.rewrite,
    FactoryCallsPlan: factories.rewrite_calls,
    Extract: extraction.rewrite,
    RaiseImport: guarded_imports.rewrite,
    AddGuard: guard.rewrite,
    AddInitializer: initializer.rewrite,
}


def rewrite(batch: Sequence[Plan], patch: Patch) -> None:
    """May raise Declined."""
    _CODEMODS[type(batch[0])](batch, patch)
