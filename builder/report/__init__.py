"""Renders report.html and statistics.json. The same data and the same files give the same bytes."""

from collections.abc import Collection, Mapping

import msgspec

from boxwright.builder.report.page import render_page
from boxwright.builder.report.statistics import compile_statistics
from boxwright.builder.report.thumbnail_cache import Thumbnails
from boxwright.builder.report.verdict import judge
from boxwright.dataset import layout
from boxwright.pipelines.statistics.report_data import ReportData
from boxwright.schemas.summary import Summary


def render_report(
    summary: Summary,
    report_data: ReportData,
    patterns: Mapping[str, Mapping[str, str]],
    thumbnails: Thumbnails,
    side_files: Collection[str] = (),
) -> dict[str, bytes]:
    """Returns both files, by name.

    `patterns` gives the shards of each format and split, if any were written. `side_files` names our files beside them.
    """
    statistics = compile_statistics(summary, judge(summary), report_data.measures, patterns)
    return {
        layout.REPORT: render_page(statistics, summary, report_data, thumbnails, side_files),
        layout.STATISTICS: msgspec.json.format(msgspec.json.encode(statistics)) + b"\n",
    }
