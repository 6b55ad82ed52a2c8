"""Builds a dataset from turned pictures, in shrunk tiles, and trains a small detector on it with a CPU.

    python examples/detector/train.py FOLDER [--set KEY=VALUE ...]

It needs torchvision and pycocotools. It scores val twice, and fails if either AP50 is below 0.5: on the tiles as built,
and on the whole pictures against the objects as they were drawn. The second score owes nothing to boxwright's boxes, so
it also shows a fault that train and val share.
"""

import shutil
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import torch
from photos import CLASSES, write_photos
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from torch import nn
from torch.utils.data import DataLoader
from torchvision import ops
from torchvision.models.detection import FCOS
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.fcos import FCOSHead

import boxwright

PHOTOS, EPOCHS, WANTED_AP50 = 100, 6, 0.5


def small_detector(num_classes):
    layers = (3, 16, 2), (16, 32, 2), (32, 64, 2), (64, 64, 1)
    backbone = nn.Sequential(*(ops.Conv2dNormActivation(a, b, stride=stride) for a, b, stride in layers))
    backbone.out_channels = 64
    anchors, head = AnchorGenerator(((8,),), ((1.0,),)), FCOSHead(64, 1, num_classes, num_convs=1)
    return FCOS(backbone, num_classes, min_size=96, max_size=96, anchor_generator=anchors, head=head)


def train(out):
    torch.manual_seed(0)
    torch.set_num_threads(1)  # The model is too small to gain from more.
    dataset = boxwright.TorchDataset(out, "train")
    loader = DataLoader(dataset, batch_size=8, shuffle=True, collate_fn=dataset.collate)
    model = small_detector(dataset.num_classes)
    optimizer = torch.optim.AdamW(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.005, total_steps=EPOCHS * len(loader))
    for epoch in range(EPOCHS):
        for images, targets in loader:
            loss = sum(model(images, targets).values())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()
        print(f"Epoch {epoch + 1}: loss {loss.item():.2f}")
    return model.eval()


@torch.no_grad()
def predict(model, out):
    """Returns the detections on the tiles, by id, and on the whole pictures, by name. Each is corners, score, class."""
    on_tiles, on_pictures = {}, defaultdict(list)
    for item, (image, _) in zip(boxwright.open(out, "val"), boxwright.TorchDataset(out, "val"), strict=True):
        (found,) = model([image])
        rows = on_tiles[item.source_id] = torch.column_stack([found["boxes"], found["scores"], found["labels"]])
        # What the tile's edge cuts off is whole in a neighbouring tile.
        whole = rows[((rows[:, :4] > 2) & (rows[:, :4] < item.width - 2)).all(dim=1)]
        whole[:, :4] = whole[:, :4] * item.tile_size[0] / item.width + torch.tensor(item.tile * 2)
        on_pictures[item.filename].append(whole)
    joined = {name: torch.cat(parts) for name, parts in on_pictures.items()}
    return on_tiles, {name: rows[ops.nms(rows[:, :4], rows[:, 4], 0.5)] for name, rows in joined.items()}


def entry(image, label, x0, y0, x1, y1):
    box = [x0, y0, x1 - x0, y1 - y0]
    return {"image_id": image, "category_id": int(label), "bbox": box, "area": box[2] * box[3], "iscrowd": 0}


def as_coco(drawn, names):
    objects = [entry(name, label, *corners) for name in names for label, corners in drawn[name]]
    truth = COCO()
    truth.dataset = {
        "info": {},
        "images": [{"id": name} for name in names],
        "categories": [{"id": number} for number in CLASSES.values()],
        "annotations": [each | {"id": number} for number, each in enumerate(objects, 1)],
    }
    truth.createIndex()
    return truth


def ap50(truth, detections):
    results = [
        entry(image, label, *corners) | {"score": score}
        for image, rows in detections.items()
        for *corners, score, label in rows.tolist()
    ]
    if not results:
        return 0.0
    evaluation = COCOeval(truth, truth.loadRes(results), "bbox")
    evaluation.evaluate()
    evaluation.accumulate()
    evaluation.summarize()
    return evaluation.stats[1]


def main(folder, *settings):
    folder = Path(folder)
    drawn = write_photos(folder, PHOTOS)
    config = shutil.copy(Path(__file__).with_name("build.yaml"), folder)
    subprocess.run([sys.executable, "-m", "boxwright", "build", config, *settings], check=True)
    on_tiles, on_pictures = predict(train(folder / "out"), folder / "out")
    scores = (
        ap50(COCO(folder / "out/coco/annotations/instances_val.json"), on_tiles),
        ap50(as_coco(drawn, list(on_pictures)), on_pictures),
    )
    print("AP50 on val: {:.2f} on the tiles, {:.2f} on the whole pictures".format(*scores))
    return 0 if min(scores) >= WANTED_AP50 else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]) if sys.argv[1:] else __doc__)
