"""Chooses among several people's annotations of one image. Those that differ are never merged without a finding."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from boxwright.annotations.formats.label_studio.tasks import Submission
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.remedies import setting, source_option
from boxwright.schemas.text import counted, printable, some

LATEST = "latest"


def preferred(submissions: list[Submission], prefer: str, notes: set[str]) -> list[Submission]:
    """Keeps those of the preferred labeller, then the ground truth, and then the latest if that is preferred."""

    def narrowed(left: list[Submission], kept: list[Submission], what: str) -> list[Submission]:
        if 0 < len(kept) < len(left):
            notes.add(f"Of several annotations of one image, {what} was taken.")
        return kept or left

    own = [each for each in submissions if prefer in each.labeller]
    left = narrowed(submissions, own, f"that of the labeller {printable(prefer)}")
    left = narrowed(left, [each for each in left if each.is_ground_truth], "the ground truth")
    return narrowed(left, _latest(left), "the latest") if prefer == LATEST else left


def reconciled(annotations: Sequence[Annotation], submissions: Sequence[Submission]) -> list[Annotation]:
    """Returns one annotation if all agree. Otherwise it returns all, which the policy may merge, and a fault."""
    if len(annotations) < 2 or len(set(map(_content, annotations))) == 1:
        return list(annotations[:1])
    described = [
        f"{printable(submission.at)} has {counted(len(annotation.boxes), 'object')}"
        for annotation, submission in zip(annotations, submissions, strict=True)
    ]
    problem = f"Its {len(annotations)} annotations differ: {some(described)}."
    fault = Fault(Code.ANNOTATION_CONFLICT, problem, _remedy(submissions))
    return [Annotation(annotations[0].name, at=annotations[0].at, fault=fault), *annotations]


def _latest(submissions: Sequence[Submission]) -> list[Submission]:
    """Returns several if nothing tells their order."""
    last = max((each.order for each in submissions), default=0)
    return [each for each in submissions if each.order == last]


def _remedy(submissions: Sequence[Submission]) -> str:
    """Offers only the choices that leave one annotation."""
    counts = Counter(each.labeller[-1] for each in submissions if each.labeller)
    labellers = [source_option("prefer", name) for name, count in sorted(counts.items()) if count == 1]
    choices = ["Delete all but one,"]
    if len(_latest(submissions)) == 1:
        choices.append(f"take the one that was submitted last, with {source_option('prefer', LATEST)}")
    if labellers:
        choices.append(f"take one labeller's, with {' or '.join(labellers[:5])}")
    choices.append(f"keep the boxes of all, with {setting('validation.policy.annotation-conflict', 'note')}")
    return " or ".join(choices)


def _content(annotation: Annotation) -> tuple[object, ...]:
    return annotation.fault, *sorted(repr(replace(box, at=None)) for box in annotation.boxes)
