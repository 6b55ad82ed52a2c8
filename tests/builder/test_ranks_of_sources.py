"""Which of the things in one folder detection takes."""

import pytest

from boxwright.schemas.errors import ConfigError
from tests.archives import zip_of
from tests.dataset.sources.writing import example, photo, tfrecord
from tests.folders import build, file_of, lay_out
from tests.workspace import CAT, DOG, voc_xml

LOOSE = {"a.jpg": None, "a.xml": voc_xml("a.jpg", [CAT])}
NOTES = {"notes.csv": "week,who\n12,the night shift\n"}


def export(name="b"):
    return zip_of({f"{name}.jpg": photo(name), f"{name}.xml": voc_xml(f"{name}.jpg", [DOG]).encode()})


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({**LOOSE, "b.zip": export(), "c.record": tfrecord(example("c.jpg"))}, "a.jpg"),
        ({"b.zip": export(), "c.record": tfrecord(example("c.jpg")), **NOTES}, "c.jpg"),
        ({"b.zip": export(), **NOTES}, "b.jpg"),
        ({"d.jpg": None, "d.json": file_of("createml", {"d.jpg": [CAT]}), **NOTES}, "d.jpg"),
    ],
)
def test_the_first_rank_is_read_and_records_beside_it_are_no_finding(workspace, files, found):
    lay_out(workspace, files)
    build(workspace)
    assert (list(workspace.items()), workspace.findings()) == ([found], [])


def test_a_table_of_boxes_with_unknown_columns_comes_before_an_archive(workspace):
    lay_out(workspace, {"a.jpg": None, "b.zip": export(), "boxes.csv": "foto,p,q,r,s,t,u\na.jpg,cat,dog,8,4,40,24\n"})
    assert "sources.options.columns" in build(workspace, status=1)


def test_an_earlier_output_beside_an_archive_is_no_source(workspace):
    lay_out(workspace, {"b.zip": export()})
    workspace.command("build", "set", "-o", "set/first")
    lay_out(workspace, {"b.zip": export("c")})
    for output in ("set/first", "set/second", "set"):
        workspace.command("build", "set", "-o", output)
        assert list(workspace.items(output)) == ["c.jpg"]


def test_a_folder_of_datasets_may_hold_their_merger(workspace):
    for name in "bc":
        workspace.write(f"{name}.zip", export(name))
        workspace.command("build", f"{name}.zip", "-o", f"sets/{name}")
    for _ in range(2):
        assert workspace.command("build", "sets", "-o", "sets/all").count("Found boxwright") == 2
        assert sorted(workspace.items("sets/all")) == ["b.jpg", "c.jpg"]
    with pytest.raises(ConfigError, match="Choose another output"):
        workspace.command("build", "sets/b", "-o", "sets/b")
