"""Where the workers of a launch can be given state."""

from __future__ import annotations

import ast
from dataclasses import dataclass, field

from spawnfix.analysis.queries import (
    Culprit,
    Launch,
    Partial,
    Queries,
    Site,
    UseKind,
)
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.initializer import (
    helpers,
)
from spawnfix.fixes.initializer.items import Item
from spawnfix.fixes.initializer.sendable import cite_from
from spawnfix.fixes.shared import probes
from spawnfix.models.schema import Parameter, Serializer
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    brief,
    module_of,
    scope_of,
)

_HOOKS = ("__getstate__", "__setstate__", "__reduce__", "__reduce_ex__", "__slots__")


@dataclass
class Handover:
    """For one launch."""

    launch: Launch
    place: ast.AST
    """The launch's call, or the subclass of Process that gets hooks."""
    items: list[Item] = field(default_factory=list)
    is_late: bool = False
    """The state has to be taken when a worker starts, and only for a spawned one."""
    home: tuple[Module, str] | None = None
    """Where the new code goes if workers cannot import the launch's file, and that file's name for it."""
    assumes: str = ""
    helper: helpers.Helper | None = None
    """Set where `place` calls a function of the project's that makes the pool."""
    needs: list[Culprit] = field(default_factory=list)
    """The classes of what is handed over that a worker cannot load until they are fixed."""


def slot_of(launch: Launch) -> Parameter:
    """The parameter for the function that a worker runs first."""
    row = launch.site.row
    return row.initializer[0] if row.initializer else row.worker_init or row.runs[0]


def place_of(queries: Queries, launch: Launch, culprit: Culprit) -> ast.AST:
    site, row = launch.site, launch.site.row
    maker, by_hand = f"{brief(site.call.func)}(...)", advice.by_hand(culprit, site)
    if not (row.initializer or row.worker_init or (row.starts == "start" and row.runs)):
        raise Declined(f"{maker} has no initializer through which its workers could get it", by_hand)
    if row.serializer is Serializer.CLOUDPICKLE:
        reason = f"{maker} sends a script's functions as copies, which need not share their globals with the originals"
        raise Declined(reason, "pass the value to the worker's function as an argument")
    if row.starts == "start" and site.target.instance:
        cls = site.target.instance.cls
        if any(queries.classes.member(member, hook) for member in queries.classes.family(cls) for hook in _HOOKS):
            raise Declined(f"`{cls.name}` has pickling hooks of its own", by_hand)
        if (
            scope_of(cls.node).kind != "module"
            or not isinstance(cls.node, ast.ClassDef)
            or cls.node.body[0].lineno == cls.node.lineno
        ):
            raise Declined(
                f"`{cls.name}` is not a plain class at module level", "move it there; then run spawnfix again"
            )
        if copy := probes.shallow_copy(queries, cls):
            raise Declined(f"`copy.copy` ({cite_from(copy, cls.module)}) would use new pickling hooks too", by_hand)
        return cls.node
    stores = queries.result_of(site.call).used(UseKind.ATTRIBUTE_SET)
    if store := next((each for each in stores if last_name(each).lstrip("_") == slot_of(launch).name), None):
        raise Declined(f"{cite_from(store, module_of(site.call))} gives the workers another function", by_hand)
    presets = (value.node for value in queries.values(site.call.func) if isinstance(value, Partial))
    is_preset = any(
        call.args[2:] or {None, slot_of(launch).name} & {each.arg for each in call.keywords} for call in presets
    )
    if is_preset or (row.initializer and site.target.instance and not _inherits_constructor(queries, site)):
        raise Declined(f"{maker} does not start the workers directly", by_hand)
    return site.call


def _inherits_constructor(queries: Queries, site: Site) -> bool:
    instance = site.target.instance
    return instance is not None and instance.node is site.call and not queries.classes.member(instance.cls, "__init__")


def may_run_in_parent(queries: Queries, site: Site) -> bool:
    """As the target does if the call may make a thread instead, or the program calls `run()` itself.

    A program that looks at a process's arguments must not find new ones there either.
    """
    if site.target.instance:  # A subclass gets hooks, which run only when it is pickled.
        return False
    with queries.gaps() as gaps:
        reads = queries.result_of(site.call).used(UseKind.ATTRIBUTE_READ) if site.row.starts == "start" else ()
    may_be_other = len(queries.callees(site.call)) > len(queries.sites(site.call))
    return may_be_other or bool(gaps) or any(last_name(read) in ("run", "_args") for read in reads)
