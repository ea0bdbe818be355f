"""SF501: code that forces fork. Unless the user asks to look behind such a pin, it gets a note instead."""

from __future__ import annotations

from collections.abc import Iterable

from spawnfix.analysis.boundaries import Site
from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.analysis.evidence import Gap, GapKind
from spawnfix.analysis.fork_pins import Pin
from spawnfix.results import Step
from spawnfix.rules.codes import Code
from spawnfix.syntax.nodes import brief, module_of


def launches_by_pin(pins: Iterable[Pin], launches: list[Site]) -> dict[Pin, list[Site]]:
    """A launch that may also get another start method, as from `fork if posix else spawn`, is behind no pin."""
    free = {site.call for site in launches if not site.pins}
    found: dict[Pin, list[Site]] = {pin: [] for pin in pins}
    for site in launches:
        for pin in () if site.call in free else site.pins:
            found.setdefault(pin, []).append(site)
    return found


def note(pin: Pin, sites: list[Site]) -> Gap:
    count = len({site.call for site in sites})
    hidden = f"{count} {'launch' if count == 1 else 'launches'}" if count else "any launch that uses it"
    text = f"fork, which Windows lacks, is forced here and hides {hidden}; `--unpin-fork` looks behind it"
    return Gap(GapKind.PASSED_OVER, text, pin.node)


def culprit(pin: Pin, sites: list[Site]) -> Culprit:
    calls = dict.fromkeys(site.call for site in sites)
    steps = tuple(Step(module_of(call).locate(call), f"used by {brief(call.func)}(...)") for call in calls)
    return Culprit(Code.FORCED_FORK, pin.node, "", steps=steps, sites=sites)
