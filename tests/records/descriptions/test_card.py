"""The dataset card, as `datasets` reads it, and the readers that must not notice it."""

import json
import shutil

import pandas
import pyarrow.parquet as pq
import pytest

from tests.records.descriptions.growing import grow
from tests.records.samples import ODD, record, write_dataset


@pytest.fixture
def load(tmp_path):
    from datasets import load_dataset

    return lambda folder, **options: load_dataset(str(folder), cache_dir=tmp_path / "cache", **options)


def test_as_a_readme_it_describes_the_files_as_they_describe_themselves(with_shapes, load, tmp_path):
    folder = shutil.copytree(with_shapes / "parquet", tmp_path / "hub")
    card = (folder / "_README.md").rename(folder / "README.md").read_text("utf-8")
    assert '| 2 | 300 | no\\: "犬"\\\\ |' in card
    carded, plain = load(folder, split="train"), load(with_shapes / "parquet", split="train")
    assert carded.features == plain.features
    assert carded.features["objects"]["category"].feature.names == ["cat", "007", ODD]
    assert carded[0]["objects"] == plain[0]["objects"]


@pytest.mark.parametrize("streaming", [False, True])
def test_old_and_new_shards_of_a_stable_dataset_are_read_together(workspace, load, streaming):
    grow(workspace, ["parquet"])
    oldest = pq.read_schema(workspace.out / "parquet/data/fold0-00000.parquet").metadata[b"huggingface"]
    assert json.loads(oldest)["info"]["features"]["objects"]["category"]["feature"]["names"] == ["cat"]
    splits = load(workspace.out / "parquet", streaming=streaming)
    found = {
        (split, row["filename"]): rows.features["objects"]["category"].feature.int2str(row["objects"]["category"])
        for split, rows in splits.items()
        for row in rows
    }
    assert found == {("fold0", "a.jpg"): ["cat"], ("fold0", "c.jpg"): ["ant"], ("val", "v.jpg"): ["cat"]}
    assert pq.read_table(workspace.out / "parquet").num_rows == len(pandas.read_parquet(workspace.out / "parquet")) == 3


def test_a_split_whose_name_datasets_refuses_is_left_out_with_a_note(load, tmp_path):
    splits = {name: [[record(tmp_path, 1, "a.jpg")]] for name in ("train", "my set")}
    (note,) = write_dataset(tmp_path / "out", splits, ["parquet"]).formats["parquet"]["notes"]
    assert "does not accept the split name 'my set'" in note
    (tmp_path / "out/parquet/_README.md").rename(tmp_path / "out/parquet/README.md")
    assert list(load(tmp_path / "out/parquet")) == ["train"]
