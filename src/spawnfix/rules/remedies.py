"""For the findings that have no mechanical fix: why, and what a person can do about it."""

from __future__ import annotations

from typing import NamedTuple

from spawnfix.rules.kinds import Alteration, Defect, ValueKind

# For a failure that was seen in a run, where the analysis knows no more about it.
TOP_LEVEL = "define it at the top level of an importable module, under its own name"
MAIN_GUARD = 'move the code that only the parent should run under `if __name__ == "__main__":`'
SAME_CONTEXT = "make it from the same multiprocessing context that starts the worker"
FINDABLE_METHOD = (
    "a bound method is looked up by its name: make it a `def` whose name has at most one leading underscore"
)
ANY_VALUE = "send what it is made from, and make it in the worker's own code"
ANY_OBJECT = "send only what the worker can import and rebuild"


class Advice(NamedTuple):
    reason: str
    remedy: str

    def filled(self, **words: str) -> Advice:
        return Advice(self.reason.format(**words), self.remedy.format(**words))


WRITE_IN_PARENT = "open it in the one process that writes it, and let the others send that one what they would write"
WRITABLE = Advice(
    "it may be open for writing, and to open it again could empty the file or mix up what is written",
    "if nothing writes to it, open it read-only and run spawnfix again; else " + WRITE_IN_PARENT,
)
PRIVATE_DATABASE = Advice(
    "the database lives in the parent's memory, so a new connection would find it empty",
    "run the queries in the parent, and send the rows to the worker",
)
SEND_LESS = "move the worker's code into a function at module level, and pass that only the values that it needs"
SHARED_POSITION = "let the parent read the file, and send each worker its part"
DROPPED_STATE = Advice(
    "only you know what a worker should have in its place",
    "keep {name} in the state; if it cannot be pickled, save what it is made from, and make it again in __setstate__",
)

_VALUES = {
    ValueKind.OTHER: Advice("it belongs to the process that made it", "{remake}"),
    ValueKind.PROCESS_LOCK: Advice(
        "it can be sent only while a process starts, not with a task",
        "hand it over through the pool's initializer, or use the Lock() or Queue() of a multiprocessing.Manager()",
    ),
    ValueKind.THREAD_LOCK: Advice(
        "a thread lock works within one process only",
        "use the class of the same name from multiprocessing, which the parent and its workers then share",
    ),
    ValueKind.THREAD_QUEUE: Advice(
        "a queue.Queue works within one process only",
        "send its items in a list; or use multiprocessing.Queue, if the parent and its workers are to share it",
    ),
    ValueKind.STANDARD_STREAM: Advice(
        "each process has its own", "write to sys.stdout or sys.stderr by that name, and do not {keep} the stream"
    ),
    ValueKind.HANDLE: Advice(
        "an open handle belongs to the process that opened it",
        "if it is only read, {keep} the path and {open}; if it is written, " + WRITE_IN_PARENT,
    ),
    ValueKind.CONNECTION: Advice(
        "a connection belongs to the process that opened it",
        "if it leads to a server or a file, {keep} the address and {open}; if not, send the data that is needed",
    ),
    ValueKind.ITERATOR: Advice(
        "pickle cannot save its state, whether or not it has started",
        "make it a list, or {keep} what it is made from and let the worker build it",
    ),
    ValueKind.RECORD: Advice(
        "pickle cannot make it again", "{keep} the plain data that is needed from it, such as a text or a tuple"
    ),
    ValueKind.MODULE: Advice(
        "a module cannot be pickled", "{keep} just the function that is needed from it, or import it where it is used"
    ),
    ValueKind.DICT_VIEW: Advice(
        "a view of a dict cannot be pickled, though a list of the same items can",
        "wrap it in list(...) where it is sent",
    ),
    ValueKind.VIEW: Advice("it is a window on another object", "{keep} a copy, made with bytes(...) or dict(...)"),
    ValueKind.ENVIRONMENT: Advice(
        "os.environ is tied to this process", "{keep} dict(os.environ); a worker also has its own os.environ"
    ),
    ValueKind.WEAK_REFERENCE: Advice("pickle cannot follow a weak reference", "{keep} the object itself; or {drop}"),
    ValueKind.RUNNING: Advice("only the process that started it can use it", "{drop}"),
    ValueKind.BOUND_BY_HAND: Advice(
        "a bound method is pickled by its name, which does not lead to this function",
        "use functools.partial(function, instance), with the function at module level",
    ),
    ValueKind.CACHED_FUNCTION: Advice(
        "a cached function is pickled by its name, which leads to the uncached function", "{remake}"
    ),
    ValueKind.EVALUATED: Advice(
        "it has no definition that could move to module level",
        "keep the text instead, and evaluate it in the worker",
    ),
    ValueKind.LOG_HANDLER: Advice(
        "a handler holds a lock and a stream", "{keep} the logger's name, and set up logging in the worker"
    ),
    ValueKind.FORK_ONLY: Advice(
        "it is made for fork, and no change to its target helps", "use the class of the same name from multiprocessing"
    ),
    ValueKind.TORCHSCRIPT: Advice(
        "TorchScript has a format of its own", "save it with torch.jit.save and load it in the worker"
    ),
}
_CAN_BE_SAVED = (ValueKind.ITERATOR, ValueKind.RECORD, ValueKind.DICT_VIEW, ValueKind.TORCHSCRIPT)
"""Their remedies hold for a file too. Any other value is left out of one."""

_DEFECTS = {
    Defect.REDEFINED_IN_LOOP: Advice(
        "each turn of the loop defines `{name}` anew, and pickle finds only the last",
        "define `{name}` once, above the loop, and pass it what differs from turn to turn",
    ),
    Defect.HIDDEN_BY_DECORATOR: Advice(
        "pickle looks up `{name}` and finds the decorator's wrapper, which is not what is sent",
        "put the wrapper under `@functools.wraps` and run spawnfix again; or drop the `@` line, name the definition "
        "`_{name}`, and write `{name} = decorator(_{name})` below it",
    ),
    Defect.HIDDEN_BY_VALUE: Advice(
        "pickle looks up `{name}` and finds the value that was assigned to that name later, not the class",
        "give the class a name of its own, and keep `{name}` for the value",
    ),
    Defect.FAILING_GETATTR: Advice(
        "pickle asks a new, empty object for __setstate__, and __getattr__ does not say that there is none",
        "start __getattr__ by raising AttributeError for its own attributes and for names that start with `__`",
    ),
    Defect.CONSTRUCTOR_ARGUMENTS: Advice(
        "pickle rebuilds an instance by calling its class with the arguments that suit the base class",
        "define __reduce__ to return the class and the arguments that it takes",
    ),
    Defect.FROZEN_SLOTS: Advice(
        "pickle fills the slots of a new instance by assigning to them",
        "define a __setstate__ that sets each slot with object.__setattr__",
    ),
    Defect.FREED_LOCK: Advice(
        "a spawned worker opens its semaphore by a name that is removed when the parent frees it",
        "keep it in the parent for as long as the process runs, for example in an attribute of that process",
    ),
    Defect.CLOSED_PIPE: Advice(
        "the next worker is sent all of the ends, and pickle refuses one that is closed",
        "close the ends in a loop of their own, once every worker has started; or give each worker only its own",
    ),
    Defect.UNJOINED: Advice(
        "a spawned worker opens its semaphore by a name that is removed as soon as the parent begins to exit",
        "join the process before the script ends",
    ),
    Defect.MANGLED_NAME: Advice(
        "pickle looks for `{name}` on the object, which has it only under a mangled name", "rename it to `_{stem}`"
    ),
}


ALTERATIONS = {
    Alteration.VIEW: Advice(
        "pickle copies the data, so what a worker writes is lost",
        "send the shared buffer itself, and make the view in the worker",
    ),
    Alteration.MAP: Advice(
        "pickle copies the data, so what a worker writes never reaches the file",
        "send the path, and map the file in the worker",
    ),
    Alteration.DESCRIPTOR: Advice(
        "a spawned worker does not inherit descriptors, so the number means another file there, or none",
        "use multiprocessing.Pipe(), or send the path and open it in the worker",
    ),
    Alteration.PROXY: Advice(
        "pickle copies what it stands for, so it no longer leads to the same object as other references",
        "keep an ordinary reference instead",
    ),
    Alteration.SENTINEL: Advice(
        "a copy is another object, so the worker's tests for it fail",
        "make the sentinel a member of an Enum, which pickle finds again by its name",
    ),
}


def for_value(kind: ValueKind, name: str = "", *, is_attribute: bool = False, to_file: bool = False) -> Advice:
    """`name` is that of the variable or attribute that holds the value, if there is one."""
    advice = _VALUES[kind]
    if to_file and kind not in _CAN_BE_SAVED:
        advice = advice._replace(remedy="{drop}")
    it = f"`{name}`" if name else "it"
    if is_attribute:
        return advice.filled(
            keep="store",
            open="open it in each method that uses it",
            remake=f"store what {it} is made from, and make it in the method that the worker runs",
            drop=f"keep {it} in a variable of the parent's, not on the object that is sent",
        )
    return advice.filled(
        keep="send",
        open=f"open {it} in the worker",
        remake=f"make {it} in the worker",
        drop=f"keep {it} out of what is sent",
    )


def for_installed_code(module: str, line: int) -> Advice:
    return Advice(
        f"the code is in the installed {module}, where reinstalling would undo an edit",
        f"make this call in the worker; or send upstream the patch from `spawnfix apply --diff --line {line} {module}`",
    )


def for_defect(defect: Defect, name: str = "") -> Advice:
    return _DEFECTS[defect].filled(name=name, stem=name.lstrip("_"))


def in_worker(*, is_pool: bool, is_loader: bool) -> str:
    """The place that such workers run first."""
    if is_pool:
        return "in a function given as the pool's initializer"
    return "in the loader's worker_init_fn" if is_loader else "at the start of the worker's function"


def for_logging(where: str) -> Advice:
    """`where` comes from `in_worker`."""
    return Advice(
        "which handlers a worker should have, and whether it may share a log file, is for you to choose",
        f"set up logging again {where}, or send records to the parent with a QueueHandler",
    )


def for_setting(where: str, *, is_seed: bool) -> Advice:
    if is_seed:
        return Advice(
            "a forked worker goes on from the parent's random state, and a spawned one starts afresh",
            f"seed the generator {where}, or pass the worker a generator of its own",
        )
    return Advice(
        "the call is not shown to do the same in a worker", f"repeat the call {where}, or make it at module level"
    )


def for_mock(where: str) -> Advice:
    return Advice("a worker imports the original afresh, and a mock cannot be sent", f"start the same patch {where}")


def for_patch(where: str, *, is_under_guard: bool) -> Advice:
    elsewhere = "move the assignment above the main guard" if is_under_guard else "do it at module level"
    return Advice(
        "a worker imports the original afresh, and does not run this assignment",
        f"repeat the assignment {where}, or {elsewhere}",
    )
