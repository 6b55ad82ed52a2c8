"""Groups the findings by code, ranks the groups, and decides which examples get a picture."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.pipelines.statistics.sampling import Example
from boxwright.schemas.findings import RULES, Action, Code, Rule
from boxwright.schemas.remedies import setting
from boxwright.schemas.summary import Case, FindingCount

_PICTURED_PER_CODE = 12
_PICTURES_PER_CASE = 3
_LEAKS = Code.SPLIT_LEAK_SIMILAR, Code.SPLIT_LEAK
_LEAKS_IN_THE_OVERVIEW = 4


class ActionWords(NamedTuple):
    badge: str  # Says what was done.
    offer: str  # Completes "To ...".


ACTION_WORDS = {
    Action.FAIL: ActionWords("Stopped the build", "stop the build"),
    Action.REJECT: ActionWords("Rejected", "leave the image out"),
    Action.SKIP: ActionWords("Skipped", "skip the image"),
    Action.DROP_BOX: ActionWords("Box dropped", "drop only the box"),
    Action.SWAP: ActionWords("Corners swapped", "swap the corners"),
    Action.CLIP: ActionWords("Clipped", "cut the box at the edge"),
    Action.ENCLOSE: ActionWords("Enclosed", "take the enclosing box"),
    Action.RESCALE: ActionWords("Rescaled", "scale the boxes to the picture"),
    Action.TRUST_IMAGE: ActionWords("Boxes kept", "keep the boxes as they are"),
    Action.NEGATIVE: ActionWords("Kept as background", "train on it as a background"),
    Action.FIX: ActionWords("Fixed", "have it fixed"),
    Action.NOTE: ActionWords("Left as is", "only note it"),
}


class Severity(IntEnum):
    """How much a finding still matters after its action, the worst first. The names are CSS classes too."""

    LOST = 0  # Images are missing from the dataset.
    HARMFUL = 1  # The fault is still in the dataset.
    TRIMMED = 2  # Boxes or files were left out.
    SETTLED = 3  # Nothing is left to do.


class FindingGroup(NamedTuple):
    """All that the page says about one code."""

    code: Code
    action: Action
    total: int
    cases: list[Case]

    @property
    def rule(self) -> Rule:
        return RULES[self.code]

    @property
    def severity(self) -> Severity:
        if self.action in (Action.FAIL, Action.REJECT):
            return Severity.LOST
        if self.action is Action.DROP_BOX or (self.code, self.action) == (Code.IMAGE_UNANNOTATED, Action.NOTE):
            return Severity.TRIMMED
        return Severity.HARMFUL if self.action is Action.NOTE else Severity.SETTLED

    @property
    def advice(self) -> str:
        """Returns the remedy, unless the config already follows it."""
        return "" if self.action in self.rule.alternatives else self.rule.remedy

    @property
    def other_actions(self) -> list[Action]:
        """Returns the other allowed actions, except those that the advice offers."""
        others = (action for action in self.rule.allowed if action is not self.action)
        return [action for action in others if self.setting_for(action) not in self.advice]

    def setting_for(self, action: Action) -> str:
        return setting(f"validation.policy.{self.code}", str(action))


def group_findings(
    findings: Sequence[FindingCount], examples: Sequence[Example], cases_per_code: int, most_pictures: int
) -> list[FindingGroup]:
    """Returns a group for each code, the worst first. Their cases keep no more than `most_pictures` in all."""
    groups = []
    for found in findings:
        code = found.example.code
        cases = [example.case for example in examples if example.case.finding.code is code] or [Case(found.example)]
        groups.append(FindingGroup(code, found.example.action, found.count, cases[:cases_per_code]))
    # A leak falsifies the scores, which is worse than any number of other notes.
    groups.sort(key=lambda group: (group.severity, group.code not in _LEAKS))

    room = most_pictures
    for turn in range(cases_per_code):  # The codes take turns, so that a common one cannot crowd out a rare one.
        for cases in (group.cases for group in groups if turn < len(group.cases)):
            pictures = cases[turn].pictures[:_PICTURES_PER_CASE]
            if turn >= _PICTURED_PER_CODE or len(pictures) > room:
                pictures = ()
            room -= len(pictures)
            cases[turn] = replace(cases[turn], pictures=pictures)
    return groups


def leak_examples(groups: Sequence[FindingGroup]) -> list[Case]:
    """Returns a few of the leaks that are still in the dataset. The first two pictures of each differ in split."""
    leaks = (group for group in groups if group.code in _LEAKS and group.action is Action.NOTE)
    return [case for group in leaks for case in group.cases if len(case.pictures) > 1][:_LEAKS_IN_THE_OVERVIEW]
