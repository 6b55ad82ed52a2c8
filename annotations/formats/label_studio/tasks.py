"""Gives the entries of all exports one form: a task, with its data and the annotations that people submitted.

An entry of the full JSON is a task. One of JSON-MIN or CSV is flat: a task's data beside one annotation's results.
"""

import re
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from boxwright.annotations.formats.csv.cells import ABSENT
from boxwright.annotations.formats.label_studio.results import is_answer, is_shape
from boxwright.annotations.formats.label_studio.table import OWN_COLUMNS, plain_name
from boxwright.annotations.json_stream import with_plain_keys
from boxwright.annotations.values import integer_of, is_set, text_of
from boxwright.schemas.text import quoted

ANNOTATIONS_KEYS = ("annotations", "completions")  # The second is that of versions before 1.0.

_LIST_OF_OBJECTS = re.compile(r"\[\s*\{")
_CELL_LIMIT = "A spreadsheet cuts a cell off at 32,767 characters."


class Submission(NamedTuple):
    """An annotation that somebody submitted. With no regions, it says that the image has no objects."""

    at: str
    order: int  # Its id, or else its place in its task. A later one has a higher one.
    labeller: tuple[str, ...]  # The id and the e-mail address, as far as the file has them.
    results: list[Any]
    is_ground_truth: bool = False
    problem: str = ""  # Why it cannot be read.


class Task(NamedTuple):
    at: str
    data: Mapping[str, Any]
    submissions: list[Submission]
    state: str = "not labelled"  # What it is if nothing was submitted.


def task_of(entry: object, at: str, shape_columns: Collection[str] = ()) -> Task:
    """`shape_columns` are those in which any flat entry of the file has regions."""
    about = with_plain_keys(entry)
    if "result" in about and isinstance(about.get("task"), dict):  # Storage gets a file for each annotation.
        about = with_plain_keys(about["task"]) | {"annotations": [entry]}
    if isinstance(about.get("data"), dict):
        return _full_task(about, at)
    return _flat_task(entry if isinstance(entry, dict) else {}, at, shape_columns)


def shape_columns_of(entry: object) -> list[str]:
    cells = entry.items() if isinstance(entry, dict) else ()
    return [column for column, cell in cells if isinstance(cell, list) and any(map(is_shape, cell))]


def _full_task(task: Mapping[str, Any], at: str) -> Task:
    if number := integer_of(task.get("id")):
        at = f"task {number}"
    written: object = next((task[key] for key in ANNOTATIONS_KEYS if task.get(key)), [])
    annotations = written if isinstance(written, list) else [written]
    numbered = enumerate(annotations, 1)
    submissions = [_submission(each, at, place) for place, each in numbered if not _is_cancelled(each)]
    states = {"skipped": annotations, "only drafted": task.get("drafts"), "only predicted": task.get("predictions")}
    return Task(at, task["data"], submissions, next((state for state, so in states.items() if so), "not labelled"))


def _is_cancelled(annotation: object) -> bool:
    about = with_plain_keys(annotation)
    return is_set(about.get("was_cancelled")) or is_set(about.get("skipped"))


def _submission(annotation: object, at: str, place: int) -> Submission:
    about = with_plain_keys(annotation)
    id, labeller, results = integer_of(about.get("id")), _labeller(about.get("completed_by")), about.get("result")
    order = place if id is None else id
    at = f"{at}, annotation {order}"
    if not isinstance(results, list):
        return Submission(at, order, labeller, [], problem=f"The annotation {quoted(annotation)} has no `result` list.")
    return Submission(at, order, labeller, results, is_set(about.get("ground_truth")))


def _flat_task(cells: Mapping[str, Any], at: str, shape_columns: Collection[str]) -> Task:
    results, data, problem = [], {}, ""
    for column, cell in sorted(cells.items()):
        if isinstance(cell, list) and (column in shape_columns or any(is_shape(v) or is_answer(v) for v in cell)):
            # Of a region's single choice or text, these exports keep the word alone, which tells no region.
            values = cell if column in shape_columns else [value for value in cell if isinstance(value, dict)]
            results += [_result(column, value) for value in values]
        elif _is_filled(cell) and (column in shape_columns or _LIST_OF_OBJECTS.match(text_of(cell))):
            hint = f" {_CELL_LIMIT}" * (len(text_of(cell)) > 32_000)
            problem = f"Its {quoted(column)} is {quoted(cell)}, which is not a whole list of regions in JSON.{hint}"
        elif plain_name(column) not in OWN_COLUMNS:
            data[column] = cell
    if _is_cancelled(cells):
        return Task(at, data, [], "skipped")
    own = {plain_name(column): cell for column, cell in cells.items()}
    # A task that nobody labelled has an entry too, with no annotation's id.
    if not (results or problem or _is_filled(own.get("annotationid", own.get("annotator")))):
        return Task(at, data, [])
    id = integer_of(own.get("annotationid")) or 0
    return Task(at, data, [Submission(at, id, _labeller(own.get("annotator")), results, problem=problem)])


def _result(column: str, value: object) -> dict[str, Any]:
    """Returns a flat entry's value as the full JSON has it, where the picture's size and any ids lie beside it."""
    beside = ("original_width", "original_height", "id", "parentid")
    return {key: item for key, item in with_plain_keys(value).items() if key in beside} | {
        "from_name": column,
        "value": value,
    }


def _is_filled(cell: object) -> bool:
    return str(cell).strip().lower() not in ABSENT


def _labeller(written: object) -> tuple[str, ...]:
    names = (written.get("id"), written.get("email")) if isinstance(written, dict) else (written,)
    return tuple(text_of(integer_of(name) or name) for name in names if _is_filled(text_of(name)))
