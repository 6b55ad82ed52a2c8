import errno
import io
import json
import math
import os
import shutil
import subprocess
import sys
from contextlib import redirect_stdout

import pytest
from PIL import Image

from boxwright import storage
from boxwright.builder.cli.show import show
from boxwright.schemas.errors import ConfigError, DataError
from boxwright.schemas.protos import example_pb2
from tests.foreign import framed, invoke, numbered
from tests.workspace import CAT, DOG, VOC, Workspace, encoded

GRAY = (128, 128, 128)
IMAGE = encoded(Image.new("RGB", (200, 100), GRAY), "PNG")
DETECTION = {
    "image/encoded": ("bytes", [IMAGE]),
    "image/filename": ("bytes", [b"a.png"]),
    "image/width": ("int64", [200]),
    "image/height": ("int64", [100]),
    "image/object/bbox/xmin": ("float", [0.1]),
    "image/object/bbox/ymin": ("float", [0.4]),
    "image/object/bbox/xmax": ("float", [0.6]),
    "image/object/bbox/ymax": ("float", [0.9]),
    "image/object/class/text": ("bytes", [b"cat"]),
    "image/object/class/label": ("int64", [7]),
}
BOX = [20, 40, 120, 90]
FORMATS = ["hdf5", "tfrecord", "ofrecord", "lance", "index", "parquet", "webdataset", "coco", "yolo"]
SPLITS = {"a": "train", "b": "val"}
BUILT = [("a.jpg", ["cat", "dog"], [[8, 4, 40, 24], [32, 16, 72, 36]]), ("b.jpg", [], [])]


def without(*parts):
    return {key: feature for key, feature in DETECTION.items() if not any(part in key for part in parts)}


def named(filename):
    return DETECTION | {"image/filename": ("bytes", [filename])}


def as_json(*arguments):
    return [json.loads(line) for line in invoke("show", *arguments, "--json").stdout.splitlines()]


@pytest.fixture
def file_of(workspace):
    return lambda *records, container="tfrecord": workspace.write("data", framed(container, records))


@pytest.mark.parametrize("container", ["tfrecord", "ofrecord", "jsonl"])
def test_a_detection_record(file_of, container):
    path = file_of(DETECTION, container=container)
    assert as_json(path) == [
        {"filename": "a.png", "width": 200, "height": 100, "classes": ["cat"], "boxes": [BOX]}
        | {"features": {"image/object/class/label": [7]}}
    ]
    assert invoke("show", path).stdout == "#  filename  size     boxes  classes\n1  a.png     200x100  1      cat\n"


@pytest.mark.parametrize(
    ("features", "expected"),
    [
        (without("width", "height"), {"boxes": [BOX]}),
        (DETECTION | {"image/width": ("int64", [0])}, {"boxes": [BOX]}),
        (without("encoded"), {"boxes": [BOX]}),
        (without("encoded", "width"), {"boxes": None, "classes": ["cat"]}),
        (without("text"), {"classes": ["7"]}),
        (without("class"), {"classes": [""]}),
        (without("filename"), {"filename": None}),
        (without("object"), {"classes": [], "boxes": []}),
        (without("ymax"), {"image/object/bbox/xmin": [0.1], "image/encoded": [{"bytes": len(IMAGE)}]}),
        (DETECTION | {"image/object/bbox/xmin": ("float", [math.nan])}, {"boxes": [["NaN", 40, 120, 90]]}),
        ({"image": ("bytes", [IMAGE]), "objects/bbox": ("float", [0.4, 0.1, 0.9, 0.6])}, {"boxes": [BOX]}),
    ],
)
def test_records_that_lack_some_keys(file_of, features, expected):
    path = file_of(features)
    (row,) = as_json(path)
    assert {key: row[key] for key in expected} == expected
    assert invoke("show", path).stdout.splitlines()[1].startswith("1 ")


def test_a_label_map_beside_the_file_names_the_ids(workspace, file_of):
    workspace.write("label_map.pbtxt", 'item { id: 7 name: "lynx" }')
    assert as_json(file_of(without("text")))[0]["classes"] == ["lynx"]


def test_any_features_side_by_side_or_a_line_each(file_of, monkeypatch):
    path = file_of({"raw": ("bytes", [b"\1" * 784]), "名": ("float", [0.1] * 9), "none": (None, [])})
    assert as_json(path) == [{"raw": [{"bytes": 784}], "名": [0.1] * 9, "none": []}]
    monkeypatch.setenv("COLUMNS", "200")
    assert invoke("show", path).stdout.splitlines() == [
        "#  raw          名                                            none",
        "1  <784 bytes>  0.1, 0.1, 0.1, 0.1, 0.1, 0.1, ... (9 values)  []",
    ]
    monkeypatch.setenv("COLUMNS", "40")
    assert invoke("show", path).stdout.splitlines()[:2] == [
        "#  feature  type     values",
        "1  raw      bytes    <784 bytes>",
    ]


def test_what_cannot_be_converted_can_be_shown(file_of):
    steps = {"feature": [{"int64_list": {"value": [1, 2]}}, {"int64_list": {"value": [3]}}]}
    sequence = example_pb2.Example(feature_lists={"feature_list": [{"key": "frames", "value": steps}]})
    path = file_of(sequence.SerializeToString(), b"plain text")
    assert as_json(path) == [{"frames": [[1, 2], [3]]}, {"(not a tf.Example)": ["plain text"]}]
    assert "[1, 2], [3]" in invoke("show", path).stdout
    assert as_json(file_of(b'{"a": {"b": NaN}}', container="jsonl")) == [{"a": [{"b": "NaN"}]}]


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_control_codes_never_reach_the_terminal(file_of, flags):
    nasty = "\x1b[2J\x9b\u202e\n"
    for record in (named(nasty.encode()), {nasty: ("bytes", [nasty.encode()])}):
        shown = invoke("show", file_of(record), *flags).stdout
        assert "[2J" in shown
        assert all(line.isprintable() for line in shown.split("\n"))


def test_the_first_twenty_across_files_on_any_storage(any_folder):
    storage.write(f"{any_folder}/part-10", framed("ofrecord", numbered(range(15, 30))))
    storage.write(f"{any_folder}/part-9", framed("ofrecord", numbered(range(15))))
    assert as_json(any_folder) == [{"n": [number]} for number in range(20)]
    assert as_json(f"{any_folder}/part-1*", "--limit", 1) == [{"n": [15]}]


def test_records_before_the_damage_are_shown(workspace):
    workspace.write("cut", framed("tfrecord", numbered([41, 42]))[:-1])
    done = workspace.run("show", "cut", status=1)
    assert done.stdout == "#  n\n1  41\n"
    assert "cut is damaged at offset 30" in done.stderr


def test_other_files_are_mentioned_but_do_not_flood(workspace, file_of):
    for number in range(9):
        workspace.write(f"{number}.bin", "other")
    file_of(DETECTION)
    said = invoke("show", workspace.root).stderr.splitlines()
    assert len(said) == 6
    assert "0.bin" in said[0]


def test_nothing_to_show(workspace):
    with pytest.raises(ConfigError, match="nothing at"):
        invoke("show", workspace.root / "*.tfrecord")
    with pytest.raises(DataError, match="no records"):
        invoke("show", workspace.image("a.jpg"))


@pytest.mark.parametrize("flags", [[], ["--json"]])
def test_a_closed_pipe_is_no_error(file_of, flags):
    reading, writing = os.pipe()
    os.close(reading)
    command = [sys.executable, "-m", "boxwright", "show", file_of(DETECTION), *flags]
    done = subprocess.run(command, stdout=writing, stderr=subprocess.PIPE)
    os.close(writing)
    assert done.stderr == b""
    assert done.returncode == 0


@pytest.mark.parametrize(("code", "ending"), [(errno.EINVAL, SystemExit), (errno.ENOSPC, OSError)])
def test_a_closed_pipe_on_windows_is_no_error_but_a_full_disk_is(file_of, tmp_path, code, ending):
    class Failing(io.FileIO):
        def write(self, data):
            raise OSError(code, os.strerror(code))

    with io.TextIOWrapper(Failing(tmp_path / "stdout", "w")) as stdout, redirect_stdout(stdout), pytest.raises(ending):
        show(storage.absolute(file_of(DETECTION)), None, 1, None, as_json=True)


def test_nothing_slow_is_imported(workspace, file_of):
    imports = workspace.run("show", file_of(DETECTION), env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    modules = {line.rpartition("|")[2].strip() for line in imports.splitlines()}
    assert "click" in modules
    assert not modules & {"apache_beam", "numpy", "PIL", "pandas", "pyarrow", "rich"}


def test_the_box_is_drawn_where_it_lies(workspace, file_of):
    invoke("show", file_of(DETECTION), "--draw", workspace.out)
    with Image.open(workspace.out / "0001-a.png") as picture:
        assert picture.size == (200, 100)
        assert [x for x in range(200) if picture.getpixel((x, 70)) != GRAY] == [20, 21, 118, 119]
        assert [y for y in range(100) if picture.getpixel((100, y)) != GRAY] == [40, 41, 88, 89]
        assert picture.getpixel((21, 35)) != GRAY  # The name's tag.


def test_filenames_cannot_steer_or_collide(workspace, file_of):
    names = [b"../../up.png", b"/etc/up.png", b"..\\up.png", b"..", b"\xff\0" + "猫".encode() * 300]
    invoke("show", file_of(*map(named, names)), "--draw", workspace.out)
    expected = ["0001-up.png", "0002-up.png", "0003-up.png", "0004-_.png", f"0005-xff_{'猫' * 46}.png"]
    assert sorted(os.listdir(workspace.out)) == expected
    assert sorted(os.listdir(workspace.root)) == ["data", "out"]


def test_drawing_overwrites_nothing_and_repeats_nothing(any_folder, file_of):
    storage.write(f"{any_folder}/out/0001-a.png", b"mine")
    for _ in range(2):
        invoke("show", file_of(DETECTION), "--draw", f"{any_folder}/out")
    assert storage.children(f"{any_folder}/out").files == ["0001-a.png", "0001-a~2.png"]
    assert storage.read(f"{any_folder}/out/0001-a.png") == b"mine"


def test_a_record_that_cannot_be_drawn_does_not_stop_the_others(workspace, file_of):
    path = file_of(DETECTION | {"image/encoded": ("bytes", [IMAGE[:60]])}, without("encoded"), DETECTION)
    with pytest.raises(DataError, match="2 records, such as record 1: its image cannot be decoded"):
        invoke("show", path, "--draw", workspace.out)
    assert os.listdir(workspace.out) == ["0003-a.png"]


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("dataset"))
    workspace.labelled("a", [CAT, DOG])
    workspace.labelled("b", [])
    sources = [VOC | {"annotations": f"annotations/{stem}.xml", "split": split} for stem, split in SPLITS.items()]
    workspace.build(*sources, output={"formats": FORMATS})
    return workspace.out


def summaries(*arguments):
    return sorted((row["filename"], row["classes"], row["boxes"]) for row in as_json(*arguments))


@pytest.mark.parametrize("name", FORMATS)
def test_every_format_shows_alike_even_without_its_manifest(dataset, tmp_path, name):
    assert summaries(dataset / name) == BUILT
    assert summaries(shutil.copytree(dataset / name, tmp_path / "copy")) == BUILT


def test_parts_of_a_dataset(dataset):
    assert summaries(dataset) == BUILT
    for arguments in (
        [dataset, "--split", "val"],
        [dataset / "ofrecord/val"],
        [dataset / "hdf5/val-*"],
        [dataset / "tfrecord/val-00000-of-00001.tfrecord"],
    ):
        assert summaries(*arguments) == BUILT[1:]
    with pytest.raises(ConfigError, match="Did you mean 'val'"):
        invoke("show", dataset, "--split", "vall")
    with pytest.raises(ConfigError, match="no shard at"):
        invoke("show", dataset / "coco/annotations/instances_val.json")


def test_converting_a_dataset(dataset, tmp_path):
    assert "join the splits" in invoke("convert", dataset, tmp_path / "all", "--to", "jsonl").output
    assert summaries(tmp_path / "all") == BUILT
    with pytest.raises(ConfigError, match="is hdf5"):
        invoke("convert", dataset / "hdf5", tmp_path / "none", "--to", "jsonl")
    (shutil.copytree(dataset, tmp_path / "cut") / "ofrecord/val/part-0").write_bytes(b"")
    with pytest.raises(DataError, match="val/part-0 is damaged at offset 0"):
        invoke("convert", tmp_path / "cut/ofrecord", tmp_path / "none", "--to", "jsonl")


def test_a_format_is_found_below_its_build_on_an_object_store(workspace, bucket):
    workspace.labelled("a", [CAT, DOG])
    workspace.build(output={"path": f"{bucket}/out", "formats": ["tfrecord", "parquet"]})
    for place in ("out", "out/parquet", "out/tfrecord/train-*", "out/builds/*/tfrecord/*"):
        assert summaries(f"{bucket}/{place}") == BUILT[:1]
