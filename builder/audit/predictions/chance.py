"""Tells whether the predictions are for these images, or fit them no better than any others would."""

from boxwright.builder.audit.predictions.agreement import Pairs, pair
from boxwright.builder.audit.predictions.model import refusal
from boxwright.builder.audit.table import Floats, Integers, Table

_LEAST_TO_WARN, _LEAST_TO_REFUSE = 10, 40  # Pairs.
_MOST_SEARCHED, _LEAST_FOUND = 60, 3  # Images.
_POOR_FIT, _GOOD_FIT, _EXACT_FIT, _CLEARLY_BETTER = 0.35, 0.6, 0.9, 0.1  # Mean IoUs.
_CAUSES = "They may be for another build, whose ids differ, or from a model that has learnt nothing yet."
_REMEDY = "Run a trained model on the images of this build."


def check_images(path: str, table: Table, corners: Floats, chosen: dict[int, Integers]) -> list[str]:
    """Returns warnings, or raises DataError. `chosen` is a `sample` of the predictions."""
    pairs = pair(table, chosen, corners)
    if pairs.fit >= _GOOD_FIT or not len(pairs.row):
        return []
    if pairs.fit < _POOR_FIT and (problem := _fit_elsewhere(table, corners, chosen)):
        raise refusal(path, f"{problem} They may be for another build, whose ids differ.", _REMEDY)
    if (gain := _gain_over_chance(table, corners, chosen, pairs)) < _CLEARLY_BETTER:
        problem = f"The predicted boxes fit their images' labels (mean IoU {pairs.fit:.2f}) little better than others'."
        if len(pairs.row) >= _LEAST_TO_REFUSE and gain < _CLEARLY_BETTER / 2:
            raise refusal(path, f"{problem} {_CAUSES}", _REMEDY)
        return [f"{problem} {_CAUSES}"]
    return [] if len(pairs.on_labels().row) else [f"No strong prediction lies on a label. {_CAUSES}"]


def _fit_elsewhere(table: Table, corners: Floats, chosen: dict[int, Integers]) -> str | None:
    """Returns the problem, if in a small set most images' predictions match the labels of another image."""
    labelled = sorted(set(table.image[~table.several].tolist()))
    if len(labelled) > _MOST_SEARCHED:
        return None
    matches = {}
    for image, found in chosen.items():
        fit, other = max((pair(table, {other: found}, corners).fit, other) for other in labelled)
        if fit >= _EXACT_FIT and other != image:
            matches[image] = other
    if len(set(matches.values())) < max(_LEAST_FOUND, len(chosen) / 2):
        return None
    named, meant = (table.images[image].source_id for image in next(iter(matches.items())))
    return f"The predictions for image {named} match the labels of image {meant}, and most others are astray too."


def _gain_over_chance(table: Table, corners: Floats, chosen: dict[int, Integers], pairs: Pairs) -> float:
    """Returns by how much the predictions fit their own image better than the next, or 1 if that tells nothing."""
    images = list(chosen)
    following = dict(zip(images, images[1:] + images[:1], strict=True))
    labels = {following[image]: pairs.row[table.image[pairs.row] == image] for image in images}
    if len(pairs.row) < _LEAST_TO_WARN or pair(table, labels, table.corners).fit >= _GOOD_FIT:  # As a fixed camera's.
        return 1
    return pairs.fit - pair(table, {following[image]: chosen[image] for image in images}, corners).fit
