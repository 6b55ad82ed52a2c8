"""report.html and statistics.json."""

from collections.abc import Mapping

import msgspec
from jinja2 import Environment, PackageLoader

from boxwright.builder.report.statistics import compile_statistics
from boxwright.builder.report.thumbnails import Subject, make_thumbnails
from boxwright.pipelines.survey import Survey
from boxwright.schemas.summary import Summary


def render_report(
    summary: Summary, survey: Survey, patterns: Mapping[str, Mapping[str, str]], max_pixels: int
) -> dict[str, bytes]:
    """Both files, by name. `patterns` gives the shards of each format and split, if any were written."""
    statistics = compile_statistics(summary, survey.measures, patterns)
    images = [sample.image for sample in survey.samples[:24]]
    cases = [example.case for example in survey.examples]
    subjects = [Subject(image.file, 1, image.rendition, image.sha256) for image in images]
    subjects += [Subject(exhibit.file, exhibit.orientation) for case in cases[:24] for exhibit in case.exhibits[:2]]
    template = Environment(loader=PackageLoader(__name__, "assets"), autoescape=True).get_template("report.html")
    page = template.render(statistics=statistics, cases=cases, thumbnails=make_thumbnails(subjects, max_pixels))
    return {
        "report.html": page.encode(),
        "statistics.json": msgspec.json.format(msgspec.json.encode(statistics)) + b"\n",
    }
