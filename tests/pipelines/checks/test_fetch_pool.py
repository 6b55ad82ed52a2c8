from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest

import boxwright
from boxwright import storage
from boxwright.pipelines.checks import inspector
from tests.pipelines.fetching import replace_fetch
from tests.workspace import VOC


@pytest.mark.parametrize("fails", [False, True])
def test_a_build_makes_one_pool_and_shuts_it_down(workspace, s3_bucket, monkeypatch, fails):
    def make_pool(*arguments):
        pools.append(ThreadPoolExecutor(*arguments))
        return pools[-1]

    def refuse(file):
        raise boxwright.StorageError("The store is down.")

    pools = []
    monkeypatch.setattr(inspector, "ThreadPoolExecutor", make_pool)
    if fails:
        replace_fetch(monkeypatch, inspector, refuse)
    for stem in "abcdefgh":
        storage.write(f"{s3_bucket}/{stem}.jpg", workspace.labelled(stem).read_bytes())
    with pytest.raises(boxwright.StorageError, match="is down") if fails else nullcontext():
        workspace.build(VOC | {"images": s3_bucket})
    (pool,) = pools
    with pytest.raises(RuntimeError, match="after shutdown"):
        pool.submit(print)
