"""Where one bundle notes its findings and counts."""

from collections.abc import Collection, Iterable

from boxwright.pipelines.planning.census import Census, merge_censuses
from boxwright.pipelines.survey import Survey, merge_surveys, survey_cases
from boxwright.schemas.config import Validation
from boxwright.schemas.findings import Action, Code, Fault, Finding
from boxwright.schemas.objects import CheckedImage
from boxwright.schemas.summary import Case, Exhibit, Outline

MOST_OUTLINES = 60  # Of an image's sound boxes, beside the one at fault.
_CASES_A_SURVEY = 2000
_SURVEYS_A_MERGE = 100


class Ledger:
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
        related: tuple[str, ...] = (),
        exhibits: tuple[Exhibit, ...] = (),
    ) -> Action:
        """Record a finding, and return the action that the policy asks for."""
        action = self._validation.action(fault.code)
        finding = Finding(fault.code, action, fault.message, source, image, annotation, at, related)
        self._findings.append(finding)
        self._cases.append(Case(finding, exhibits))
        if len(self._cases) >= _CASES_A_SURVEY:
            self._survey_cases()
        return action

    def leave_out(
        self, causes: Collection[Code], sha256: str, splits: Iterable[str | None], *, wanted: bool = True
    ) -> None:
        """Count an image that gets no record."""
        if all(self._validation.action(code) is Action.SKIP for code in causes):
            self.census.skipped += 1
        else:
            self.census.rejected += 1
            self.census.unwanted_rejected += not wanted
        self.census.unwanted += not wanted
        self.census.left_out_by.update(causes)
        self.census.lost_splits.update(filter(None, splits))
        self.census.absorb(sha256)  # The report may show it.

    def add_survey(self, survey: Survey) -> None:
        self.census.surveys.append(survey)
        if len(self.census.surveys) >= _SURVEYS_A_MERGE:
            self.census.surveys = [merge_surveys(self.census.surveys)]

    def drain(self) -> list[Finding]:
        """The findings since the last call."""
        findings, self._findings = self._findings, []
        return findings

    def close(self) -> Census:
        if self._cases:
            self._survey_cases()
        return merge_censuses([self.census])

    def _survey_cases(self) -> None:
        self.add_survey(survey_cases(self._cases))
        self._cases = []


def exhibit_of(image: CheckedImage) -> Exhibit:
    boxes = tuple(Outline(box.label, box.xmin, box.ymin, box.xmax, box.ymax) for box in image.boxes[:MOST_OUTLINES])
    return Exhibit(image.filename, image.file, image.rendition.orientation, image.split, (), boxes)
