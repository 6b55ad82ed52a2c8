import threading
from concurrent.futures import ThreadPoolExecutor

from boxwright import storage
from boxwright.builder import job
from boxwright.pipelines.context import Count, find_context, open_context
from boxwright.schemas.objects import ImageFile
from tests.workspace import VOC, Workspace


def test_a_context_is_found_until_the_outermost_block_ends():
    with open_context("out") as context:
        with open_context("out") as inner:
            assert inner is context
        assert find_context("out") is context
        assert find_context("other") is not context
    assert find_context("out") is not context


def test_two_builds_at_once_keep_their_own_counts_and_spools(tmp_path, s3_bucket, monkeypatch):
    def build(name, count):
        workspace = Workspace(tmp_path / name)
        for number in range(count):
            storage.write(f"{s3_bucket}/{name}/{number}.jpg", workspace.labelled(str(number)).read_bytes())
        with open_context(str(workspace.out)) as context:
            workspace.build(VOC | {"images": f"{s3_bucket}/{name}"})
        return context

    def run_together(*arguments):
        meeting.wait()
        run(*arguments)
        meeting.wait()

    meeting, run = threading.Barrier(2, timeout=120), job.runners.run
    monkeypatch.setattr(job.runners, "run", run_together)
    counts = {"few": 2, "many": 5}
    with ThreadPoolExecutor(2) as threads:
        contexts = dict(zip(counts, threads.map(build, counts, counts.values()), strict=True))
    files = [ImageFile(entry.path, entry.size, entry.stamp) for entry in storage.walk(s3_bucket)]
    for name, context in contexts.items():
        stages = Count.FOUND, Count.INSPECTED, Count.PLANNED, Count.WRITTEN
        assert +context.counts == dict.fromkeys(stages, counts[name])
        spooled = {file.path for file in files if file in context.spool}
        assert spooled == {f"{s3_bucket}/{name}/{number}.jpg" for number in range(counts[name])}
