"""Can one train on it, and what is to be fixed first? On the page, in statistics.json and on the terminal."""

import io
import re

import pytest
from rich.console import Console

from boxwright.builder.cli.terminal.summary import show_result
from boxwright.builder.job import Result
from boxwright.pipelines.context import RunContext
from boxwright.schemas.findings import Code
from boxwright.schemas.summary import Changes
from tests.reports import Report, case, checked, summarise
from tests.workspace import CAT, DOG

ONE = [checked("a.jpg")]
PATTERNS = {"tfrecord": {"train": "tfrecord/train-*.tfrecord"}}
MIXED = [
    case(code, "b.jpg")
    for code in (
        *(Code.IMAGE_ROTATED, Code.BOX_EMPTY, Code.ANNOTATION_UNUSED, Code.IMAGE_DUPLICATE, Code.LABEL_SIMILAR),
        *(Code.BOX_INVERTED, Code.IMAGE_MISSING, Code.IMAGE_CORRUPT, Code.SIZE_MISMATCH, Code.SPLIT_LEAK),
    )
]
IN_ORDER = [
    *("split-leak", "label-similar", "image-duplicate"),
    *("box-inverted", "image-missing", "image-corrupt", "size-mismatch"),
    *("annotation-unused", "box-empty", "image-rotated"),
]


def printed(images, cases=(), **more):
    console = Console(file=io.StringIO(), markup=False)
    show_result(console, Result(summarise(images, cases, **more), "out"), RunContext(), 1)
    return console.file.getvalue()


@pytest.mark.parametrize(
    ("images", "cases", "more", "level", "headline"),
    [
        (ONE, [], {}, "fit", "Fit to train on"),
        (ONE, [case(Code.BOX_EMPTY, "a"), case(Code.IMAGE_CORRUPT, "b")], {}, "fit", "Fit to train on"),
        (ONE, [case(Code.IMAGE_DUPLICATE, "a")], {}, "minor", "Fit to train on, with reservations"),
        ([checked("a", [CAT, DOG]), checked("b", split="val")], [], {}, "minor", "Fit to train on, with reservations"),
        (ONE, [case(Code.SPLIT_LEAK, "a")], {}, "scores", "You can train, but the scores will be too good"),
        (ONE, [case(Code.SPLIT_LEAK, "a", action="skip")], {}, "fit", "Fit to train on"),
        (ONE, [], {"same_scene": {"val": 3}}, "scores", "You can train, but the scores will be too good"),
        (ONE, [case(Code.SIZE_MISMATCH, "a", action="rescale")], {}, "labels", "Check the labels before you train"),
        ([checked("a", [])], [], {}, "empty", "Not fit to train on: there is nothing to learn from"),
        ([checked("a", split="test")], [], {}, "empty", "Not fit to train on: there is nothing to learn from"),
        (ONE, [], {"refusal": "Too many."}, "refused", "Not fit to train on: the data was refused"),
    ],
)
def test_the_verdict_comes_first(images, cases, more, level, headline):
    report = Report(images, cases, **more)
    assert report.page.findtext(".//h1") == headline
    assert report.statistics["verdict"] == level
    assert ("good" in report.page.find_class("verdict")[0].classes) == (level == "fit")
    assert printed(images, cases, **more).startswith(f"{headline}.")


def test_a_check_says_what_would_be_written():
    assert "1 image with 1 box in 1 class went into" in Report(ONE, patterns=PATTERNS).text("overview")
    assert "1 image with 1 box in 1 class would go" in Report(ONE).text("overview")


def test_what_remains_comes_before_what_was_left_out_on_the_page_and_on_the_terminal():
    report = Report(ONE, MIXED)
    assert [topic.get("id") for topic in report.page.find_class("topic")] == IN_ORDER
    assert [todo.findtext(".//a") for todo in report.find("problems", "todo")] == IN_ORDER[:3]
    assert [chip.get("href")[1:] for chip in report.find("handled", "chip")] == IN_ORDER[3:]
    assert report.statistics["problems"] == dict.fromkeys(IN_ORDER[:3], 1)
    assert re.findall(r"(\S+) × 1,", printed(ONE, MIXED)) == IN_ORDER


def test_no_problem_is_cut_from_the_overview():
    assert (
        len(Report(ONE, [case(code, "a", action="note") for code in list(Code)[14:24]]).find("problems", "todo")) == 10
    )


def test_a_fault_that_is_gone_is_not_warned_of():
    report = Report(ONE, MIXED)
    assert "NaN" not in report.text("overview") + report.text("findings")
    assert "These boxes are not in the dataset." in report.text("box-empty")


def test_a_refusal_leads_with_its_causes():
    report = Report(ONE, MIXED, refusal="Too many.")
    assert [todo.findtext(".//a") for todo in report.find("problems", "todo")] == IN_ORDER[3:7]
    assert "Still in the dataset" not in report.text("overview") + report.text("findings")
    assert "Still in the dataset" not in printed(ONE, MIXED, refusal="Too many.")


def test_the_terminal_counts_classes_with_no_box_apart_and_points_to_the_changes():
    said = printed(ONE, labels={"cat": 1, "yak": 2}, changes=Changes({"added": 1200, "removed": 0, "moved": 1}, ()))
    assert "; 1 class (and 1 with no box);" in said
    assert "Records changed since the last build: 1,200 added, 1 moved. See out/changes.jsonl\n" in said
