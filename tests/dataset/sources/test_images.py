"""How the images inside records are read, wherever the files lie and whatever runs the build."""

import gzip
import io
import os
import random
import subprocess
import sys
from contextlib import suppress

import msgspec
import pytest

import boxwright
from boxwright.annotations import unpacking
from boxwright.annotations.registry import read_image
from boxwright.dataset.sources.finder import Finder
from boxwright.dataset.verify import verify
from boxwright.schemas.errors import DataError, StorageError
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.shapes import SHAPE_KINDS
from boxwright.storage.scratch import ScratchFile
from boxwright.storage.threads import map_ahead
from tests.annotations.reading import Reading
from tests.dataset.sources.writing import CAT_XYWH, example, lay_out_every_kind, lines, parquet, photo, row, tfrecord
from tests.foreign import framed
from tests.stores import copy_tree

KINDS = "plain", "gzip", "whole", "packed"


def pictures(workspace, format=None):
    return {item.filename: item.encoded for item in boxwright.open(workspace.out, format=format)}


def test_only_compressed_files_are_unpacked(workspace):
    lay_out_every_kind(workspace)
    for folder, format in zip(KINDS, ["records"] * 2 + ["huggingface"] * 2, strict=True):
        for annotation in Reading(workspace, format, folder, folder).annotations:
            file = annotation.record.image
            assert (read_image(file), file.size) == (photo(annotation.name), len(photo(annotation.name)))
            assert len(msgspec.msgpack.encode(annotation)) < 300 + len(file.path)  # No pixels cross a shuffle.
            assert bool(file.packed) == (folder in ("gzip", "packed"))


def test_from_a_store(workspace, bucket):
    boxes = lay_out_every_kind(workspace)
    copy_tree(workspace.root, bucket)
    workspace.command("build", *(f"{bucket}/{folder}" for folder in KINDS), "-o", "out")
    assert (workspace.boxes(), pictures(workspace)) == (boxes, {name: photo(name) for name in boxes})


def test_worker_processes_write_the_same(workspace):
    boxes = lay_out_every_kind(workspace)
    workspace.command("build", "plain", "-o", "built", "--set", "output.compression=gzip")
    workspace.command("build", *KINDS[1:], "built", "-o", "threads")
    workspace.run(
        "build", *KINDS[1:], "built", "-o", "out", "--set", "runner.processes=true", "--set", "runner.workers=2"
    )
    assert workspace.boxes() == boxes
    assert workspace.snapshot() == workspace.snapshot("threads")


def test_an_index_points_into_the_records(workspace):
    boxes = lay_out_every_kind(workspace)
    workspace.command("build", *KINDS, "-o", "first", "--to", "index")
    workspace.command("build", "first", "-o", "out", "--to", "index")
    assert pictures(workspace) == {name: photo(name) for name in boxes}
    assert verify(str(workspace.out)).problems == []
    workspace.write("gzip/a.tfrecord.gz", gzip.compress(tfrecord(example("c.jpg"))))
    (problem,) = verify(str(workspace.out)).problems
    assert "a.tfrecord.gz has changed" in problem


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_rebuild_sees_a_changed_file(workspace, pack):
    for order in ("ab", "ab", "ba"):
        examples = (example(f"{stem}.jpg", seed=seed) for stem, seed in zip("ab", order, strict=True))
        workspace.write("set/x.record", pack(tfrecord(*examples)))
        workspace.command("build", "set", "-o", "out", "--to", "tfrecord,index")
        expected = {"a.jpg": photo(order[0]), "b.jpg": photo(order[1])}
        assert pictures(workspace) == pictures(workspace, "index") == expected
    assert "Up to date" in workspace.command("build", "set", "-o", "out", "--to", "tfrecord,index")
    assert "Could not be read" not in (workspace.out / "report.html").read_text("utf-8")


def packed(position, stamp="1"):
    return ImageFile("/a", 1, stamp, "records", packed=(position // 10, position % 10))


def test_a_block_is_decoded_once_for_all_threads():
    decoded = []

    def unpack(path, block):
        decoded.append(block)
        return (bytes([10 * block + position]) for position in range(10))

    unpacking.forget()
    order = random.Random(0).sample(range(30), 30)
    assert list(map_ahead(lambda n: unpacking.read(packed(n), unpack)[0], order, 8)) == order
    assert sorted(decoded) == [0, 1, 2]
    unpacking.read(packed(0, stamp="2"), unpack)
    assert len(decoded) == 4


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_leaves_its_parents_images_alone():
    unpacking.forget()
    unpacking.read(packed(0), lambda path, block: [b"first"])
    wait, go = os.pipe()
    if not (child := os.fork()):
        os.read(wait, 1)
        os._exit(unpacking.read(packed(20), lambda path, block: [b"child"]) != b"child")
    unpacking.read(packed(10), lambda path, block: [b"later"])
    os.write(go, b"!")
    assert os.waitpid(child, 0)[1] == 0
    assert unpacking.read(packed(10), None) == b"later"


def test_a_full_temporary_folder_is_explained(monkeypatch):
    unpacking.forget()
    monkeypatch.setattr(ScratchFile, "add", lambda self, data: None)
    with pytest.raises(StorageError, match="TMPDIR"):
        unpacking.read(packed(0), lambda path, block: [b"a"])


def test_the_finder_crosses_its_blocks():
    image, gap = random.Random(0).randbytes(1000), (1 << 18) - 500
    data = b"xx" + bytes(gap) + image + b"-" + image
    finder = Finder(io.BytesIO(data), 2, len(data) - 2)
    assert [finder.find(image) for _ in range(3)] == [2 + gap, 1003 + gap, None]


def test_detection_imports_no_heavy_library(workspace):
    workspace.labelled("a")
    program = (
        "import sys; from boxwright.annotations import detect; detect.Discovery(sys.argv[1]);"
        "assert not {'pyarrow', 'google.protobuf', 'h5py'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program, workspace.root], check=True)


SHAPES = {"segmentation": [[[8, 4, 40, 4, 40, 24]]], "keypoints": [[20, 20, 2]], "area": [640]}
SAMPLES = {
    "a.tfrecord": ("records", tfrecord(example("a.jpg"), example("b.jpg"))),
    "a.tfrecord.gz": ("records", gzip.compress(tfrecord(example("a.jpg"), example("b.jpg")), mtime=0)),
    "part-0": ("records", framed("ofrecord", [example("a.jpg", encoded=("bytes", [b"image"]))] * 2)),
    "a.parquet": ("huggingface", parquet([row("a.jpg", **SHAPES)] * 2, row_group_size=1)),
    "metadata.jsonl": (
        "huggingface",
        lines({"file_name": "a.jpg", "objects": {"bbox": [CAT_XYWH], **SHAPES}}).encode(),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_random_damage_gives_findings_or_a_refusal(workspace, name):
    (format, sound), chance = SAMPLES[name], random.Random(name)
    for _ in range(150):
        at, length = chance.randrange(len(sound)), chance.choice((1, 1, 4, 100))
        workspace.write(f"set/{name}", sound[:at] + chance.randbytes(chance.choice((0, length))) + sound[at + length :])
        unpacking.forget()
        with suppress(DataError):
            for annotation in Reading(workspace, format, "set", "set", include=SHAPE_KINDS).annotations:
                if annotation.record and (file := annotation.record.image):
                    assert len(read_image(file)) == file.size
