"""What has no mechanical fix: says why, and what a person can do about it."""

from __future__ import annotations

import ast
import re

from spawnfix.analysis.queries import Culprit, Queries, Site, is_redefined_in_loop
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.plan import Plan
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import assigned_name, brief, guard_of, is_store, parent, scope_of

_BELONGS_TO_PROCESS = "it belongs to the process that made it"
_VALUES = (
    (
        "multiprocessing lock",
        "it can be sent only while a process starts, not with a task",
        "hand it over through the pool's initializer, or use the Lock() or Queue() of a multiprocessing.Manager()",
    ),
    (
        "thread lock",
        "a thread lock works within one process only",
        "if processes share it, use the one of the same name from multiprocessing; if not, {remake}",
    ),
    (
        "thread queue",
        "a queue.Queue works within one process only",
        "if processes share it, use multiprocessing.Queue; if not, {remake}",
    ),
    ("standard stream", "each process has its own", "{drop}; a worker can use its own sys.stdout and sys.stderr"),
    (
        "open file|HDF5|LMDB|video",
        "an open handle belongs to the process that opened it",
        "{keep} the path, and {open}",
    ),
    ("connection|socket", "a connection belongs to the process that opened it", "{keep} the address, and {open}"),
    (
        "generator|iterator",
        "pickle cannot save how far it has run",
        "make it a list, or {keep} what it is made from and let the worker build it",
    ),
    (
        "module",
        "a module cannot be pickled",
        "{keep} just the function that is needed from it, or import it where it is used",
    ),
    ("dict view", "a view of a dict cannot be pickled, though a list of the same items can", "wrap it in list(...)"),
    ("a view", "it is a window on another object", "{keep} a copy, made with bytes(...) or dict(...)"),
    ("environ", "os.environ is tied to this process", "{keep} dict(os.environ); a worker also has its own os.environ"),
    ("weak", "pickle cannot follow a weak reference", "{keep} the object itself; or {drop}"),
    (
        "started process|pool|manager|a thread$|progress bar|writer",
        "only the process that started it can use it",
        "{drop}",
    ),
    (
        "bound by hand",
        "a bound method is pickled by its name, which does not lead to this function",
        "use functools.partial(function, instance), with the function at module level",
    ),
    (
        "lru_cache",
        "a cached function is pickled by its name, which leads to the uncached function",
        "{remake}",
    ),
    ("handler", "a handler holds a lock and a stream", "{keep} the logger's name, and set up logging in the worker"),
)
"""A pattern for the kind of value, the reason and the remedy."""


def refuse(queries: Queries, culprit: Culprit) -> Plan:
    advise = {
        Code.HIDDEN_FUNCTION: _hidden_function,
        Code.CANNOT_LOAD: _unloadable,
        Code.PARENT_ONLY_LOGGING: _logging,
        Code.PARENT_ONLY_PATCH: _patch,
    }
    raise advise.get(culprit.code, _value)(culprit)


def _value(culprit: Culprit) -> Declined:
    subject = culprit.subject.partition("`")[0]
    if "traced" in subject:
        return Declined("TorchScript has a format of its own", "save it with torch.jit.save and load it in the worker")
    kinds = ((reason, remedy) for pattern, reason, remedy in _VALUES if re.search(pattern, subject))
    reason, remedy = next(kinds, (_BELONGS_TO_PROCESS, "{remake}"))
    node = culprit.node
    if isinstance(node, ast.Attribute) and is_store(node):
        words = {
            "keep": "store",
            "open": f"open `{node.attr}` on first use, so that each worker opens its own",
            "remake": f"leave `{node.attr}` out in __getstate__ and make a new one in __setstate__",
            "drop": f"leave `{node.attr}` out in __getstate__, or keep it outside the object that is sent",
        }
    else:
        name = assigned_name(node)
        it = f"`{name.id}`" if name else "it"
        words = {
            "keep": "send",
            "open": f"open {it} in the worker",
            "remake": f"make {it} in the worker",
            "drop": f"keep {it} out of what is sent",
        }
    if culprit.crossing and culprit.crossing.site and culprit.crossing.site.row.to == "file":
        remedy = remedy if "list" in remedy else "{drop}"
    return Declined(reason, remedy.format(**words))


def _hidden_function(culprit: Culprit) -> Declined:
    name = brief(culprit.node)
    if is_redefined_in_loop(culprit.node):
        return Declined(
            f"each turn of the loop defines `{name}` anew, and pickle finds only the last",
            f"define `{name}` once, above the loop, and pass it what differs from turn to turn",
        )
    return Declined(
        f"pickle looks up `{name}` and finds the decorator's wrapper, which is not the function that is sent",
        f"drop the `@` line, name the function `_{name}`, and write `{name} = decorator(_{name})` below it",
    )


def _unloadable(culprit: Culprit) -> Declined:
    name = getattr(culprit.node, "attr", None) or brief(culprit.node)
    if name == "__getattr__":
        return Declined(
            "pickle asks a new, empty object for __setstate__, and __getattr__ then looks for its own attribute",
            "start __getattr__ by raising AttributeError for that attribute and for names that start with `__`",
        )
    if name == "__init__":
        return Declined(
            "pickle rebuilds an exception by calling its class with the arguments that the base class got",
            "pass all of the arguments to super().__init__(), or define __reduce__ to return the class and them",
        )
    return Declined(
        f"pickle looks for `{name}` on the object, which has it only under a mangled name",
        f"rename it to `_{name.lstrip('_')}`",
    )


def _in_worker(sites: list[Site]) -> str:
    """The place that these workers run first."""
    row = sites[0].row
    if row.initializer:
        return "in a function given as the pool's initializer"
    return "in the loader's worker_init_fn" if row.starts == "iteration" else "at the start of the worker's function"


def _logging(culprit: Culprit) -> Declined:
    return Declined(
        "which handlers a worker should have, and whether it may share a log file, is for you to choose",
        f"set up logging again {_in_worker(culprit.sites)}, or send records to the parent with a QueueHandler",
    )


def _patch(culprit: Culprit) -> Declined:
    is_movable = scope_of(culprit.node).kind == "module" and parent(parent(culprit.node)) is guard_of(culprit.node)
    elsewhere = "move the assignment above the main guard" if is_movable else "do it at module level"
    return Declined(
        "a worker imports the original afresh, and does not run this assignment",
        f"repeat the assignment {_in_worker(culprit.sites)}, or {elsewhere}",
    )
