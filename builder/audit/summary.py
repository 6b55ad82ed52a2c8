"""The audit in a few lines, for the terminal."""

from collections.abc import Iterator

from boxwright.builder.audit.precision import mean_precision
from boxwright.builder.audit.result import Audit
from boxwright.builder.report.wording import text

_MOST_SUSPECTS, _MOST_CLASSES = 5, 20


def summary_lines(audit: Audit) -> Iterator[str]:
    yield from (f"Warning: {warning}" for warning in audit.warnings)
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in audit.reasons)
    yield f"{audit.headline}: {reasons}." if reasons else f"{audit.headline}."
    for verdict in audit.suspects[:_MOST_SUSPECTS]:
        place = "" if verdict.box is None else f", box {verdict.box} ({text(verdict.label, 40)})"
        yield f"  {text(audit.table.images[verdict.image].name)}{place}: {verdict.explanation}"
    yield from audit.notes
    for split, by_class in audit.precision.items():
        mean = mean_precision(by_class)
        yield f"mAP on {split} is {mean.ap:.3f}, and {mean.ap50:.3f} at IoU 0.5. By class, the lowest first:"
        yield "     AP   AP50"
        for name in sorted(by_class, key=by_class.__getitem__)[:_MOST_CLASSES]:
            yield f"  {by_class[name].ap:.3f}  {by_class[name].ap50:.3f}  {text(name)}"
        if len(by_class) > _MOST_CLASSES:
            yield f"  The page has {len(by_class) - _MOST_CLASSES:,} more."
