"""Checked images and findings made without a pipeline, and the report on them."""

import hashlib
import json
from collections import Counter

import lxml.html

from boxwright.builder.report import render_report
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.statistics.report_data import describe_findings, describe_images, merge_report_data
from boxwright.schemas.findings import RULES, Finding
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.manifest import ImageCounts, SplitCounts
from boxwright.schemas.objects import CheckedBox, CheckedImage, ImageFile, Rendition
from boxwright.schemas.summary import Case, FindingCount, FindingImage, Summary
from tests.workspace import CAT, SIZE


def checked(name, boxes=(CAT,), split="train", size=SIZE, file=None, **rendition):
    """Returns a checked image. Boxes are (label, xmin, ymin, xmax, ymax) in pixels. The file is optional."""
    width, height = size
    stored = tuple(
        CheckedBox(label, x0 / width, y0 / height, x1 / width, y1 / height, float((x1 - x0) * (y1 - y0)))
        for label, x0, y0, x1, y1 in boxes
    )
    digest = hashlib.sha256(file.read_bytes()).hexdigest() if file else ""
    place = ImageFile(str(file or f"/no/such/folder/{name[:50]}"))
    return CheckedImage("photos", name, place, digest, Rendition(*size, "jpeg", **rendition), stored, split)


def case(code, name, *files, problem="It is wrong.", at=None, **picture):
    finding = Finding(code, RULES[code].default, f"{problem} {RULES[code].remedy}", "photos", name, "boxes.csv", at)
    return Case(finding, tuple(FindingImage(file.name, ImageFile(str(file)), **picture) for file in files))


def summarise(images, cases=(), labels=None, notes=(), refusal=None):
    names = sorted({box.label for image in images for box in image.boxes})
    box_counts = {}
    for image in images:
        box_counts.setdefault(image.split, []).append(len(image.boxes))
    examples = {each.finding.code: each.finding for each in cases}
    rejected = sum(each.finding.action == "reject" for each in cases)
    return Summary(
        ImageCounts(len(images) + rejected, len(images), rejected, 0),
        labels or {name: number for number, name in enumerate(names, 1)},
        {split: SplitCounts(len(counts), sum(counts), max(counts), 1) for split, counts in box_counts.items()},
        tuple(
            FindingCount(count, examples[code]) for code, count in Counter(each.finding.code for each in cases).items()
        ),
        tuple(notes),
        refusal,
    )


class Report:
    def __init__(self, images=(), cases=(), patterns=None, max_pixels=MAX_PIXELS, **summary):
        report_data = merge_report_data([describe_images(images), describe_findings(cases)])
        files = render_report(
            summarise(images, cases, **summary), report_data, patterns or {}, max_pixels, RunContext()
        )
        self.html = files["report.html"]
        self.statistics = json.loads(files["statistics.json"])
        self.page = lxml.html.fromstring(self.html, parser=lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))

    def text(self, element_id):
        return " ".join(self.page.get_element_by_id(element_id).text_content().split())
