"""A stable dataset with a gap among its shards, whose oldest shard is from before its newest class."""

import boxwright
from tests.workspace import CAT, VOC

ANT = ("ant", *CAT[1:])


def grow(workspace, formats):
    """Leaves a.jpg, a cat, in shard 0 of `fold0`, and c.jpg, an ant, in shard 2. v.jpg is in `val`."""
    sources = VOC | {"split": "fold0"}, VOC | {"annotations": "held", "split": "val"}
    output = {"formats": formats, "stable": True, "records_per_shard": 1}
    workspace.labelled("v")
    (workspace.root / "annotations").rename(workspace.root / "held")
    for stem, box in {"a": CAT, "b": CAT, "c": ANT}.items():
        workspace.labelled(stem, [box])
        workspace.build(*sources, output=output)
    (workspace.root / "annotations/b.xml").unlink()
    manifest = boxwright.build(workspace.root / "build.yaml")
    numbers = {entry.path.partition("fold0-")[2][:5] for entry in manifest.files if entry.split == "fold0"}
    assert numbers == {"00000", "00002"}
