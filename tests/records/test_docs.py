"""Runs the docs' examples. Those of training.md are run by `make test-trainers`."""

import numpy as np
import pytest

from tests.records.samples import ALL_FORMATS, ODD
from tests.records.snippets import snippets

FORMATS_PAGE, READING_PAGE = snippets("record-formats.md"), snippets("reading.md")


@pytest.fixture
def run(sample, monkeypatch, tmp_path):
    monkeypatch.chdir(sample.out.parent)

    def run(example):
        if "datasets" in example:
            monkeypatch.setattr("datasets.config.HF_DATASETS_CACHE", tmp_path)
        exec(example, names := {})
        return names

    return run


def test_no_example_is_left_out():
    assert list(FORMATS_PAGE) == [name for name in ALL_FORMATS if name != "ofrecord"]
    assert list(READING_PAGE) == ["Reading a dataset", "Loader", "TensorFlow", "TensorFlow Datasets", "Croissant"]
    assert list(snippets("training.md")) == [
        "Ultralytics",
        "torchvision",
        "transformers",
        "RF-DETR",
        "Model Garden",
        "OneFlow",
    ]


@pytest.mark.parametrize("name", FORMATS_PAGE)
def test_each_formats_example_finds_the_first_images_classes(run, name):
    for example in FORMATS_PAGE[name]:
        found = run(example)
        if name == "yolo":
            assert found["names"] == ["cat", ODD]
        else:
            assert np.array_equal(found["labels"], [4, 300])


def test_the_examples_of_reading(run):
    first, loader, tensorflow = (run(*READING_PAGE[name]) for name in ("Reading a dataset", "Loader", "TensorFlow"))
    assert first["names"] == ["cat", ODD]
    assert [image.shape for image in loader["images"]] == [(40, 80, 3)] * 2
    assert tensorflow["labels"].numpy().tolist() == [[4, 300], [0, 0], [0, 0], [300, 0]]
