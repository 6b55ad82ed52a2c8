"""build, check, verify and diff, as they look from a shell."""

import json
import os
import signal
import subprocess
import sys

import pytest

import boxwright
from tests.workspace import CAT, DOG, VOC

INVERTED = ("dog", 70, 10, 30, 30)
SHARD = "tfrecord/train-00000-of-00001.tfrecord"


def test_the_summary_and_a_trial(workspace):
    name = "[bold]\x9b31m"
    for number in range(12):
        workspace.labelled(f"{number}", [(f"class {number:02}", *CAT[1:]), (name, 1, 1, 85, 9)])
    workspace.config(splits={"ratios": {"train": 0.999, "val": 0.001}})
    said = workspace.command("build", "build.yaml", "--limit", 5)
    for words in ("5 records from 5 images", "box-clipped × 5, fix", "[bold]\\x9b31m", "'val' is empty", "a trial"):
        assert words in said
    assert "out/tfrecord/train-?????-of-00001.tfrecord" in said
    assert len(boxwright.open(workspace.out).labels) == 13


def test_check_writes_no_records_and_leaves_a_dataset_alone(workspace):
    workspace.labelled("a")
    workspace.labelled("bad", [INVERTED])
    workspace.config()
    assert "box-inverted" in workspace.command("check", "build.yaml")
    findings_only = {"errors/box-inverted.jsonl", "findings.csv", "report.html", "statistics.json", "contents.json"}
    assert set(workspace.snapshot()) == findings_only
    workspace.build()
    dataset = workspace.snapshot()
    assert "contents.json" not in dataset
    workspace.config(validation={"max_rejected": 0})
    workspace.command("check", "build.yaml", status=1)
    after = workspace.snapshot()
    assert dataset.items() <= after.items()
    assert set(after) - set(dataset) == {f"_checked/{name}" for name in findings_only}
    workspace.build()
    assert workspace.snapshot() == dataset


def test_verify_names_each_kind_of_damage_and_a_rebuild_repairs_it(workspace):
    workspace.labelled("a")
    output = {"formats": ["tfrecord", "yolo", "index"]}
    workspace.build(output=output)
    whole = workspace.snapshot()
    assert "Intact" in workspace.command("verify", "out")
    label = next(name for name in whole if name.startswith("yolo/labels/"))
    workspace.write(f"out/{SHARD}", whole[SHARD][:-1] + bytes([whole[SHARD][-1] ^ 1]))
    workspace.write(f"out/{label}", "")
    (workspace.out / "label_map.pbtxt").unlink()
    stranger = workspace.write("out/tfrecord/train-00007-of-00001.tfrecord", "")
    said = workspace.command("verify", "out", status=1)
    for words in (f"{SHARD} has the checksum", f"{label} has 0 bytes", "label_map.pbtxt is missing", stranger.name):
        assert words in said
    stranger.unlink()
    workspace.build(output=output)
    assert workspace.snapshot() == whole
    workspace.write("out/manifest.json", whole["manifest.json"][:200])
    with pytest.raises(boxwright.DataError, match="damaged"):
        workspace.command("verify", "out")
    workspace.build(output=output)
    assert workspace.snapshot() == whole
    workspace.write("images/a.jpg", "other")
    assert "a.jpg" in workspace.command("verify", "out", status=1)


def test_diff(workspace):
    for stem in ("same", "gone", "relabelled", "moved", "replaced"):
        workspace.labelled(stem, [DOG])
    workspace.build()
    (workspace.root / "annotations/gone.xml").unlink()
    (workspace.root / "val").mkdir()
    (workspace.root / "annotations/moved.xml").rename(workspace.root / "val/moved.xml")
    workspace.write("images/replaced.jpg", workspace.labelled("new").read_bytes() + b"\0")
    workspace.labelled("relabelled", [DOG, CAT])
    workspace.build(VOC, VOC | {"annotations": "val", "split": "val"}, output={"path": "next", "formats": "parquet"})
    assert workspace.command("diff", "out", "next").splitlines() == [
        "added       images: new.jpg (train)",
        "removed     images: gone.jpg (train)",
        "relabelled  images: relabelled.jpg (boxes: 1 -> 2)",
        "              added         'cat' [8, 4, 40, 24]",
        "moved       images: moved.jpg (train -> val)",
        "replaced    images: replaced.jpg (other pixels)",
        "class       'cat' added as 1",
        "class       'dog' renumbered 1 -> 2",
        "Images: 1 added, 1 removed, 1 relabelled, 1 moved, 1 replaced, 1 unchanged.",
    ]
    found = json.loads(workspace.command("diff", "out", "next", "--json"))
    assert found["added"] == [{"source": "images", "filename": "new.jpg", "split": "train", "boxes": 1}]
    assert found["labels"] == {"added": {"cat": 1}, "removed": {}, "renumbered": {"dog": [1, 2]}}


def test_a_wrong_call_exits_with_2(workspace):
    assert "absent.yaml" in workspace.run("build", "absent.yaml", status=2).stderr
    assert "--limt" in workspace.run("build", "build.yaml", "--limt", 3, status=2).stderr


@pytest.mark.posix
def test_a_write_that_finds_no_room_exits_with_3_and_keeps_the_dataset(workspace):
    import resource

    workspace.labelled("a")
    workspace.build()
    before = workspace.snapshot()
    workspace.labelled("b")
    full = workspace.run(
        "build", "build.yaml", status=3, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (2000, 2000))
    )
    assert "Make room" in full.stderr
    assert workspace.snapshot() == before


def test_debug_adds_a_traceback_and_keeps_the_status(workspace):
    command = [sys.executable, "-m", "boxwright", "verify", workspace.root, "--debug"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2
    assert "Traceback" in done.stderr


@pytest.mark.posix
def test_a_terminal_gets_a_live_display_and_ctrl_c_ends_it(workspace):
    import pty

    workspace.labelled("a")
    workspace.config()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # If it is ignored here, it is in the command too.
    ours, theirs = pty.openpty()
    command = [sys.executable, "-m", "boxwright", "build", "build.yaml"]
    with subprocess.Popen(command, cwd=workspace.root, stderr=theirs, env=os.environ | {"TERM": "xterm"}) as process:
        os.close(theirs)
        shown = b""
        while b"Reading annotations" not in shown:
            shown += os.read(ours, 4096)
        process.send_signal(signal.SIGINT)
    os.close(ours)
    assert process.returncode == 130
    assert b"\x1b[?25l" in shown  # The live display hides the cursor.
    assert not (workspace.out / "manifest.json").exists()


def test_an_interrupt_that_an_import_swallows_still_ends_the_build(workspace):
    script = """
import signal, sys
from boxwright.builder.cli import main

def swallow(event, arguments):
    if event == "import" and arguments[0] == "apache_beam.coders":
        try:
            signal.raise_signal(signal.SIGTERM)
        except KeyboardInterrupt:
            pass

sys.addaudithook(swallow)
main()
"""
    workspace.labelled("a")
    workspace.config()
    command = [sys.executable, "-c", script, "build", "build.yaml"]
    assert subprocess.run(command, cwd=workspace.root, capture_output=True).returncode == 130
    assert not (workspace.out / "manifest.json").exists()


def test_help_and_verify_import_no_beam(workspace):
    workspace.labelled("a")
    workspace.build()
    for arguments in (["--help"], ["verify", "out"]):
        imports = workspace.run(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}).stderr
        assert "click" in imports
        assert "apache_beam" not in imports


def test_the_cause_is_the_one_that_costs_most_images_and_a_lost_split_is_named(workspace):
    rows = [f"a.jpg,cat,{n},4,1,24,train" for n in range(5, 10)] + [f"{n}.jpg,cat,8,4,40,24,val" for n in "bc"]
    workspace.write("a.csv", "\n".join(["filename,class,xmin,ymin,xmax,ymax,split", *rows, "d.jpg,cat,8,4,40,24,"]))
    for name in "ad":
        workspace.image(f"images/{name}.jpg")
    workspace.config({"annotations": "a.csv", "images": "images"}, validation={"max_rejected": 0.5})
    said = workspace.command("build", "build.yaml", status=1)
    assert "commonest cause is image-missing" in said
    assert "'val' is empty" in said
