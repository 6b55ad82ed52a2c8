"""Real OneFlow and PyTorch, each in the environment that `make test-trainers` sets up for it."""

import json
import os
import subprocess

import numpy as np
import pytest

from boxwright.imaging.pictures import open_picture
from tests.records.samples import ALL_FORMATS, record, write_dataset
from tests.records.snippets import snippets
from tests.workspace import REPOSITORY

pytestmark = pytest.mark.trainers

ONEFLOW_REPORT = """
pixels = [image.tolist() for image in images.numpy()]
print(json.dumps([pixels, *(tensor.numpy().tolist() for tensor in (boxes, labels, counts))]))
"""
TORCH_EPOCH = """
import json, sys
from torch.utils.data import DataLoader, get_worker_info
import boxwright

def collate(items):
    return [[get_worker_info().id, item.source_id, item.boxes.tolist(), int(item.image.sum())] for item in items]

if __name__ == "__main__":
    context, *formats = sys.argv[1:]
    for format in formats:
        train = boxwright.open("out", "train", format)
        if (context, format) != ("fork", "lance"):
            train[0]  # The workers start from a dataset with open files.
        loader = DataLoader(train, num_workers=2, collate_fn=collate, multiprocessing_context=context)
        print(json.dumps([row for batch in loader for row in batch]))
"""


def run(environment, script, folder, *arguments):
    """The JSON lines that a script prints. OneFlow's failures are aborts, not exceptions."""
    root = REPOSITORY / ".cache" / environment
    (folder / "script.py").write_text(script)
    libraries = os.pathsep.join(map(str, root.glob("lib/*/site-packages/nvidia/*/lib")))
    done = subprocess.run(
        [root / "bin/python", "script.py", *arguments],
        cwd=folder,
        env=os.environ | {"LD_LIBRARY_PATH": libraries},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines() if line.startswith("[")]


@pytest.mark.parametrize("naming", [{}, {"part_name_prefix": "p", "part_name_suffix_length": 5}])
def test_oneflow_reads_the_parts_with_the_manifests_arguments(sample, tmp_path, naming):
    records = [*sample.train[:2], record(tmp_path, 2, "gray", mode="L"), record(tmp_path, 3, "png", kind="PNG")]
    write_dataset(tmp_path / "out", {"train": [records[:2], records[2:]]}, ["ofrecord"], options={"ofrecord": naming})
    (example,) = snippets("record-formats.md")["ofrecord"]
    ((images, boxes, labels, counts),) = run("oneflow", example + ONEFLOW_REPORT, tmp_path)
    cat, crowd, padding = [0.125, 0.125, 0.5, 0.75], [0.25, 0, 1, 1], [0, 0, 0, 0]
    assert boxes == [[cat, crowd], [padding, padding], [cat, padding], [cat, padding]]
    assert (labels, counts) == ([[4, 300], [0, 0], [4, 0], [4, 0]], [[2], [0], [1], [1]])
    for image, one in zip(images, records, strict=True):
        assert np.abs(np.array(image) - open_picture(one.image).convert("RGB")).mean() < 2


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_two_pytorch_workers_read_every_format(sample, tmp_path, context):
    (tmp_path / "out").symlink_to(sample.out)
    cat, crowd = [10, 5, 40, 30], [20, 0, 80, 40]
    rows = [[0, 11, [cat, crowd]], [1, 0, []], [0, 13, []], [1, 14, [crowd]]]
    for row, one in zip(rows, sample.train, strict=True):
        row.append(np.array(open_picture(one.image)).sum())
    assert run("torch", TORCH_EPOCH, tmp_path, context, *ALL_FORMATS) == [rows] * len(ALL_FORMATS)


def test_the_docs_example_for_pytorch(sample, tmp_path):
    (tmp_path / "out").symlink_to(sample.out)
    (example,) = snippets("reading.md")["PyTorch"]
    report = "    print([list(images[0].shape), labels.tolist()])\n"
    assert run("torch", example + report, tmp_path) == [[[3, 40, 80], [4, 300]]]
