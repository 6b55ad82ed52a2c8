"""Streams Label Studio's JSON, JSON-MIN and CSV.

`tasks` gives their entries one form, `opinions` chooses among an image's annotations, and `shapes` reads those.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from typing import Any, ClassVar

from boxwright import storage
from boxwright.annotations.base import refuse_if_unreadable
from boxwright.annotations.formats.exports import ExportParser
from boxwright.annotations.formats.label_studio.links import Originals, image_name
from boxwright.annotations.formats.label_studio.opinions import preferred, reconciled
from boxwright.annotations.formats.label_studio.shapes import ShapeReader
from boxwright.annotations.formats.label_studio.signs import is_csv_export, is_json_export
from boxwright.annotations.formats.label_studio.survey import Survey
from boxwright.annotations.formats.label_studio.table import read_rows
from boxwright.annotations.formats.label_studio.tasks import Submission, task_of
from boxwright.annotations.json_stream import read_elements
from boxwright.annotations.listing import names_in
from boxwright.annotations.text import UnreadableError, decode_head, read_blocks
from boxwright.annotations.values import label_of, text_of
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.fragments import Fragment, HasShapes, Note, StrayFault
from boxwright.schemas.objects import Annotation
from boxwright.schemas.text import counted, quoted

_TABLES = (".csv", ".tsv")
_FLAT_ANSWERS = (
    "JSON-MIN and CSV do not say which region a single choice or text belongs to. To have those as attributes, "
    "export JSON."
)


class LabelStudioParser(ExportParser):
    suffixes = (".json", *_TABLES)
    options: ClassVar[Mapping[str, Any]] = {
        **ExportParser.options,
        "columns": {"type": "object", "properties": {"filename": {"type": "string"}}, "additionalProperties": False},
        "label": {"type": "string", "minLength": 1},
        "prefer": {"type": ["string", "integer"]},
    }

    @classmethod
    def recognises(cls, path: str, head: bytes) -> bool:
        return (is_csv_export if path.lower().endswith(_TABLES) else is_json_export)(decode_head(head))

    def parse(self, path: str) -> Iterator[Fragment]:
        options = self.source.options
        shapes, unlabelled = ShapeReader(self.boxes, label_of(options.get("label"))), Counter[str]()
        with refuse_if_unreadable(path):
            survey = Survey((entry for _, entry in self._entries(path)), options.get("columns", {}).get("filename"))
            originals = Originals(names_in(self.source.images).files)
            for found in self._by_image(path, survey, unlabelled):
                if isinstance(found, StrayFault):
                    yield found
                else:
                    name, submissions = found
                    yield from self._annotations(originals.restored(name), submissions, shapes)
        if shapes.kinds:
            yield HasShapes(tuple(sorted(shapes.kinds)))
        if survey.shape_columns and "attributes" in self.source.include:
            yield Note(_FLAT_ANSWERS)
        yield from map(Note, sorted(shapes.notes))
        if unlabelled:
            states = ", ".join(f"{count:,} {state}" for state, count in sorted(unlabelled.items()))
            tasks = counted(unlabelled.total(), "task")
            yield Note(f"{storage.name(path)}: nothing was submitted for {tasks}, which gave no labels: {states}.")

    def _entries(self, path: str) -> Iterator[tuple[str, object]]:
        if path.lower().endswith(_TABLES):
            return ((f"line {line}", row) for line, row in read_rows(path, self.encoding))
        entries = read_elements(read_blocks(path, self.encoding))
        return ((f"entry {number}", entry) for number, entry in enumerate(entries, 1))

    def _by_image(
        self, path: str, survey: Survey, unlabelled: Counter[str]
    ) -> Iterator[tuple[str, list[Submission]] | StrayFault]:
        """Yields each image with all that was submitted for it, as soon as its last entry has been read."""
        waiting: dict[str, list[Submission]] = defaultdict(list)
        for at, entry in self._entries(path):
            task = task_of(entry, at, survey.shape_columns)
            if not (name := image_name(task.data.get(survey.image_key))):
                problem = f"The entry has no image under {quoted(survey.image_key)}."
                problem = entry.problem if isinstance(entry, UnreadableError) else problem
                yield StrayFault(Fault(Code.ANNOTATION_UNREADABLE, problem), task.at)
                continue
            if not task.submissions:
                unlabelled[task.state] += 1
            waiting[name] += task.submissions
            survey.entry_counts[name] -= 1
            if not survey.entry_counts[name]:
                yield name, waiting.pop(name)
        yield from waiting.items()

    def _annotations(self, name: str, submissions: list[Submission], shapes: ShapeReader) -> list[Annotation]:
        chosen = preferred(submissions, text_of(self.source.options.get("prefer")), shapes.notes)
        annotations = []
        for each in chosen:
            size = shapes.size(each.results)
            fault = Fault(Code.ANNOTATION_UNREADABLE, each.problem) if each.problem else None
            boxes = shapes.objects(each.results, size, each.at)
            # They have one labeller, because their differences are reported here and need no second finding.
            annotations.append(Annotation(name, boxes, size, at=each.at, fault=fault, labeller=chosen[0].at))
        return reconciled(annotations, chosen)
