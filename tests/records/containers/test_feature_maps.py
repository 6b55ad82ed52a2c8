import gzip
import io
import json
import math
import struct
import zlib

import pytest
from hypothesis import given, strategies as st

from boxwright import storage
from boxwright.records.containers.compression import compressing
from boxwright.records.containers.feature import RecordError
from boxwright.records.containers.files import RecordFile, list_files, record_files
from boxwright.records.containers.framing import OFRECORD, TFRECORD
from boxwright.records.containers.json_lines import decode_line, encode_line
from boxwright.records.containers.messages import (
    decode_example,
    decode_sequence_example,
    encode_example,
    encode_ofrecord,
)
from boxwright.schemas.errors import DataError
from boxwright.schemas.protos import example_pb2, ofrecord_pb2
from tests.foreign import DECODERS, ENCODERS, framed, numbered, read_files

VALUES = {
    "bytes": st.binary(max_size=20) | st.text(max_size=9).map(str.encode) | st.just(b"x" * 5000),
    "float": st.floats(width=32),
    "int64": st.integers(-(2**63), 2**63 - 1) | st.integers(0, 300),
    "double": st.floats(),
    "int32": st.integers(-(2**31), 2**31 - 1),
}
KINDS_IN = {"tfrecord": ("bytes", "float", "int64"), "ofrecord": tuple(VALUES), "jsonl": tuple(VALUES)}


def feature_maps(kinds):
    typed = [st.tuples(st.just(kind), st.lists(VALUES[kind], max_size=3)) for kind in kinds]
    return st.dictionaries(st.text(max_size=5), st.one_of(*typed, st.just((None, []))), max_size=5)


def identified(path):
    left_out = []
    return list(record_files(list_files(storage.absolute(path)), left_out.append)), left_out


def test_a_tfrecord_frame_from_pieces():
    file = io.BytesIO()
    assert TFRECORD.write(file, [b"a", b"", b"bc"]) == 19
    assert file.getvalue().hex() == "0300000000000000b099490e6162636e57f121"
    assert TFRECORD.unframe(file.getvalue(), "f", 0) == b"abc"


@pytest.mark.parametrize(
    ("feature", "wire"),
    [
        (("bytes", [b"a", b""]), "0a05 0a0161 0a00"),
        (("float", [1.0]), "1206 0a04 0000803f"),
        (("double", [1.0]), "1a0a 0a08 000000000000f03f"),
        (("int32", [1, 200]), "2205 0a03 01c801"),
        (("int64", [-1]), "2a0c 0a0a ffffffffffffffffff01"),
        (("int64", []), "2a00"),
        ((None, []), ""),
    ],
)
def test_ofrecord_wire_bytes(feature, wire):
    value = bytes.fromhex(wire)
    entry = b"\x0a\x01k\x12" + bytes([len(value)]) + value
    assert b"".join(encode_ofrecord({"k": feature})) == bytes([0x0A, len(entry)]) + entry


@pytest.mark.parametrize("container", ["tfrecord", "ofrecord"])
@given(data=st.data())
def test_we_write_the_bytes_that_the_protobuf_library_writes(container, data):
    # The library omits an empty key, which reads back the same.
    features = data.draw(feature_maps(KINDS_IN[container]).filter(lambda features: "" not in features))
    entries = [
        {"key": key, "value": {f"{kind}_list": {"value": values}} if kind else {}}
        for key, (kind, values) in features.items()
    ]
    if container == "tfrecord":
        theirs = example_pb2.Example(features={"feature": entries})
    else:
        theirs = ofrecord_pb2.OFRecord(feature=entries)
    assert b"".join(ENCODERS[container](features)) == theirs.SerializeToString()


def test_an_image_is_not_copied():
    image = bytes(150_000)
    assert any(piece is image for piece in encode_example({"n": ("int64", [1]), "image": ("bytes", [image])}))


@pytest.mark.parametrize("container", ENCODERS)
@given(data=st.data())
def test_any_features_come_back(container, data):
    features = data.draw(feature_maps(KINDS_IN[container]))
    assert repr(DECODERS[container](b"".join(ENCODERS[container](features)))) == repr(features)


def test_tensorflow_reads_ours_and_we_read_its(tmp_path):
    import tensorflow as tf

    features = {"b": ("bytes", [b"\xff" * 5000]), "f": ("float", [0.5, math.inf]), "i": ("int64", [-1, 300])}
    features |= {"empty": ("float", []), "untyped": (None, [])}
    theirs = tf.train.Example()
    for key, (kind, values) in features.items():
        theirs.features.feature[key].CopyFrom(tf.train.Feature(**{f"{kind}_list": {"value": values}} if kind else {}))
    for compression, option in {"none": "", "gzip": "GZIP", "zlib": "ZLIB"}.items():
        path = str(tmp_path / compression)
        with open(path, "wb") as file, compressing(file, compression) as stream:
            TFRECORD.write(stream, encode_example(features))
        assert [tf.train.Example.FromString(raw.numpy()) for raw in tf.data.TFRecordDataset(path, option)] == [theirs]
        with tf.io.TFRecordWriter(path, option) as writer:
            writer.write(theirs.SerializeToString())
        assert read_files(path) == [[features]]


def test_a_sequence_example_from_tensorflow():
    import tensorflow as tf

    theirs = tf.train.SequenceExample()
    theirs.context.feature["id"].int64_list.value.append(5)
    theirs.feature_lists.feature_list["frames"].feature.add().float_list.value.append(0.5)
    assert decode_example(theirs.SerializeToString()) == {"id": ("int64", [5])}
    context, lists = decode_sequence_example(theirs.SerializeToString())
    assert context == {"id": ("int64", [5])}
    assert lists == {"frames": [("float", [0.5])]}


def test_unknown_fields_are_refused_only_when_asked():
    payload = b"".join(encode_example({"n": ("int64", [1])})) + b"\x18\x01"
    assert decode_example(payload) == {"n": ("int64", [1])}
    with pytest.raises(RecordError, match="no part of"):
        decode_example(payload, exact=True)


def test_our_json_is_strict_json_on_one_line():
    negative_nan = struct.unpack(">d", bytes.fromhex("fff8000000000000"))[0]
    features = {
        "f": ("float", [0.5, -math.inf, math.nan, negative_nan]),
        "b": ("bytes", ["猫\u2028".encode(), b"\xff"]),
    }
    (line,) = encode_line(features)
    assert len(line.decode().splitlines()) == 1
    assert json.loads(line) == {
        "f": {"float_list": [0.5, "-Infinity", "NaN", "NaN:fff8000000000000"]},
        "b": {"bytes_list": ["猫\u2028", {"base64": "/w=="}]},
    }
    assert encode_example(decode_line(line, {})) == encode_example(features)


@pytest.mark.parametrize("container", ENCODERS)
@pytest.mark.parametrize(
    ("compression", "compress"), [("none", bytes), ("gzip", gzip.compress), ("zlib", zlib.compress)]
)
def test_the_bytes_tell_the_format(workspace, container, compression, compress):
    data = compress(framed(container, numbered([1]))) + compress(framed(container, numbered([2])))
    path = workspace.write("misleading.jsonl.gz", data)
    assert identified(path) == ([RecordFile(storage.absolute(path), container, compression)], [])
    assert read_files(path) == [numbered([1, 2])]


@pytest.mark.parametrize("size", [0x8B1F, 0x9C78, 0x227B])
@pytest.mark.parametrize("container", ["tfrecord", "ofrecord"])
def test_a_length_that_looks_like_gzip_zlib_or_json(workspace, container, size):
    path = workspace.write("data", framed(container, [b"\n" * size]))
    assert identified(path)[0] == [RecordFile(storage.absolute(path), container, "none")]


def test_a_folder_as_spark_leaves_it(workspace):
    for name in ("part-10.json", "part-2.json", "_temporary/0/part-3.json", "meta.json"):
        workspace.write(name, '{"a": 1}\n')
    for name, content in {"_SUCCESS": "", ".part-2.json.crc": "crc", "part-1.json": "", "a.idx": "0 1"}.items():
        workspace.write(name, content)
    workspace.write("LICENSE", "Free.")
    files, left_out = identified(workspace.root)
    assert [storage.name(file.path) for file in files] == ["part-2.json", "part-10.json"]
    assert [storage.name(path) for path in left_out] == ["meta.json", "LICENSE"]


def test_a_shard_with_a_broken_start_is_not_left_out(workspace):
    workspace.write("part-0", framed("ofrecord", numbered([1])))
    workspace.write("part-1", bytes(40))
    with pytest.raises(DataError, match="part-1 is damaged at offset 0"):
        identified(workspace.root)


@pytest.mark.parametrize(("framing", "container", "frame"), [(TFRECORD, "tfrecord", 30), (OFRECORD, "ofrecord", 20)])
def test_every_cut_is_found_at_its_record(framing, container, frame):
    data = framed(container, numbered([1, 2]))
    for size in range(frame + 1, 2 * frame):
        with pytest.raises(DataError, match=f"f is damaged at offset {frame}:"):
            list(framing.stream(io.BytesIO(data[:size]), "f"))


def test_every_changed_byte_of_a_tfrecord_is_found():
    data = framed("tfrecord", numbered([1, 2]))
    for at in range(len(data)):
        with pytest.raises(DataError, match=f"offset {at // 30 * 30}:"):
            list(TFRECORD.stream(io.BytesIO(data[:at] + bytes([data[at] ^ 1]) + data[at + 1 :]), "f"))


@pytest.mark.parametrize("length", [0, 2**40, 2**64 - 1])
def test_an_impossible_ofrecord_length(length):
    with pytest.raises(DataError, match="offset 0"):
        list(OFRECORD.stream(io.BytesIO(struct.pack("<Q", length) + b"abc"), "f"))


@pytest.mark.parametrize("compress", [gzip.compress, zlib.compress])
def test_a_compressed_stream_without_its_end(workspace, compress):
    with pytest.raises(DataError, match=r"offset 60: .* cut short"):
        read_files(workspace.write("data", compress(framed("tfrecord", numbered([1, 2])))[:-2]))
