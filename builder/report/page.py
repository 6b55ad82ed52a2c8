"""Fills the page's templates, within its size limit."""

import base64
import hashlib
from collections.abc import Collection, Mapping
from functools import cache
from importlib import resources
from typing import Any, NamedTuple

from jinja2 import Environment, FunctionLoader, StrictUndefined, Template
from markupsafe import Markup

from boxwright.builder.report import charts, crops, overlays
from boxwright.builder.report.downloads import make_downloads
from boxwright.builder.report.figures import Figures
from boxwright.builder.report.findings import ACTION_WORDS, FindingGroup, group_findings, leak_examples
from boxwright.builder.report.gallery import choose_gallery
from boxwright.builder.report.thumbnail_cache import Thumbnails
from boxwright.builder.report.thumbnails import Request, Thumbnail
from boxwright.builder.report.verdict import counted_classes, judge, loss_in, trial_warning
from boxwright.builder.report.wording import class_counts, compact, included, prose, text
from boxwright.dataset import layout
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.pipelines.statistics.sampling import Sample
from boxwright.schemas.remedies import exclusion
from boxwright.schemas.summary import Summary
from boxwright.schemas.text import counted, share, some, tile_name

_MAX_PAGE_BYTES = 4_900_000
_STYLES = "base", "overview", "pictures", "findings", "charts", "viewer"
_SCRIPTS = "lists", "viewer"
# Compiled ahead. Jinja compiles any other part when the page includes it.
_USUAL_PARTS = "parts", "overview", "findings", "case", "gallery", "objects", "classes", "shapes", "training"


class _Limits(NamedTuple):
    """The most that the page shows of each thing. A page that comes out too large is drawn again with less of each."""

    gallery_pictures: int = 60
    example_pictures: int = 60
    examples_per_code: int = 50
    boxes_per_picture: int = 300
    details_per_picture: int = 6
    class_crops: int = 240
    download_bytes: int = 750_000
    classes: int = 5000
    splits: int = 24
    notes: int = 40


class _Shown(NamedTuple):
    groups: list[FindingGroup]
    gallery: list[Sample]
    class_crops: dict[str, list[crops.Crop]]
    thumbnails: dict[Request, Thumbnail]


def make_pictures(summary: Summary, report_data: ReportData, thumbnails: Thumbnails) -> None:
    """Makes the thumbnails that `render_page` will ask for. It needs no more than the build's plan."""
    _choose(summary, report_data, thumbnails, _Limits())


def render_page(
    statistics: Mapping[str, Any],
    summary: Summary,
    report_data: ReportData,
    thumbnails: Thumbnails,
    side_files: Collection[str],
) -> bytes:
    limits, verdict = _Limits(), judge(summary)
    while True:
        shown = _choose(summary, report_data, thumbnails, limits)
        page = load_template().render(
            statistics=statistics,
            summary=summary,
            verdict=verdict,
            side_files=side_files,
            unit="tile" if summary.tiled_images else "image",  # What one record holds.
            groups=shown.groups,
            downloads=make_downloads(report_data.listed, limits.download_bytes),
            leaks=leak_examples(shown.groups),
            gallery=shown.gallery,
            class_crops=shown.class_crops,
            limits=limits,
            figures=Figures(shown.thumbnails, limits.boxes_per_picture),
            class_numbers={counts.name: number for number, counts in enumerate(statistics["classes"])},
        )
        if len(encoded := page.encode()) <= _MAX_PAGE_BYTES or not any(limits):
            return encoded
        # A page that is just too large loses a little, and one that is far too large loses half.
        kept = min(0.8, max(0.5, _MAX_PAGE_BYTES / len(encoded)))
        limits = _Limits(*(int(limit * kept) for limit in limits))


def _choose(summary: Summary, report_data: ReportData, thumbnails: Thumbnails, limits: _Limits) -> _Shown:
    tallies = judge(summary).tallies
    groups = group_findings(tallies, report_data.examples, limits.examples_per_code, limits.example_pictures)
    gallery = choose_gallery(report_data.samples, limits.gallery_pictures)
    class_crops = crops.by_class(gallery, report_data.samples, limits.class_crops)
    pictures = [picture for group in groups for case in group.drawn_cases for picture in case.pictures]
    requests = crops.requests([*gallery, *pictures], class_crops, limits.details_per_picture)
    thumbnails.add(requests)
    return _Shown(groups, gallery, class_crops, {request: thumbnails.made[request] for request in requests})


def _asset(name: str) -> str:
    return resources.files(__package__).joinpath("assets", name).read_text("utf-8")


@cache
def load_template() -> Template:
    jinja = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        optimized=False,  # That costs more than it saves in one rendering.
    )
    jinja.filters.update(compact=compact, counted=counted, number="{:,}".format, prose=prose, share=share, text=text)
    jinja.filters.update(class_counts=class_counts, counted_classes=counted_classes, included=included, some=some)
    jinja.filters.update(loss_in=loss_in, trial_warning=trial_warning)
    script = "".join(_asset(f"{name}.js") for name in _SCRIPTS)
    jinja.globals.update(
        action_words=ACTION_WORDS,
        charts=charts,
        exclusion=exclusion,
        fault_crop=crops.of_fault,
        layout=layout,
        overlay_units=overlays.UNITS,
        tile_name=tile_name,
        style=Markup("".join(_asset(f"{name}.css") for name in _STYLES)),
        script=Markup(script),
        # The page's policy lets this script run, and no other.
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    for name in _USUAL_PARTS:
        jinja.get_template(f"{name}.html")
    return jinja.get_template("report.html")
