"""Holds a model's paths, parameter names and positions against a library, however that is looked into."""

from spawnfix.models.schema import Parameter

IMPORTED = ("stdlib", "torch", "torchvision", "numpy", "PIL", "cv2", "multiprocess", "pytest")
"""These are largely written in C, or make their names at run time, so their source does not show them."""

RESULTS = {
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "multiprocessing.Queue": "multiprocessing.queues.Queue",
    "multiprocessing.SimpleQueue": "multiprocessing.queues.SimpleQueue",
    "multiprocessing.managers.BaseManager": "multiprocessing.managers.SyncManager",
    "multiprocessing.managers.BaseManager().Queue": "queue.Queue",
    "multiprocessing.managers.BaseManager().list": "builtins.list",
    "multiprocessing.managers.BaseManager().dict": "builtins.dict",
    "sqlite3.connect": "sqlite3.Connection",
    "psycopg2.connect": "psycopg2.extensions.connection",
    "lmdb.open().begin": "lmdb.Transaction",
    "sqlalchemy.create_engine": "sqlalchemy.Engine",
}
"""The class of what a call returns, where the callee is not that class."""

STAND_INS = {
    "multiprocessing.Pool": "multiprocessing.pool.Pool",
    "webdataset.WebLoader": "torch.utils.data.DataLoader",
    "pathos.pools.ProcessPool": "multiprocess.pool.Pool",
    "functools.wraps()": "functools.update_wrapper",
    "functools.lru_cache": "functools.cache",
    "functools.lru_cache()": "functools.cache",
    "inspect.getargspec": "inspect.getfullargspec",
    "*.run_in_executor": "asyncio.BaseEventLoop().run_in_executor",
}
"""Where to read the parameters of a callable that hands them on, is made at run time, or has been removed."""

CONDITIONS = ("only_if", "except_if", "given", "unless", "workers")
"""The keys whose parameters may belong to the call that made the receiver."""


def spellings(path, model):
    """A row may use an alias's target for something that only the alias offers, such as multiprocessing.spawn."""
    return [path, *(alias + path[len(to) :] for alias, to in model.aliases.items() if path.startswith(to + "."))]


def fits(wanted, chain):
    own = chain[0]
    if wanted.position is None:
        last_takes_any = len(chain) == 1 and any(parameter.kind is parameter.VAR_KEYWORD for parameter in own)
        return last_takes_any or any(parameter.name == wanted.name for parameters in chain for parameter in parameters)
    for place, parameter in enumerate(own):
        if parameter.kind is parameter.VAR_POSITIONAL:
            return all(other.name != wanted.name for other in own if other is not parameter)
        if place == wanted.position and parameter.kind is parameter.POSITIONAL_ONLY:
            return True
        if place == wanted.position:
            return parameter.kind is parameter.POSITIONAL_OR_KEYWORD and wanted.name in ("*", parameter.name)
    return False


def named_parameters(row):
    """Each parameter of a row, with the key that holds it."""
    for key, value in vars(row).items():
        if key in ("workers", "context") and row.settings:
            continue  # it belongs to whatever makes the settings
        for item in [value] if isinstance(value, Parameter) else value if isinstance(value, (tuple, dict)) else ():
            if isinstance(item, Parameter) and item.name not in ("self", "type") and item != Parameter("*"):
                yield key, item


def mistakes(model, callables, signatures):
    """`callables` finds what a path names, and `signatures` gives the chain of parameters of each."""
    for row in model.rows:
        for path in row.call:
            found = callables(path, model)
            if not found:
                yield f"{path} does not exist"
            maker = path.rpartition("()")[0]
            for key, wanted in named_parameters(row):
                options = found + (callables(maker, model) if maker and key in CONDITIONS else [])
                if key == "only_if" and getattr(row, "within", ()):
                    options = [callee for block in row.within for callee in callables(block, model)]
                chains = [chain for callee in options if (chain := signatures(callee))]
                if chains and not any(fits(wanted, chain) for chain in chains):
                    names = ", ".join(parameter.name for parameter in chains[0][0])
                    yield f"{path}({names}) does not take {wanted.name} at {wanted.position}"
