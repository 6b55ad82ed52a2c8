"""Real OneFlow, PyTorch and Ultralytics, each in the environment that `make test-trainers` sets up for it."""

import numpy as np
import pytest
from msgspec.structs import replace

from boxwright.imaging.pictures import open_picture
from tests.records.samples import ALL_FORMATS, record, write_dataset
from tests.records.shape_samples import BOXES, NAMES, SHAPES
from tests.records.snippets import snippets
from tests.records.trainers import ULTRALYTICS_OFFLINE, run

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
train = boxwright.TorchDataset("out", "train")
options = {"num_keypoints": train.num_keypoints} if key == "keypoints" else {}
torch.manual_seed(0)
model = getattr(detection, name)(
    weights=None, weights_backbone=None, num_classes=train.num_classes, min_size=64, max_size=128,
    box_batch_size_per_image=16, **options,
)
losses = model(*train.collate(list(train)))
head = next(getattr(model.roi_heads, f"{key[:-1]}_predictor").parameters())
before = head.detach().clone()
sum(losses.values()).backward()
torch.optim.SGD(model.parameters(), lr=0.01).step()
print(json.dumps([losses[f"loss_{key[:-1]}"].item(), (head - before).abs().max().item()]))
"""
TORCH_TARGETS = """
import json, sys, torch
from torch.utils.data import DataLoader
from torchvision.transforms import v2
import boxwright

def described(value):
    return [str(value.dtype), list(value.shape), value.tolist()] if torch.is_tensor(value) else value

if __name__ == "__main__":
    train = boxwright.TorchDataset("out", "train")
    loader = DataLoader(train, 2, num_workers=2, collate_fn=train.collate, multiprocessing_context=sys.argv[1])
    for images, targets in loader:
        for image, target in zip(images, targets):
            mirrored = v2.RandomHorizontalFlip(1)(image, target)[1]["boxes"].tolist()
            print(json.dumps([described(image), {key: described(value) for key, value in target.items()}, mirrored]))
"""
ULTRALYTICS_EPOCH = """
from ultralytics import YOLO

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


@pytest.mark.parametrize("naming", [{}, {"part_name_prefix": "p", "part_name_suffix_length": 5}])
def test_oneflow_reads_the_parts_with_the_manifests_arguments(sample, tmp_path, naming):
    records = [*sample.train[:2], record(tmp_path, 2, "gray", mode="L"), record(tmp_path, 3, "png", kind="PNG")]
    write_dataset(tmp_path / "out", {"train": [records[:2], records[2:]]}, ["ofrecord"], options={"ofrecord": naming})
    (example,) = snippets("training.md")["OneFlow"]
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


@pytest.mark.parametrize("context", ["fork", "spawn"])
def test_torch_dataset_gives_torchvisions_targets(sample, tmp_path, context):
    (tmp_path / "out").symlink_to(sample.out)
    ((dtype, shape, pixels), both, mirrored), (_, negative, _), *rest = run("torch", TORCH_TARGETS, tmp_path, context)
    assert (dtype, shape, len(rest)) == ("torch.float32", [3, 40, 80], 2)
    assert np.allclose(np.transpose(pixels, (1, 2, 0)) * 255, open_picture(sample.train[0].image), atol=0.01)
    assert both == {
        "boxes": ["torch.float32", [2, 4], [[10, 5, 40, 30], [20, 0, 80, 40]]],
        "labels": ["torch.int64", [2], [4, 300]],
        "area": ["torch.float32", [2], [750, 99.5]],
        "iscrowd": ["torch.int64", [2], [0, 1]],
        "image_id": 11,
    }
    assert mirrored == [[40, 5, 70, 30], [0, 0, 60, 40]]
    assert (negative["boxes"], negative["labels"]) == (["torch.float32", [0, 4], []], ["torch.int64", [0], []])


@pytest.mark.parametrize(
    ("model", "key"), [("maskrcnn_resnet50_fpn", "masks"), ("keypointrcnn_resnet50_fpn", "keypoints")]
)
def test_torchvision_takes_a_step(tmp_path, model, key):
    records = [record(tmp_path, 1, "a.jpg", BOXES), record(tmp_path, 2, "negative.jpg", ())]
    write_dataset(tmp_path / "out", {"train": [records]}, ["tfrecord"], shapes=SHAPES)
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
    script = ULTRALYTICS_OFFLINE + ULTRALYTICS_EPOCH
    ((trained, objects, losses, mirrored_share),) = run("torch", script, tmp_path, f"yolo11n-{model}.yaml")
    assert (trained, list(map(sorted, objects))) == (task, [[0, 0, 1, 1, 2, 2], [0, 1, 2]])
    assert 0 < losses[f"train/{loss}"] < np.inf
    assert mirrored_share == 0.5  # It would be 0 for keypoints with no flip_idx.
