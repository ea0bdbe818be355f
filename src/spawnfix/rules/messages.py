"""The first line of each finding."""

from __future__ import annotations

from spawnfix.rules.codes import Code

_MESSAGES = {
    Code.CLASS_FACTORY: "{subject}, which a factory returns, {goes} {yet} cannot be pickled",
    Code.HIDDEN_FUNCTION: "{subject} {goes}, but the name by which pickle finds it now means something else",
    Code.MISSING_GUARD: (
        'workers {are} started without `if __name__ == "__main__":`, so each would run this script again'
    ),
    Code.DEFINED_UNDER_GUARD: "{subject} is defined under the main guard, where a worker cannot find it",
    Code.NOT_IMPORTABLE: "{subject} is defined in {file}, which a worker cannot import",
    Code.CANNOT_LOAD: "{subject} {goes}, and can be pickled but not unpickled",
    Code.PARENT_ONLY_GLOBAL: (
        "{subject} is set only in the parent, so a spawned worker lacks it or silently uses another value"
    ),
    Code.PARENT_ONLY_LOGGING: "logging is set up only in the parent, so a spawned worker's records are silently lost",
    Code.PARENT_ONLY_PATCH: "{subject} is replaced only in the parent, so a spawned worker silently uses the original",
    Code.PARENT_ONLY_SETTING: "{subject} is called only in the parent, so a spawned worker goes without it",
    Code.REPEATED_WORK: "{subject} stands outside the main guard, so each spawned worker runs it again",
    Code.ARRIVES_ALTERED: "{subject} {goes}, where its copy silently means something else",
    Code.DROPPED_STATE: "`__getstate__` leaves out {subject}, which a forked worker has and a spawned one looks for",
    Code.REFILLED: "{subject} {goes}, which rebuilds it wrongly",
    Code.LITERAL_IDENTITY: "`is` compares with {subject}, and a spawned worker's copy silently fails the test",
    Code.FORCED_FORK: "fork is forced here, and Windows has no fork",
}
_UNPICKLABLE = "{subject} {goes} {yet} cannot be pickled"


def message(code: Code, subject: str, *, is_sure: bool = True, to_file: bool = False, in_notebook: bool = False) -> str:
    """`is_sure` says whether the subject is shown to cross or to launch, and `to_file` that it is saved, not sent."""
    return _MESSAGES.get(code, _UNPICKLABLE).format(
        subject=subject,
        goes=f"{'is' if is_sure else 'may be'} {'saved with pickle' if to_file else 'sent to a worker process'}",
        are="are" if is_sure else "may be",
        yet="but" if to_file else "and",
        file="a notebook" if in_notebook else "__main__.py",
    )
