import gzip
import math
import os

import pytest
from hypothesis import given, strategies as st

from boxwright import storage
from boxwright.pipelines.convert import steps
from boxwright.records.containers.files import list_files, record_files
from boxwright.schemas.errors import ConfigError, DataError, StorageError
from boxwright.schemas.protos import example_pb2
from tests.foreign import framed, invoke, numbered, read_files

EVERY_KIND = {
    "bytes": ("bytes", [b"\xff\0", b"", "猫\n".encode()]),
    "float": ("float", [math.nan, -math.inf, -0.0, 0.10000000149011612]),
    "int64": ("int64", [-(2**63), 2**63 - 1]),
    "no floats": ("float", []),
    "untyped": (None, []),
}
SEQUENCE = example_pb2.Example(
    feature_lists={"feature_list": [{"key": "frames", "value": {"feature": [{"int64_list": {"value": [1]}}]}}]}
).SerializeToString()


def tasks_for(source, target, shards):
    files = record_files(list_files(storage.absolute(source)), pytest.fail)
    return list(steps.plan([steps.scan(file, target) for file in enumerate(files)][::-1], target, shards))


def without_beam(source, folder, target, shards=None):
    for task in tasks_for(source, target, shards):
        steps.write(task, target, storage.absolute(folder))
    return folder


def plain(workspace, *files):
    for number, text in enumerate(files):
        workspace.write(f"in/{number}.jsonl", text)
    return read_files(without_beam(workspace.root / "in", workspace.out, "ofrecord", 1))[0]


@given(files=st.lists(st.tuples(st.integers(0, 9), st.booleans()), min_size=1, max_size=4), shards=st.integers(1, 12))
def test_shards_are_even_and_in_order(tmp_path_factory, files, shards):
    folder, total = tmp_path_factory.mktemp("even"), 0
    for position, (count, compressed) in enumerate([*files, (1, False)]):
        data = framed("tfrecord", numbered(range(total, total + count)))
        storage.write(f"{folder}/in/{position}", gzip.compress(data) if compressed else data, durable=False)
        total += count
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(steps, "_BYTES_BETWEEN_CHECKPOINTS", 70)
        parts = read_files(without_beam(folder / "in", folder / "out", "ofrecord", shards))
    assert [record for part in parts for record in part] == numbered(range(total))
    assert len(os.listdir(folder / "out")) == len(parts) == min(shards, total)
    assert max(map(len, parts)) - min(map(len, parts)) <= 1


def test_a_plain_file_is_shared_out_and_a_compressed_one_is_read_once(workspace):
    data = framed("tfrecord", [bytes(1 << 20)] * 4)
    tasks = tasks_for(workspace.write("plain", data), "tfrecord", 4)
    assert [task.ranges[0].checkpoint for task in tasks] == [(n, n * ((1 << 20) + 16)) for n in range(4)]
    (task,) = tasks_for(workspace.write("packed", gzip.compress(data)), "tfrecord", 4)
    assert len(task.shards) == 4


@pytest.mark.parametrize(
    ("route", "features"),
    [
        (["tfrecord", "ofrecord", "jsonl", "tfrecord"], EVERY_KIND),
        (["tfrecord", "jsonl", "ofrecord", "tfrecord"], EVERY_KIND),
        (["ofrecord", "jsonl", "ofrecord"], EVERY_KIND | {"d": ("double", [0.1, 1e300]), "i": ("int32", [-5])}),
    ],
)
def test_a_round_trip_gives_the_same_bytes(workspace, route, features):
    original = framed(route[0], [features])
    place = workspace.write("start", original)
    for step, target in enumerate(route[1:]):
        place = without_beam(place, workspace.root / str(step), target)
    assert [file.read_bytes() for file in place.iterdir()] == [original]


@pytest.mark.parametrize(
    ("container", "payloads"), [("tfrecord", [SEQUENCE, b"\xffany bytes"]), ("jsonl", [b'{"a": {"b": 1}}'])]
)
def test_repartitioning_copies_what_no_other_format_holds(workspace, container, payloads):
    folder = without_beam(workspace.write("in", framed(container, payloads)), workspace.out, container, 2)
    assert [file.read_bytes() for file in sorted(folder.iterdir())] == [framed(container, [one]) for one in payloads]


def test_plain_json_is_typed_over_all_files(workspace):
    first = '\ufeff{"x": 1, "n": [2, true], "s": null, "e": []}\r\n\n'
    assert plain(workspace, first, '{"x": [0.25, Infinity], "s": "é"}') == [
        {"x": ("float", [1.0]), "n": ("int64", [2, 1]), "s": ("bytes", []), "e": ("int64", [])},
        {"x": ("float", [0.25, math.inf]), "s": ("bytes", ["é".encode()])},
    ]


@pytest.mark.parametrize(
    "value",
    [
        '{"b": 1}',
        "[[1, 2]]",
        "[1, null]",
        '[1, "a"]',
        "9223372036854775808",
        "1e39",
        "[0.5, 16777217]",
        '"\\ud800"',
        '{"int32_list": [2147483648]}',
        '{"int64_list": [0.5]}',
        '{"float_list": ["one"]}',
        '{"bytes_list": [{"base64": "?"}]}',
        '{"untyped_list": [1]}',
    ],
)
def test_json_that_does_not_fit_names_its_feature(workspace, value):
    with pytest.raises(DataError, match=r"record 2 of .*0\.jsonl, at offset 9: feature 'odd'"):
        plain(workspace, f'{{"a": 1}}\n{{"odd": {value}}}\n')


def test_a_key_that_is_text_in_one_file_and_a_number_in_another(workspace):
    with pytest.raises(DataError, match=r"1\.jsonl.* 'a' holds both"):
        plain(workspace, '{"a": 1}', '{"a": "b"}')


@pytest.mark.parametrize("line", ['{"a": ', "[1]", '{"a": 1e999}', "[" * 100_000])
def test_a_broken_line_is_named(workspace, line):
    with pytest.raises(DataError, match=r"0\.jsonl is damaged at offset 9: .*record 2"):
        plain(workspace, '{"a": 1}\n' + line)


@pytest.mark.parametrize(
    ("source", "record", "target", "reason"),
    [
        ("ofrecord", {"lat": ("double", [0.5, 0.1])}, "tfrecord", "'lat' holds the double 0.1"),
        ("ofrecord", {"lat": ("double", [1e300])}, "tfrecord", "'lat' holds the double 1e"),
        ("tfrecord", SEQUENCE, "jsonl", "'frames' is a SequenceExample"),
        ("tfrecord", b"\xff", "ofrecord", "not a tf.Example"),
        ("tfrecord", {}, "ofrecord", "no features"),
    ],
)
def test_what_the_target_cannot_hold_is_refused(workspace, source, record, target, reason):
    path = workspace.write("in", framed(source, [*numbered([1, 2]), record]))
    with pytest.raises(DataError, match=f"record 3 of .*{reason}"):
        without_beam(path, workspace.out, target, 3)


def test_a_record_that_cannot_be_converted_leaves_nothing(workspace):
    path = workspace.write("in", framed("tfrecord", [*numbered([1, 2]), {}]))
    with pytest.raises(DataError, match=r"record 3 of .*no features"):
        invoke("convert", path, workspace.out, "--to", "ofrecord", "--shards", 3)
    assert not workspace.out.exists()


def test_the_summary_tells_what_changed(workspace):
    path = workspace.write("in", framed("ofrecord", [{"d": ("double", [0.5]), "i": ("int32", [-5])}]))
    said = invoke("convert", path, workspace.out, "--to", "tfrecord", "--shards", 2).output
    assert os.listdir(workspace.out) == ["part-00000-of-00001.tfrecord"]
    assert read_files(workspace.out) == [[{"d": ("float", [0.5]), "i": ("int64", [-5])}]]
    assert all(words in said for words in ("'d' is now float", "'i' is now int64", "fewer files than the 2"))


def test_on_any_storage_and_never_over_other_files(any_folder):
    storage.write(f"{any_folder}/in/a.tfrecord", framed("tfrecord", numbered([0, 1, 2])))
    storage.write(f"{any_folder}/in/b.tfrecord", gzip.compress(framed("tfrecord", numbered([3]))))
    invoke("convert", f"{any_folder}/in/*.tfrecord", f"{any_folder}/out", "--to", "ofrecord")
    for destination in ("out", "out/part-0"):
        with pytest.raises(ConfigError, match="does not overwrite"):
            invoke("convert", f"{any_folder}/in", f"{any_folder}/{destination}", "--to", "jsonl")
    assert sorted(storage.name(entry.path) for entry in storage.walk(f"{any_folder}/out")) == ["part-0", "part-1"]
    assert read_files(f"{any_folder}/out") == [numbered([0, 1]), numbered([2, 3])]


def test_damage_ends_the_command_with_status_1(workspace):
    workspace.write("cut.tfrecord", framed("tfrecord", numbered([1, 2]))[:-1])
    said = workspace.run("convert", "cut.tfrecord", "out", "--to", "jsonl", status=1).stderr
    assert "cut.tfrecord is damaged at offset 30" in said
    assert not workspace.out.exists()


def test_a_failure_while_publishing_takes_back_every_shard(workspace, monkeypatch):
    def duplicate(source, target, real=storage.duplicate):
        if target.endswith("part-1"):
            raise StorageError("The disk is full.")
        real(source, target)

    monkeypatch.setattr(storage, "duplicate", duplicate)
    path = workspace.write("in", framed("tfrecord", numbered([1, 2, 3])))
    with pytest.raises(StorageError, match="full"):
        invoke("convert", path, workspace.out, "--to", "ofrecord", "--shards", 3)
    assert not workspace.out.exists()


def test_what_a_killed_run_left_is_cleared(workspace):
    workspace.write("out/.converting/0123456789abcdef/part-7", "half")
    invoke("convert", workspace.write("in", '{"a": 1}'), workspace.out, "--to", "ofrecord")
    assert os.listdir(workspace.out) == ["part-0"]


def test_other_peoples_files_in_the_staging_folder_stay(workspace):
    mine = workspace.write("out/.converting/notes/a.txt", "mine")
    invoke("convert", workspace.write("in", '{"a": 1}'), workspace.out, "--to", "ofrecord", "--set", "runner.workers=1")
    assert mine.read_text() == "mine"


def test_a_source_that_changes_is_noticed(workspace):
    path = workspace.write("in", framed("tfrecord", numbered([1, 2])))
    (task,) = tasks_for(path, "jsonl", 1)
    path.write_bytes(framed("tfrecord", numbered([1])))
    with pytest.raises(StorageError, match="changed"):
        steps.write(task, "jsonl", storage.absolute(workspace.out))


@pytest.mark.parametrize(
    ("arguments", "error", "words"),
    [
        (["absent", "out"], ConfigError, "nothing at"),
        (["mixed", "out"], ConfigError, "one format"),
        (["mixed/a", "mixed/b", "out"], ConfigError, "in quotes"),
        (["mixed/a", "out", "--split", "val"], ConfigError, "manifest"),
        (["empty", "out"], DataError, "no records"),
    ],
)
def test_wrong_calls(workspace, monkeypatch, arguments, error, words):
    monkeypatch.chdir(workspace.root)
    workspace.write("mixed/a", framed("tfrecord", numbered([1])))
    workspace.write("mixed/b", framed("jsonl", numbered([1])))
    workspace.write("empty/part-0", "")
    with pytest.raises(error, match=words):
        invoke("convert", *arguments, "--to", "jsonl")
