"""--json gives one object on stdout, however the command ends. Trials say what they are."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

INVERTED = ("dog", 72, 16, 32, 36)
# Runs the command with a step that misbehaves as a plug-in might.
WITH_A_STEP = """
import os, signal, subprocess, sys
from boxwright.builder import cli, job

def run(*arguments, run=job.run):
    {}
    return run(*arguments)

job.run = run
cli.main()
"""


def answer(workspace, *arguments, status=0):
    return json.loads(workspace.run(*arguments, "--json", status=status).stdout)


@pytest.fixture
def two(workspace):
    workspace.labelled("a")
    workspace.labelled("猫", [INVERTED])
    workspace.config()
    return workspace


def test_a_build_and_its_verification_give_the_manifests_counts(two):
    built, verified = answer(two, "build", "build.yaml"), answer(two, "verify", "out")
    manifest = json.loads((two.out / "manifest.json").read_bytes())
    for each in (built, verified):
        assert (each["status"], each["message"], each["limit"]) == ("ok", None, None)
        assert all(each[key] == manifest[key] for key in ("images", "records", "splits", "labels", "findings"))
    assert built["paths"] == verified["paths"]
    paths, out = built["paths"], two.out.as_posix()
    assert paths.pop("shards") == {"tfrecord": {"train": f"{out}/tfrecord/train-?????-of-00001.tfrecord"}}
    assert set(paths) == {"output", "manifest", "report", "statistics", "label_map", "provenance", "findings", "errors"}
    assert all(map(os.path.exists, paths.values()))

    (two.out / "label_map.pbtxt").unlink()
    damaged = answer(two, "verify", "out", status=1)
    assert (damaged["status"], damaged["problems"]) == ("damaged", ["label_map.pbtxt is missing."])
    (two.out / "manifest.json").write_text("")
    assert answer(two, "verify", "out", status=1)["status"] == "damaged"


@pytest.mark.parametrize(("command", "folder"), [("build", "out/_failed"), ("check", "out")])
def test_a_refusal(two, command, folder):
    refused = answer(two, command, "build.yaml", "--set", "validation.max_rejected=0", status=1)
    assert (refused["status"], refused["findings"]) == ("refused", {"box-inverted": 1})
    assert "max_rejected" in refused["message"]
    assert Path(refused["paths"]["findings"]) == two.root / folder / "findings.csv"
    assert "manifest" not in refused["paths"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [("build build.yaml --set tile=1", "tile is not"), ("check --limit 0 x", "--limit"), ("verify no", "holds no")],
)
def test_a_wrong_call(two, arguments, words):
    failed = answer(two, *arguments.split(), status=2)
    assert failed["status"] == "failed"
    assert words in failed["message"]


# A job in the background inherits a Ctrl-C that is ignored.
CTRL_C = "signal.signal(signal.SIGINT, signal.default_int_handler); signal.raise_signal(signal.SIGINT)"


@pytest.mark.parametrize(
    ("step", "exit_status", "status"),
    [
        ("print(1); print(2, file=sys.__stdout__); subprocess.run([sys.executable, '-V'])", 0, "ok"),
        ("print(1); 1 / 0", 3, "failed"),
        pytest.param(CTRL_C, 130, "failed", marks=pytest.mark.posix),
    ],
)
def test_nothing_else_reaches_stdout(two, step, exit_status, status):
    command = [sys.executable, "-c", WITH_A_STEP.format(step), "check", "build.yaml", "--json"]
    done = subprocess.run(command, cwd=two.root, capture_output=True, text=True)
    assert (done.returncode, json.loads(done.stdout)["status"]) == (exit_status, status)


def test_a_trial_is_marked_and_warns_before_it_replaces_a_whole_dataset(workspace):
    for stem in "abc":
        workspace.labelled(stem)
    workspace.build()
    assert "limit" not in json.loads((workspace.out / "manifest.json").read_bytes())
    assert "Warning" not in workspace.command("check", "build.yaml", "--limit", 1)
    printed = workspace.command("build", "build.yaml", "--limit", 1)
    assert printed.index("Warning: This trial will replace the whole dataset of 3 images") < printed.index("Built")
    assert "This trial replaced a whole dataset of 3 images" in printed
    assert "whole dataset" not in workspace.command("build", "build.yaml", "--limit", 2)
    assert [json.loads(workspace.snapshot()[name])["limit"] for name in ("manifest.json", "provenance.json")] == [2, 2]
    for command in ("verify", "show"):
        assert "is a trial: it was built with --limit 2." in workspace.command(command, "out")
    workspace.build()
    assert "trial" not in workspace.command("verify", "out")
