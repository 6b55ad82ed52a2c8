"""Near-copies in whole builds."""

import json
import shlex
from collections import Counter
from itertools import pairwise

import lxml.html
import pytest
from PIL import Image, ImageOps

import boxwright
from boxwright.imaging import inspection
from boxwright.pipelines import spool
from boxwright.schemas.remedies import SETTING
from tests.photos import CHANGES, CSV, groups_of, lay_out, lay_out_every_case, pan, photo, with_object
from tests.workspace import without_history

HALVES = {"ratios": {"train": 0.5, "val": 0.5}}
TOGETHER = HALVES | {"keep_similar_together": True}


def pairs(count):
    return {
        f"{number}{end}": change(photo(number))
        for number in range(count)
        for end, change in zip("ab", (Image.Image.copy, ImageOps.mirror), strict=True)
    }


def splits_of(workspace):
    return {item.filename[:-4]: item.split for item in boxwright.open(workspace.out)}


def notes(workspace):
    return " ".join(json.loads((workspace.out / "statistics.json").read_bytes())["notes"])


@pytest.fixture
def leaking(workspace):
    """Of four images in val, 0a has a near-copy in train and 1a an exact copy."""
    pictures = {"0b": CHANGES["cropped"](photo(0)), "1b": photo(1), "other": photo(9)}
    splits = dict.fromkeys(pictures, "train") | {f"{number}a": "val" for number in range(4)}
    lay_out(workspace, pictures | {f"{number}a": photo(number) for number in range(4)}, splits)
    return workspace


@pytest.fixture
def fingerprints(monkeypatch):
    """Counts the fingerprints that are taken."""
    taken, take = [], inspection.take_fingerprint
    monkeypatch.setattr(inspection, "take_fingerprint", lambda picture: taken.append(1) or take(picture))
    return taken


def test_every_kind_of_copy_is_found_and_nothing_else(workspace):
    copies = {f"{number:02} {name}": change(photo(number)) for number, (name, change) in enumerate(CHANGES.items())}
    flat = {f"flat {shade}": Image.new("L", (160, 120), shade) for shade in (0, 1, 2, 128)}
    lay_out(workspace, {f"{number:02}": photo(number) for number in range(40)} | copies | flat)
    workspace.build(CSV, splits=HALVES)
    assert [list(group) for group in groups_of(workspace)] == [[name, name[:2]] for name in copies]


def test_a_leak_is_reported_unasked_with_its_share_and_its_pictures(leaking):
    summary = leaking.command("build", leaking.config(CSV))
    warning = "The scores will be too good: copies or near-copies in other splits affect 50% of val (2 of 4)."
    assert warning in summary
    assert [code for code, *_ in leaking.codes()] == ["image-duplicate", "split-leak", "split-leak-similar"]
    finding = next(each for each in leaking.findings() if each["code"] == "split-leak-similar")
    assert (finding["image"], finding["related"]) == ("0b.jpg", ["0a.jpg"])
    assert groups_of(leaking) == [{"0a": "val", "0b": "train"}, {"1a": "val", "1b": "train"}]
    callout = lxml.html.fromstring((leaking.out / "report.html").read_bytes()).get_element_by_id("leaks")
    assert " ".join(callout.findtext("p/b").split()) == warning
    assert sorted(callout.xpath(".//*[@role='img']/@aria-label")) == ["0a.jpg", "0b.jpg", "1a.jpg", "1b.jpg"]
    assert json.loads((leaking.out / "statistics.json").read_bytes())["leaked"] == {"val": 2}
    leaking.command("verify", "out")


@pytest.mark.parametrize(("declared", "left"), [({"0a": "val", "0b": "train"}, 7), ({"0a": "test"}, 8)])
def test_the_remedy_that_is_offered_ends_the_leak(workspace, declared, left):
    lay_out(
        workspace, {name: picture for name, picture in pairs(7).items() if name[1] == "a" or name == "0b"}, declared
    )
    config = workspace.config(CSV, splits=HALVES)
    (remedy,) = SETTING.findall(workspace.command("build", config))
    assert "too good" not in workspace.command("build", config, *shlex.split(remedy))
    assert len(splits := splits_of(workspace)) == left
    assert groups_of(workspace) == [{"0a": declared["0a"], "0b": splits.get("0b")}]


@pytest.mark.parametrize("method", ["hash", "stratified"])
def test_near_copies_share_a_split(workspace, method):
    lay_out(workspace, pairs(12))
    assert workspace.build(CSV, splits=TOGETHER | {"method": method}).findings == {}
    splits = splits_of(workspace)
    assert [splits[f"{number}a"] for number in range(12)] == [splits[f"{number}b"] for number in range(12)]
    assert set(splits.values()) == {"train", "val"}
    assert method == "hash" or Counter(splits.values()) == {"train": 12, "val": 12}


def test_groups_follow_their_near_copies_on_every_runner(workspace):
    sections = lay_out_every_case(workspace)
    workspace.build(CSV, **sections)
    assert {split for name, split in splits_of(workspace).items() if name.startswith("clip")} == {"test"}
    workspace.build(CSV, **sections, runner={"processes": True, "workers": 5}, output={"path": "processes"})
    assert workspace.snapshot("processes") == workspace.snapshot()


@pytest.mark.parametrize("together", [False, True])
def test_drop_similar_keeps_the_declared_one_or_else_the_largest(workspace, together):
    smaller = CHANGES["smaller"]
    pictures = {"a": smaller(photo(0)), "b": photo(0), "c": smaller(photo(1)), "d": photo(1), "e": photo(1)}
    lay_out(workspace, pictures | {"alone": photo(2)}, {"a": "train"})
    manifest = workspace.build(CSV, select={"drop_similar": True}, splits={"keep_similar_together": together})
    assert (manifest.images.written, manifest.images.skipped, manifest.findings) == (3, 3, {})
    assert groups_of(workspace) == [{"a": "train", "b": None}, {"c": None, "d": "train", "e": None}]
    assert manifest.left_out == {"select.drop_similar": 3}


def test_a_fixed_camera_swallows_no_split_but_its_true_copies_stay_together(workspace):
    frames = {f"{number:02}": with_object(photo(0), number) for number in range(1, 51)}
    lay_out(workspace, frames | {"copy": ImageOps.mirror(frames["07"])})
    manifest = workspace.build(CSV, splits={"ratios": {"train": 0.8, "val": 0.2}, "keep_similar_together": True})
    assert abs(manifest.splits["val"].images - 10) <= 1
    assert [list(group) for group in groups_of(workspace)] == [["07", "copy"]]
    assert "51 pictures chained into oversized groups" in notes(workspace)


def test_a_chain_that_is_cut_still_gives_the_share_of_val_that_shows_its_scene(workspace):
    frames = {f"{number:02}": with_object(photo(0), number) for number in range(1, 31)}
    splits = {name: "val" if int(name) % 10 == 0 else "train" for name in frames}
    lay_out(workspace, frames | {"other": photo(1)}, splits | {"other": "val"})
    summary = workspace.command("build", workspace.config(CSV))
    assert "Other splits have frames of the same video or fixed camera as 75% of val (3 of 4)." in summary
    assert workspace.findings() == []


def test_a_fault_that_only_the_search_decodes_to_is_not_remembered(workspace):
    lay_out(workspace, {"a": photo(0), "b": photo(1)})
    data = (workspace.root / "images/a.jpg").read_bytes()
    workspace.write("images/a.jpg", data[: len(data) // 2] + b"\xff\xd9")
    builds = (
        workspace.build(CSV, splits=HALVES, validation={"decode": "header", "similar": on}) for on in (True, False)
    )
    assert [manifest.images.written for manifest in builds] == [1, 2]


def test_a_long_video_gives_val_a_stretch_and_a_short_one_stays_whole(workspace):
    long, short = (
        {f"{name}{number:03}": frame for number, frame in enumerate(frames)}
        for name, frames in (("long", pan(0, 150)), ("short", pan(1, 12)))
    )
    lay_out(workspace, long | short)
    workspace.build(CSV, splits={"ratios": {"train": 0.7, "val": 0.3}, "keep_similar_together": True})
    splits = splits_of(workspace)
    assert 30 <= [splits[name] for name in long].count("val") <= 60
    assert sum(splits[first] != splits[second] for first, second in pairwise(long)) <= 4
    assert list(groups_of(workspace)[-1]) == list(short)


@pytest.mark.parametrize(
    ("sections", "searches"),
    [
        ({}, False),
        ({"splits": {"keep_similar_together": True}}, False),
        ({"splits": HALVES, "validation": {"similar": False}}, False),
        ({"splits": HALVES, "validation": {"decode": "header"}}, False),
        ({"splits": HALVES, "validation": {"decode": "header", "similar": True}}, True),
        ({"splits": HALVES, "validation": {"decode": "header", "policy": {"split-leak-similar": "fail"}}}, True),
        ({"splits": TOGETHER, "validation": {"similar": False}}, True),
    ],
)
def test_when_it_searches(workspace, fingerprints, sections, searches):
    lay_out(workspace, {"a": photo(0), "b": photo(1)})
    workspace.build(CSV, **sections)
    assert len(fingerprints) == 2 * searches
    assert workspace.snapshot().get("similar.jsonl") == (b"" if searches else None)


def test_fingerprints_are_cached_and_the_cache_changes_no_output(workspace, fingerprints):
    lay_out(workspace, pairs(2))
    workspace.build(CSV)
    one_split = workspace.snapshot()
    workspace.build(CSV, splits=HALVES)
    workspace.build(CSV, splits=TOGETHER)
    assert (len(fingerprints), len(groups_of(workspace))) == (4, 2)
    workspace.build(CSV)
    assert without_history(workspace.snapshot()) == without_history(one_split)


def test_a_users_own_similar_jsonl_stays(leaking):
    config, own = leaking.config(CSV), leaking.write("out/similar.jsonl", "mine")
    for command in (["check", config, "-o", "out"], ["build", config]):
        assert "similar.jsonl that boxwright did not write. It stays" in leaking.command(*command)
        assert own.read_text() == "mine"
    own.unlink()
    leaking.command("check", config, "-o", "out")
    leaking.command("build", config)
    assert len(groups_of(leaking)) == 2


@pytest.mark.parametrize("room", [0.25, 0])
def test_rows_that_wait_on_disk_give_the_same_dataset(workspace, monkeypatch, room):
    sections = lay_out_every_case(workspace)
    workspace.build(CSV, **sections, output={"path": "in memory"})
    reads, read = [], spool.ScratchFile.read
    monkeypatch.setattr(spool.ScratchFile, "read", lambda *arguments: reads.append(1) or read(*arguments))
    monkeypatch.setattr(spool, "_SHARE_OF_FREE_DISK", room)
    monkeypatch.setattr("boxwright.pipelines.transforms.shuffle._BUFFER_BYTES", 2000)
    monkeypatch.setattr("boxwright.pipelines.transforms.shuffle._SPILL_BYTES", 2000)
    workspace.build(CSV, **sections)
    assert workspace.snapshot() == workspace.snapshot("in memory")
    assert bool(reads) == bool(room)
