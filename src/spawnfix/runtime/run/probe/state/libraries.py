"""What the objects of well-known libraries hold beyond their public attributes. Nothing here imports a library."""

import _io
import mmap
import os
import sys
import zlib

from .. import seeds

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    Parts = dict[Any, Any]
    Reader = Callable[[Any], Parts | None]

VALUE = "="
SHARED = "!"
"""The step to the identity of something that exists for processes to share. Writing to it is a use too."""
DRAWN = "~"
"""The step to a state that each read changes, as a generator's."""
UNSEEDED = "?"
"""The step to a seed that the program did not choose. It is never compared, but shows when a worker is seeded anew."""
LAYOUT = ("shape", "dtype", "ndim")
"""An array's attributes that do not depend on its elements."""
MAX_SAMPLES = 4096
"""Elements of an array, or characters of a text, evenly spread."""

GENERATORS = {"numpy.random.mtrand": "_rand", "torch": "default_generator"}
"""By module, the global generators that a forked worker inherits. Python's own is seeded afresh after a fork."""
TORCH_DRAWS = ("rand", "randn", "randint", "randperm", "normal", "bernoulli", "multinomial", "rand_like", "randn_like")

_PRIVATE_STATE = frozenset(["_parameters", "_buffers", "_modules", "_sections", "_defaults", "_content", "_val"])
"""Of torch's modules, configparser and OmegaConf."""
_OPAQUE = ("logging", "threading", "subprocess", "socket", "concurrent", "asyncio", "multiprocessing", "tqdm", "rich")
"""Their objects belong to one process, or only say where messages go."""
_SHARING = ("multiprocessing.synchronize", "multiprocessing.queues", "multiprocessing.sharedctypes")


def name_of(cls: type) -> str:
    is_file = issubclass(cls, _io._IOBase) and not issubclass(cls, (_io.StringIO, _io.BytesIO))
    return "file" if is_file else "class" if issubclass(cls, type) else cls.__name__


def is_state(attribute: str) -> bool:
    return not attribute.startswith("_") or attribute in _PRIVATE_STATE


def reader_for(cls: type, lineage: "list[tuple[str, str]]") -> "Reader | None":
    """`lineage` has the module and the name of each class in the MRO. A reader that gives None knows nothing more."""
    for base, (module, name) in zip(cls.__mro__, lineage):
        package = module.partition(".")[0]
        if (package, name) in _READERS:
            return _READERS[package, name]
        if (package, name) in _PRINTED:
            return lambda value: {VALUE: base.__str__(value)}  # type: ignore[call-arg]
        if module in _SHARING:
            return _shared
        if package in _OPAQUE or base is _io._IOBase:
            return lambda _: {}
    return None


def checksum(data: "Any") -> int:
    """Of a sample of a text or of bytes."""
    sample = data[:: len(data) // MAX_SAMPLES + 1]
    return zlib.crc32(sample.encode("utf-8", "replace") if type(sample) is str else bytes(sample))


def memory_under(value: "Any") -> "Any":
    """The shared array or the memory map of which a NumPy array is a view, if there is one."""
    array = getattr(sys.modules.get("numpy"), "ndarray", None)
    if array is None or not issubclass(type(value), array):
        return None
    while issubclass(type(value), (array, memoryview)):
        value = value.obj if type(value) is memoryview else value.base
    return value if type(value) is mmap.mmap or _is_shared_ctype(value) else None


def generator_behind(function: "Any") -> object:
    """The global generator from which a library's function draws."""
    if type(function) is type(len) and function.__module__ == "torch" and function.__name__ in TORCH_DRAWS:
        return getattr(sys.modules.get("torch"), "default_generator", None)
    is_bound = type(function).__name__ in ("method", "builtin_function_or_method")
    return function.__self__ if is_bound else None


def _shared(value: object) -> "Parts":
    return {SHARED: f"{os.getpid()}-{id(value)}"}


def _is_shared_ctype(value: object) -> bool:
    return any(base.__name__ == "_CData" for base in type(value).__mro__) and "_wrapper" in vars(value)


def _array(array: "Any") -> "Parts":
    parts: Parts = {".shape": array.shape, ".dtype": str(array.dtype)}
    memory = memory_under(array)
    if memory is not None:  # never read: the map may be closed, or on a slow disk
        return parts if type(memory) is mmap.mmap else {**parts, **_shared(memory)}
    if not array.dtype.hasobject:
        plain = sys.modules["numpy"].ndarray.view(array, sys.modules["numpy"].ndarray)
        parts[VALUE] = zlib.crc32(plain.flat[:: plain.size // MAX_SAMPLES + 1].tobytes())
    return parts


def _tensor(tensor: "Any") -> "Parts":
    if type(tensor).__name__ not in ("Tensor", "Parameter"):
        return {}
    parts: Parts = {".shape": tuple(tensor.shape), ".dtype": str(tensor.dtype)}
    if tensor.device.type == "cpu" and str(tensor.layout) == "torch.strided" and not tensor.is_quantized:
        if tensor.is_contiguous():
            sample = tensor.detach().view(-1)[:: tensor.numel() // 64 + 1]
            parts[VALUE] = checksum(repr(sample.tolist()))
        parts.update(_shared(tensor) if tensor.is_shared() else {})
    return parts


def _bit_generator(bits: "Any") -> "Parts":
    entropy = getattr(getattr(bits, "_seed_seq", None), "entropy", None)
    if type(entropy) is int and entropy.bit_length() > 96:  # it came from the system, not from a seed
        return {}
    state = bits.state["state"].values()
    return {DRAWN: checksum(repr([each.tolist()[:8] if hasattr(each, "tolist") else each for each in state]))}


def _torch_generator(generator: "Any") -> "Parts":
    if generator.initial_seed() >= 1 << 32:
        return {UNSEEDED: generator.initial_seed()}
    return {DRAWN: checksum(repr(generator.get_state()[:64].tolist()))}


def _python_generator(generator: "Any") -> "Parts":
    state = sys.modules["_random"].Random.getstate(generator)
    return {DRAWN: hash(state)} if id(generator) in seeds.SEEDED else {}


def _moment(moment: "Any") -> "Parts":
    """In seconds, as other clocks are."""
    return {VALUE: (moment.toordinal() - 719163) * 86400.0 + moment.hour * 3600 + moment.minute * 60 + moment.second}


_READERS: "dict[tuple[str, str], Reader]" = {
    ("builtins", "int"): lambda value: {VALUE: int.__int__(value)},
    ("builtins", "float"): lambda value: {VALUE: float.__float__(value)},
    ("builtins", "str"): lambda value: {VALUE: str.__getitem__(value, slice(None))},
    ("builtins", "bytearray"): lambda value: {VALUE: (len(value), checksum(value))},
    ("array", "array"): lambda value: {VALUE: (len(value), checksum(memoryview(value).cast("B")))},
    ("_io", "StringIO"): lambda value: {} if value.closed else {VALUE: value.getvalue()},
    ("_io", "BytesIO"): lambda value: {} if value.closed else {VALUE: value.getvalue()},
    ("_thread", "_local"): lambda value: {"." + name: part for name, part in vars(value).items()},
    ("_contextvars", "ContextVar"): lambda value: {VALUE: value.get(None)},
    ("_ctypes", "_CData"): lambda value: _shared(value) if _is_shared_ctype(value) else None,
    ("multiprocessing", "_ConnectionBase"): _shared,
    ("multiprocessing", "SharedMemory"): lambda value: {VALUE: value.name},
    ("functools", "partial"): lambda value: {".func": value.func, ".args": value.args, ".keywords": value.keywords},
    ("itertools", "count"): lambda value: {DRAWN: repr(value)},
    ("enum", "Enum"): lambda value: {VALUE: value._name_},
    ("re", "Pattern"): lambda value: {VALUE: value.pattern},
    ("_sre", "SRE_Pattern"): lambda value: {VALUE: value.pattern},
    ("datetime", "datetime"): _moment,
    ("random", "Random"): _python_generator,
    ("numpy", "ndarray"): _array,
    ("numpy", "number"): lambda value: {VALUE: value.item()},
    ("numpy", "Generator"): lambda value: _bit_generator(value.bit_generator),
    ("numpy", "RandomState"): lambda value: _bit_generator(getattr(value, "_bit_generator", None)),
    ("pandas", "NDFrame"): lambda value: {".shape": value.shape},
    ("torch", "Tensor"): _tensor,
    ("torch", "Generator"): _torch_generator,
}
_PRINTED = {
    ("builtins", "range"),
    ("datetime", "date"),
    ("datetime", "timedelta"),
    ("decimal", "Decimal"),
    ("fractions", "Fraction"),
    ("pathlib", "PurePath"),
    ("uuid", "UUID"),
    ("numpy", "dtype"),
    ("torch", "device"),
    ("torch", "dtype"),
}
