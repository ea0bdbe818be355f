"""Which codemod carries out which plan."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from spawnfix.editing.patch import Patch
from spawnfix.fixes.added_state import codemod as added_state
from spawnfix.fixes.added_state.plan import SendAddedState
from spawnfix.fixes.cache import codemod as cache
from spawnfix.fixes.cache.plan import PicklableCache
from spawnfix.fixes.class_settings import codemod as class_settings
from spawnfix.fixes.class_settings.plan import SetOnInstance
from spawnfix.fixes.extraction import codemod as extraction
from spawnfix.fixes.extraction.plan import Extract
from spawnfix.fixes.factory import codemod as factories
from spawnfix.fixes.factory.plan import FactoryCallsPlan, FactoryPlan
from spawnfix.fixes.fields import codemod as fields
from spawnfix.fixes.fields.plan import SendFields
from spawnfix.fixes.final_join import codemod as final_join
from spawnfix.fixes.final_join.plan import JoinAtEnd
from spawnfix.fixes.forwarding import codemod as forwarding
from spawnfix.fixes.forwarding.plan import Forward
from spawnfix.fixes.function import codemod as functions
from spawnfix.fixes.function import def_in_place
from spawnfix.fixes.function.plan import DefInPlacePlan, FunctionPlan
from spawnfix.fixes.guard import codemod as guard
from spawnfix.fixes.guard.plan import AddGuard
from spawnfix.fixes.guarded_import import codemod as guarded_imports
from spawnfix.fixes.guarded_import.plan import RaiseImport
from spawnfix.fixes.hidden_class import codemod as hidden_classes
from spawnfix.fixes.hidden_class.plan import RenameClass
from spawnfix.fixes.hooks import codemod as hooks
from spawnfix.fixes.hooks.plan import AddHooks
from spawnfix.fixes.identity import codemod as identity
from spawnfix.fixes.identity.plan import CompareByValue
from spawnfix.fixes.initializer import codemod as initializer
from spawnfix.fixes.initializer.plan import AddInitializer
from spawnfix.fixes.keep_alive import codemod as keep_alive
from spawnfix.fixes.keep_alive.plan import KeepAlive
from spawnfix.fixes.local_class import codemod as classes
from spawnfix.fixes.local_class.plan import ClassPlan
from spawnfix.fixes.lookup_name import codemod as lookup_name
from spawnfix.fixes.lookup_name.plan import MangleName, Requalify
from spawnfix.fixes.made_class import codemod as made_classes
from spawnfix.fixes.made_class.plan import MadeClassPlan, QualifyMember
from spawnfix.fixes.mixin import codemod as mixins
from spawnfix.fixes.mixin.plan import MixinPlan
from spawnfix.fixes.named_locals import codemod as named_locals
from spawnfix.fixes.named_locals.plan import NameLocals
from spawnfix.fixes.named_options import codemod as named_options
from spawnfix.fixes.named_options.plan import NameOptions
from spawnfix.fixes.plain_copy import codemod as plain_copy
from spawnfix.fixes.plain_copy.plan import PlainCopy
from spawnfix.fixes.plain_state import codemod as plain_state
from spawnfix.fixes.plain_state.plan import PlainState
from spawnfix.fixes.rebuild import codemod as rebuild
from spawnfix.fixes.rebuild.plan import FillSlots, Rebuild
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.shared_view import codemod as shared_view
from spawnfix.fixes.shared_view.plan import SendViews
from spawnfix.fixes.subclass import codemod as subclass
from spawnfix.fixes.subclass.plan import Subclass
from spawnfix.fixes.unpin import codemod as unpin
from spawnfix.fixes.unpin.plan import Unpin
from spawnfix.fixes.unstarted import codemod as unstarted
from spawnfix.fixes.unstarted.plan import StartLater
from spawnfix.fixes.wrapper import codemod as wrappers
from spawnfix.fixes.wrapper.plan import WrapperPlan

_CODEMODS: dict[type[Plan], Callable[[Any, Patch], None]] = {
    FunctionPlan: functions.rewrite,
    Forward: forwarding.rewrite,
    DefInPlacePlan: def_in_place.rewrite,
    WrapperPlan: wrappers.rewrite,
    Requalify: lookup_name.requalify,
    MangleName: lookup_name.mangle,
    PlainState: plain_state.rewrite,
    ClassPlan: classes.rewrite,
    SetOnInstance: class_settings.rewrite,
    RenameClass: hidden_classes.rewrite,
    NameLocals: named_locals.rewrite,
    NameOptions: named_options.rewrite,
    MadeClassPlan: made_classes.rewrite,
    QualifyMember: made_classes.qualify,
    MixinPlan: mixins.rewrite,
    FactoryPlan: factories.rewrite,
    FactoryCallsPlan: factories.rewrite_calls,
    Extract: extraction.rewrite,
    RaiseImport: guarded_imports.rewrite,
    AddHooks: hooks.rewrite,
    KeepAlive: keep_alive.rewrite,
    JoinAtEnd: final_join.rewrite,
    SendFields: fields.rewrite,
    PlainCopy: plain_copy.rewrite,
    PicklableCache: cache.rewrite,
    StartLater: unstarted.rewrite,
    Subclass: subclass.rewrite,
    SendViews: shared_view.rewrite,
    Rebuild: rebuild.rewrite,
    FillSlots: rebuild.fill_slots,
    SendAddedState: added_state.rewrite,
    AddGuard: guard.rewrite,
    CompareByValue: identity.rewrite,
    AddInitializer: initializer.rewrite,
    Unpin: unpin.rewrite,
}


def rewrite(batch: Sequence[Plan], patch: Patch) -> None:
    """May raise Declined."""
    _CODEMODS[type(batch[0])](batch, patch)
