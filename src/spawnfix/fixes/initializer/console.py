"""Hands over logging to the console as it stands at the launch, where the calls that set it up cannot be repeated."""

from __future__ import annotations

import ast

from spawnfix.editing.patch import Patch
from spawnfix.fixes.initializer.items import ConsoleLogging, GeneratorState

_GETTER = '''\
def {name}():
\t"""The loggers' levels, and the handlers that print."""
\troot = {logging}.getLogger()
\tlevels = {{{empty}: root.level}}
\tfor name, logger in root.manager.loggerDict.items():
\t\tif isinstance(logger, {logging}.Logger):
\t\t\tlevels[name] = logger.level
\thandlers = [
\t\t(handler.stream is {sys}.stdout, handler.formatter)
\t\tfor handler in root.handlers
\t\tif type(handler) is {logging}.StreamHandler
\t]
\treturn levels, handlers'''
_SETTER = """\
def {name}(state):
\tlevels, handlers = state
\tfor name, level in levels.items():
\t\t{logging}.getLogger(name).setLevel(level)
\troot = {logging}.getLogger()
\tif not root.handlers:  # a forked worker has them
\t\tfor is_stdout, formatter in handlers:
\t\t\thandler = {logging}.StreamHandler({sys}.stdout if is_stdout else None)
\t\t\thandler.setFormatter(formatter)
\t\t\troot.addHandler(handler)"""


def defined(patch: Patch, item: ConsoleLogging, place: ast.AST) -> GeneratorState:
    """Writes the two functions, once in a file."""
    names = []
    for wanted, code in (("_get_console_logging", _GETTER), ("_set_console_logging", _SETTER)):
        if not (name := patch.name_of_shared(code)):
            name = patch.shared[code] = patch.new_name(wanted)
            modules = {module: patch.imported_module(module, place) for module in ("logging", "sys")}
            text = code.format(name=name, empty=patch.source.string(""), **modules)
            patch.hoist(place, text.replace("\t", patch.source.indent))
        names.append(name)
    return GeneratorState(item.name, *names)
