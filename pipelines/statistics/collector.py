"""Collects the findings and the counts of one step on one worker."""

from collections.abc import Collection, Iterable

from boxwright.pipelines.statistics.census import Census, merge_censuses
from boxwright.pipelines.statistics.drawn_shapes import drawn_boxes
from boxwright.pipelines.statistics.report_data import ReportData, describe_findings, merge_report_data
from boxwright.schemas.config import Validation
from boxwright.schemas.findings import Action, Code, Fault, Finding
from boxwright.schemas.objects import AnnotatedImage, CheckedImage
from boxwright.schemas.outcomes import LEAVES_A_DOUBT
from boxwright.schemas.summary import Case, FindingImage

MOST_DRAWN_BOXES = 60  # Of an image's sound boxes, beside the one at fault.
_CASES_AT_ONCE = 2000
_PARTS_AT_ONCE = 100


class FindingCollector:
    def __init__(self, validation: Validation) -> None:
        self._validation = validation
        self._findings: list[Finding] = []
        self._cases: list[Case] = []
        self.census = Census()

    def report(
        self,
        fault: Fault,
        *,
        source: str | None = None,
        image: str | None = None,
        annotation: str | None = None,
        at: int | str | None = None,
        where: str | None = None,
        related: tuple[str, ...] = (),
        pictures: tuple[FindingImage, ...] = (),
        disputed: bool = False,
    ) -> Action:
        """Records a finding, and returns the action that the policy asks for."""
        action = self._validation.action(fault.code)
        finding = Finding(fault.code, action, fault.message, source, image, annotation, at, related, where)
        self._findings.append(finding)
        self._cases.append(Case(finding, pictures, disputed))
        if len(self._cases) >= _CASES_AT_ONCE:
            self._sample_cases()
        return action

    def resolve(self, code: Code) -> None:
        """Counts a finding whose fault is not in the dataset, whatever its action."""
        if self._validation.action(code) in LEAVES_A_DOUBT:
            self.census.resolved[code] += 1

    def leave_out(
        self, causes: Collection[Code], sha256: str, splits: Iterable[str | None], *, wanted: bool = True
    ) -> None:
        """Counts an image that gets no record."""
        if all(self._validation.action(code) is Action.SKIP for code in causes):
            self.census.skipped += 1
        else:
            self.census.rejected += 1
            self.census.unwanted_rejected += not wanted
        self.census.unwanted += not wanted
        self.census.left_out_by.update(causes)
        self.census.reasons[str(min(causes, key=lambda code: (self._validation.action(code).severity, code)))] += 1
        self.census.lost_splits.update(filter(None, splits))
        self.census.add_to_digest(sha256)  # The report may show it.

    def skip(self, reason: str, image: CheckedImage | AnnotatedImage) -> None:
        """Counts an image that has no fault and gets no record. `reason` is the config key that leaves it out."""
        self.census.skipped += 1
        self.census.reasons[reason] += 1
        if isinstance(image, AnnotatedImage):  # It was never checked, so it says nothing about the share of faults.
            self.census.unwanted += 1
        elif image.split:
            self.census.lost_splits.add(image.split)

    def add_report_data(self, report_data: ReportData) -> None:
        self.census.report_parts.append(report_data)
        if len(self.census.report_parts) >= _PARTS_AT_ONCE:
            self.census.report_parts = [merge_report_data(self.census.report_parts)]

    def drain(self) -> list[Finding]:
        """Returns the findings since the last call."""
        findings, self._findings = self._findings, []
        return findings

    def close(self) -> Census:
        if self._cases:
            self._sample_cases()
        return merge_censuses([self.census])

    def _sample_cases(self) -> None:
        self.add_report_data(describe_findings(self._cases))
        self._cases = []


def picture_of(image: CheckedImage) -> FindingImage:
    boxes = drawn_boxes(image.boxes[:MOST_DRAWN_BOXES], image.rendition)
    return FindingImage(
        image.filename, image.file, image.rendition.orientation, image.split, (), boxes, len(image.boxes)
    )
