import base64
import csv
import io
import random
import re

import pytest
from PIL import Image

from boxwright.schemas.findings import RULES, Code
from boxwright.schemas.summary import ChangedRecord, Changes, DrawnBox
from tests.reports import Report, case, checked, words
from tests.workspace import CAT, DOG, encoded


def thumbnails(report):
    found = re.findall(rb"data:image/jpeg;base64,([^)]+)", report.html)
    return [Image.open(io.BytesIO(base64.b64decode(data))) for data in found]


def red_on_the_left(size=(80, 40)):
    image = Image.new("RGB", size, "blue")
    image.paste("red", (0, 0, size[0] // 2, size[1]))
    return image


def is_red(pixel):
    return pixel[0] > 200 > 60 > pixel[2]


def test_a_refusal_before_any_image_was_read():
    report = Report(refusal="boxes.json ends too early.")
    assert "boxes.json ends too early." in report.text("overview")
    assert [section.get("id") for section in report.page.iter("section")] == ["overview", "findings"]


def test_only_backgrounds():
    assert "1 image with none" in Report([checked("a.jpg", [])]).text("shapes")


def test_every_code_has_its_place_its_harm_and_a_setting_for_each_other_action():
    report = Report(cases=[case(code, f"{code}.jpg", at=17) for code in Code], refusal="No record.")
    for code, rule in RULES.items():
        for fact in (f"{code}.jpg", "boxes.csv line 17", rule.harm):
            assert fact in report.text(code)
        offered = {element.text for element in report.page.get_element_by_id(code).iter("code")}
        assert offered >= {f"--set validation.policy.{code}={action}" for action in rule.allowed[1:]}


def test_the_gallery_shows_the_records_pixels_and_boxes(workspace):
    file = workspace.write("a.jpg", encoded(red_on_the_left()))
    report = Report([checked("a.jpg", [("cat", 2, 4, 12, 34)], size=(20, 40), file=file, reencode=True, orientation=6)])
    [photo] = report.find("gallery", "photo")
    thumbnail = report.pixels(photo)
    assert thumbnail.size == (20, 40)
    assert is_red(thumbnail.getpixel((10, 5)))
    assert photo.get("style") == "left:31.25%;top:0.00%;width:37.50%;height:100.00%"
    assert photo[0].get("style").startswith("left:10.00%;top:10.00%;width:50.00%;height:75.00%")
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
    assert thumbnail.size == (240, 480)
    assert is_red(thumbnail.getpixel((120, 250)))
    assert not is_red(thumbnail.getpixel((120, 230)))


def test_faulty_boxes_are_visible_however_wrong(workspace):
    inverted, far_away = DrawnBox("dog", 0.75, 0.5, 0.25, 0.25), DrawnBox("dog", 1e30, 0, 2e30, 1)
    good = DrawnBox("cat", 0, 0, 0.5, 0.5)
    fault = case(Code.BOX_OUTSIDE, "a.jpg", workspace.image("a.jpg"), faulty=(inverted, far_away), others=(good,))
    photo, _ = Report(cases=[fault]).page.find_class("photo")
    assert [(box.get("class").split()[0], box.get("style")) for box in photo] == [
        ("other", "left:0.00%;top:0.00%;width:50.00%;height:50.00%"),
        ("faulty", "left:25.00%;top:25.00%;width:50.00%;height:25.00%"),
        ("faulty", "left:115.00%;top:0.00%;width:15.00%;height:100.00%"),
    ]
    assert "left:0.00%;top:24.36%;width:76.92%" in photo.get("style")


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
    for section in ("findings", "gallery", "objects", "classes", "training"):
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
    assert len(report.find("classes", "swatch")) == 1200
    assert "and 595 more, which it cannot score" in report.text("classes")
    assert "There is room for 100 of the 1,200 classes with boxes." in report.text("objects")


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


def downloaded(report, code):
    [link] = report.page.xpath(f"//a[@download='{code}.csv']")
    text = base64.b64decode(link.get("href").partition(",")[2]).decode("utf-8-sig")
    return words(link), list(csv.DictReader(io.StringIO(text)))


def test_examples_are_sorted_and_hold_the_one_that_the_summary_names_and_all_can_be_downloaded():
    names = [f"{number:03}.jpg" for number in range(150)]
    report = Report(cases=[case(Code.IMAGE_MISSING, name, at=7) for name in names], refusal="See 149.jpg.")
    assert [each.findtext(".//b") for each in report.find("image-missing", "case")] == [*names[:49], "149.jpg"]
    assert "50 of 150 are listed here." in report.text("image-missing")
    label, rows = downloaded(report, "image-missing")
    assert label == "Download all 150 as CSV"
    assert [(row["image"], row["where"]) for row in rows] == [(name, "line 7") for name in names]


@pytest.mark.parametrize(("problem", "least", "most"), [("Short.", 2000, 2000), ("x" * 900, 700, 750)])
def test_a_list_that_is_cut_says_so_and_leaves_room_for_a_short_one(problem, least, most):
    cases = [case(Code.IMAGE_MISSING, f"{number}.jpg", problem=problem) for number in range(2500)]
    report = Report(cases=[*cases, case(Code.BOX_EMPTY, "=1+1"), case(Code.BOX_EMPTY, "猫")])
    label, rows = downloaded(report, "image-missing")
    assert least <= len(rows) <= most
    assert label == f"Download the first {len(rows):,} of 2,500 as CSV"
    assert [row["image"] for row in downloaded(report, "box-empty")[1]] == ["'=1+1", "猫"]


def test_boxes_and_pictures_that_are_not_drawn_are_counted(workspace):
    picture = {"others": (DrawnBox("cat", 0, 0, 1, 1),) * 60, "box_count": 412}
    file = workspace.image("a.jpg")
    text = Report(cases=[case(Code.BOX_EMPTY, f"{n}.jpg", file, **picture) for n in range(20)]).text("box-empty")
    assert text.count("60 of 412 boxes drawn") == 12
    assert "Pictures are drawn for 12." in text


def test_the_footer_names_errors_only_if_there_are_any():
    assert b"errors/" not in Report([checked("a.jpg")]).html
    assert "errors/" in words(Report([checked("a.jpg")], [case(Code.BOX_EMPTY, "a.jpg")]).page.find(".//footer"))


def test_changes_since_the_last_build():
    records = (
        ChangedRecord("added", "photos", "<u>a.jpg", None, (None, "train"), (None, 2)),
        ChangedRecord("moved", "photos", "b.jpg", (819, 0), ("train", "val"), (3, 3)),
        ChangedRecord("relabelled", "photos", "c.jpg", None, ("train", "train"), (1, 0)),
    )
    report = Report([checked("a.jpg")], changes=Changes({"added": 1200, "moved": 1, "relabelled": 1}, records))
    assert [[words(cell) for cell in row] for row in report.page.xpath("//*[@id='changes']//tr[td]")] == [
        ["added", "<u>a.jpg photos", "train", "2"],
        ["moved", "b.jpg at 819,0 photos", "train → val", "3"],
        ["relabelled", "c.jpg photos", "train", "1 → 0"],
    ]
    for fact in ("Added1,200", "the first few of each kind", "changes.jsonl"):
        assert fact in report.text("changes")
    assert b'id="changes"' not in Report([checked("a.jpg")]).html


def test_tiles_have_their_counts():
    report = Report([checked("a.jpg"), checked("b.jpg", [CAT, DOG]), checked("c.jpg", [])], tiled_images={"train": 2})
    [row] = report.page.xpath("//*[@id='tiles']//tr[td]")
    assert [words(cell) for cell in row] == ["train", "2", "3", "1.5", "3"]
    assert "Tiles with no box: 1 of 3." in report.text("tiles")
