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
    RECORD = "record"
    MODULE = "module"
    DICT_VIEW = "dict-view"
    VIEW = "view"
    ENVIRONMENT = "environment"
    WEAK_REFERENCE = "weak-reference"
    RUNNING = "running"
    BOUND_BY_HAND = "bound-by-hand"
    CACHED_FUNCTION = "cached-function"
    LOG_HANDLER = "log-handler"
    EVALUATED = "evaluated"
    TORCHSCRIPT = "torchscript"
    FORK_ONLY = "fork-only"


class Defect(Enum):
    """Why pickle cannot find a function again (SF105), or cannot send or load an object (SF301, SF302)."""

    REDEFINED_IN_LOOP = auto()
    HIDDEN_BY_DECORATOR = auto()
    HIDDEN_BY_VALUE = auto()
    FAILING_GETATTR = auto()
    CONSTRUCTOR_ARGUMENTS = auto()
    FROZEN_SLOTS = auto()
    MANGLED_NAME = auto()
    FREED_LOCK = auto()
    UNJOINED = auto()
    CLOSED_PIPE = auto()


class Difference(Enum):
    """How a spawned worker's state differs from a forked one's (SF204, SF306, SF4xx)."""

    ABSENT = auto()
    """The global or attribute has no value there, so reading it is an error."""
    MADE_ANEW = auto()
    REBUILT = auto()
    """Its copy of an object differs, which may or may not lead to an error."""
    MESSAGES = auto()
    """It only says where diagnostics go, or whether figures get a window."""
    MOCKED = auto()
    SEED = auto()
    WRITES_AGAIN = auto()
    COSTS_AGAIN = auto()


class Alteration(Enum):
    """Of a value that pickles but arrives wrong (SF303). A model row names one by its text."""

    VIEW = "view"
    MAP = "map"
    DESCRIPTOR = "descriptor"
    PROXY = "proxy"
    SENTINEL = "sentinel"


Kind = ValueKind | Defect | Difference | Alteration
