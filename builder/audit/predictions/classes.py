"""Finds the classes that the predictions' numbers stand for, and refuses numbers of another label map."""

from collections import Counter
from typing import NamedTuple

import numpy as np

from boxwright.builder.audit.predictions.agreement import Pairs
from boxwright.builder.audit.predictions.model import Written, refusal
from boxwright.builder.audit.table import Integers, Table, groups
from boxwright.schemas.text import quoted, some

_LEAST_OF_A_CLASS, _LEAST_TO_REFUSE = 3, 10  # Predictions that lie on a label.
_NEARLY_ALL = 0.8


class Classes(NamedTuple):
    label: Integers  # The class index of each prediction.
    numbering: str
    warnings: list[str]


def find_classes(written: Written, table: Table, pairs: Pairs, *, by_name: bool) -> Classes:
    """Raises DataError. `pairs` are the predictions that lie on a label."""
    numberings = _numberings(written, table, by_name)
    fitting = {name: numbers for name, numbers in numberings.items() if set(written.class_places) <= set(numbers)}
    if not fitting:
        name, numbers = next(iter(numberings.items()))
        unknown = next(number for number in written.class_places if number not in numbers)
        problem = f"The dataset has no class with the number {unknown}."
        raise refusal(written.class_places[unknown], problem, _remedy(table, name, numbers))
    distinct, places = np.unique(written.label, return_inverse=True)
    labels = {
        name: np.array([numbers.index(n) for n in distinct.tolist()])[places] for name, numbers in fitting.items()
    }
    truth = table.label[pairs.row]
    name = max(labels, key=lambda name: int((labels[name][pairs.prediction] == truth).sum()))
    judged, astray, count = 0, [], 0
    for label, found in groups(labels[name][pairs.prediction]).items():
        ((labelled, times),) = Counter(truth[found].tolist()).most_common(1)
        judged += len(found) >= _LEAST_OF_A_CLASS
        if len(found) >= _LEAST_OF_A_CLASS and labelled != label and times >= _NEARLY_ALL * len(found):
            count += times
            astray.append(
                f"{fitting[name][label]} means {quoted(table.classes[label], 40)} but lies on "
                f"{quoted(table.classes[labelled], 40)} in {times:,} of {len(found):,} cases"
            )
    if not astray:
        is_guess = name != next(iter(fitting)) and len(truth) < _LEAST_TO_REFUSE
        doubt = (
            f"The classes were read by {name}, only because that fits a few labels better than {next(iter(fitting))}."
        )
        return Classes(labels[name], name, [doubt] * is_guess)
    problem = f"The class numbers may be those of another label map: {some(astray, 3)}."
    if count >= _LEAST_TO_REFUSE and 2 * len(astray) >= judged:
        raise refusal(written.path, problem, _remedy(table, name, fitting[name]))
    return Classes(labels[name], name, [problem])


def _numberings(written: Written, table: Table, by_name: bool) -> dict[str, list[int]]:
    """Returns the number of each class under each numbering that the file may use, the likeliest first."""
    count = len(table.ids)
    from_zero = {"their places in data.yaml, from 0": list(range(count))}
    if written.is_yolo:
        return from_zero
    ids = {"their ids in label_map.pbtxt": list(table.ids.values())}
    if written.has_file_names or by_name:  # Ultralytics knows nothing of our ids, and its releases count differently.
        return ids | {"their places in data.yaml, from 1": list(range(1, count + 1))} | from_zero
    return ids


def _remedy(table: Table, numbering: str, numbers: list[int]) -> str:
    listed = some([f"{number} {quoted(name, 40)}" for number, name in zip(numbers, table.classes, strict=True)], 8)
    return f"Number the classes by {numbering} ({listed}), or use a model that was trained on this build."
