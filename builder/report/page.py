"""Fills the page's templates, within its size limit."""

import base64
import hashlib
from collections.abc import Sequence
from functools import cache, partial
from importlib import resources

from jinja2 import Environment, FunctionLoader, StrictUndefined
from markupsafe import Markup

from boxwright.builder.report import wording
from boxwright.builder.report.allowance import MAX_PAGE_BYTES, Allowance
from boxwright.builder.report.charts import draw_charts
from boxwright.builder.report.figures import lay_out, subject_of
from boxwright.builder.report.findings import OUTCOMES, Concern, arrange_findings
from boxwright.builder.report.gallery import choose_gallery
from boxwright.builder.report.statistics import Statistics
from boxwright.builder.report.thumbnails import Subject, Thumbnail, make_thumbnails
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.schemas.summary import FindingCount
from boxwright.schemas.text import counted


def render_page(
    statistics: Statistics,
    tallies: Sequence[FindingCount],
    report_data: ReportData,
    max_pixels: int,
    context: RunContext,
) -> bytes:
    allowance = Allowance()
    made: dict[Subject, Thumbnail] = {}
    while True:
        topics = arrange_findings(tallies, report_data.examples, allowance)
        gallery = choose_gallery(report_data.samples, allowance.gallery_pictures)
        pictures = [picture for topic in topics for case in topic.cases for picture in case.pictures]
        subjects = [*map(subject_of, gallery), *map(subject_of, pictures)]
        made |= make_thumbnails((subject for subject in subjects if subject not in made), max_pixels, context)
        urls = dict.fromkeys(made[subject].url for subject in subjects if made[subject].url)
        page = (
            _templates()
            .get_template("report.html")
            .render(
                statistics=statistics,
                charts=draw_charts(statistics),
                topics=topics,
                gallery=gallery,
                allowance=allowance,
                lay_out=partial(lay_out, thumbnails=made, most_boxes=allowance.boxes_per_picture),
                picture_numbers={url: number for number, url in enumerate(urls)},  # Each is in the file once.
                class_numbers={figures.name: number for number, figures in enumerate(statistics.classes)},
            )
            .encode()
        )
        if len(page) <= MAX_PAGE_BYTES or not any(allowance):
            return page
        allowance = allowance.halved()


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FunctionLoader(_asset), autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters.update(
        compact=wording.compact,
        counted=counted,
        number=wording.number,
        prose=wording.prose,
        share=wording.share,
        text=wording.text,
    )
    script = _asset("report.js")
    environment.globals.update(
        Concern=Concern,
        outcomes=OUTCOMES,
        style=Markup(_asset("report.css")),
        script=Markup(script),
        # The page's policy lets this script run, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    return environment
