"""Real OneFlow, PyTorch and Ultralytics, each in the environment that `make test-trainers` sets up for it."""

import json
import os
import subprocess

import numpy as np
import pytest
from msgspec.structs import replace

from boxwright.imaging.pictures import open_picture
from tests.records.samples import ALL_FORMATS, record, write_dataset
from tests.records.shape_samples import BOXES, NAMES, SHAPES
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
TORCHVISION_STEP = """
import json, sys, torch
from torchvision.models import detection
import boxwright

name, key = sys.argv[1:]
train = boxwright.open("out", "train")
options = {"num_keypoints": train[0].keypoints.shape[1]} if key == "keypoints" else {}
torch.manual_seed(0)
model = getattr(detection, name)(
    weights=None, weights_backbone=None, num_classes=len(train.classes) + 1, min_size=64, max_size=128,
    box_batch_size_per_image=16, **options,
)
images = [torch.tensor(item.image).permute(2, 0, 1) / 255 for item in train]
arrays = [{"boxes": item.boxes, "labels": item.class_index + 1, key: getattr(item, key)} for item in train]
losses = model(images, [{name: torch.tensor(array) for name, array in each.items()} for each in arrays])
head = next(getattr(model.roi_heads, f"{key[:-1]}_predictor").parameters())
before = head.detach().clone()
sum(losses.values()).backward()
torch.optim.SGD(model.parameters(), lr=0.01).step()
print(json.dumps([losses[f"loss_{key[:-1]}"].item(), (head - before).abs().max().item()]))
"""
ULTRALYTICS_EPOCH = """
import json, os, shutil, sys

def refuse_the_network(event, arguments):
    if event in ("socket.connect", "socket.getaddrinfo"):
        os.write(2, f"{event} {arguments}".encode())
        os._exit(1)  # Ultralytics would catch an exception.

sys.addaudithook(refuse_the_network)
os.environ.update(YOLO_OFFLINE="1", YOLO_AUTOINSTALL="0", YOLO_CONFIG_DIR=os.getcwd())
import matplotlib
from ultralytics import YOLO, settings, utils

settings.update(sync=False)
for font in ("Arial.ttf", "Arial.Unicode.ttf"):  # Even offline, it would download these.
    shutil.copy(f"{matplotlib.get_data_path()}/fonts/ttf/DejaVuSans.ttf", utils.USER_CONFIG_DIR / font)
model = YOLO(sys.argv[1])
model.train(
    data=os.path.abspath("out/yolo/data.yaml"), epochs=1, imgsz=160, batch=4, workers=0, device="cpu", amp=False,
    pretrained=False, plots=False, project=os.path.abspath("runs"),
)
trainer = model.trainer
objects = [
    [len(label["cls"]) for label in loader.dataset.labels] for loader in (trainer.train_loader, trainer.test_loader)
]
print("\\n" + json.dumps([model.task, objects, trainer.label_loss_items(trainer.tloss), trainer.args.fliplr]))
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


@pytest.mark.parametrize(
    ("model", "key"), [("maskrcnn_resnet50_fpn", "masks"), ("keypointrcnn_resnet50_fpn", "keypoints")]
)
def test_torchvision_takes_a_step(with_shapes, tmp_path, model, key):
    (tmp_path / "out").symlink_to(with_shapes)
    ((loss, change),) = run("torch", TORCHVISION_STEP, tmp_path, model, key)
    assert 0 < loss < np.inf
    assert 0 < change < np.inf


@pytest.mark.parametrize(
    ("task", "model", "loss"),
    [("segment", "seg", "seg_loss"), ("pose", "pose", "pose_loss"), ("obb", "obb", "box_loss")],
)
def test_ultralytics_trains_and_discards_no_image(tmp_path, task, model, loss):
    """One object has a hole, and corners outside the picture."""
    records = [record(tmp_path, number, "a.jpg", BOXES[: number % 3]) for number in range(9)]
    shapes = replace(SHAPES, keypoint_flips=dict.fromkeys(NAMES, (1, 0)))
    splits = {"train": [records[:6]], "val": [records[6:]]}
    write_dataset(tmp_path / "out", splits, ["yolo"], shapes=shapes, options={"yolo": {"task": task}})
    ((trained, objects, losses, mirrored_share),) = run("torch", ULTRALYTICS_EPOCH, tmp_path, f"yolo11n-{model}.yaml")
    assert (trained, list(map(sorted, objects))) == (task, [[0, 0, 1, 1, 2, 2], [0, 1, 2]])
    assert 0 < losses[f"train/{loss}"] < np.inf
    assert mirrored_share == 0.5  # It would be 0 for keypoints with no flip_idx.
