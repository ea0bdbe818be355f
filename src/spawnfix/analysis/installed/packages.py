"""The answers as model rows, kept between runs until a file that they come from changes or a package is installed."""

from __future__ import annotations

import json
import re
import sys
from collections.abc import Callable, Mapping
from functools import cache, cached_property
from typing import Any

from spawnfix.analysis.installed.questions import Callee, Held, Questions, Sent
from spawnfix.analysis.installed.sources import Sources, Stamp, stamp_of
from spawnfix.models.catalog import Catalog, parse_model
from spawnfix.models.conventions import Conventions
from spawnfix.models.schema import Boundary, Carrier, Parameter, Row
from spawnfix.project.environment import Environment
from spawnfix.project.workspace import Workspace
from spawnfix.syntax.nodes import constant, defaults

_LAUNCHERS = re.compile(rb"multiprocess|billiard|ProcessPool|process_map|DataLoader")


class Packages:
    def __init__(
        self, workspace: Workspace, environment: Environment, catalog: Catalog, conventions: Conventions
    ) -> None:
        self._environment, self._catalog, self._conventions = environment, catalog, conventions
        self._file, self._setting = workspace.answer_cache, repr((environment, workspace.settings.model))
        self._sources = Sources(environment)
        self._questions = Questions(self._sources, catalog)
        self._is_saved = True
        self.boundaries = cache(self._boundaries)
        self.carriers = cache(self._carriers)

    @property
    def stamps(self) -> dict[str, Stamp]:
        return self._sources.stamps

    @staticmethod
    def are_current(stamps: Mapping[str, Stamp]) -> bool:
        return all(stamp_of(path) == was for path, was in stamps.items())

    @cached_property
    def _answers(self) -> dict[str, Any]:
        if self._file and (data := self._file.read()):
            setting, stamps, answers = json.loads(data)
            if setting == self._setting and self.are_current(stamps):
                self.stamps.update(stamps)
                return dict(answers)
        return {}

    def save(self) -> None:
        if self._file and not self._is_saved:
            self._file.write(json.dumps([self._setting, self.stamps, self._answers]).encode())
            self._is_saved = True

    def _ask(self, work: Callable[..., object], *question: object) -> Any:
        key = repr((work.__name__, *question))
        if key not in self._answers:
            self._answers[key], self._is_saved = work(*question), False
        return self._answers[key]

    def held(self, path: str, index: int | None) -> Held | None:
        found = None if self._catalog.knows(path) else self._ask(self._questions.held, path, index)
        return Held(*found) if found else None

    def _carriers(self, path: str) -> list[Carrier]:
        keeps = tuple(Parameter(*part) for part in self._ask(self._questions.kept, path))
        return [Carrier((path,), keeps)] if keeps else []

    def _boundaries(self, path: str) -> list[Boundary]:
        table = self._ask(self._boundary_table, path) if self.launches(path.partition(".")[0]) else None
        rows: tuple[Row, ...] = parse_model({"boundary": [table]}, path).rows if table else ()
        return [row for row in rows if isinstance(row, Boundary)]

    def launches(self, package: str) -> bool | None:
        """Whether its source names a way to start processes; None if it has no source, or has a model instead."""
        if package in self._catalog.libraries or package in sys.stdlib_module_names or not package.isidentifier():
            return None
        answer: bool | None = self._ask(self._names_launcher, package)
        return answer

    def _names_launcher(self, package: str) -> bool | None:
        if not (top := self._environment.file_of(package)):
            return None
        folder = top.parent if top.stem == "__init__" else top
        self.stamps[str(top)] = stamp_of(top)
        try:
            files = folder.rglob("*.py") if folder.is_dir() else [top]
            return any(_LAUNCHERS.search(file.read_bytes()) for file in files)
        except OSError:
            return None

    def _boundary_table(self, path: str) -> dict[str, object] | None:
        """What is sent only under some test counts only if a number of workers can be that test."""
        if not (callee := self._questions.callee(path)):
            return None
        found = self._questions.sent(path, 0)
        workers = {} if all(sent.is_certain for sent in found) else _workers(callee, found, self._conventions)
        if not (found := [sent for sent in found if sent.is_certain or workers]):
            return None

        def spelled(is_wanted: Callable[[Sent], bool]) -> list[str]:
            return sorted({_spell(callee.parameters[sent.argument.name]) for sent in found if is_wanted(sent)})

        return workers | {
            "call": path,
            "pickles": spelled(lambda sent: not sent.argument.is_item),
            "items": spelled(lambda sent: sent.argument.is_item),
            "runs": spelled(lambda sent: sent.runs),
            "when": "always" if all(sent.row.when == "always" for sent in found) else "spawn",
            "starts": "iteration" if all(sent.row.starts == "iteration" for sent in found) else "call",
        }


def _workers(callee: Callee, found: list[Sent], conventions: Conventions) -> dict[str, object]:
    """The keys of a row for its own number of workers, or for a loader's that it passes on in `**kwargs`."""
    loader = next((sent.row for sent in found if sent.row.workers), None)
    serial = list(loader.serial) if loader else [0, 1]
    given = {item.arg: constant(value) for item, value in defaults(callee.function).items()}
    for name, parameter in callee.parameters.items():
        if name in conventions.worker_keywords or name in conventions.worker_parameters:
            default = given.get(name)
            return {
                "workers": _spell(parameter),
                "serial": serial,
                "default_workers": default if type(default) is int else 0,
            }
    if loader and loader.workers and callee.function.args.kwarg:
        return {"workers": loader.workers.name, "serial": serial}
    return {}


def _spell(parameter: Parameter) -> str:
    return parameter.name if parameter.position is None else f"{parameter.name}@{parameter.position}"
