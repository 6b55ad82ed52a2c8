"""Runs the snippets of docs/training.md as they stand, and its example, on datasets that the command built.

Random weights are put where each trainer looks for those that it would download. test_trainers.py runs OneFlow's.
"""

import json
import math
import shlex

import pytest

from boxwright.dataset.verify import verify
from tests.records.snippets import snippets
from tests.records.trainers import ULTRALYTICS_OFFLINE, run
from tests.workspace import REPOSITORY, Workspace

pytestmark = pytest.mark.trainers

PAGE = {heading: code for heading, (code,) in snippets("training.md").items()}
# The ids have gaps. `animal` is a class and a supercategory, and has a box only in val.
CATEGORIES = [
    {"id": 2, "name": "animal"},
    {"id": 17, "name": "cat", "supercategory": "animal"},
    {"id": 90, "name": "brush", "supercategory": "indoor"},
]
OBJECTS = {
    "train": {
        "day/a.jpg": [17],
        "night/a.jpg": [17, 90],
        "a.png": [90],
        "tail.JPG": [90],
        "none.jpg": [],
        "con.jpg": [17],
    },
    "val": {"b.jpg": [2], "猫.1.jpg": [17, 90]},
}
ORIGINAL_NAMES = "--set", "output.options={yolo: {file_names: original}, coco: {file_names: original}}"

DETR_WEIGHTS = """
import transformers

backbone = transformers.ResNetConfig(hidden_sizes=[8] * 4, depths=[1] * 4, embedding_size=8, out_features=["stage4"])
small = transformers.DetrConfig(backbone_config=backbone, encoder_layers=1, decoder_layers=1, num_labels=5)
transformers.DetrForObjectDetection(small).save_pretrained("facebook/detr-resnet-50")
transformers.DetrImageProcessor().save_pretrained("facebook/detr-resnet-50")
"""
MOBILENET_WEIGHTS = """
import torch, torchvision

url = torchvision.models.MobileNet_V3_Large_Weights.IMAGENET1K_V1.url
os.makedirs("hub/checkpoints", exist_ok=True)
torch.save(torchvision.models.mobilenet_v3_large().state_dict(), f"hub/checkpoints/{os.path.basename(url)}")
"""
RF_DETR_WEIGHTS = """
import rfdetr, torch

torch.save({"model": rfdetr.RFDETRNano(pretrain_weights=None).model.model.state_dict()}, "rf-detr-nano.pth")
"""
RF_DETR_REPORT = """
from rfdetr.config import TrainConfig
from rfdetr.training import RFDETRDataModule

data = RFDETRDataModule(model.model_config, TrainConfig(dataset_dir="out/coco", num_workers=0))
data.setup("validate")
targets = [target for _, batch in data.val_dataloader() for target in batch]
found = sorted([target["labels"].tolist(), target["boxes"][0].tolist()] for target in targets)
print("\\n" + json.dumps([model.class_names, found]))
"""
YOLO_WEIGHTS = """
import ultralytics

ultralytics.YOLO("yolo11n.yaml").save("yolo11n.pt")
"""


def build(root, *arguments):
    """Returns the last line of the summary."""
    workspace, sources = Workspace(root), []
    for split, objects in OBJECTS.items():
        images = [{"id": name, "file_name": name, "width": 80, "height": 40} for name in objects]
        boxes = [
            {"image_id": name, "category_id": label, "bbox": [8 + 32 * place, 4, 32, 20]}
            for name, labels in objects.items()
            for place, label in enumerate(labels)
        ]
        for name in objects:
            path = workspace.image(f"images/{name}")
            path.write_bytes(path.read_bytes() + b"a camera's notes" * (name == "tail.JPG"))
        workspace.write(f"{split}.json", json.dumps({"categories": CATEGORIES, "images": images, "annotations": boxes}))
        sources.append({"format": "coco", "annotations": f"{split}.json", "images": "images", "split": split})
    return workspace.command("build", workspace.config(*sources), *arguments).splitlines()[-1]


def test_ultralytics_trains_on_every_image_and_changes_none(tmp_path):
    build(tmp_path, "--to", "yolo", *ORIGINAL_NAMES)
    report = """
found = [sorted(label["cls"].ravel().tolist() for label in loader.dataset.labels)
         for loader in (model.trainer.train_loader, model.trainer.test_loader)]
print("\\n" + json.dumps(found))
"""
    (found,) = run("torch", ULTRALYTICS_OFFLINE + YOLO_WEIGHTS + PAGE["Ultralytics"] + report, tmp_path)
    assert found == [[[], [1], [1], [1, 2], [2], [2]], [[0], [1, 2]]]
    assert verify(str(tmp_path / "out")).problems == []


def test_the_summarys_command_trains_with_ultralytics(tmp_path):
    line = build(tmp_path, "--to", "yolo", "-o", "it's out")
    command = "from ultralytics.cfg import entrypoint\nentrypoint()\n"
    run("torch", ULTRALYTICS_OFFLINE + YOLO_WEIGHTS + command, tmp_path, *shlex.split(line)[1:], "epochs=1", "imgsz=64")
    assert list(tmp_path.glob("runs/**/weights/best.pt"))


def test_torchvision(tmp_path):
    build(tmp_path)
    report = "    print(json.dumps([train.num_classes, loss.item()]))\n"
    ((num_classes, loss),) = run("torch", MOBILENET_WEIGHTS + PAGE["torchvision"] + report, tmp_path)
    assert num_classes == 91
    assert 0 < loss < math.inf


def test_transformers(tmp_path):
    build(tmp_path, "--to", "coco", *ORIGINAL_NAMES)
    report = """
labels = sorted(each["class_labels"].tolist() for each in collate(list(train))["labels"])
print("\\n" + json.dumps([labels, model.config.id2label[90], trainer.state.log_history[-1]["train_loss"]]))
"""
    ((labels, name, loss),) = run("transformers", DETR_WEIGHTS + PAGE["transformers"] + report, tmp_path)
    assert (labels, name) == ([[], [17], [17], [17, 90], [90], [90]], "brush")
    assert 0 < loss < math.inf


def test_rf_detr(tmp_path):
    line = build(tmp_path, "--to", "coco", *ORIGINAL_NAMES, "--set", "output.options.coco.layout=roboflow")
    assert line == "import rfdetr; rfdetr.RFDETRNano().train(dataset_dir='out/coco')"
    ((names, found),) = run("rfdetr", RF_DETR_WEIGHTS + PAGE["RF-DETR"] + RF_DETR_REPORT, tmp_path)
    centre_and_size = pytest.approx([0.3, 0.35, 0.4, 0.5])
    assert (names, found) == (["animal", "cat", "brush"], [[[0], centre_and_size], [[1, 2], centre_and_size]])


def test_model_garden(tmp_path):
    build(tmp_path)
    report = """
batches = RetinaNetTask(config).build_inputs(config.train_data).take(30)
levels = (level.numpy() for _, batch in batches for level in batch["cls_targets"].values())
classes = {value for level in levels for value in level.ravel().tolist()}
print(json.dumps([images.shape.as_list(), sorted(classes)]))
"""
    assert run("garden", PAGE["Model Garden"] + report, tmp_path) == [[[2, 640, 640, 3], [-1, 17, 90]]]


def test_the_summarys_line_loads_with_oneflow(tmp_path):
    line = build(tmp_path, "--to", "ofrecord", "--set", "output.num_shards=2")
    report = """
count = oneflow.nn.OFRecordRawDecoder("image/object/count", shape=(1,), dtype=oneflow.int64)
print(json.dumps(sorted(count(train()).item() for _ in range(6))))
"""
    assert run("oneflow", line + report, tmp_path) == [[0, 1, 1, 1, 1, 2]]


@pytest.mark.parametrize(("exif", "status"), [("stored", 0), ("upright", 1)])
def test_the_example_reaches_its_score_only_if_the_boxes_are_turned(tmp_path, exif, status):
    script = f"""
sys.path.insert(0, {str(REPOSITORY / "examples/detector")!r})
import train
print(json.dumps([train.main(".", *sys.argv[1:])]))
"""
    assert run("torch", script, tmp_path, "--set", f"images.exif={exif}") == [[status]]
