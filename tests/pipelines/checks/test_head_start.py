"""Work that is done ahead of its stage is done once, and changes nothing."""

import threading
import weakref
from collections import Counter

import pytest
import simplejpeg

import boxwright
from boxwright.builder import job
from boxwright.builder.config.load import load_config
from boxwright.builder.report import preparation
from boxwright.pipelines import spool
from boxwright.pipelines.checks import head_start, inspector
from boxwright.pipelines.context import find_context, open_context
from boxwright.schemas.objects import Rendition, Tile
from tests.photos import photo
from tests.workspace import encoded


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(head_start, "core_count", lambda: 2)


def inspected_early(workspace, **sections):
    config = load_config(workspace.config(**sections))
    with open_context(config.output.path) as context, head_start.inspecting_early(config, context):
        for thread in context.early.threads:
            thread.join()
        return sorted((file.path.rpartition("/")[2], options.fingerprint) for file, options in context.early.found)


def test_only_what_a_build_may_want_is_inspected_early(workspace, monkeypatch):
    for stem in "abc":
        workspace.labelled(stem)
    workspace.write("images/video.mp4", b"no image")
    assert inspected_early(workspace) == [("a.jpg", False), ("b.jpg", False), ("c.jpg", False)]
    assert inspected_early(workspace, splits={"ratios": {"train": 0.5, "val": 0.5}})[0] == ("a.jpg", True)
    assert inspected_early(workspace, select={"exclude": ["a.jpg"]}) == []
    workspace.build()
    assert inspected_early(workspace) == []
    (workspace.root / "images/video.mp4").unlink()
    monkeypatch.setattr(head_start, "_MOST_FILES", 2)
    assert len(inspected_early(workspace, output={"cache": False})) == 2


def test_the_graph_takes_what_was_inspected_early_and_reports_no_stray_file(workspace, monkeypatch):
    workspace.labelled("a")
    workspace.write("images/stray.jpg", b"\xff\xd8\xff broken")
    threads, inspect, stage = [], inspector.inspect_file, job._stage

    def stage_late(config, publisher):
        for thread in find_context(config.output.path).early.threads:
            thread.join()
        return stage(config, publisher)

    monkeypatch.setattr(job, "_stage", stage_late)
    monkeypatch.setattr(inspector, "inspect_file", lambda *a: threads.append(threading.current_thread()) or inspect(*a))
    assert workspace.build().findings == {"image-unannotated": 1}
    workspace.build(output={"formats": ["ofrecord"]})  # From the cache.
    assert [thread.name for thread in threads] == ["inspect-early"] * 2


def test_a_header_that_only_the_strict_decoder_takes_is_a_finding_with_tiles(workspace):
    workspace.labelled("sound")
    sound = encoded(photo(0, (80, 40)))
    workspace.labelled("odd").write_bytes(sound[:2] + b"\xff\xe0\x00\x07JFIF\0" + sound[2:])  # It has no version.
    assert workspace.build(tiles={"size": 40}).findings["image-corrupt"] == 1


def test_builds_that_share_a_context_take_nothing_from_each_other(workspace):
    """Nothing locks a folder on an object store, so two threads may build into it with different settings."""
    for stem in "ab":
        workspace.labelled(stem).write_bytes(encoded(photo(ord(stem), (80, 40))))
    config = load_config(workspace.config(images={"max_pixels": 1, "max_side": 50}))
    with open_context(config.output.path) as context, head_start.inspecting_early(config, context):
        for thread in context.early.threads:
            thread.join()
        assert [bool(found.fault) for found in context.early.found.values()] == [True, True]
        renders = context.renders
        assert workspace.build().records == 2
        assert context.renders is renders is not None


@pytest.mark.parametrize("sections", [{"images": {"max_side": 50}}, {"tiles": {"size": 40, "empty": 1}}])
def test_a_photo_is_decoded_once_and_to_the_same_bytes_as_later(workspace, monkeypatch, sections):
    for seed in range(2):
        workspace.labelled(str(seed)).write_bytes(encoded(photo(seed, (80, 40))))
    sound = encoded(photo(9, (80, 40)))
    workspace.labelled("cut").write_bytes(sound[:-200] + sound[-2:])
    decodings, decode = Counter(), simplejpeg.decode_jpeg
    monkeypatch.setattr(
        simplejpeg, "decode_jpeg", lambda data, *a, **k: decodings.update([data]) or decode(data, *a, **k)
    )
    monkeypatch.setattr(job, "render_report", lambda *_: {})
    monkeypatch.setattr(preparation, "make_pictures", lambda *_: None)

    def build(path):
        decodings.clear()
        assert workspace.build(output={"path": path}, **sections).findings["image-corrupt"] == 1
        return decodings[encoded(photo(0, (80, 40)))]

    assert build("out") == 1
    monkeypatch.setattr(spool, "_MOST_RENDERS", 1)
    build("some")
    monkeypatch.setattr(head_start.prerender, "is_worthwhile", lambda _: False)
    assert build("none") == 2
    assert workspace.snapshot() == workspace.snapshot("some") == workspace.snapshot("none")


def test_a_file_of_tiles_closes_once_they_are_taken_and_read(monkeypatch):
    files, scratch_file = [], spool.scratch_file
    monkeypatch.setattr(spool, "scratch_file", lambda: files.append(weakref.ref(file := scratch_file())) or file)
    monkeypatch.setattr(spool, "_BYTES_PER_FILE", 5)
    monkeypatch.setattr(spool, "_MOST_RENDERED_BYTES", 13)
    renders, rendition = spool.Renders(), Rendition(1, 1, "jpeg", tile=Tile(0, 0, 1, 1))
    for name in "abcde":
        renders.add(name, rendition, name.encode() * 3)
    assert [renders.read(name, rendition) for name in "abcde"] == [b"aaa", b"bbb", b"ccc", b"ddd", None]
    assert (len(files), renders.has_room) == (2, False)
    reads = [renders.take(name, rendition) for name in "ab"]
    assert renders.take("a", rendition) is None
    assert [read() for read in reads] == [b"aaa", b"bbb"]
    del reads
    assert [file() is None for file in files] == [True, False]


@pytest.mark.parametrize("sections", [{"images": {"max_side": 50}}, {"tiles": {"size": 40, "empty": 1}}])
def test_copies_of_a_photo_all_get_the_picture_that_one_of_them_takes(workspace, sections):
    for name in "abc":
        workspace.labelled(name).write_bytes(encoded(photo(0, (80, 40))))
    with open_context(str(workspace.out)) as context:
        workspace.build(**sections)
    pictures = Counter((item.tile, item.encoded) for item in boxwright.open(workspace.out))
    assert set(pictures.values()) == {3}
    still_held = {context.renders.read(*key) for key in context.renders._places}
    assert {picture in still_held for _, picture in pictures} == {"tiles" not in sections}
