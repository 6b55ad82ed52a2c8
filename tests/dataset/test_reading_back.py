"""What was built can be read and verified, wherever it lies and however its split is spelt."""

import json
import os
import sys

import pytest

import boxwright
from boxwright import storage
from boxwright.dataset.verify import verify
from tests.sample import EVERY_FORMAT
from tests.workspace import VOC


@pytest.mark.parametrize("name", [b"caf\xe9", b"a\tb"])
@pytest.mark.linux
def test_every_format_in_a_folder_with_an_odd_name(workspace, name):
    pixels = workspace.labelled("a").read_bytes()
    out = workspace.root / os.fsdecode(name)
    source = VOC | {key: str(workspace.root / key) for key in ("annotations", "images")}
    for compression in ("gzip", "none"):
        output = {"path": str(out), "formats": EVERY_FORMAT, "compression": compression}
        boxwright.build({"sources": [source], "output": output})
    verdict = verify(storage.absolute(out))
    assert (verdict.problems, verdict.unread) == ([], {})
    for format in EVERY_FORMAT:
        assert boxwright.open(out, format=format)[0].encoded == pixels
        assert "a.jpg" in workspace.command("show", out / format)


def test_verify_names_a_format_that_it_cannot_read(workspace, monkeypatch):
    workspace.labelled("a")
    workspace.build(output={"formats": ["tfrecord", "hdf5"]})
    assert "not read" not in workspace.command("verify", "out")
    monkeypatch.setitem(sys.modules, "h5py", None)
    unread, intact = workspace.command("verify", "out").splitlines()
    assert unread.startswith("The hdf5 records were not read")
    assert "needs the 'hdf5' extra" in unread
    assert intact.startswith("Intact")


def test_show_takes_the_spellings_of_a_split_that_open_takes(workspace):
    workspace.write(
        "boxes.csv", "filename,class,xmin,ymin,xmax,ymax,split\na.jpg,cat,1,1,9,9,train\nb.jpg,cat,1,1,9,9,val"
    )
    workspace.image("images/a.jpg")
    workspace.image("images/b.jpg")
    workspace.build({"format": "csv", "annotations": "boxes.csv", "images": "images"})
    for spelling in ("val", "validation", "Valid"):
        (line,) = workspace.command("show", "out", "--split", spelling, "--json").splitlines()
        assert "b.jpg" in json.dumps(json.loads(line))
        assert [item.filename for item in boxwright.open(workspace.out, spelling)] == ["b.jpg"]


def test_compressed_shards_give_the_setting_that_makes_them_seekable(workspace):
    workspace.labelled("a")
    workspace.build(output={"compression": "gzip"})
    with pytest.raises(boxwright.ConfigError, match=r" --set output\.compression=none$"):
        boxwright.open(workspace.out)[0]
