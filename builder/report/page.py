"""Fills the page's templates, within its size limit."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache, partial
from importlib import resources
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from boxwright.builder.report import charts, overlays
from boxwright.builder.report.figures import make_figure, thumbnail_source
from boxwright.builder.report.findings import ACTION_WORDS, Severity, group_findings, leak_examples
from boxwright.builder.report.gallery import choose_gallery
from boxwright.builder.report.statistics import missing_classes
from boxwright.builder.report.thumbnails import Thumbnail, ThumbnailSource, make_thumbnails
from boxwright.builder.report.wording import compact, included, prose, text
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted, share

_MAX_PAGE_BYTES = 4_900_000


class _Limits(NamedTuple):
    """The most that the page shows of each thing. A page that comes out too large is drawn again with half of each."""

    gallery_pictures: int = 60
    example_pictures: int = 60
    examples_per_code: int = 50
    boxes_per_picture: int = 300
    classes: int = 5000
    splits: int = 24
    notes: int = 40


def render_page(
    statistics: Mapping[str, Any],
    summary: Summary,
    report_data: ReportData,
    max_pixels: int,
    context: RunContext,
) -> bytes:
    limits = _Limits()
    missing = missing_classes(statistics)
    thumbnails: dict[ThumbnailSource, Thumbnail] = {}
    while True:
        groups = group_findings(
            summary.findings, report_data.examples, limits.examples_per_code, limits.example_pictures
        )
        gallery = choose_gallery(report_data.samples, limits.gallery_pictures)
        pictures = [picture for group in groups for case in group.cases for picture in case.pictures]
        sources = [*map(thumbnail_source, gallery), *map(thumbnail_source, pictures)]
        thumbnails |= make_thumbnails((source for source in sources if source not in thumbnails), max_pixels, context)
        urls = dict.fromkeys(thumbnails[source].url for source in sources if thumbnails[source].url)
        page = _template().render(
            statistics=statistics,
            unit="tile" if summary.tiled_images else "image",  # What one record holds.
            missing_by_split=missing,
            missing_anywhere=set().union(*missing.values()),
            groups=groups,
            leak_warning=summary.leak_warning,
            leaks=leak_examples(groups),
            gallery=gallery,
            limits=limits,
            make_figure=partial(make_figure, thumbnails=thumbnails, most_boxes=limits.boxes_per_picture),
            picture_numbers={url: number for number, url in enumerate(urls)},  # The file holds each picture once.
            class_numbers={counts.name: number for number, counts in enumerate(statistics["classes"])},
        )
        if len(encoded := page.encode()) <= _MAX_PAGE_BYTES or not any(limits):
            return encoded
        limits = _Limits(*(limit // 2 for limit in limits))


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def _template() -> Template:
    jinja = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    jinja.filters.update(compact=compact, counted=counted, number="{:,}".format, prose=prose, share=share, text=text)
    jinja.filters.update(included=included)
    script = _asset("report.js")
    jinja.globals.update(
        Severity=Severity,
        action_words=ACTION_WORDS,
        charts=charts,
        overlay_units=overlays.UNITS,
        style=Markup(_asset("report.css")),
        script=Markup(script),
        # The page's policy lets this script run, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return jinja.get_template("report.html")
