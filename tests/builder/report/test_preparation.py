"""Thumbnails that are made early, or taken from the last build, are those that the report would make itself."""

import re
import shutil
import threading
from types import SimpleNamespace

import pytest

from boxwright.builder import job
from boxwright.builder.report import preparation, thumbnails
from boxwright.pipelines.context import RunContext, open_context
from boxwright.pipelines.transforms import write
from boxwright.schemas.errors import StorageError
from tests.photos import photo
from tests.workspace import encoded, voc_xml


def pictures(workspace, **sections):
    workspace.build(**sections)
    return re.findall(r"data:image/jpeg;base64,[\w+/=]+", (workspace.out / "report.html").read_text("utf-8"))


def fresh_pictures(workspace, monkeypatch):
    shutil.rmtree(workspace.out)
    monkeypatch.setattr(preparation, "make_pictures", lambda *_: 1 / 0)
    return pictures(workspace)


def before(monkeypatch, module, name, action):
    function = getattr(module, name)
    monkeypatch.setattr(module, name, lambda *arguments, **named: (action(), function(*arguments, **named))[1])


def test_they_are_made_while_the_shards_are_written(workspace, monkeypatch):
    workspace.labelled("a")
    begun, calls = threading.Event(), []
    before(monkeypatch, thumbnails, "_thumbnails", lambda: (calls.append("thumbnail"), begun.set()))
    before(monkeypatch, write, "write_shards", lambda: calls.append(begun.wait(60)))
    early = pictures(workspace)
    page = (workspace.out / "report.html").read_bytes()
    assert calls == ["thumbnail", True]
    assert early == fresh_pictures(workspace, monkeypatch) != []
    assert (workspace.out / "report.html").read_bytes() == page


def test_one_that_failed_early_is_tried_again(workspace, monkeypatch):
    workspace.labelled("a")
    errors = [MemoryError()]

    def fail_once():
        if errors:
            raise errors.pop()

    before(monkeypatch, thumbnails, "_of_picture", fail_once)
    assert pictures(workspace) == fresh_pictures(workspace, monkeypatch) != []
    assert not errors


def test_a_failure_of_the_job_stops_them(workspace, monkeypatch):
    for number in range(30):
        workspace.labelled(str(number))
    started, begun, stopped = [], threading.Event(), threading.Event()

    def fail(*_):
        assert begun.wait(60)
        raise StorageError("The disk is full.")

    before(monkeypatch, thumbnails, "_thumbnails", lambda: (started.append(1), begun.set(), stopped.wait(60)))
    stop = job.Thumbnails.stop
    monkeypatch.setattr(job.Thumbnails, "stop", lambda self: (stop(self), stopped.set()))
    monkeypatch.setattr(write, "write_shards", fail)
    with pytest.raises(StorageError, match="full"):
        workspace.build(runner={"workers": 1})
    assert len(started) <= 2
    assert not [thread for thread in threading.enumerate() if thread.name.startswith("prepare-report")]


def test_ctrl_c_while_they_are_waited_for_stops_them(monkeypatch):
    waits, stops = [], []

    def shutdown(_, wait=True, **__):
        waits.append(wait)
        if wait:
            raise KeyboardInterrupt

    monkeypatch.setattr(preparation.ThreadPoolExecutor, "shutdown", shutdown)
    unmade = SimpleNamespace(stop=lambda: stops.append(1))
    with pytest.raises(KeyboardInterrupt), preparation.preparing_report(RunContext(), unmade, None):
        pass
    assert (waits, stops) == ([True, False], [1])


def test_another_build_into_the_same_place_may_end_first(workspace, monkeypatch):
    workspace.labelled("a")

    def other_build():
        with open_context(str(workspace.out)) as context:
            waiting = context.before_writing
            with preparation.preparing_report(context, job.Thumbnails(1, context), None):
                assert context.before_writing is not waiting

    before(monkeypatch, job, "_stage", other_build)
    assert pictures(workspace)


def test_a_rebuild_reuses_only_those_that_it_would_make(workspace, monkeypatch):
    size, large, calls = (2400, 1600), ("cat", 100, 100, 2300, 1500), []
    workspace.labelled("same")
    workspace.labelled("a", [large, ("dog", 500, 500, 540, 540)], size).write_bytes(encoded(photo(1, size)))
    workspace.build()
    workspace.write("annotations/a.xml", voc_xml("a.jpg", [large], size))  # Now a smaller decoding will do.
    before(monkeypatch, thumbnails, "_thumbnails", lambda: calls.append(1))
    rebuilt = pictures(workspace)
    assert len(calls) == 1
    assert rebuilt == fresh_pictures(workspace, monkeypatch)
