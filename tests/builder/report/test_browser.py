"""The report in headless Chromium. Every test also fails on a console message or a request."""

import io
import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright

from boxwright.schemas.findings import Code
from boxwright.schemas.shapes import DatasetShapes, Keypoints, Mask
from boxwright.schemas.summary import DrawnBox
from tests.reports import Report, case, checked, with_shapes
from tests.workspace import CAT, DOG, Workspace, encoded

pytestmark = pytest.mark.browser

MARKUP = '</script><img src=x onerror="console.error(1)">'
QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("report"))
    file = workspace.image("a.jpg")
    images = [checked(f"cat_{number}.jpg", [CAT], file=file) for number in range(14)]
    images += [checked("both.jpg", [CAT, DOG], "val", file=file), checked("empty.jpg", [], "val", file=file)]
    names = [MARKUP, "红细胞", "long" * 100, *(f"bird {number}" for number in range(12))]
    images.append(checked("long" * 100, [(name, *CAT[1:]) for name in names], file=file))
    faulty = (DrawnBox("cat", 0.5, 0.5, 0.1, 0.1),)
    cases = [case(Code.BOX_INVERTED, f"flipped_{number}.jpg", file, faulty=faulty) for number in range(8)]
    cases += [case(Code.IMAGE_MISSING, "Lost.JPG"), case(Code.SPLIT_LEAK, MARKUP, file, file, file)]
    patterns = {"tfrecord": {"train": "tfrecord/train-?????-of-00004.tfrecord"}}
    labels = {name: number for number, name in enumerate(["cat", "dog", *names], 1)}
    labels |= {"nineteen": 19, "ninety": 90} | {f"spare {number}": 100 + number for number in range(1184)}
    return workspace.write("report.html", Report(images, cases, patterns, labels=labels).html).as_uri()


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    assert chromium, "Install Chromium, so that `chromium` is on PATH."
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def page(browser, report_url):
    complaints, requests = [], []
    with browser.new_page() as page:
        page.on("console", lambda message: complaints.append(message.text))
        page.on("pageerror", lambda error: complaints.append(error.message))
        page.on("request", lambda request: requests.append(request.url))
        page.goto(report_url)
        yield page
    assert complaints == []
    assert {url for url in requests if not url.startswith("data:")} == {report_url}


def visible_items(page, section):
    return page.locator(f"#{section} [data-item]:visible")


def test_examples_can_be_unfolded_filtered_and_searched(page):
    examples = visible_items(page, "findings")
    expect(examples).to_have_count(3 + 1 + 1)
    page.get_by_role("button", name="Show 8 examples").click()
    expect(examples).to_have_count(8 + 1 + 1)

    page.get_by_label("Code").select_option("box-inverted")
    expect(examples).to_have_count(8)
    expect(page.locator("#image-missing")).to_be_hidden()
    page.get_by_label("Search examples").fill("lost.jpg")
    expect(page.get_by_text("No example matches")).to_be_visible()
    page.get_by_label("Code").select_option("")
    expect(examples).to_have_count(1)
    expect(examples).to_contain_text("Lost.JPG")


def test_a_link_reaches_a_finding_that_the_filter_hid(page):
    page.get_by_label("Code").select_option("box-inverted")
    page.get_by_role("link", name="1 image-missing").click()
    expect(page.locator("#image-missing")).to_be_in_viewport()


def test_the_gallery_filters_by_class_and_split(page):
    records = visible_items(page, "gallery")
    page.get_by_label("Split").select_option(label="val")
    expect(records).to_have_count(2)
    page.get_by_label("Class", exact=True).select_option(label="dog")
    expect(records).to_contain_text("both.jpg")
    expect(records.locator(".faded")).to_have_text("cat")
    page.get_by_label("Class", exact=True).select_option(label="(no objects)")
    expect(records).to_contain_text("empty.jpg")


def test_classes_can_be_searched(page):
    page.get_by_label("Search classes").fill("细胞")
    expect(visible_items(page, "classes")).to_contain_text("红细胞")
    page.get_by_label("Search classes").fill("onerror")
    expect(visible_items(page, "classes")).to_contain_text(MARKUP)


def test_findings_are_found_by_their_outcome(page):
    examples = visible_items(page, "findings")
    page.get_by_label("Search examples").fill("rejected")
    expect(examples).to_have_count(8 + 1)
    page.get_by_label("Search examples").fill("")
    page.get_by_label("Outcome").select_option("remains")
    expect(examples).to_have_count(1)
    page.locator(".figures").get_by_role("link", name="9").click()
    expect(page.get_by_label("Outcome")).to_have_value("rejected")
    expect(examples).to_have_count(8 + 1)
    expect(page.locator("#findings h2")).to_be_in_viewport()


def test_a_list_downloads(page):
    with page.expect_download() as started:
        page.get_by_role("link", name="Download all 8").click()
    assert started.value.suggested_filename == "box-inverted.csv"
    assert started.value.path().read_text("utf-8-sig").count("flipped_") == 8


def test_the_classes_that_a_split_lacks_can_be_listed(page):
    page.locator("#classes").get_by_role("link", name="and 10 more").click()
    expect(page.get_by_label("State").locator(":checked")).to_have_text("Missing from val")
    expect(visible_items(page, "classes")).to_have_count(15)
    page.locator("#problems").get_by_role("link", name="class missing from train").click()
    expect(visible_items(page, "classes")).to_contain_text("dog")


def test_a_number_finds_a_class_by_its_id_or_name_but_not_across_cells(page):
    page.get_by_label("Search classes").fill("90")
    expect(visible_items(page, "classes").filter(has_not_text="spare")).to_contain_text("ninety")


def test_the_filters_are_applied_after_back(page):
    page.get_by_label("Code").select_option("image-missing")
    page.goto("about:blank")
    page.go_back()
    expect(page.get_by_label("Code")).to_have_value("image-missing")
    expect(visible_items(page, "findings")).to_have_count(1)


def test_unfolding_moves_the_focus_to_what_it_reveals(page):
    page.get_by_role("button", name="Show 17 records").press("Enter")
    expect(visible_items(page, "gallery").nth(12)).to_be_focused()


def test_num_classes_can_be_pasted(page):
    expect(page.locator("#training dd").first).to_have_text("1203")


def test_paper_shows_what_is_folded(page):
    page.emulate_media(media="print")
    for section, count in (("findings", 10), ("gallery", 17), ("classes", 1203)):
        expect(visible_items(page, section)).to_have_count(count)


def test_the_viewer_works_by_keyboard(page):
    stage, position = page.locator("#gallery .stage").first, page.locator("output[name=position]")
    stage.focus()
    scrolled = page.evaluate("scrollY")
    page.keyboard.press("Space")
    expect(position).to_have_text("1 / 17")
    page.keyboard.press("ArrowLeft")
    expect(position).to_have_text("17 / 17")
    page.keyboard.press("ArrowRight")
    width = page.locator("dialog .photo").bounding_box()["width"]
    page.keyboard.press("+")
    assert page.locator("dialog .photo").bounding_box()["width"] == pytest.approx(2 * width, abs=1)
    left = page.locator("dialog .photo").bounding_box()["x"]
    page.keyboard.press("ArrowRight")
    assert page.locator("dialog .photo").bounding_box()["x"] == pytest.approx(left - 80, abs=1)
    page.keyboard.press("Escape")
    expect(stage).to_be_focused()
    assert page.evaluate("scrollY") == scrolled


def test_the_viewer_has_buttons_and_a_caption_to_copy(page):
    page.locator("#box-inverted .stage").first.click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_label("Next").click(click_count=2)
    dialog.locator(".caption").click()
    dialog.get_by_role("button", name="Copy caption").click()
    dialog.get_by_label("Previous").click()
    expect(dialog.locator(".caption")).to_contain_text("flipped_0.jpg")
    dialog.get_by_label("Close").click()
    page.get_by_label("Search records").press("ControlOrMeta+v")
    assert page.get_by_label("Search records").input_value().startswith("flipped_1.jpg")


def test_tags_can_be_hidden(page):
    page.get_by_label("Search records").fill("both.jpg")
    tags = page.locator("#gallery .photo b:visible, dialog .photo b:visible")
    expect(tags).to_have_count(2)
    page.locator("header").get_by_role("button", name="Hide tags").click()
    expect(tags).to_have_count(0)
    visible_items(page, "gallery").locator(".stage").press("Enter")
    expect(tags).to_have_count(0)
    page.keyboard.press("t")
    expect(tags).to_have_count(2 + 2)


def test_a_picture_enlarges_with_its_box_in_place(page):
    page.get_by_label("Search records").fill("cat_3.jpg")
    visible_items(page, "gallery").locator(".stage").press("Enter")
    photo, box = (page.locator(f"dialog {part}").bounding_box() for part in (".photo", ".record"))
    scale = 80 / photo["width"]
    drawn = [box["x"] - photo["x"], box["y"] - photo["y"], box["width"], box["height"]]
    assert [length * scale for length in drawn] == pytest.approx([8, 4, 32, 20], abs=0.2)
    page.keyboard.press("Escape")
    expect(page.locator("dialog")).to_be_hidden()


@pytest.mark.parametrize("width", [360, 400, 800, 1400])
def test_nothing_sticks_out_of_the_window(page, width):
    page.set_viewport_size({"width": width, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert not page.evaluate("[...document.querySelectorAll('.scroll')].some((e) => e.scrollWidth > e.clientWidth)")


def test_everything_shows_without_scripts(browser, report_url):
    with browser.new_page(java_script_enabled=False) as page:
        page.goto(report_url)
        assert visible_items(page, "findings").count() == 10
        assert visible_items(page, "gallery").count() == 17


class TestShapes:
    @pytest.fixture
    def report_url(self, workspace):
        file = workspace.write("gray.jpg", encoded(Image.new("RGB", (200, 100), (128, 128, 128))))
        image = with_shapes(
            checked("a.jpg", [("cat", 2, 2, 198, 98)], size=(200, 100), file=file),
            mask=Mask.from_polygons([[20, 30, 100, 30, 100, 90]]),
            keypoints=Keypoints((0.7, 0.5, 2, 0.8, 0.5, 1)),
        )
        images = [image, checked("dog.jpg", [CAT, DOG], file=file)]
        shapes = DatasetShapes(("masks", "keypoints"), 2)
        return workspace.write("report.html", Report(images, shapes=shapes).html).as_uri()

    def test_they_are_painted_over_their_pixels(self, page):
        page.locator("#gallery .stage", has=page.locator("svg")).click()
        shot = Image.open(io.BytesIO(page.locator("dialog .photo").screenshot())).convert("HSV")

        def seen(x, y):
            _, saturation, value = shot.getpixel((round(x * shot.width / 200), round(y * shot.height / 100)))
            return "dark" if value < 60 else "coloured" if saturation > 30 else "gray"

        assert [seen(90, 40), seen(30, 80)] == ["coloured", "gray"]  # Inside and outside the mask.
        assert [seen(140, 50), seen(150, 50), seen(160, 50)] == ["coloured", "gray", "dark"]

    def test_they_fade_with_their_boxes(self, page):
        page.get_by_label("Class", exact=True).select_option(label="dog")
        expect(page.locator("#gallery g")).to_have_css("opacity", "0.3")
