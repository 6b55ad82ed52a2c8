"""report.html and statistics.json. The same survey of the same files gives the same bytes."""

from collections.abc import Mapping

import msgspec

from boxwright.builder.report.page import render_page
from boxwright.builder.report.statistics import compile_statistics
from boxwright.pipelines.survey import Survey
from boxwright.schemas.summary import Summary


def render_report(
    summary: Summary, survey: Survey, patterns: Mapping[str, Mapping[str, str]], max_pixels: int
) -> dict[str, bytes]:
    """Both files, by name. `patterns` gives the shards of each format and split, if any were written."""
    statistics = compile_statistics(summary, survey.measures, patterns)
    return {
        "report.html": render_page(statistics, summary.findings, survey, max_pixels),
        "statistics.json": msgspec.json.format(msgspec.json.encode(statistics)) + b"\n",
    }
