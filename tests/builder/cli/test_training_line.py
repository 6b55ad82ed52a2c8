"""The last line of the summary. `make test-trainers` runs those for Ultralytics, RF-DETR and OneFlow."""

import shlex

import pytest

from boxwright.builder.cli.terminal.training import training_line
from tests.records.samples import record, write_dataset

ROBOFLOW = {"coco": {"layout": "roboflow"}}


def line(tmp_path, formats, splits=("train", "val"), output="out", **settings):
    shards = {split: [[record(tmp_path, number, "a.jpg")]] for number, split in enumerate(splits)}
    return training_line(write_dataset(tmp_path / "out", shards, formats, **settings), output, str).code


def test_a_trainers_command_comes_first_and_keeps_a_path_whole(tmp_path):
    words = shlex.split(line(tmp_path, ["tfrecord", "yolo"], output="it's $HOME; ls"))
    assert words == ["yolo", "detect", "train", "model=yolo11n.pt", "data=it's $HOME; ls/yolo/data.yaml"]


@pytest.mark.parametrize(
    ("formats", "splits", "output", "ending"),
    [
        (["yolo"], ["fold0", "fold1"], "out", "data=out/yolo/data.yaml"),
        (["yolo"], ["train"], "out", "TorchDataset('out', 'train')"),
        (["yolo"], ["train", "val"], "s3://b/out", "TorchDataset('s3://b/out', 'train')"),
        (["yolo"], ["train", "val"], "a\x1bb", r"TorchDataset('a\x1bb', 'train')"),
        (["coco"], ["train", "val"], "out", "RFDETRNano().train(dataset_dir='out/coco')"),
        (["coco"], ["val"], "out", "TorchDataset('out', 'val')"),
        (["coco"], ["val", "test", "day"], "out", "TorchDataset('out', 'day')"),
        (["coco"], ["val", "day", "train2017"], "out", "TorchDataset('out', 'train2017')"),
        (["tfrecord"], ["fold0", "fold1", "fold2"], "out", "tf_dataset('out', ['fold1', 'fold2'])"),
    ],
)
def test_the_line_fits_the_splits_and_the_place(tmp_path, formats, splits, output, ending):
    assert line(tmp_path, formats, splits, output, options=ROBOFLOW).endswith(ending)


@pytest.mark.parametrize("format", ["tfrecord", "parquet", "webdataset"])
def test_a_build_ends_with_python_that_runs(workspace, monkeypatch, format):
    workspace.labelled("a")
    last = workspace.command("build", workspace.config(), "--to", format, "-o", "it's out").splitlines()[-1]
    monkeypatch.chdir(workspace.root)
    if format == "parquet":
        monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", workspace.root / "cache")
    exec(last, names := {})
    assert len(list(names["train"]) if format == "tfrecord" else names["train"]) == 1


def test_a_check_offers_no_training(workspace):
    workspace.labelled("a")
    assert "report.html" in workspace.command("check", workspace.config()).splitlines()[-1]
