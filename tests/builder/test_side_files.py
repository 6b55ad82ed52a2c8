"""findings.csv, and how our side files get on with the user's own."""

import csv
import io
import json
import shutil

import pytest

from boxwright.dataset import layout
from boxwright.pipelines.publishing import error_files
from boxwright.schemas.sheets import as_text
from tests.folders import build, file_of, lay_out
from tests.workspace import CAT, DOG, voc_xml

INVERTED = ("dog", 72, 16, 32, 36)


def table(workspace, folder="out"):
    data = (workspace.root / folder / "findings.csv").read_bytes()
    assert data.startswith(b"\xef\xbb\xbfcode,action,image,annotation,at,message,")
    return list(csv.DictReader(io.StringIO(data.decode("utf-8-sig"), newline="")))


@pytest.mark.parametrize(
    "cell",
    [
        *("=1+1.jpg", " +a", "-a", "@a", "＝a", "#N/A", "'a", "TRUE", "000123", "1e5", "1.E+5", "12345678901234567890"),
        *("1,5", "50%", "$3", "(4)", "1/2"),
        *("2024-01-02", "2024-01-02T10:00", "10:30 pm", "MARCH1", "1-Sep", "2024年1月"),
    ],
)
def test_what_a_spreadsheet_would_change_is_marked(cell):
    assert as_text(cell) == f"'{cell}"


@pytest.mark.parametrize(
    "cell", ["", "000123.jpg", "猫", "may", "e5", "row 3", "2024/a.xml", "true.png", "1" * 9999 + "x"]
)
def test_other_text_is_left_alone(cell):
    assert as_text(cell) == cell


def test_the_worst_code_comes_first_and_then_the_places_in_order(workspace, monkeypatch):
    monkeypatch.setattr(error_files, "_FINDINGS_PER_FILE", 2)
    workspace.labelled("a", [("cat", 8, 4, 81, 24)])
    for stem in ("猫", "=x", 'q,"', "c", "b"):
        workspace.labelled(stem, [INVERTED])
    workspace.build()
    assert len(list(workspace.out.glob("errors/box-inverted-*"))) > 1
    rows = table(workspace)
    inverted = [("box-inverted", "reject", name) for name in ("'=x.jpg", "b.jpg", "c.jpg", 'q,".jpg', "猫.jpg")]
    assert [(row["code"], row["action"], row["image"]) for row in rows] == [*inverted, ("box-clipped", "fix", "a.jpg")]
    assert (rows[1]["annotation"], rows[1]["at"], rows[1]["source"]) == ("annotations/b.xml", "2", "images")
    assert sorted(row["message"] for row in rows) == sorted(found["message"] for found in workspace.findings())


def test_checks_and_refused_builds_have_a_table(workspace):
    workspace.labelled("a")
    workspace.build()
    assert table(workspace) == []
    workspace.labelled("b", [INVERTED])
    workspace.command("check", "build.yaml")
    workspace.command("build", "build.yaml", "--set", "validation.max_rejected=0", status=1)
    assert [len(table(workspace, folder)) for folder in ("out", "out/_checked", "out/_failed")] == [0, 1, 1]


@pytest.mark.parametrize("output", ["set", "set/out"])
def test_our_files_inside_the_dataset_are_not_input(workspace, output):
    lay_out(workspace, {"a.jpg": None, "b.jpg": None, "a.xml": voc_xml("a.jpg", [CAT])})
    lay_out(workspace, {"b.xml": voc_xml("b.jpg", [INVERTED])})
    common = "set", "-o", output, "--set", "validation.max_rejected=1", "--split", "train=0.5,val=0.5", "--json"

    def said(command, *arguments):
        answer = json.loads(workspace.command(command, *common, *arguments).splitlines()[-1])
        return answer["findings"], [note for note in answer["notes"] if "is empty" not in note]

    formats = "--to", "tfrecord,parquet"
    assert said("check") == said("build", *formats) == ({"box-inverted": 1}, [])
    lay_out(workspace, {"a.xml": voc_xml("a.jpg", [CAT, ("cat", *DOG[1:])])})
    said("build", *formats)
    assert all((workspace.root / output / name).is_file() for name in layout.OPTIONAL_FILES)
    assert said("check") == said("check") == said("build", *formats) == ({"box-inverted": 1}, [])


@pytest.mark.parametrize(("name", "format"), [("findings.csv", "csv"), ("provenance.json", "coco")])
def test_annotations_with_the_name_of_a_side_file_are_read_and_stay(workspace, name, format):
    theirs = file_of(format, {"a.jpg": [CAT]})
    lay_out(workspace, {"a.jpg": None, name: theirs})
    for _ in range(2):
        assert f"has a {name} that boxwright did not write" in workspace.command("build", "set", "-o", "set")
        assert workspace.boxes("set") == {"a.jpg": [CAT]}
    assert (workspace.root / "set" / name).read_bytes() == theirs.encode()


def test_a_users_own_descriptions_stay(workspace):
    workspace.labelled("a")
    output = {"formats": ["tfrecord", "parquet"], "stable": True}
    workspace.build(output=output | {"path": "clean"})
    described = {f"{format}/{name}" for format, names in layout.DESCRIPTIONS.items() for name in names}
    assert described <= workspace.snapshot("clean").keys()
    theirs = dict.fromkeys([*described, "parquet/README.md"], b"mine")
    for name, data in theirs.items():
        workspace.write(f"out/{name}", data)
    for stem in "bc":
        workspace.labelled(stem)
        assert "has a tfrecord/features.json that" in workspace.command("build", workspace.config(output=output))
        assert theirs.items() <= workspace.snapshot().items()
    workspace.command("verify", "out")


def test_ours_are_still_ours_when_the_manifest_is_gone(workspace):
    workspace.labelled("a")
    workspace.build()
    whole = workspace.snapshot()
    (workspace.out / "manifest.json").unlink()
    workspace.build()
    assert workspace.snapshot() == whole


@pytest.mark.parametrize("format", ["tfrecord", "parquet"])
def test_a_formats_folder_alone_is_a_clean_source(workspace, format):
    workspace.labelled("a", [CAT, DOG])
    workspace.build(output={"path": "first", "formats": [format], "stable": True})
    shutil.copytree(workspace.root / "first" / format, workspace.root / "set")
    printed = build(workspace)
    assert (workspace.boxes(), workspace.codes()) == ({"a.jpg": [CAT, DOG]}, [])
    assert not any(name in printed for name in layout.DESCRIPTIONS[format])
    assert "Left out" not in workspace.command("show", "set")
