"""Checked images and findings made without a pipeline, and the report on them."""

import base64
import hashlib
import io
import json
import re
from collections import Counter

import lxml.html
from msgspec.structs import replace
from PIL import Image

from boxwright.builder.report import render_report
from boxwright.builder.report.thumbnail_cache import Thumbnails
from boxwright.pipelines.context import RunContext
from boxwright.pipelines.statistics.census import Census
from boxwright.pipelines.statistics.report_data import describe_findings, describe_images, merge_report_data
from boxwright.pipelines.statistics.review import review
from boxwright.schemas.findings import RULES, Action, Finding
from boxwright.schemas.limits import MAX_PIXELS
from boxwright.schemas.manifest import ImageCounts, SplitCounts
from boxwright.schemas.objects import CheckedBox, CheckedImage, ImageFile, Rendition
from boxwright.schemas.shapes import DatasetShapes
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


def with_shapes(image, **shapes):
    """Gives every box of a checked image the same shapes."""
    return replace(image, boxes=tuple(replace(box, **shapes) for box in image.boxes))


def case(code, name, *files, problem="It is wrong.", at=None, action=None, **picture):
    message, where = f"{problem} {RULES[code].remedy}", None if at is None else f"line {at}"
    finding = Finding(
        code, Action(action or RULES[code].default), message, "photos", name, "boxes.csv", at, where=where
    )
    return Case(finding, tuple(FindingImage(file.name, ImageFile(str(file)), **picture) for file in files))


def summarise(images, cases=(), labels=None, notes=(), refusal=None, shapes=None, **more):
    names = sorted({box.label for image in images for box in image.boxes})
    labels = labels or {name: number for number, name in enumerate(names, 1)}
    box_counts = {}
    for image in images:
        box_counts.setdefault(image.split, []).append(len(image.boxes))
    examples = {each.finding.code: each.finding for each in cases}
    rejected = sum(each.finding.action == "reject" for each in cases)
    return Summary(
        ImageCounts(len(images) + rejected, len(images), rejected, 0),
        labels,
        {split: SplitCounts(len(counts), sum(counts), max(counts), 1) for split, counts in box_counts.items()},
        tuple(
            FindingCount(count, examples[code]) for code, count in Counter(each.finding.code for each in cases).items()
        ),
        tuple(notes),
        refusal,
        shapes=shapes or DatasetShapes(),
        review=review(Census(report_parts=[describe_images(images)]), labels),
        **more,
    )


def words(element):
    return " ".join(element.text_content().split())


class Page:
    def __init__(self, html):
        self.html = html
        self.page = lxml.html.fromstring(html, parser=lxml.html.HTMLParser(encoding="utf-8", huge_tree=True))

    def text(self, element_id):
        return words(self.page.get_element_by_id(element_id))

    def find(self, element_id, css_class):
        return self.page.get_element_by_id(element_id).find_class(css_class)

    def pixels(self, photo):
        """Returns the picture that an element shows."""
        number = photo.get("class").split()[-1].encode()
        [data] = re.findall(rb"\.%b\{background-image:url\(data:image/jpeg;base64,([^)]+)" % number, self.html)
        return Image.open(io.BytesIO(base64.b64decode(data)))


class Report(Page):
    def __init__(self, images=(), cases=(), patterns=None, max_pixels=MAX_PIXELS, **summary):
        report_data = merge_report_data([describe_images(images), describe_findings(cases)])
        files = render_report(
            summarise(images, cases, **summary), report_data, patterns or {}, Thumbnails(max_pixels, RunContext())
        )
        self.statistics = json.loads(files["statistics.json"])
        super().__init__(files["report.html"])
