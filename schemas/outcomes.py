"""What became of a fault: whether it is still in the dataset, was left out, or was repaired."""

from enum import StrEnum

from boxwright.schemas.findings import Action, Code

# These leave the fault in place, or choose one of two readings that the build cannot tell apart.
LEAVES_A_DOUBT = Action.NOTE, Action.RESCALE, Action.TRUST_IMAGE


class Outcome(StrEnum):
    """From the most to the least pressing."""

    STOPPED = "stopped"
    REMAINS = "remains"
    REJECTED = "rejected"
    NOTED = "noted"  # It would remain, but the build was refused.
    UNUSED = "unused"
    DROPPED = "dropped"
    SKIPPED = "skipped"
    REPAIRED = "repaired"

    @property
    def heading(self) -> str:
        return _HEADINGS[self]


_HEADINGS = {
    Outcome.STOPPED: "Stopped the build",
    Outcome.REMAINS: "Still in the dataset",
    Outcome.REJECTED: "Rejected images",
    Outcome.NOTED: "Only noted",
    Outcome.UNUSED: "Unused files",
    Outcome.DROPPED: "Dropped boxes",
    Outcome.SKIPPED: "Skipped images",
    Outcome.REPAIRED: "Repaired or settled",
}
_BY_ACTION = {
    Action.FAIL: Outcome.STOPPED,
    Action.REJECT: Outcome.REJECTED,
    Action.DROP_BOX: Outcome.DROPPED,
    Action.SKIP: Outcome.SKIPPED,
    **dict.fromkeys(LEAVES_A_DOUBT, Outcome.REMAINS),
}
_NOTES_OF_NO_FAULT = {
    Code.ANNOTATION_UNUSED: Outcome.UNUSED,
    Code.IMAGE_UNANNOTATED: Outcome.UNUSED,
    Code.IMAGE_UNLISTED: Outcome.REPAIRED,  # It was asked for, and gets a split like any other image.
}


def outcome_of(code: Code, action: Action) -> Outcome:
    if action is Action.NOTE and code in _NOTES_OF_NO_FAULT:
        return _NOTES_OF_NO_FAULT[code]
    return _BY_ACTION.get(action, Outcome.REPAIRED)
