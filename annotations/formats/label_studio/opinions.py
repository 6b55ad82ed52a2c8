"""Chooses among several people's annotations of one image. Those that differ are never merged without a finding."""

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
    return narrowed(left, sorted(left, key=lambda each: each.id)[-1:], "the latest") if prefer == LATEST else left


def reconciled(annotations: Sequence[Annotation], submissions: Sequence[Submission]) -> list[Annotation]:
    """Returns one annotation if all agree. Otherwise it returns all, which the policy may merge, and a fault."""
    if len(annotations) < 2 or len(set(map(_content, annotations))) == 1:
        return list(annotations[:1])
    described = [
        f"{printable(submission.at)} has {counted(len(annotation.boxes), 'object')}"
        for annotation, submission in zip(annotations, submissions, strict=True)
    ]
    labellers = sorted({submission.labeller[-1] for submission in submissions if submission.labeller})
    remedy = f"Take the one that was submitted last, with {source_option('prefer', LATEST)}"
    if len(labellers) > 1:
        remedy += f" or one labeller's, with {' or '.join(source_option('prefer', name) for name in labellers[:5])}"
    remedy += f" or keep the boxes of all, with {setting('validation.policy.annotation-conflict', 'note')}"
    fault = Fault(Code.ANNOTATION_CONFLICT, f"Its {len(annotations)} annotations differ: {some(described)}.", remedy)
    return [Annotation(annotations[0].name, at=annotations[0].at, fault=fault), *annotations]


def _content(annotation: Annotation) -> tuple[object, ...]:
    return annotation.fault, *sorted(repr(replace(box, at=None)) for box in annotation.boxes)
