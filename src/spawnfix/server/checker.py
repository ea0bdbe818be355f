"""Decides what is analysed when. The work runs in one thread, and gives way as soon as its text is out of date.

After a keystroke the edited file is looked at near by, which is quick. Once the typing pauses, all that can bear on
the open files is followed too.
"""

from __future__ import annotations

import asyncio
import logging
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Set
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from spawnfix.analysis.evidence import Abandoned
from spawnfix.engine.sightings import Depth, Sighting
from spawnfix.project.scans import collector_paused
from spawnfix.results import Finding, Location, SpawnfixError
from spawnfix.rules.codes import Code
from spawnfix.server.buffers import Buffer
from spawnfix.server.problems import Problem, carried_over, problems_in
from spawnfix.server.projects import Project, project_of

T = TypeVar("T")

_PAUSE_SECONDS = 0.3
_LOG = logging.getLogger(__name__)


@dataclass(frozen=True)
class Report:
    buffer: Buffer
    generation: int
    depth: Depth
    problems: list[Problem]


class Checker:
    def __init__(
        self, publish: Callable[[Report], None], busy: Callable[[], AbstractAsyncContextManager[object]]
    ) -> None:
        """`busy` surrounds the search that may be long."""
        self.buffers: Mapping[Path, Buffer] = {}
        self.generation = 0
        """Goes up with each change, in a buffer or on disk."""
        self.reports: dict[Path, Report] = {}
        self._publish = publish
        self._busy = busy
        self._thread = ThreadPoolExecutor(1)
        self._projects: dict[Path, Project] = {}
        self._disk_changes = 0
        self._read_at: dict[Path, int] = {}
        """For each project, `_disk_changes` as it was when its files were read."""
        self._requests = 0
        self._follow_up: asyncio.Task[None] | None = None

    def changed(self, buffers: Mapping[Path, Buffer], *, on_disk: bool = False) -> None:
        if on_disk:
            self._disk_changes += 1
            project_of.cache_clear()
        self.stop()
        self.buffers = {path: buffer for path, buffer in buffers.items() if project_of(path)}
        self.reports = {path: report for path, report in self.reports.items() if path in self.buffers}
        self._follow_up = asyncio.ensure_future(self._check_all())

    def stop(self) -> None:
        self.generation += 1
        if self._follow_up:
            self._follow_up.cancel()

    async def _check_all(self) -> None:
        for path, buffer in self.buffers.items():
            if path not in self.reports or self.reports[path].buffer != buffer:
                await self._deepen({path}, Depth.NEAR, gives_way=False)
        await asyncio.sleep(_PAUSE_SECONDS)
        async with self._busy():
            for files in _by_project(self.buffers).values():
                await self._deepen(files, Depth.WHOLE, gives_way=True)

    async def report(self, path: Path, depth: Depth) -> Report | None:
        """For the text as it is now; None once the file is closed."""
        self._requests += 1
        try:
            await self._deepen({path}, depth, gives_way=False)
        finally:
            self._requests -= 1
        return self.reports.get(path)

    async def with_project(self, path: Path, work: Callable[[Project], T]) -> T:
        """Runs `work` on the files as they are now. Not every editor tells what changes on disk."""
        self._requests += 1
        try:
            self._disk_changes += 1
            return await self._in_thread(path, work)
        finally:
            self._requests -= 1

    async def _deepen(self, paths: Set[Path], depth: Depth, gives_way: bool) -> None:
        def lacks(path: Path) -> bool:
            known = self.reports.get(path)
            return path in self.buffers and not (known and known.generation == self.generation and known.depth >= depth)

        while files := set(filter(lacks, paths)):
            if gives_way and self._requests:
                await asyncio.sleep(_PAUSE_SECONDS)
            else:
                with suppress(Abandoned):
                    await self._look(files, depth, gives_way)

    async def _look(self, files: Set[Path], depth: Depth, gives_way: bool) -> None:
        generation, buffers = self.generation, self.buffers

        def should_stop() -> bool:
            return generation != self.generation or (gives_way and self._requests > 0)

        try:
            found = await self._in_thread(min(files), lambda project: project.look(files, depth, should_stop))
        except SpawnfixError as error:
            found = _failure(files, "", f"this file was not checked: {error}")
        except Exception as error:
            _LOG.exception("spawnfix failed; please report this")
            found = _failure(files, Code.INTERNAL_ERROR, f"internal error, so this file was not checked: {error!r}")
        for path in files if generation == self.generation else ():
            self._take(Report(buffers[path], generation, depth, list(problems_in(buffers[path], found))))

    def _take(self, report: Report) -> None:
        old = self.reports.get(report.buffer.path)
        if old and old.generation == report.generation and old.depth > report.depth:
            return
        if old and report.depth is not Depth.WHOLE:  # What only the whole search finds must not flicker.
            keys = {problem.key for problem in report.problems}
            distant = [each for each in old.problems if each.is_distant and each.key not in keys]
            report.problems.extend(carried_over(distant, old.buffer, report.buffer))
        self.reports[report.buffer.path] = report
        self._publish(report)

    async def _in_thread(self, path: Path, work: Callable[[Project], T]) -> T:
        projects, root, disk_changes = _by_project(self.buffers), project_of(path), self._disk_changes
        assert root
        buffers = {file: self.buffers[file].data for file in projects[root]}

        def run() -> T:
            self._projects = {known: project for known, project in self._projects.items() if known in projects}
            with collector_paused():
                # A project that fails is not put back, so that it starts afresh.
                project = self._projects.pop(root, None)
                is_stale = project is not None and self._read_at[root] != disk_changes
                project = project or Project(root, buffers)
                project.update(buffers, reread=is_stale)
                self._projects[root], self._read_at[root] = project, disk_changes
                return work(project)

        return await asyncio.get_running_loop().run_in_executor(self._thread, run)


def _by_project(files: Iterable[Path]) -> dict[Path | None, set[Path]]:
    found = defaultdict(set)
    for file in files:
        found[project_of(file)].add(file)
    return found


def _failure(files: Iterable[Path], code: str, message: str) -> list[Sighting]:
    return [Sighting(Finding(str(code), message, Location(file, 1, 1)), (), {file}) for file in files]
