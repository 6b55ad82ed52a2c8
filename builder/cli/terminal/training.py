"""The line at the end of the summary, which starts a training on what was built."""

import shlex
from collections.abc import Callable
from typing import NamedTuple

from boxwright import storage
from boxwright.dataset.manifest import Manifest
from boxwright.schemas.splits import TEST, TRAIN, VAL, folds_among, is_scored_on

_YOLO_MODELS = {"detect": "yolo11n", "segment": "yolo11n-seg", "pose": "yolo11n-pose", "obb": "yolo11n-obb"}


class TrainingLine(NamedTuple):
    heading: str
    code: str  # For a shell, or for Python if the heading says so.


def training_line(manifest: Manifest, output: str, shown: Callable[[str], str]) -> TrainingLine | None:
    """Returns a trainer's command if one takes the dataset as it is, or else the Python that loads the training split.

    `shown` shortens a path. There is no line for a dataset with no records.
    """
    if not manifest.records or not manifest.formats:
        return None
    folds = folds_among(manifest.splits)
    likeliest = min(manifest.splits, key=lambda name: (is_scored_on(name), name in (VAL, TEST)))
    splits = [TRAIN] if TRAIN in manifest.splits else folds[1:] or [likeliest]
    is_local, has_val = not storage.is_remote(output), {TRAIN, VAL} <= manifest.splits.keys()
    folder = shown(output)
    # A terminal cannot show every character, and only Python has a way to spell them.
    if is_local and output.isprintable():
        if "yolo" in manifest.formats and (has_val or (folds and TRAIN not in manifest.splits)):
            return _ultralytics(folder, manifest.formats["yolo"].get("task", "detect"))
        if manifest.formats.get("coco", {}).get("layout") == "roboflow" and has_val:
            return _rf_detr(folder, manifest)
    name = next(iter(manifest.formats))
    if name == "parquet" and is_local and splits == [TRAIN]:
        call = f"datasets.load_dataset({storage.join(folder, name)!r}, split={TRAIN!r})"
        return TrainingLine("Load it for Hugging Face, in Python:", f"import datasets; train = {call}")
    if name == "ofrecord" and is_local and len(splits) == 1:
        return _oneflow(folder, manifest, splits[0])
    framework, loader = ("TensorFlow", "tf_dataset") if name == "tfrecord" else ("PyTorch", "TorchDataset")
    call = f"boxwright.{loader}({folder!r}, {splits[0] if len(splits) == 1 else splits!r})"
    return TrainingLine(f"Load it for {framework}, in Python:", f"import boxwright; train = {call}")


def _ultralytics(folder: str, task: str) -> TrainingLine:
    data = storage.join(folder, "yolo", "data.yaml")
    command = "yolo", task, "train", f"model={_YOLO_MODELS[task]}.pt", f"data={data}"
    return TrainingLine("Train with Ultralytics:", shlex.join(command))


def _rf_detr(folder: str, manifest: Manifest) -> TrainingLine:
    model = "RFDETRSegNano" if "masks" in manifest.shapes.include else "RFDETRNano"
    call = f"rfdetr.{model}().train(dataset_dir={storage.join(folder, 'coco')!r})"
    return TrainingLine("Train with RF-DETR, in Python:", f"import rfdetr; {call}")


def _oneflow(folder: str, manifest: Manifest, split: str) -> TrainingLine:
    details = manifest.formats["ofrecord"]
    naming = ", ".join(f"{key}={details[key]!r}" for key in ("part_name_prefix", "part_name_suffix_length"))
    arguments = f"{storage.join(folder, 'ofrecord', split)!r}, data_part_num={manifest.splits[split].shards}, {naming}"
    return TrainingLine(
        "Load it for OneFlow, in Python:", f"import oneflow; train = oneflow.nn.OFRecordReader({arguments})"
    )
