"""The lines of the hooks that deal with each attribute."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Iterable, Iterator, Sequence
from string import Template

from spawnfix.editing.patch import Patch
from spawnfix.fixes.hooks.attributes import Attribute
from spawnfix.fixes.hooks.contents import Shape
from spawnfix.fixes.hooks.home import Home
from spawnfix.fixes.hooks.remakes import spelled


class _Words(dict[str, str]):
    """Fills a template. A word that is not given is a builtin, a `module` or a `module__name`."""

    def __init__(self, patch: Patch, at: ast.AST, given: dict[str, str]) -> None:
        super().__init__(given)
        self._patch = patch
        self._at = at

    def __missing__(self, word: str) -> str:
        if hasattr(builtins, word):
            return self._patch.builtin(word)
        module, _, name = word.partition("__")
        return self._patch.imported(module, name, self._at) if name else self._patch.imported_module(word, self._at)


def filled(patch: Patch, at: ast.AST, template: str, **given: str) -> str:
    return Template(template).substitute(_Words(patch, at, given))


class Lines:
    def __init__(self, patch: Patch, home: Home, attributes: Sequence[Attribute]) -> None:
        self._patch = patch
        self._source = patch.source
        self._home = home
        self._attributes = attributes

    def saving(self, owner: str, state: str) -> list[str]:
        return [line for attribute in self._attributes for line in self._saving(attribute, owner, state)]

    def restoring(self, owner: str, state: str) -> list[str]:
        imports = dict.fromkeys(line for attribute in self._attributes for line in attribute.remake.imports)
        lines = [line for attribute in self._attributes for line in self._restoring(attribute, owner, state)]
        return [*imports, *[""] * bool(imports), *lines]

    def _filled(self, template: str, **given: str) -> str:
        return filled(self._patch, self._home.cls.node, template, **given)

    def _saving(self, attribute: Attribute, owner: str, state: str) -> list[str]:
        remake, key = attribute.remake, self._source.string(attribute.name)
        value, entry = f"{owner}.{spelled(self._home, attribute.name)}", f"{state}[{key}]"
        if attribute.by_name:
            held = f"{state}.get({key})" if attribute.may_be_absent else value
            return self._branches((f"{held} is {thing}", f"{entry} = {name}") for thing, name in self._named(attribute))
        is_single = attribute.shape is Shape.SINGLE
        parts = [self._filled(code, value=value if is_single else "item") for _, code in remake.saved]
        saved = f"({', '.join(parts)})" if len(parts) > 1 else "".join(parts)
        if not remake.made:
            line = f"{entry} = None"
        elif is_single and not saved:
            stand_in = "True" if attribute.may_be_none else "None" if attribute.may_be_absent else ""
            line = f"{entry} = {stand_in}" if stand_in else f"del {entry}"
        elif is_single:
            line = f"{entry} = {saved}"
        elif saved:
            line = f"{entry} = {_each(attribute.shape, saved, 'item', value)}"
        else:
            line = f"{entry} = {self._filled('$len' if attribute.shape is Shape.LIST else '$dict.fromkeys')}({value})"
        return self._guarded(attribute, state, [line])

    def _restoring(self, attribute: Attribute, owner: str, state: str) -> list[str]:
        key = self._source.string(attribute.name)
        if attribute.by_name:
            held = f"{state}.get({key})" if attribute.may_be_absent else f"{state}[{key}]"
            named = self._named(attribute)
            return self._branches((f"{held} == {name}", self._store(attribute, owner, thing)) for thing, name in named)
        if not attribute.remake.made:
            return []
        remade = self._single if attribute.shape is Shape.SINGLE else self._several
        return self._guarded(attribute, state, list(remade(attribute, owner, f"{state}[{key}]")))

    def _single(self, attribute: Attribute, owner: str, entry: str) -> Iterator[str]:
        names = [name for name, _ in attribute.remake.saved]
        is_unpacked = len(names) > 1 or "position" in names
        if is_unpacked:
            yield f"{', '.join(names)} = {entry}"
        made = self._made(attribute, owner, {name: name if is_unpacked else entry for name in names})
        yield self._store(attribute, owner, made)
        if "position" in names:
            yield f"{owner}.{spelled(self._home, attribute.name)}.seek(position)"

    def _several(self, attribute: Attribute, owner: str, entry: str) -> Iterator[str]:
        names, is_list = [name for name, _ in attribute.remake.saved], attribute.shape is Shape.LIST
        made, target = self._made(attribute, owner, {name: name for name in names}), ", ".join(names)
        value = f"{owner}.{spelled(self._home, attribute.name)}"
        if "position" in names:
            yield f"places = {entry}"
            entry = "places"
        if not names and is_list:
            entry, target = f"{self._filled('$range')}({entry})", "_"
        yield self._store(attribute, owner, _each(attribute.shape, made, target, entry))
        if "position" in names:
            yield f"for key, (_, position) in {self._filled('$enumerate(places)') if is_list else 'places.items()'}:"
            yield f"{self._source.indent}{value}[key].seek(position)"

    def _made(self, attribute: Attribute, owner: str, saved: dict[str, str]) -> str:
        return self._filled(attribute.remake.made, owner=owner, **saved)

    def _store(self, attribute: Attribute, owner: str, value: str) -> str:
        if self._home.guards_stores:
            return f"object.__setattr__({owner}, {self._source.string(attribute.name)}, {value})"
        return f"{owner}.{spelled(self._home, attribute.name)} = {value}"

    def _guarded(self, attribute: Attribute, state: str, lines: list[str]) -> list[str]:
        key = self._source.string(attribute.name)
        if not (attribute.may_be_none or attribute.may_be_absent):
            return lines
        test = f"{state}.get({key}) is not None" if attribute.may_be_none else f"{key} in {state}"
        return [f"if {test}:", *(self._source.indent + line for line in lines)]

    def _named(self, attribute: Attribute) -> list[tuple[str, str]]:
        """Each object as code, with the text that stands for it. The brackets keep that apart from real strings."""
        return [(self._filled(f"${path}"), self._source.string(f"<{path}>")) for path in attribute.by_name]

    def _branches(self, branches: Iterable[tuple[str, str]]) -> list[str]:
        return [
            line
            for number, (test, statement) in enumerate(branches)
            for line in (f"{'elif' if number else 'if'} {test}:", self._source.indent + statement)
        ]


def _each(shape: Shape, item: str, target: str, items: str) -> str:
    """A comprehension. Without a `target`, one for a dict goes over the keys alone."""
    if shape is Shape.LIST:
        return f"[{item} for {target} in {items}]"
    pair = f"key, ({target})" if "," in target else f"key, {target}"
    return f"{{key: {item} for {f'{pair} in {items}.items()' if target else f'key in {items}'}}}"
