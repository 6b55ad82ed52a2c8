import msgspec
from hypothesis import given, strategies as st

from boxwright.pipelines.statistics.report_data import ReportData, describe_findings, describe_images, merge_report_data
from boxwright.pipelines.statistics.sampling import (
    BOXES_PER_SAMPLE,
    EXAMPLES_PER_CODE,
    LISTED_PER_CODE,
    SAMPLES_PER_CLASS,
)
from boxwright.schemas.findings import Code
from boxwright.schemas.objects import ImageFile
from tests.reports import case, checked
from tests.workspace import CAT, DOG


def mixed_images(count):
    return [
        checked(
            f"{number}.jpg",
            [(f"class {number % modulus}", number % 40, 0, 41 + modulus, 30) for modulus in (2, 7, 23)[: number % 4]],
            split="val" if number % 5 == 0 else "train",
            size=(80 + number, 40),
        )
        for number in range(count)
    ]


IMAGES = mixed_images(200)
CASES = [case(Code.BOX_EMPTY if number % 9 else Code.IMAGE_MISSING, f"{number}.jpg") for number in range(90)]
WHOLE = merge_report_data([describe_images(IMAGES), describe_findings(CASES)])


def encoded_and_decoded(report_data):
    return msgspec.msgpack.decode(msgspec.msgpack.encode(report_data), type=ReportData)


@given(st.randoms(use_true_random=True), st.integers(1, 12))
def test_batching_and_order_change_nothing(rng, batches):
    images, cases = rng.sample(IMAGES, len(IMAGES)), rng.sample(CASES, len(CASES))
    parts = [describe_images(images[start::batches]) for start in range(batches)]
    parts += [ReportData(), *(describe_findings(cases[start::batches]) for start in range(batches))]
    while len(parts) > 1:
        rng.shuffle(parts)
        taken = rng.randint(2, 4)
        parts = [encoded_and_decoded(merge_report_data(parts[:taken])), *parts[taken:]]
    assert parts == [WHOLE]


def test_no_input_gives_empty_report_data():
    assert merge_report_data([]) == describe_images([]) == describe_findings([]) == ReportData()


def test_the_sample_is_the_same_from_any_folder():
    moved = [msgspec.structs.replace(image, file=ImageFile("s3://bucket/" + image.filename)) for image in IMAGES]
    names = [sample.image.filename for sample in describe_images(moved).samples]
    assert names == [sample.image.filename for sample in WHOLE.samples]


def test_size_does_not_grow_with_the_images():
    small, large = (len(msgspec.msgpack.encode(describe_images(mixed_images(count)))) for count in (1000, 10_000))
    assert large < small * 1.2


def test_a_rare_class_and_a_background_are_sampled():
    images = [checked(f"{number}.jpg") for number in range(2000)]
    images += [checked(f"dog{number}.jpg", [CAT, DOG]) for number in range(5)] + [checked("empty.jpg", [])]
    names = [sample.image.filename for sample in describe_images(images).samples]
    assert sum(name.startswith("dog") for name in names) == SAMPLES_PER_CLASS
    assert "empty.jpg" in names


def test_a_crowded_sample_keeps_every_class():
    report_data = describe_images([checked("crowd.jpg", [CAT] * 5000 + [DOG])])
    [sample] = report_data.samples
    assert [box.label for box in sample.image.boxes] == ["cat"] * (BOXES_PER_SAMPLE - 1) + ["dog"]
    assert sample.box_count == 5001
    assert report_data.measures.class_boxes == {"train": {"cat": 5000, "dog": 1}}


def test_examples_are_bounded_by_code_and_prefer_pictures(tmp_path):
    pictured = case(Code.BOX_EMPTY, "pictured.jpg", tmp_path / "pictured.jpg")
    kept = describe_findings([*CASES, pictured]).examples
    assert kept[0] == pictured
    assert sum(each.finding.code is Code.BOX_EMPTY for each in kept) == EXAMPLES_PER_CODE
    assert sum(each.finding.code is Code.IMAGE_MISSING for each in kept) == 10


def test_the_lists_are_bounded_by_code_and_keep_the_first_by_place():
    cases = [case(Code.IMAGE_MISSING, f"{number:04}.jpg") for number in range(LISTED_PER_CODE + 500)]
    parts = [describe_findings(part) for part in (cases[1::2], cases[::2], [case(Code.SPLIT_LEAK, "z.jpg")])]
    names = [finding.image for finding in merge_report_data(parts).listed]
    assert names == [*(f"{number:04}.jpg" for number in range(LISTED_PER_CODE)), "z.jpg"]


def test_copies_whose_labels_disagree_are_kept_as_examples():
    disputed = msgspec.structs.replace(case(Code.BOX_EMPTY, "zzz.jpg"), disputed=True)
    assert disputed in describe_findings([*CASES, disputed]).examples
