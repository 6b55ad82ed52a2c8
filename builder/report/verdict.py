"""Answers whether one can train on the dataset, and what to fix first. The page and the terminal both show this."""

from collections.abc import Iterator
from typing import NamedTuple

from boxwright.schemas.findings import RULES, Action, Code, Finding
from boxwright.schemas.outcomes import Outcome, outcome_of
from boxwright.schemas.splits import TEST, VAL, is_scored_on
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted, quoted, some

LEAKS = Code.SPLIT_LEAK, Code.SPLIT_LEAK_SIMILAR
_HARMLESS_TO_LABELS = *LEAKS, Code.IMAGE_DUPLICATE, Code.ATTRIBUTE_MIXED
_HEADLINES = {
    "refused": "Not fit to train on: the data was refused",
    "empty": "Not fit to train on: there is nothing to learn from",
    "labels": "Check the labels before you train",
    "scores": "You can train, but the scores will be too good",
    "minor": "Fit to train on, with reservations",
    "fit": "Fit to train on",
}


class Tally(NamedTuple):
    """All findings of one code, and what became of them."""

    outcome: Outcome
    total: int
    remaining: int  # Those whose fault is still in the dataset.
    example: Finding

    @property
    def needs_remedy(self) -> bool:
        """Tells whether the code's remedy is still of use: the config may follow it, or another policy did its work."""
        action = self.example.action
        is_gone = action is Action.NOTE and self.outcome is Outcome.REPAIRED
        return not is_gone and action not in RULES[self.example.code].alternatives


class Problem(NamedTuple):
    """Something that is still wrong with the dataset."""

    level: str  # A key of `_HEADLINES`.
    name: str  # A finding's code, or a few words.
    amount: int
    harm: str
    section: str  # The part of the page that shows it.
    split: str = ""  # The one that lacks classes.


class Verdict(NamedTuple):
    level: str
    problems: list[Problem]  # What to fix first comes first.
    tallies: list[Tally]  # By outcome.

    @property
    def headline(self) -> str:
        return _HEADLINES[self.level]

    @property
    def tone(self) -> str:
        return {"refused": "lost", "empty": "lost", "fit": "good"}.get(self.level, "harmful")

    @property
    def what_remains(self) -> str:
        if not (count := len(self.problems)):
            return "The checks found no fault that is still in the dataset."
        return f"{counted(count, 'problem')} {'is' if count == 1 else 'are'} still in the dataset."


def judge(summary: Summary) -> Verdict:
    tallies = sorted(_tallies(summary), key=_urgency)
    if summary.refusal is not None:
        return Verdict("refused", [], tallies)
    problems = [*_nothing_to_learn(summary), *_faults(tallies, summary), *_gaps(summary)]
    levels = {"fit", *(problem.level for problem in problems)}
    return Verdict(next(level for level in _HEADLINES if level in levels), problems, tallies)


def trial_warning(summary: Summary) -> str:
    if not summary.limit:
        return ""
    return f"This is a trial with --limit {summary.limit}. The verdict says nothing of the images outside its sample."


def counted_classes(summary: Summary) -> str:
    """Counts the classes that have boxes apart from those that only the label map has."""
    empty = summary.review.empty_classes
    return counted(len(summary.labels) - empty, "class") + f" (and {empty:,} with no box)" * bool(empty)


def loss_in(split: str) -> str:
    """Completes "The split lacks a class, which ..."."""
    return "it cannot score" if is_scored_on(split) else "the model cannot learn"


def _tallies(summary: Summary) -> Iterator[Tally]:
    for found in summary.findings:
        code = found.example.code
        outcome = outcome_of(code, found.example.action)
        remaining = found.count - summary.review.resolved.get(code, 0)
        if outcome is Outcome.REMAINS and summary.refusal is not None:
            outcome = Outcome.NOTED
        elif outcome is Outcome.REMAINS and not remaining:
            outcome = Outcome.REPAIRED
        yield Tally(outcome, found.count, remaining if outcome is Outcome.REMAINS else 0, found.example)


def _urgency(tally: Tally) -> tuple[int, bool, bool]:
    """A leak falsifies the scores, which is worse than any other fault. Wrong labels come next."""
    code = tally.example.code
    return list(Outcome).index(tally.outcome), code not in LEAKS, code in _HARMLESS_TO_LABELS


def _nothing_to_learn(summary: Summary) -> Iterator[Problem]:
    if not any(split.boxes for name, split in summary.splits.items() if name not in (VAL, TEST)):
        harm = "A model needs boxes in a split other than val and test."
        yield Problem("empty", "no boxes to train on", 0, harm, "overview")


def _faults(tallies: list[Tally], summary: Summary) -> Iterator[Problem]:
    remaining = [tally for tally in tallies if tally.remaining]
    if summary.same_scene and not any(tally.example.code in LEAKS for tally in remaining):
        harm = "Frames of one video or fixed camera are in several splits."
        yield Problem("scores", "same scene in several splits", sum(summary.same_scene.values()), harm, "near-copies")
    for tally in remaining:
        code = tally.example.code
        level, harm = "scores" if code in LEAKS else "minor" if code in _HARMLESS_TO_LABELS else "labels", ""
        if code is Code.SIZE_MISMATCH:
            harm = f"The boxes were placed by `{tally.example.action}`. Only a look at both readings can confirm that."
        elif code is Code.IMAGE_DUPLICATE and (disputed := summary.review.disputed_copies):
            level, harm = "labels", f"The labels disagree in {counted(disputed, 'set')} of identical images."
            harm += " `skip` would choose among them by split and name, not by their labels."
        yield Problem(level, code, tally.remaining, harm or RULES[code].harm, code)


def _gaps(summary: Summary) -> Iterator[Problem]:
    for split, names in summary.review.missing_classes.items():
        harm = f"That split lacks {some([quoted(name, 40) for name in names], 3)}, which {loss_in(split)}."
        name = f"{'class' if len(names) == 1 else 'classes'} missing from {split}"
        yield Problem("minor", name, len(names), harm, "classes", split)
