"""Fills audit.html, within its size limit."""

from collections import Counter, defaultdict
from functools import cache
from importlib import resources
from typing import NamedTuple

from jinja2 import Environment, StrictUndefined, Template
from markupsafe import Markup

from boxwright.builder.audit.pictures import View, make_pictures
from boxwright.builder.audit.precision import mean_precision
from boxwright.builder.audit.result import Audit
from boxwright.builder.audit.suspects import Verdict
from boxwright.builder.report.wording import text
from boxwright.dataset.reader import Dataset
from boxwright.schemas.text import counted

_MAX_PAGE_BYTES = 4_900_000
_MOST_CARDS, _MOST_CLASSES, _MOST_SPLITS = 200, 1000, 6
_TYPICAL = 3
_LARGE, _SMALL = 224, 96  # Pixels.


class _Shown(NamedTuple):
    verdict: Verdict
    view: View


class _Card(NamedTuple):
    suspect: _Shown
    typical: dict[str, list[_Shown]]  # Of its class, and of the class that it may have.


def render_page(audit: Audit, dataset: Dataset, sheet_digest: str, threads: int) -> bytes:
    typical = _typical(audit)
    cards = [_card(verdict, typical) for verdict in audit.listed[:_MOST_CARDS]]
    urls = make_pictures(dataset, _views(cards), threads)
    boxes = Counter(verdict.label for verdict in audit.verdicts if verdict.box is not None)
    suspects = Counter(verdict.label for verdict in audit.suspects)
    precision = dict(list(audit.precision.items())[:_MOST_SPLITS])
    first = next(iter(precision.values()), {})

    def need(name: str) -> tuple[float, float]:
        return first[name].ap if name in first else 2, -suspects[name] / max(1, boxes[name])

    while True:
        views = dict.fromkeys(view for view in _views(cards) if view in urls)
        page = _template().render(
            audit=audit,
            cards=cards,
            urls=urls,
            numbers={view: number for number, view in enumerate(views)},  # The file holds each picture once.
            classes=sorted(boxes | suspects, key=lambda name: (need(name), name))[:_MOST_CLASSES],
            boxes=boxes,
            suspects=suspects,
            precision=precision,
            sheet_digest=sheet_digest,
        )
        if len(encoded := page.encode()) <= _MAX_PAGE_BYTES or not cards:
            return encoded
        cards = cards[: len(cards) * 3 // 4]


def _typical(audit: Audit) -> dict[str, list[Verdict]]:
    """Returns the least suspect boxes of each class, each from another image, with one to spare."""
    table = audit.table
    found: dict[str, dict[int, Verdict]] = defaultdict(dict)
    for verdict in reversed(audit.verdicts):
        if verdict.is_suspect or verdict.box is None or len(found[verdict.label]) > _TYPICAL:
            continue
        if not table.several[table.starts[verdict.image] + verdict.box]:
            found[verdict.label].setdefault(verdict.image, verdict)
    return {label: list(by_image.values()) for label, by_image in found.items()}


def _card(verdict: Verdict, typical: dict[str, list[Verdict]]) -> _Card:
    beside = {
        label: [_Shown(other, View.of(other, _SMALL)) for other in typical.get(label, ()) if other is not verdict]
        for label in filter(None, (verdict.label, verdict.suggested_label))
    }
    return _Card(_Shown(verdict, View.of(verdict, _LARGE)), {label: each[:_TYPICAL] for label, each in beside.items()})


def _views(cards: list[_Card]) -> list[View]:
    return [shown.view for card in cards for row in ([card.suspect], *card.typical.values()) for shown in row]


def _asset(package: str, name: str) -> str:
    return resources.files(f"boxwright.builder.{package}").joinpath("assets", name).read_text("utf-8")


@cache
def _template() -> Template:
    jinja = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True)
    jinja.filters.update(counted=counted, number="{:,}".format, text=text, mean=mean_precision)
    style = Markup(_asset("report", "base.css") + _asset("audit", "audit.css"))
    return jinja.from_string(_asset("audit", "audit.html"), {"style": style})
