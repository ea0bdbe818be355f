"""Reachability in the import graph, for all modules at once."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Set
from functools import cached_property
from typing import Any

from spawnfix.syntax.module import Module


class ModuleSet(Set[Module]):
    """One bit a module, since a large project has thousands of large sets. It iterates in the order of the paths."""

    def __init__(self, numbers: Mapping[Module, int], bits: int) -> None:
        self._numbers = numbers
        self._bits = bits
        self._bytes = bits.to_bytes(len(numbers) // 8 + 1, "little")

    def __contains__(self, module: Any) -> bool:
        number = self._numbers.get(module)
        return number is not None and self._bytes[number >> 3] >> (number & 7) & 1 == 1

    def __iter__(self) -> Iterator[Module]:
        digits = reversed(f"{self._bits:b}")
        return (module for module, digit in zip(self._numbers, digits, strict=False) if digit == "1")

    def __len__(self) -> int:
        return self._bits.bit_count()

    def __hash__(self) -> int:
        return hash(self._bytes)

    def __eq__(self, other: object) -> bool:
        return self._bits == other._bits if isinstance(other, ModuleSet) else super().__eq__(other)

    def __and__(self, other: Set[Any]) -> Set[Module]:
        if isinstance(other, ModuleSet):
            return ModuleSet(self._numbers, self._bits & other._bits)
        return super().__and__(other)

    @classmethod
    def _from_iterable(cls, items: Iterable[Any]) -> frozenset[Any]:
        return frozenset(items)


class Graph:
    def __init__(self, modules: list[Module], edges: Mapping[Module, Iterable[Module]]) -> None:
        self._numbers = {module: number for number, module in enumerate(modules)}
        self._forward = [[self._numbers[target] for target in edges[module]] for module in modules]
        self._backward: list[list[int]] = [[] for _ in modules]
        for source, targets in enumerate(self._forward):
            for target in targets:
                self._backward[target].append(source)
        # Kosaraju's algorithm, which gives the strongly connected components with importers first.
        finished = [node for tree in _search(range(len(modules)), self._forward) for node in tree]
        self._components = list(_search(reversed(finished), self._backward))
        self._loaded = _gather(reversed(self._components), self._forward, [1 << n for n in range(len(modules))])
        self._sets: dict[int, ModuleSet] = {}

    @cached_property
    def _related(self) -> list[int]:
        return _gather(self._components, self._backward, self._loaded.copy())

    def loaded_by(self, module: Module) -> ModuleSet:
        return self._set(self._loaded[self._numbers[module]])

    def related(self, module: Module) -> ModuleSet:
        return self._set(self._related[self._numbers[module]])

    def _set(self, bits: int) -> ModuleSet:
        if bits not in self._sets:
            self._sets[bits] = ModuleSet(self._numbers, bits)
        return self._sets[bits]


def _search(starts: Iterable[int], edges: list[list[int]]) -> Iterator[list[int]]:
    """The trees of a depth-first search, each in the order in which its nodes are finished."""
    seen = set()
    for start in starts:
        if start in seen:
            continue
        seen.add(start)
        tree, stack = [], [(start, iter(edges[start]))]
        while stack:
            target = next((target for target in stack[-1][1] if target not in seen), None)
            if target is None:
                tree.append(stack.pop()[0])
            else:
                seen.add(target)
                stack.append((target, iter(edges[target])))
        yield tree


def _gather(components: Iterable[list[int]], edges: list[list[int]], bits: list[int]) -> list[int]:
    """Add to each node the bits of all that it reaches. Each component must come after those that it reaches."""
    for component in components:
        total = 0
        for node in {*component, *(target for member in component for target in edges[member])}:
            total |= bits[node]
        for node in component:
            bits[node] = total
    return bits
