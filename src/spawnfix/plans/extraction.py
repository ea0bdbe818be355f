from __future__ import annotations

from spawnfix.analysis.culprits import Culprit
from spawnfix.analysis.survey import Survey
from spawnfix.plans.plan import Declined, Plan


def plan(survey: Survey, culprit: Culprit) -> Plan:
    raise Declined("no rule yet", "edit it by hand")
