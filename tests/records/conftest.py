from types import SimpleNamespace

import pytest

from tests.records import shape_samples
from tests.records.samples import ALL_FORMATS, awkward_shards, write_dataset


@pytest.fixture(scope="session")
def sample(tmp_path_factory):
    """The awkward dataset in every format. No test may change it."""
    root = tmp_path_factory.mktemp("sample")
    splits = awkward_shards(root / "images")
    manifest = write_dataset(root / "out", splits, ALL_FORMATS)
    train = [record for shard in splits["train"] for record in shard]
    return SimpleNamespace(out=root / "out", splits=splits, manifest=manifest, train=train)


@pytest.fixture(scope="session")
def with_shapes(tmp_path_factory):
    """The folder of the dataset with shapes, in every format. No test may change it."""
    return shape_samples.write(tmp_path_factory.mktemp("with_shapes"))
