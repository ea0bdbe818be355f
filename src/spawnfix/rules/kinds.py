"""The kinds of finding within one code. Each has its own reason and remedy."""

from enum import Enum, auto


class ValueKind(Enum):
    """Of an unpicklable value. A model row names one by its text."""

    OTHER = "other"
    PROCESS_LOCK = "process-lock"
    THREAD_LOCK = "thread-lock"
    THREAD_QUEUE = "thread-queue"
    STANDARD_STREAM = "standard-stream"
    HANDLE = "handle"
    CONNECTION = "connection"
    ITERATOR = "iterator"
    MODULE = "module"
    DICT_VIEW = "dict-view"
    VIEW = "view"
    ENVIRONMENT = "environment"
    WEAK_REFERENCE = "weak-reference"
    RUNNING = "running"
    BOUND_BY_HAND = "bound-by-hand"
    CACHED_FUNCTION = "cached-function"
    LOG_HANDLER = "log-handler"
    TORCHSCRIPT = "torchscript"


class Defect(Enum):
    """Why pickle cannot find a function again (SF105), or cannot load an object (SF302)."""

    REDEFINED_IN_LOOP = auto()
    HIDDEN_BY_DECORATOR = auto()
    HIDDEN_BY_VALUE = auto()
    RECURSIVE_GETATTR = auto()
    EXCEPTION_ARGUMENTS = auto()
    MANGLED_NAME = auto()


Kind = ValueKind | Defect
