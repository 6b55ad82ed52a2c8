import pytest
from hypothesis import given, strategies as st
from PIL import Image, ImageOps

from boxwright.imaging.render import transformed
from boxwright.pipelines.checks.boxes import BoxChecker, Frame
from boxwright.schemas import geometry
from boxwright.schemas.config import Labels
from boxwright.schemas.findings import RULES, Action
from boxwright.schemas.geometry import Transform
from boxwright.schemas.objects import Box


@pytest.mark.parametrize(
    ("orientation", "expected"),
    [
        (1, (0.1, 0.2, 0.3, 0.6)),
        (2, (0.7, 0.2, 0.9, 0.6)),
        (3, (0.7, 0.4, 0.9, 0.8)),
        (4, (0.1, 0.4, 0.3, 0.8)),
        (5, (0.2, 0.1, 0.6, 0.3)),
        (6, (0.4, 0.1, 0.8, 0.3)),
        (7, (0.4, 0.7, 0.8, 0.9)),
        (8, (0.2, 0.7, 0.6, 0.9)),
    ],
)
def test_turning_a_box(orientation, expected):
    assert Transform(100, 50, orientation).fractions((10, 10, 30, 30)) == pytest.approx(expected)


def test_turning_cropping_and_scaling_a_box():
    """Upright, the picture is 50 x 100 and the box (20, 10, 40, 30). The crop is 40 x 80."""
    transform = Transform(100, 50, orientation=6, crop=(10, 0, 50, 80), scaled=(20, 40))
    assert transform.fractions((10, 10, 30, 30)) == (0.25, 0.125, 0.75, 0.375)
    assert transform.area_scale == 0.25


@given(st.integers(1, 8), st.lists(st.integers(0, 12), min_size=2, max_size=2, unique=True), st.integers(0, 6))
def test_a_box_turns_as_pillow_turns_its_pixels(orientation, columns, top):
    corners = (min(columns), top, max(columns), 7)
    stored = Image.new("L", (12, 9))
    stored.paste(255, corners)
    stored.getexif()[274] = orientation
    upright = ImageOps.exif_transpose(stored)
    fractions = Transform(12, 9, orientation).fractions(corners)
    assert [f * side for f, side in zip(fractions, upright.size * 2, strict=True)] == pytest.approx(upright.getbbox())


@given(
    st.integers(1, 8), st.none() | st.tuples(*[st.integers(0, 9)] * 2, *[st.integers(40, 50)] * 2), st.integers(30, 99)
)
def test_a_box_and_its_pixels_go_to_the_same_place(orientation, crop, side):
    corners = (21, 12, 38, 30)
    stored = Image.new("L", (60, 50))
    stored.paste(255, corners)
    transform = Transform(60, 50, orientation, crop, (side, 70))
    result = transformed(stored, transform).point(lambda gray: 255 * (gray > 127))
    assert result.size == (side, 70)
    expected = [f * length for f, length in zip(transform.fractions(corners), result.size * 2, strict=True)]
    assert result.getbbox() == pytest.approx(expected, abs=1)


@pytest.mark.parametrize(
    ("size", "side", "expected"),
    [((200, 100), 100, (100, 50)), ((30, 1000), 100, (3, 100)), ((5000, 1), 10, (10, 1)), ((80, 40), 80, (80, 40))],
)
def test_shrinking_keeps_the_shape(size, side, expected):
    assert geometry.fitted(*size, side) == expected


coordinate = st.floats(-300, 300) | st.floats() | st.floats(99.99999, 100.00001)


@given(st.lists(st.tuples(*[coordinate] * 4, st.none() | st.floats()), max_size=6), st.integers(1, 8), st.booleans())
def test_no_input_gives_an_unsound_box_or_loses_one_silently(rows, orientation, lenient):
    reported = set()

    def report(fault, box):
        reported.add(box.at)
        rule = RULES[fault.code]
        return rule.alternatives[0] if lenient and rule.alternatives else rule.default

    checker = BoxChecker(Labels())
    boxes = tuple(Box(str(at), *row[:4], at=at, area=row[4]) for at, row in enumerate(rows))
    checker.check(boxes, Frame(Transform(100, 50, orientation)), report)
    for box in checker.kept:
        corners = box.xmin, box.ymin, box.xmax, box.ymax
        assert 0 <= box.xmin < box.xmax <= 1
        assert 0 <= box.ymin < box.ymax <= 1
        assert corners == geometry.as_float32(corners)
        assert 0 <= box.area < 3.4e38
    assert {int(box.label) for box in checker.kept} | reported == set(range(len(rows)))


def test_a_sliver_that_float32_closes_is_empty():
    codes = []
    checker = BoxChecker(Labels())
    checker.check(
        (Box("a", 9, 1, 9 + 1e-9, 5),), Frame(Transform(10, 10)), lambda f, _: codes.append(f.code) or Action.DROP_BOX
    )
    assert checker.kept == []
    assert codes == ["box-empty"]
