import json
import tracemalloc

import msgspec
import pytest
from hypothesis import given, strategies as st

from boxwright.annotations import json_stream
from boxwright.annotations.formats.coco import CocoParser
from boxwright.annotations.json_stream import JsonStream, decode_document
from boxwright.annotations.text import UnreadableError
from boxwright.schemas.config import Source
from boxwright.schemas.errors import DataError
from tests.annotations.reading import Reading, corners
from tests.workspace import CAT

IMAGE = {"id": 7, "file_name": "a.jpg", "width": 80, "height": 40}
ENTRY = {"id": 3, "image_id": 7, "category_id": 5, "bbox": [8, 4, 32, 20]}
CATEGORIES = [{"id": 5, "name": "cat"}]


def document(entries=(ENTRY,), images=(IMAGE,), categories=CATEGORIES):
    return {"images": images, "annotations": entries, "categories": categories}


def read(workspace, content, encoding="utf-8"):
    workspace.write("a.json", (content if isinstance(content, str) else json.dumps(content)).encode(encoding))
    return Reading(workspace, "coco", "a.json")


@pytest.mark.parametrize(
    "entry",
    [
        ENTRY,
        ENTRY | {"image_id": "7", "category_id": 5.0, "bbox": ["8", "4,0", "32.0", 20], "iscrowd": False},
        ENTRY | {"bbox": [], "segmentation": [[8, 9, 20, 4, 9, 9], [40, 24, 30, 20, 30, 24]]},
        ENTRY | {"bbox": [0, 0, 0, 0], "segmentation": [8, 9, 40, 4, 20, 24]},
        ENTRY | {"attributes": {"occluded": False, "rotation": 0.0}, "area": float("nan")},
        {key.upper(): value for key, value in ENTRY.items()},
    ],
)
def test_ways_to_write_an_annotation(workspace, entry):
    """All but the last of an array are decoded in bulk."""
    reading = read(workspace, document([entry] * 3))
    assert reading.boxes == {"a": [CAT] * 3}
    assert {(box.at, box.area) for box in reading.objects["a"]} == {(3, None)}
    assert reading.shape_kinds == ({"masks"} if "segmentation" in entry else set())


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize("order", ["annotations categories images info", "categories info annotations images"])
def test_sections_in_any_order(workspace, order, encoding):
    sections = document() | {"info": {"categories": [{"id": 5, "name": "decoy"}]}}
    assert read(workspace, {key: sections[key] for key in order.split()}, encoding).boxes == {"a": [CAT]}


def test_area_crowd_and_cvat_attributes(workspace):
    crowd = ENTRY | {"iscrowd": 1, "area": 77.5}
    turned = ENTRY | {"attributes": {"occluded": True, "rotation": 90}}
    first, second, third = read(workspace, document([crowd, turned, crowd])).objects["a"]
    assert (first.crowd, first.area) == (third.crowd, third.area) == (True, 77.5)
    assert (second.occluded, second.fault.code, corners(second)) == (True, "box-rotated", (14, -2, 34, 30))


def test_image_entries(workspace):
    lvis = {"id": "007", "coco_url": "http://example.invalid/val2017/a.jpg", "width": None}
    reading = read(workspace, document(images=[lvis, {"id": "x", "file_name": "b.jpg"}, {"id": 2**70}, 4]))
    assert [(each.name, each.image_id, each.size) for each in reading.annotations[:2]] == [
        ("http://example.invalid/val2017/a.jpg", 7, (0, 0)),
        ("b.jpg", None, (0, 0)),
    ]
    assert "no file_name" in reading.annotations[2].fault.message
    assert len(reading.strays) == 1


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"bbox": [8, 4, 32]}, "box-unreadable"),
        ({"bbox": [8, None, 32, 20]}, "box-unreadable"),
        ({"bbox": "8 4 32 20"}, "box-unreadable"),
        ({"bbox": None, "segmentation": {"counts": "x", "size": [40, 80]}}, "box-unreadable"),
        ({"category_id": None}, "box-unreadable"),
        ({"category_id": 99}, "label-unknown"),
        ({"bbox": []}, "box-empty"),
    ],
)
def test_a_faulty_entry_costs_only_itself(workspace, change, code):
    reading = read(workspace, document([ENTRY, ENTRY | change, "junk", ENTRY]))
    assert reading.boxes == {"a": [CAT, code, CAT]}
    assert [stray.fault.code for stray in reading.strays] == ["annotation-unreadable"]


@pytest.mark.parametrize(
    ("categories", "used", "ids"),
    [
        ({0: "pets", 5: "cat", 9: "owl"}, 5, {"cat": 5, "owl": 9}),
        ({0: "cat", 5: "cat"}, 5, {"cat": 5}),
        ({0: "cat", 1: "dog"}, 0, {"cat": 0, "dog": 1}),
        ({"c": "cat", 1: "dog"}, "c", {}),
    ],
)
def test_class_ids(workspace, categories, used, ids):
    listed = [{"id": id, "name": name} for id, name in categories.items()]
    reading = read(workspace, document([ENTRY | {"category_id": used}], categories=listed))
    assert (reading.boxes, reading.class_ids) == ({"a": [CAT]}, ids)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "empty"),
        ([ENTRY], "results"),
        (json.dumps(document(), indent=1)[:-30], "line 2\\d.*cut short"),
        (json.dumps(document()) * 2, "end of the file"),
        (json.dumps(document()).replace("}]", "},]"), "valid JSON"),
        ({"images": [IMAGE]}, "no `annotations`"),
        (document([{"image_id": 7, "caption": "A cat."}], categories=[]), "captions"),
        (document([ENTRY | {"bbox": [0.1, 0.1, 0.4, 0.5]}]), "normalized"),
        (document(categories=[*CATEGORIES, {"id": 5, "name": "dog"}]), "share the id"),
        ('{"info": ' + "[" * 100_000, "nested"),
        ('{"info": {"a": ' + "[" * 200 + "]" * 200 + "}}", "nested"),
    ],
    ids=range(11),
)
def test_refusals(workspace, content, words):
    with pytest.raises(DataError, match=f"a.json.*{words}"):
        read(workspace, content)


def test_a_folder_keeps_its_files_ids_apart_and_passes_over_captions(workspace):
    workspace.write("ann/instances_a.json", json.dumps(document()))
    workspace.write("ann/instances_b.json", json.dumps(document([], [IMAGE | {"file_name": "b.jpg"}])))
    workspace.write("ann/captions_a.json", "{}")
    assert Reading(workspace, "coco", "ann").boxes == {"a": [CAT], "b": []}


def test_a_large_file_is_not_held_whole(workspace):
    path = workspace.write("a.json", json.dumps(document([ENTRY | {"segmentation": [[1.5] * 1000]}] * 5000)))
    parser = CocoParser(Source("coco", str(path), ""))
    tracemalloc.start()
    count = sum(len(getattr(fragment, "boxes", ())) for fragment in parser.parse(str(path)))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert count == 5000
    assert peak < path.stat().st_size / 3


def test_an_entry_past_the_limit_is_refused(monkeypatch):
    monkeypatch.setattr(json_stream, "MAX_ANNOTATION_BYTES", 1000)
    with pytest.raises(UnreadableError, match="longer than 1,000"):
        JsonStream(iter(['"', *["x" * 100] * 10**6])).value()


def test_a_document_may_hold_what_python_writes():
    assert decode_document(' {"a": [Infinity, 1e2]} ') == {"a": [float("inf"), 100]}


scalars = st.integers() | st.floats(allow_nan=False) | st.sampled_from(['}, {"id"', "\\", "猫", None, True])
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.fixed_dictionaries({"id": inner}))


@given(st.lists(st.fixed_dictionaries({"id": values})), st.integers(1, 50), st.integers(1, 200), st.booleans())
def test_streaming_gives_what_loading_gives_wherever_the_cuts_fall(entries, block, chunk, indented):
    text = json.dumps({"first": entries, "between": 1.5e10, "second": entries}, indent=2 if indented else None)
    stream, found = JsonStream(text[at : at + block] for at in range(0, len(text), block)), {}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(json_stream, "_CHUNK", chunk)
        for key in stream.members():
            batches = stream.batches(msgspec.json.Decoder(list))
            found[key] = stream.value() if key == "between" else [entry for batch in batches for entry in batch]
    stream.expect_end()
    assert found == json.loads(text)


def read_entries(workspace, entries, **options):
    annotations = [{"image_id": 1, "category_id": 1, **entry} for entry in entries]
    images, categories = [{"id": 1, "file_name": "a.jpg", "width": 80, "height": 40}], [{"id": 1, "name": "cat"}]
    workspace.write("a.json", json.dumps({"images": images, "annotations": annotations, "categories": categories}))
    return Reading(workspace, "coco", "a.json", **options)


OUTLINE = [[8, 4, 40, 4, 40, 24]]


@pytest.mark.parametrize(
    ("entries", "options", "box"),
    [
        ([{"bbox": [8, 4, 40, 24], "segmentation": OUTLINE, "area": 960}], {"bbox_order": "xyxy"}, CAT),
        ([{"bbox": [8, 4, 40, 24], "area": 640}], {"bbox_order": "xyxy"}, CAT),
        ([{"bbox": [24, 14, 32, 20], "segmentation": OUTLINE}], {"bbox_order": "cxcywh"}, CAT),
        ([{"bbox": [32, 16, 72, 36]}] * 3, {"bbox_order": "xyxy"}, ("cat", 32, 16, 72, 36)),
        ([{"bbox": [0.1, 0.1, 0.4, 0.5], "area": 0.2}], {"normalized": True}, ("cat", 0.1, 0.1, 0.5, 0.6)),
    ],
)
def test_a_bbox_that_the_file_contradicts_names_the_option(workspace, entries, options, box):
    ((name, value),) = options.items()
    with pytest.raises(DataError, match=f"--set sources.options.{name}={str(value).lower()}"):
        read_entries(workspace, entries)
    reading = read_entries(workspace, entries, **options)
    assert reading.boxes == {"a": [box] * len(entries)}
    assert reading.objects["a"][0].area in (None, 640)


def test_boxes_that_miss_their_outlines_are_used_and_said_to(workspace):
    reading = read_entries(workspace, [{"bbox": [2, 1, 8, 5], "segmentation": OUTLINE}] * 3)
    assert reading.boxes == {"a": [("cat", 2, 1, 10, 6)] * 3}
    assert any("miss their own outlines" in note for note in reading.notes)


def test_the_end_of_a_long_file_has_its_say(workspace):
    sound, corners = ({"bbox": bbox, "segmentation": OUTLINE} for bbox in ([8, 4, 32, 20], [8, 4, 40, 24]))
    with pytest.raises(DataError, match="bbox_order"):
        read_entries(workspace, [sound] * 20_000 + [corners] * 20_000)


def test_cvats_masks_are_crowds_until_the_option_says_otherwise(workspace):
    entries = [{"bbox": [8, 4, 32, 20], "iscrowd": 1, "attributes": {"occluded": False}}]
    reading = read_entries(workspace, entries)
    assert reading.objects["a"][0].crowd
    assert any("--set sources.options.crowd=false" in note for note in reading.notes)
    assert not read_entries(workspace, entries, crowd=False).objects["a"][0].crowd
