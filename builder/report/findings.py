"""Arranges the findings for the page: how much each code matters, and which examples get a picture."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import zip_longest
from typing import NamedTuple

from msgspec.structs import replace

from boxwright.builder.report.allowance import Allowance
from boxwright.pipelines.statistics.sampling import Example
from boxwright.schemas.findings import RULES, Action, Code, Rule
from boxwright.schemas.remedies import setting
from boxwright.schemas.summary import Case, FindingCount

PICTURED_PER_CODE = 12
PICTURES_PER_CASE = 3


class Outcome(NamedTuple):
    done: str  # A badge.
    offer: str  # Completes "To ...".


OUTCOMES = {
    Action.FAIL: Outcome("Stopped the build", "stop the build"),
    Action.REJECT: Outcome("Rejected", "leave the image out"),
    Action.SKIP: Outcome("Skipped", "skip the image"),
    Action.DROP_BOX: Outcome("Box dropped", "drop only the box"),
    Action.SWAP: Outcome("Corners swapped", "swap the corners"),
    Action.CLIP: Outcome("Clipped", "cut the box at the edge"),
    Action.ENCLOSE: Outcome("Enclosed", "take the enclosing box"),
    Action.RESCALE: Outcome("Rescaled", "scale the boxes to the picture"),
    Action.TRUST_IMAGE: Outcome("Boxes kept", "keep the boxes as they are"),
    Action.NEGATIVE: Outcome("Kept as background", "train on it as a background"),
    Action.FIX: Outcome("Fixed", "have it fixed"),
    Action.NOTE: Outcome("Left as is", "only note it"),
}


class Concern(IntEnum):
    """What is left for a person to do, the most urgent first."""

    LOST = 0  # Images are missing from the dataset.
    HARMFUL = 1  # The fault is still in the dataset.
    TRIMMED = 2  # Boxes or files were left out.
    SETTLED = 3


class Topic(NamedTuple):
    """All that the page says about one code."""

    code: Code
    action: Action
    total: int
    cases: Sequence[Case]

    @property
    def rule(self) -> Rule:
        return RULES[self.code]

    @property
    def concern(self) -> Concern:
        if self.action in (Action.FAIL, Action.REJECT):
            return Concern.LOST
        if self.action is Action.DROP_BOX or (self.code, self.action) == (Code.IMAGE_UNANNOTATED, Action.NOTE):
            return Concern.TRIMMED
        return Concern.HARMFUL if self.action is Action.NOTE else Concern.SETTLED

    @property
    def advice(self) -> str:
        """The remedy, unless the config has taken it."""
        return "" if self.action in self.rule.alternatives else self.rule.remedy

    @property
    def other_actions(self) -> list[Action]:
        """Those that the advice does not offer."""
        others = (action for action in self.rule.allowed if action is not self.action)
        return [action for action in others if self.setting_for(action) not in self.advice]

    def setting_for(self, action: Action) -> str:
        return setting(f"validation.policy.{self.code}", str(action))


def arrange_findings(tallies: Sequence[FindingCount], examples: Sequence[Example], allowance: Allowance) -> list[Topic]:
    """Worst first. A case keeps only the pictures that there is room for."""
    topics = []
    for tally in tallies:
        code = tally.example.code
        cases = [example.case for example in examples if example.case.finding.code is code] or [Case(tally.example)]
        topics.append(Topic(code, tally.example.action, tally.count, cases[: allowance.examples_per_code]))
    # A leak falsifies the scores, which is worse than any number of other notes.
    topics.sort(key=lambda topic: (topic.concern, topic.code is not Code.SPLIT_LEAK))
    return _share_pictures(topics, allowance.example_pictures)


def _share_pictures(topics: Sequence[Topic], room: int) -> list[Topic]:
    """The codes take turns, so a common one cannot crowd out a rare one."""
    shared: list[list[Case]] = [[] for _ in topics]
    for turn, cases in enumerate(zip_longest(*(topic.cases for topic in topics))):
        for kept, case in zip(shared, cases, strict=True):
            if case is not None:
                pictures = case.pictures[:PICTURES_PER_CASE]
                if turn >= PICTURED_PER_CODE or len(pictures) > room:
                    pictures = ()
                room -= len(pictures)
                kept.append(replace(case, pictures=pictures))
    return [topic._replace(cases=cases) for topic, cases in zip(topics, shared, strict=True)]
