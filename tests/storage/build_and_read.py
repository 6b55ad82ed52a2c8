"""Builds, reads and rebuilds a dataset as a user's program would. Its one argument is a config, as JSON."""

import importlib
import json
import pkgutil
import stat
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import boxwright
from boxwright.dataset import journal
from boxwright.dataset.verify import verify
from boxwright.storage import absolute, system


def read_in_every_way(dataset):
    names = [item.filename for item in dataset]
    with ThreadPoolExecutor(8) as pool:
        assert [item.filename for item in pool.map(dataset.__getitem__, range(len(dataset)))] == names
    loader = boxwright.Loader(dataset, 4, shuffle=True)
    assert sorted(item.filename for batch in loader for item in batch) == sorted(names)
    return names


def main(config):
    for module in pkgutil.walk_packages(boxwright.__path__, "boxwright."):
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    out = Path(config["output"]["path"])
    first = boxwright.build(config | {"output": config["output"] | {"num_shards": 2}})
    with journal.locked(absolute(out)), pytest.raises(boxwright.StorageError, match="Another build is writing"):
        boxwright.build(config)

    names = read_in_every_way(boxwright.open(out))
    for format in config["output"]["formats"]:
        assert read_in_every_way(boxwright.open(out, format=format)) == names
    if system.PROTECTS_FILES:
        dataset = boxwright.open(out, format="lance")
        assert dataset[0].filename == names[0]
        with pytest.raises(boxwright.StorageError, match=r"\.lance is open or protected\. Close the programs"):
            boxwright.build(config)
        assert read_in_every_way(dataset) == names
        del dataset
    assert not verify(absolute(out)).problems

    (out / "tfrecord/notes.txt").write_bytes(b"mine")
    for path in (out / "manifest.json", *out.glob("tfrecord/*.*")):
        path.chmod(stat.S_IREAD)
    second = boxwright.build(config)
    assert second.build != first.build
    assert boxwright.build(config).build == second.build
    assert not verify(absolute(out)).problems


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
