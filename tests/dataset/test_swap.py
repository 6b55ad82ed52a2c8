"""A local publish, with its files already staged: other people's files and folders come through every kill."""

import errno
import itertools
import json
import os
import shutil
import stat

import pytest

from boxwright.dataset import journal
from boxwright.storage import system
from tests.intercepting import intercepted

pytestmark = pytest.mark.posix

OLD = dict.fromkeys(["manifest.json", "a/1.shard", "a/2.shard", "a/deep/1.idx", "gone/1.idx", "bare/1.idx"], "old")
NEW = dict.fromkeys(["manifest.json", "a/1.shard", "a/3.shard", "a/deep/1.idx", "fresh/1.idx"], "new")
MINE = dict.fromkeys(["notes", "a/notes", "a/deep/notes", "a/locked/notes", "gone/notes"], "mine")
MODES = {"a": 0o2750, "a/deep": 0o710, "a/locked": 0o500, "a/empty": 0o770, "a/empty/too": 0o700, "gone": 0o750}


class Killed(BaseException):
    pass


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def lay_out(root):
    write(out := root / "out", OLD | MINE)
    write(root / "staged", NEW)
    (out / "a/empty/too").mkdir(parents=True)
    (out / "a/link").symlink_to("nowhere")
    for name, mode in MODES.items():
        (out / name).chmod(mode)
    return out


def contents(root, pattern="**/*"):
    return {str(path.relative_to(root)): path.read_text() for path in root.glob(pattern) if path.is_file()}


def assert_mine_are_in_place(out):
    assert {name: (out / name).read_text() for name in MINE} == MINE
    assert {name: stat.S_IMODE((out / name).stat().st_mode) for name in MODES} == MODES
    assert os.readlink(out / "a/link") == "nowhere"


def killed_publishes(tmp_path):
    """Yields the output folder after a kill before each operation in turn, and at last after none."""
    for doomed in itertools.count():
        out, counter = lay_out(tmp_path / str(doomed)), itertools.count()

        def kill(counter=counter, doomed=doomed):
            if next(counter) >= doomed:
                raise Killed

        try:
            with intercepted(out.parent, kill):
                journal.commit(str(out), str(out.parent / "staged"), OLD)
        except Killed:
            yield out
        else:
            assert doomed > 30
            yield out
            return


def finish(out):
    """Returns the dataset that the folder must now hold."""
    with journal.locked(str(out)):
        return OLD if (out.parent / "staged").exists() else NEW


def test_they_are_in_place_at_every_instant(tmp_path):
    for out in killed_publishes(tmp_path):
        assert_mine_are_in_place(out)
        shards = contents(out, "a/*.shard")
        assert shards in ({"a/1.shard": "old", "a/2.shard": "old"}, {"a/1.shard": "new", "a/3.shard": "new"})
        dataset = finish(out)
        assert contents(out) == dataset | MINE
        assert {path.name for path in out.iterdir()} == {name.partition("/")[0] for name in dataset | MINE}
        assert_mine_are_in_place(out)


@pytest.mark.parametrize("has_links", [True, False])
def test_they_come_back_on_a_file_system_that_can_do_less(tmp_path, monkeypatch, has_links):
    def refuse(*arguments, **options):
        raise OSError(errno.EPERM, "Operation not permitted")

    monkeypatch.setattr(system, "exchange", lambda *_: False)
    if not has_links:
        monkeypatch.setattr(os, "link", refuse)
    without_mine = 0
    for out in killed_publishes(tmp_path):
        without_mine += not (out / "a/notes").exists()
        assert set(contents(out, "a/*.shard").values()) != {"old", "new"}
        dataset = finish(out)
        assert contents(out) == dataset | MINE
        assert_mine_are_in_place(out)
    assert without_mine == 1 or not has_links


def test_a_file_that_is_saved_anew_after_a_kill_keeps_its_name(tmp_path):
    for out in killed_publishes(tmp_path):
        (out / "a/notes").unlink()
        write(out, changes := {"a/notes": "edited", "a/later": "added"})
        dataset = finish(out)
        found = contents(out)
        assert found.pop("a/kept-notes", "mine") == "mine"
        assert found == dataset | MINE | changes


def test_a_publish_that_release_0_1_left_half_done(tmp_path):
    """It has moved `a` aside and back, and `bare` and `gone` aside. It moved the user's files along with them."""
    out = lay_out(tmp_path)
    (old := out / ".publishing/old").mkdir(parents=True)
    new = (tmp_path / "staged").rename(out / ".publishing/new")
    lists = {"replaced.json": sorted(OLD), "arriving.json": os.listdir(new)}
    write(out / ".publishing", {name: json.dumps(paths) for name, paths in lists.items()})
    for name in ("a", "bare", "gone"):
        (out / name).rename(old / name)
    (new / "a").rename(out / "a")
    journal.settle(str(out))
    assert contents(out) == NEW | MINE
    assert (out / "a/empty/too").is_dir()


def test_a_mark_whose_journal_was_deleted_misleads_no_later_publish(tmp_path):
    out = next(out for out in killed_publishes(tmp_path) if list(out.glob("a/.boxwright*")))
    for folder, _, _ in os.walk(out / ".publishing"):
        os.chmod(folder, 0o700)
    shutil.rmtree(out / ".publishing")
    write(tmp_path / "third", third := dict.fromkeys(NEW, "third"))
    journal.commit(str(out), str(tmp_path / "third"), OLD | NEW)
    assert contents(out) == third | MINE
