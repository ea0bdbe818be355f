"""SF301: chooses among the fixes for a value that cannot be pickled."""

from __future__ import annotations

from spawnfix.analysis.queries import CAPTURE, Culprit, Queries
from spawnfix.editing.declined import Declined
from spawnfix.fixes import advice
from spawnfix.fixes.cache import plan as cache
from spawnfix.fixes.fields import plan as fields
from spawnfix.fixes.hooks import omission
from spawnfix.fixes.hooks import plan as hooks
from spawnfix.fixes.named_locals import plan as named_locals
from spawnfix.fixes.named_options import plan as named_options
from spawnfix.fixes.plain_copy import plan as plain_copy
from spawnfix.fixes.shared import probes
from spawnfix.fixes.shared.plan import Plan
from spawnfix.fixes.subclass import plan as subclass
from spawnfix.fixes.unstarted import plan as unstarted


def plan(queries: Queries, culprit: Culprit) -> Plan:
    """Each rule gives None where it does not apply. The first safe plan wins, else the first plan or refusal."""
    crossing = culprit.crossing
    if not crossing or not culprit.obj:
        return advice.refuse(queries, culprit)
    rules = [named_locals.plan, plain_copy.plan, cache.plan, subclass.plan]
    if not crossing.site or crossing.site.row.to == "process":  # What a saved object should lack is for a person.
        is_captured = any(edge.key == CAPTURE for edge in crossing.chain)
        rules += [fields.plan, hooks.plan] if is_captured else [hooks.plan, fields.plan]
        rules += [named_options.plan, omission.plan, unstarted.plan]
    plans: list[Plan] = []
    refusals: list[Declined] = []
    for rule in rules:
        try:
            plans += filter(None, [rule(queries, culprit)])
        except Declined as refusal:
            refusals.append(refusal)
        if plans and not plans[-1].assumes:
            del plans[:-1]
            break
    if not plans:
        raise refusals[0] if refusals else Declined(*advice.advice_for(culprit))
    probes.check(queries, culprit.obj)
    return plans[0]
