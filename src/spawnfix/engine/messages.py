"""Turns a culprit and the verdict on it into a finding."""

from __future__ import annotations

from spawnfix.analysis.culprits import Culprit
from spawnfix.plans.plan import Declined, Plan
from spawnfix.results import Finding

_MESSAGES = {
    "SF104": "{subject}, which a factory returns, {goes} and cannot be pickled",
    "SF105": "{subject} {goes}, but the name by which pickle finds it now means something else",
    "SF201": 'workers are started without `if __name__ == "__main__":`, so each would run this script again',
    "SF202": "{subject} is defined under the main guard, where a worker cannot find it",
    "SF203": "{subject} is defined in {file}, which a worker cannot import",
    "SF302": "{subject} {goes}, and can be pickled but not unpickled",
    "SF401": "{subject} is set only in the parent, so a spawned worker lacks it or silently uses another value",
    "SF402": "logging is set up only in the parent, so a spawned worker's records are silently lost",
    "SF403": "{subject} is replaced only in the parent, so a spawned worker silently uses the original",
}
_UNPICKLABLE = "{subject} {goes} and cannot be pickled"


def finding(culprit: Culprit, code: str, verdict: Plan | Declined) -> Finding:
    crossing, module = culprit.crossing, culprit.module
    template = _MESSAGES.get(code, _UNPICKLABLE)
    if not crossing or not crossing.site:
        goes = "may be sent to a worker process"
    elif crossing.site.row.to == "file":
        goes, template = "is saved with pickle", template.replace("and cannot be pickled", "but cannot be pickled")
    else:
        goes = "is sent to a worker process"
    file = "a notebook" if module.is_notebook else "__main__.py"
    message = template.format(subject=culprit.subject, goes=goes, file=file)
    route = crossing.steps() if crossing else culprit.steps
    if isinstance(verdict, Declined):
        return Finding(code, message, module.locate(culprit.node), route, False, verdict.reason, verdict.remedy)
    return Finding(code, message, module.locate(culprit.node), route, True)
