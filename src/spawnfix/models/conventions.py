"""Every convention by which the analysis reads a name. `data/conventions.toml` has them, each with its reason."""

from __future__ import annotations

import dataclasses
import fnmatch
import functools
import re
from collections.abc import Iterable

from spawnfix.models.catalog import CONVENTIONS_FILE, read_data


class Names:
    """Patterns in which `*` stands for any text. `name in names` tests a name against them."""

    def __init__(self, patterns: Iterable[str]) -> None:
        self.patterns = tuple(patterns)
        self._match = re.compile("|".join(map(fnmatch.translate, self.patterns)) or "(?!)").match

    def __contains__(self, name: object) -> bool:
        return isinstance(name, str) and self._match(name) is not None


@dataclasses.dataclass(frozen=True)
class Conventions:
    constructors: Names
    record_decorators: Names
    dataset_methods: Names
    command_line: Names
    test_files: Names
    test_functions: Names
    test_set_up: Names
    expected_errors: Names
    common_methods: Names
    surveyed: Names
    signal_senders: Names
    error_readers: Names
    exit_handlers: Names
    sentinels: Names
    named_locks: Names
    result_parameters: Names
    prompt_calls: Names
    variables_read_once: Names
    message_readers: Names
    harmless_variables: Names
    loader_frameworks: Names
    dataset_bases: Names
    dataset_classes: Names
    dataset_fields: Names
    dataset_makers: Names
    dataset_registries: Names
    transform_keywords: Names
    transform_files: Names
    transform_registries: Names
    transform_methods: Names
    collator_makers: Names
    loader_runners: Names
    main_loops: Names
    worker_keywords: Names
    worker_parameters: Names


@functools.cache
def conventions() -> Conventions:
    return Conventions(**{key: Names(patterns) for key, patterns in read_data(CONVENTIONS_FILE).items()})
