"""Groups the findings by code, and decides which examples get a picture."""

from collections.abc import Sequence
from typing import NamedTuple

from boxwright.builder.report.verdict import LEAKS, Tally
from boxwright.pipelines.checks.readings import TRUST_FIRST
from boxwright.pipelines.statistics.sampling import finding_order
from boxwright.schemas.findings import RULES, Action, Code, Rule
from boxwright.schemas.outcomes import Outcome
from boxwright.schemas.remedies import setting
from boxwright.schemas.summary import Case

_PICTURED_PER_CODE = 12
_LEAKS_SHOWN = 4
_TWO_READINGS = "The boxes can be read in two ways. Paste the line under the picture whose boxes fit their objects."

# Stands in for the harm, which a fault that is gone no longer does.
_NO_HARM = {
    Outcome.REJECTED: "These images are not in the dataset. Mend them to get them back.",
    Outcome.DROPPED: "These boxes are not in the dataset.",
    Outcome.SKIPPED: "These images are not in the dataset.",
    Outcome.REPAIRED: "This needs no action.",
}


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


class FindingGroup(NamedTuple):
    """All that the page says about one code."""

    tally: Tally
    cases: list[Case]
    pictured: set[int]  # The positions of the cases whose pictures are drawn.

    @property
    def code(self) -> Code:
        return self.tally.example.code

    @property
    def action(self) -> Action:
        return self.tally.example.action

    @property
    def rule(self) -> Rule:
        return RULES[self.code]

    @property
    def consequence(self) -> str:
        return _NO_HARM.get(self.tally.outcome, self.rule.harm)

    @property
    def drawn_cases(self) -> list[Case]:
        return [self.cases[position] for position in sorted(self.pictured)]

    @property
    def advice(self) -> str:
        """Returns the remedy. Where a setting pasted unseen could keep wrong labels, it points to the pictures."""
        if any(case.has_readings for case in self.cases):
            to_all = f" It applies to all {self.tally.total:,}, so check that it suits each." * (self.tally.total > 1)
            return _TWO_READINGS + to_all
        if not self.tally.needs_remedy:
            return ""
        if self.code is Code.IMAGE_DUPLICATE and any(case.disputed for case in self.cases):
            return "Where the labels disagree, exclude the wrong copy with the line under its picture."
        return self.rule.remedy

    @property
    def other_actions(self) -> list[Action]:
        """Returns the other allowed actions, except those that the advice offers."""
        others = (action for action in self.rule.allowed if action is not self.action)
        return [action for action in others if self.setting_for(action) not in self.advice]

    def problem(self, case: Case) -> str:
        """Returns the message without a remedy that the page gives already."""
        message = case.finding.message.removesuffix(self.rule.remedy)
        return (message.removesuffix(TRUST_FIRST) if case.has_readings else message).strip()

    def setting_for(self, action: Action) -> str:
        return setting(f"validation.policy.{self.code}", str(action))


def group_findings(
    tallies: Sequence[Tally], examples: Sequence[Case], cases_per_code: int, most_pictures: int
) -> list[FindingGroup]:
    """Returns a group for each code, in the same order. Together they draw no more than `most_pictures`."""
    groups = [FindingGroup(tally, _cases(tally, examples, cases_per_code), set()) for tally in tallies]
    room = most_pictures
    waiting = [[position for position, case in enumerate(group.cases) if case.pictures] for group in groups]
    for turn in range(_PICTURED_PER_CODE):  # The codes take turns, so that a common one cannot crowd out a rare one.
        for group, positions in zip(groups, waiting, strict=True):
            if turn < len(positions) and (needed := len(group.cases[positions[turn]].pictures)) <= room:
                group.pictured.add(positions[turn])
                room -= needed
    return groups


def leak_examples(groups: Sequence[FindingGroup]) -> list[Case]:
    """Returns a few of the leaks that are still in the dataset. The first two pictures of each differ in split."""
    leaks = (group for group in groups if group.code in LEAKS and group.tally.remaining)
    return [case for group in leaks for case in group.drawn_cases if len(case.pictures) > 1][:_LEAKS_SHOWN]


def _cases(tally: Tally, examples: Sequence[Case], most: int) -> list[Case]:
    """Returns the examples by place, disputed copies first. The one that a summary or a refusal names is among them."""
    cases = [case for case in examples if case.finding.code is tally.example.code]
    named = next((case for case in cases if case.finding == tally.example), Case(tally.example))
    chosen = [named, *(case for case in cases if case is not named)][: max(1, most)]
    return sorted(chosen, key=lambda case: (not case.disputed, finding_order(case.finding)))
