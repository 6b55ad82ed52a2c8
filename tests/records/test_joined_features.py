"""The quick way to read our own records gives what the general one does, and gives up where the totals are wrong."""

import random

import pytest
from msgspec.structs import replace

from boxwright import Keypoints, storage
from boxwright.records.containers import messages
from boxwright.records.containers.feature import RecordError
from boxwright.records.containers.framing import TFRECORD
from boxwright.records.feature_keys import COUNT_KEY, from_features, to_features
from boxwright.records.fields import TILE_NAMES, shape_fields
from boxwright.records.formats.tfrecord import TFRecordFormat
from boxwright.records.joined_features import separate
from boxwright.schemas.objects import Record, Tile
from boxwright.schemas.shapes import SHAPE_KINDS
from tests.records.samples import CAT, CROWD, LABELS
from tests.records.shape_samples import BOXES

EXAMPLE = messages.encode_example, messages.join_example, messages.decode_example
OFRECORD = messages.encode_ofrecord, messages.join_ofrecord, messages.decode_ofrecord
RECORD = Record("farm", "a.jpg", 7, b"picture", "jpeg", "0f", 80, 40, (CAT, CROWD))
XMIN = "image/object/bbox/xmin"


def both_ways(features, container=EXAMPLE):
    encode, join, decode = container
    payload = b"".join(encode(features))
    return separate(join(payload)), decode(payload)


def test_the_values_of_each_kind_are_joined_in_order():
    features = {"a": ("float", [0.5]), "b": ("int64", [3, -1]), "c": ("bytes", [b""]), "d": ("float", [2.0])}
    for encode, join, _ in (EXAMPLE, OFRECORD):
        joined = join(b"".join(encode(features)))
        assert joined == (("a", "b", "c", "d"), {"bytes": [b""], "float": [0.5, 2.0], "int64": [3, -1]})


@pytest.mark.parametrize("seed", range(60))
def test_any_record_of_ours_is_separated_into_its_features(seed):
    draw = random.Random(seed)
    keypoints = Keypoints((0.25, 0.5, 2) * draw.randrange(5))
    boxes = tuple(replace(draw.choice(BOXES), keypoints=keypoints) for _ in range(draw.randrange(4)))
    tile = draw.choice([None, Tile(300, 0, 80, 40)])
    optional = {*shape_fields(draw.sample(SHAPE_KINDS, draw.randrange(5))), *(TILE_NAMES if tile else ())}
    features = to_features(replace(RECORD, boxes=boxes, tile=tile), LABELS, optional)
    features = dict(draw.sample([*features.items()], len(features)))
    quick, general = both_ways(features)
    assert quick == general
    quick, general = both_ways(features | {COUNT_KEY: ("int64", [len(boxes)])}, OFRECORD)
    assert quick == general


def test_a_key_that_is_not_ours_is_left_to_the_general_way(tmp_path):
    features = to_features(RECORD, LABELS) | {"image/object/weight": ("float", [1, 1])}
    assert both_ways(features)[0] is None
    (path := tmp_path / "a.tfrecord").write_bytes(b"".join(TFRECORD.frame(messages.encode_example(features))))
    assert list(TFRecordFormat(LABELS, {}).reader(storage.absolute(path)).scan()) == [RECORD]


@pytest.mark.parametrize("key", to_features(RECORD, LABELS))
def test_a_value_too_few_is_noticed_in_any_feature(key):
    features = to_features(RECORD, LABELS)
    kind, values = features[key]
    assert both_ways(features | {key: (kind, values[1:])})[0] is None


@pytest.mark.parametrize("feature", [("int64", [0, 0]), ("float", [0.5] * 3)])
def test_another_kind_or_a_value_too_many_is_noticed(feature):
    assert both_ways(to_features(RECORD, LABELS) | {XMIN: feature})[0] is None


def test_a_missing_feature_is_named():
    features = to_features(RECORD, LABELS)
    del features[XMIN]
    with pytest.raises(RecordError, match=f"has no feature '{XMIN}'"):
        from_features(both_ways(features)[0])
