"""Lets the launch pass the arguments itself.

Process(target=lambda: work(item, 3))           Process(target=work, args=(item, 3))
Pool(initializer=lambda: connect(url))          Pool(initializer=connect, initargs=(url,))
"""

from __future__ import annotations

from collections.abc import Sequence

from spawnfix.editing.lists import CommaList
from spawnfix.editing.patch import Patch
from spawnfix.fixes.forwarding.plan import Forward


def rewrite(plans: Sequence[Forward], patch: Patch) -> None:
    plan, source = plans[0], patch.source
    patch.replace(plan.culprit.node, source.of(plan.function))
    arguments = ", ".join(map(source.of, plan.arguments)) + "," * (len(plan.arguments) == 1)
    keywords = ", ".join(f"{source.string(name)}: {source.of(value)}" for name, value in plan.keywords.items())
    added = [f"{plan.keyword}=({arguments})"] * bool(arguments) + [f"kwargs={{{keywords}}}"] * bool(keywords)
    place = len(plan.launch.args) + [keyword.value for keyword in plan.launch.keywords].index(plan.culprit.node) + 1  # type: ignore[arg-type]
    patch.extend(CommaList(source, plan.launch).insert(place, added))
