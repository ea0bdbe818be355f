"""Turns a culprit and the verdict on it into a finding."""

from __future__ import annotations

from spawnfix.analysis.checks.culprits import Culprit
from spawnfix.editing.declined import Declined
from spawnfix.fixes.shared.plan import Plan
from spawnfix.results import Finding
from spawnfix.rules.codes import Code

_MESSAGES = {
    Code.CLASS_FACTORY: "{subject}, which a factory returns, {goes} and cannot be pickled",
    Code.HIDDEN_FUNCTION: "{subject} {goes}, but the name by which pickle finds it now means something else",
    Code.MISSING_GUARD: 'workers are started without `if __name__ == "__main__":`, so each would run this script again',
    Code.DEFINED_UNDER_GUARD: "{subject} is defined under the main guard, where a worker cannot find it",
    Code.NOT_IMPORTABLE: "{subject} is defined in {file}, which a worker cannot import",
    Code.CANNOT_LOAD: "{subject} {goes}, and can be pickled but not unpickled",
    Code.PARENT_ONLY_GLOBAL: (
        "{subject} is set only in the parent, so a spawned worker lacks it or silently uses another value"
    ),
    Code.PARENT_ONLY_LOGGING: "logging is set up only in the parent, so a spawned worker's records are silently lost",
    Code.PARENT_ONLY_PATCH: "{subject} is replaced only in the parent, so a spawned worker silently uses the original",
}
_UNPICKLABLE = "{subject} {goes} and cannot be pickled"


def finding(culprit: Culprit, code: Code, verdict: Plan | Declined, is_sure: bool) -> Finding:
    """`is_sure` says whether the culprit is shown to cross."""
    crossing, module = culprit.crossing, culprit.module
    template = _MESSAGES.get(code, _UNPICKLABLE)
    verb = "is" if is_sure else "may be"
    if crossing and crossing.site and crossing.site.row.to == "file":
        goes, template = f"{verb} saved with pickle", template.replace("and cannot be pickled", "but cannot be pickled")
    else:
        goes = f"{verb} sent to a worker process"
    file = "a notebook" if module.is_notebook else "__main__.py"
    message = template.format(subject=culprit.subject, goes=goes, file=file)
    route = crossing.steps() if crossing else culprit.steps
    if isinstance(verdict, Declined):
        return Finding(code.value, message, module.locate(culprit.node), route, False, verdict.reason, verdict.remedy)
    return Finding(code.value, message, module.locate(culprit.node), route, True)
