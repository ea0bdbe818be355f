"""What a forked worker takes over from the running process: generators, handlers, an exception, the folder."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from spawnfix.analysis.effects.execution import evaluated
from spawnfix.analysis.effects.library import UNKNOWN, library_of
from spawnfix.analysis.inference.calls import real_call
from spawnfix.analysis.parity.sides import Doubt, Sides
from spawnfix.models.schema import Does, Effect, Recipe
from spawnfix.syntax.index import last_name
from spawnfix.syntax.module import Module
from spawnfix.syntax.nodes import (
    ancestors,
    brief,
    constant,
    given_to,
    guard_of,
    is_store,
    module_of,
    parent,
    scope_of,
    statement_of,
    variable_of,
    walk,
)


def doubts(sides: Sides) -> Iterator[Doubt]:
    yield from _draws(sides)
    yield from _hidden_draws(sides)
    yield from _repeated_seeds(sides)
    yield from _handlers(sides)
    yield from _exceptions(sides)
    yield from _message_settings(sides)
    yield from _late_starts(sides)
    yield from _flags(sides)
    yield from _open_files(sides)
    yield from _names(sides)
    yield from _star_imports(sides)
    yield from _environment(sides)
    yield from _tasks_in_text(sides)


def _draws(sides: Sides) -> Iterator[Doubt]:
    """A forked worker goes on where the parent's generator stands. A spawned one starts at the seed again."""
    inherited = sides.parent.inherited_draws
    rows = [
        (call, row) for call in sides.parent_calls for row in sides.effects.callees(call).rows if row.of in inherited
    ]
    for call, row in rows if sides.reported_nodes.isdisjoint(call for call, _ in rows) else ():
        if row.does is Does.SEED or sides.parent.is_seeded_on_import(row.of):
            yield Doubt(call, "need not move on the generator from which workers draw")


def _hidden_draws(sides: Sides) -> Iterator[Doubt]:
    """Any library may draw from NumPy's or torch's generator, which a worker is not handed unless it is seen to."""
    launch, rows = sides.parent, [row for call in sides.parent_calls for row in sides.effects.callees(call).rows]
    seeded = {row.of for row in rows if row.does is Does.SEED or (row.does is Does.DRAWS and _is_seeded(sides, row))}
    lost = seeded - {"random", *launch.inherited_draws} if launch.launch.site.row.starts != "iteration" else ()
    for generator in sorted(lost):
        own = [call for call, row in sides.worker.doing(Does.SEED) if row.of == generator]
        for call in (*sides.unsurveyed_calls, *_may_draw(sides, generator)):
            if not launch.is_done_first(own, [call]) and not _has_own_seed(sides, call):
                yield Doubt(call, f"draws nothing from the generator of {generator}, which the parent has seeded")


def _is_seeded(sides: Sides, draw: Effect) -> bool:
    return sides.parent.is_seeded_on_import(draw.of)


def _has_own_seed(sides: Sides, call: ast.Call) -> bool:
    """Whether it, or the call that has made its object, is given an argument by which a row shows that."""
    makers = (getattr(value, "node", None) for value in sides.inference.values(call.func))
    keywords = (keyword for each in (call, *makers) for keyword in getattr(each, "keywords", ()))
    library = sides.effects.library
    return any(keyword.arg in library.seed_parameters and library.is_given(keyword.value) for keyword in keywords)


def _may_draw(sides: Sides, generator: str) -> list[ast.Call]:
    """The workers' calls, on an unknown object, of a method that draws from this generator if that is a library's."""
    catalog = sides.inference.catalog
    rows = (row for row in catalog.all(Effect) if row.does is Does.DRAWS and row.of == generator)
    paths = {f"{UNKNOWN}.{path.rpartition('.')[2]}" for row in rows for path in row.call if "()." in path}
    return [call for call in sides.worker_calls if not paths.isdisjoint(sides.effects.callees(call).paths)]


def _repeated_seeds(sides: Sides) -> Iterator[Doubt]:
    """SF204 reports those of the script. This is for the files that it imports."""
    for call, _ in sides.parent.calls_doing(Does.SEED):
        is_repeated = sides.parent.makes_draws_alike(call) and sides.parent.runs_on_import(call)
        if is_repeated and sides.reported_nodes.isdisjoint(sides.parent.ways_to(call)):
            yield Doubt(call, "does no harm by making each worker draw the same numbers")


def _handlers(sides: Sides) -> Iterator[Doubt]:
    """A forked worker inherits the handlers of signals. Those from outside, such as Ctrl-C, bear on no result."""
    calls = {call: sides.effects.callees(call).paths for call in sides.parent_calls}
    setters = [call for call in calls if calls[call] == ["signal.signal"] and call not in sides.worker.nodes]
    theirs = (call for call in sides.worker.calls if sides.inference.paths(call.func) == ["signal.signal"])
    own = {brief(number) for call in theirs for number in given_to(call)[:1]}
    if not (setters := [call for call in setters if own.isdisjoint(map(brief, given_to(call)[:1]))]):
        return
    modules = {module_of(sides.parent.launch.site.call), *(function.module for function in sides.worker.functions)}
    modules.update(module for script in sides.parent.scripts for module in sides.inference.imports.loaded_by(script))
    setters = [call for call in setters if not _is_for_own_timer(sides, call, modules)]
    # The parent terminates its daemons as it ends.
    launch = sides.parent.launch.site.call
    is_daemon = "daemon" in (item.arg for item in launch.keywords) or module_of(launch).uses_of("daemon")
    ending = [call for call in setters if is_daemon and "SIGINT" not in map(last_name, given_to(call)[:1])]
    senders = sides.inference.program.conventions.signal_senders.patterns
    is_sent = any(module.uses_of(name) for module in modules for name in senders)
    for call in setters if is_sent else ending:
        yield Doubt(call, "sets no handler that a worker needs for a signal which the program sends it")


def _is_for_own_timer(sides: Sides, setter: ast.Call, modules: set[Module]) -> bool:
    """A child inherits no timer, so it gets SIGALRM only by setting its own, or from code that names that signal."""
    if [sides.inference.paths(number) for number in given_to(setter)[:1]] != [["signal.SIGALRM"]]:
        return False
    takers = (parent(use) for module in modules for use in module.uses_of("SIGALRM"))
    is_only_handled = all(sides.inference.paths(getattr(taker, "func", taker)) == ["signal.signal"] for taker in takers)
    paths = (path for call in sides.worker_calls for path in sides.effects.callees(call).paths)
    return is_only_handled and "signal" not in map(library_of, paths)


def _exceptions(sides: Sides) -> Iterator[Doubt]:
    """A worker that is forked within an `except` block, or an `__exit__`, is handling that exception too."""

    def is_in_handler(node: ast.AST) -> bool:
        handlers = (above for above in ancestors(node) if isinstance(above, ast.ExceptHandler))
        function = scope_of(node).enclosing_function
        is_exit = function.name in ("__exit__", "__aexit__")
        return is_exit or any(scope_of(each).enclosing_function is function for each in handlers)

    readers = sides.inference.program.conventions.error_readers
    for node in sides.worker.nodes if any(map(is_in_handler, sides.parent.launching)) else ():
        paths = sides.effects.callees(node).paths if isinstance(node, ast.Call) and not is_in_handler(node) else ()
        if any(path in readers for path in paths) or last_name(node) == "__context__":
            yield Doubt(node, "need not find the exception that the parent is handling")


def _message_settings(sides: Sides) -> Iterator[Doubt]:
    """How errors and warnings are shown is no result, unless the program's own code gets their text."""
    readers = sides.inference.program.conventions.message_readers
    for node in sides.in_parent:
        if isinstance(node, ast.Attribute) and is_store(node) and node not in sides.worker.nodes:
            settings = [f"{path}.{node.attr}" for path in sides.inference.paths(node.value) if "(" not in path]
            paths = (path for call in sides.worker_calls for path in sides.effects.callees(call).paths)
            if settings and any(f"{path} {setting}" in readers for path in paths for setting in settings):
                yield Doubt(node, "need not hold for the messages that a worker makes")


def _open_files(sides: Sides) -> Iterator[Doubt]:
    """Forked workers share the parent's locks on files, and their place in a global one."""

    def is_iterated(read: ast.AST) -> bool:
        above = parent(read)
        is_next = isinstance(above, ast.Call) and sides.inference.paths(above.func) == ["builtins.next"]
        return is_next or getattr(above, "iter", None) is read

    for call in sides.parent_calls:
        if call not in sides.worker.nodes and any(row.of == "lock" for row in sides.effects.callees(call).rows):
            yield Doubt(call, "need not last for as long as a worker runs")
    for reads in sides.parent.reads.values():
        uses = {last_name(parent(read)) for read in reads}
        is_read = any(use.startswith("read") for use in uses) or any(map(is_iterated, reads))
        if is_read and "seek" not in uses:
            makers = (path.removesuffix("()") for path in sides.inference.paths(reads[0]))
            if any(row.has_position for maker in makers for row in sides.inference.catalog.rows(Recipe, maker)):
                yield Doubt(reads[0], "need not go on where another process has stopped reading")


def _names(sides: Sides) -> Iterator[Doubt]:
    """A pool's worker is named after its start method, and a forked one goes on in the thread that has started it."""
    is_in_thread = any(map(real_call, sides.parent.launching))
    for node in sides.worker.nodes:
        if any(name in str(constant(node)) for name in ("ForkPoolWorker", "ForkProcess")):
            yield Doubt(node, "need not be the name of a worker")
        elif (
            is_in_thread
            and isinstance(node, ast.Call)
            and "threading.current_thread" in sides.inference.paths(node.func)
        ):
            yield Doubt(node, "need not be the thread that starts the worker")


def _flags(sides: Sides) -> Iterator[Doubt]:
    """Any arithmetic of the parent's may have raised one."""
    for node in (node for node in sides.worker.nodes if isinstance(node, ast.Attribute) and node.attr == "flags"):
        if sides.effects.library.types(node.value) == {"decimal"}:
            yield Doubt(node, "need not show what the parent has computed")


def _late_starts(sides: Sides) -> Iterator[Doubt]:
    """Fork starts all of an executor's workers with its first task, and spawn each when it is needed."""
    launch = sides.parent.launch
    changes = sides.effects.touched_by(sides.in_parent).process_changes.values() if launch.site.row.lazy else ()
    for change in changes:
        if any(sides.parent.may_follow(change, task.call) for task in launch.tasks):
            yield Doubt(change, "does not bear on workers that the executor starts for a later task")


def _star_imports(sides: Sides) -> Iterator[Doubt]:
    """One under the guard may bind any name, and hide a builtin."""
    late = [alias for script in sides.parent.scripts for alias in script.star_imports if guard_of(alias)]
    for node in sides.worker.nodes if late else ():
        is_unbound = isinstance(node, ast.Name) and not variable_of(node).bindings
        if is_unbound and module_of(node) in map(module_of, late):
            yield Doubt(node, "does not come from the star import under the guard")


def _tasks_in_text(sides: Sides) -> Iterator[Doubt]:
    """Code in a string, as for `timeit`, may use a pool that has been made."""
    parent, launch = sides.parent, sides.parent.launch
    nodes = evaluated(scope_of(launch.site.call).enclosing_function.body)
    calls = (node for node in nodes if isinstance(node, ast.Call) and node not in parent.launching)
    for call in calls if launch.site.row.starts == "call" else ():
        if any(row.of == "code" for row in sides.effects.callees(call).rows) and parent.may_follow(
            call, launch.site.call
        ):
            yield Doubt(call, "gives the workers no task")


def _environment(sides: Sides) -> Iterator[Doubt]:
    """A spawned worker starts with the parent's variables as they are now, even those that are read only once."""
    conventions, effects = sides.inference.program.conventions, sides.effects
    changes = effects.touched_by([*sides.in_parent, *evaluated(sides.on_import)]).process_changes
    for (part, name), change in changes.items():
        if part == "environment" and name not in conventions.harmless_variables:
            given = (getattr(node, "arg", None) or constant(node) for node in walk(statement_of(change)))
            names = [name] if name else list(filter(None, given))
            paths = ("", *(path for call in sides.worker_calls for path in effects.callees(call).paths))
            if any(f"{path} {each}" in conventions.variables_read_once for path in paths for each in names):
                yield Doubt(
                    change, "does no harm by taking effect in a worker, though the parent has read that variable before"
                )
