import base64
import io
import random
import re

import pytest
from PIL import Image

from boxwright.schemas.findings import RULES, Code
from boxwright.schemas.summary import DrawnBox
from tests.reports import Report, case, checked
from tests.workspace import CAT, DOG, encoded

PATTERNS = {"tfrecord": {"train": "tfrecord/train-*.tfrecord"}}


def thumbnails(report):
    found = re.findall(rb"data:image/jpeg;base64,([^)]+)", report.html)
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in found]


def red_on_the_left(size=(80, 40)):
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    return image


def is_red(pixel):
    return pixel[0] > 200 > 60 > pixel[2]


@pytest.mark.parametrize(
    ("settings", "verdict"),
    [
        ({"patterns": PATTERNS}, "Build passed 1 image with 1 box in 1 class went into"),
        ({}, "Check passed 1 image with 1 box in 1 class would go"),
        ({"refusal": "Too many were rejected."}, "Data refused Nothing was published. Too many were rejected."),
    ],
)
def test_the_verdict_comes_first(settings, verdict):
    assert Report([checked("a.jpg")], **settings).text("overview").startswith(verdict)


def test_a_refusal_before_any_image_was_read():
    report = Report(refusal="boxes.json ends too early.")
    assert "boxes.json ends too early." in report.text("overview")
    assert [section.get("id") for section in report.page.iter("section")] == ["overview", "findings"]


def test_only_backgrounds():
    assert "1 image with none" in Report([checked("a.jpg", [])]).text("shapes")


def test_findings_are_worst_first_and_only_open_ones_are_worth_fixing():
    codes = [Code.IMAGE_ROTATED, Code.BOX_EMPTY, Code.IMAGE_DUPLICATE, Code.SPLIT_LEAK, Code.BOX_INVERTED]
    page = Report([checked("a.jpg")], [case(code, "b.jpg") for code in codes]).page
    assert [topic.get("id") for topic in page.find_class("topic")] == codes[::-1]
    assert [link.get("href") for link in page.find_class("todo")] == [f"#{code}" for code in codes[:0:-1]]


def test_every_code_has_its_place_its_harm_and_a_setting_for_each_other_action():
    report = Report(cases=[case(code, f"{code}.jpg", at=17) for code in Code], refusal="No record.")
    for code, rule in RULES.items():
        for fact in (f"{code}.jpg", "boxes.csv:17", rule.harm):
            assert fact in report.text(code)
        offered = {element.text for element in report.page.get_element_by_id(code).iter("code")}
        assert offered >= {f"--set validation.policy.{code}={action}" for action in rule.allowed[1:]}


def test_the_gallery_shows_the_records_pixels_and_boxes(workspace):
    file = workspace.write("a.jpg", encoded(red_on_the_left()))
    report = Report([checked("a.jpg", [("cat", 2, 4, 12, 34)], size=(20, 40), file=file, reencode=True, orientation=6)])
    [thumbnail] = thumbnails(report)
    assert thumbnail.size == (20, 40)
    assert is_red(thumbnail.getpixel((10, 5)))
    [photo] = report.page.get_element_by_id("gallery").find_class("photo")
    assert photo.get("style") == "left:31.2%;top:0.0%;width:37.5%;height:100.0%"
    assert photo[0].get("style").startswith("left:10.0%;top:10.0%;width:50.0%;height:75.0%")
    assert photo[0].text_content() == "cat"


def test_the_gallery_does_not_show_pixels_that_changed(workspace):
    image = checked("a.jpg", file=workspace.image("a.jpg"))
    workspace.write("a.jpg", encoded(red_on_the_left()))
    report = Report([image])
    assert not thumbnails(report)
    assert "Changed since it was checked" in report.text("gallery")


def test_the_gallery_covers_every_class_and_split_that_fits():
    images = [checked(f"{number}.jpg", [(f"class {number % 55}", *CAT[1:])]) for number in range(900)]
    gallery = Report([*images, checked("only.jpg", split="test")]).page.get_element_by_id("gallery")
    assert len({figure.get("data-class") for figure in gallery.iter("figure")}) == 56
    assert {figure.get("data-split") for figure in gallery.iter("figure")} == {"0", "1"}


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
def test_an_example_is_shown_upright_and_small(workspace, kind):
    file = workspace.write("a.jpg", encoded(red_on_the_left((1600, 800)), kind))
    [thumbnail] = thumbnails(Report(cases=[case(Code.IMAGE_ROTATED, "a.jpg", file, orientation=8)]))
    assert thumbnail.size == (160, 320)
    assert is_red(thumbnail.getpixel((80, 170)))
    assert not is_red(thumbnail.getpixel((80, 150)))


def test_faulty_boxes_are_visible_however_wrong(workspace):
    inverted, far_away = DrawnBox("dog", 0.75, 0.5, 0.25, 0.25), DrawnBox("dog", 1e30, 0, 2e30, 1)
    good = DrawnBox("cat", 0, 0, 0.5, 0.5)
    fault = case(Code.BOX_OUTSIDE, "a.jpg", workspace.image("a.jpg"), faulty=(inverted, far_away), others=(good,))
    [photo] = Report(cases=[fault]).page.find_class("photo")
    assert [(box.get("class").split()[0], box.get("style")) for box in photo] == [
        ("other", "left:0.0%;top:0.0%;width:50.0%;height:50.0%"),
        ("faulty", "left:25.0%;top:25.0%;width:50.0%;height:25.0%"),
        ("faulty", "left:115.0%;top:0.0%;width:15.0%;height:100.0%"),
    ]
    assert "left:0.0%;top:24.4%;width:76.9%" in photo.get("style")


def test_copies_stand_side_by_side_and_are_stored_once(workspace):
    data = encoded(red_on_the_left())
    report = Report(
        cases=[case(Code.SPLIT_LEAK, "a.jpg", workspace.write("a.jpg", data), workspace.write("b.jpg", data))]
    )
    [pair] = report.page.find_class("case")
    assert [caption.text_content().strip() for caption in pair.iter("figcaption")] == ["a.jpg", "b.jpg"]
    assert len(pair.find_class("p0")) == 2
    assert len(thumbnails(report)) == 1


@pytest.mark.parametrize(
    ("data", "reason"),
    [
        (None, "Could not be read"),
        (b"", "Cannot be decoded"),
        (b"<html>404</html>", "Cannot be decoded"),
        (encoded(red_on_the_left(), "PNG")[:60], "Cannot be decoded"),
        (encoded(red_on_the_left((101, 100))), "Too large to show"),
    ],
    ids=["gone", "empty", "text", "cut", "large"],
)
def test_a_picture_that_cannot_be_shown_says_why(workspace, data, reason):
    file = workspace.root / "a.jpg" if data is None else workspace.write("a.jpg", data)
    assert reason in Report(cases=[case(Code.IMAGE_CORRUPT, "a.jpg", file)], max_pixels=10_000).text("findings")


def test_a_cut_off_jpeg_is_shown_as_far_as_it_goes(workspace):
    data = encoded(red_on_the_left((320, 320)))
    file = workspace.write("a.jpg", data[: len(data) * 2 // 3])
    [thumbnail] = thumbnails(Report(cases=[case(Code.IMAGE_CORRUPT, "a.jpg", file)]))
    assert is_red(thumbnail.getpixel((20, 20)))
    assert not is_red(thumbnail.getpixel((20, 310)))


def test_a_common_code_leaves_pictures_for_a_rare_one(workspace):
    file = workspace.image("a.jpg")
    cases = [case(code, f"{number}.jpg", file) for code in list(Code)[:-1] for number in range(30)]
    page = Report(cases=[*cases, case(Code.LABEL_SIMILAR, "rare.jpg", file)]).page
    assert all(topic.find_class("photo") for topic in page.find_class("topic"))


def test_users_text_stays_text(workspace):
    name = "\"'><u>`{{7*7}}`猫\x1b"
    file = workspace.image("a.jpg")
    fault = case(Code.BOX_EMPTY, name, file, problem=name, at=name, faulty=(DrawnBox(name, 0, 0, 1, 1),))
    images = [checked(name, [(name, *CAT[1:])], file=file), checked("b.jpg", split="val")]
    report = Report(images, [fault], {name: {"train": name}}, notes=[name], refusal=name)
    assert not list(report.page.iter("u"))
    assert b"\x1b" not in report.html
    for section in ("findings", "gallery", "classes", "training"):
        assert "\"'><u>`{{7*7}}`猫\\x1b" in report.text(section)
    assert report.statistics["classes"][0]["name"] == name


def test_the_bytes_do_not_depend_on_the_folder(workspace):
    def report_from(folder):
        file = workspace.write(f"{folder}/a.jpg", encoded(red_on_the_left()))
        return Report([checked("a.jpg", [CAT, DOG], file=file)], [case(Code.BOX_EMPTY, "a.jpg", file)])

    assert report_from("here").html == report_from("there").html


def test_1200_classes_are_all_listed():
    images = [
        checked(f"{number}.jpg", [(f"类别 {number % 1200}", *CAT[1:])], ("train", "val", "test")[number // 1200])
        for number in range(3000)
    ]
    report = Report(images)
    assert len(report.page.find_class("swatch")) == 1200
    assert "and 595 more, which it cannot score" in report.text("classes")


def test_the_worst_data_still_fits_in_5_mb(workspace):
    rng = random.Random(0)
    noise = [Image.frombytes("RGB", (320, 320), rng.randbytes(320 * 320 * 3)) for _ in range(80)]
    files = [workspace.write(f"{number}.jpg", encoded(image)) for number, image in enumerate(noise)]
    long = '"' * 500
    images = [
        checked(
            f"{number}{long}",
            [(f"{(number * 100 + box) % 1200}{long}", 0, 0, 9, 9) for box in range(400)],
            f"split {number % 40}",
            file=file,
        )
        for number, file in enumerate(files)
    ]
    outlines = (DrawnBox(long, 0, 0, 1, 1),) * 1000
    cases = [
        case(code, f"{number}{long}", *files[number : number + 5], problem=long * 9, faulty=outlines, others=outlines)
        for code in Code
        for number in range(60)
    ]
    report = Report(images, cases, notes=[long * 9] * 500, refusal=long * 900)
    assert len(report.html) < 5_000_000
    assert thumbnails(report)
    assert len(report.page.find_class("topic")) == len(Code)
    assert len(report.statistics["classes"]) == 1200
