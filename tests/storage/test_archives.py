"""Archives as storage: what is in them, and what is refused."""

import gzip
import os
import random
import shutil
import stat
import struct
import tarfile
import tempfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from boxwright import storage
from boxwright.schemas.errors import ConfigError, DataError, MissingFileError, StorageError
from boxwright.storage.archives import file as archive_file
from tests.archives import PACKERS, TOOLS, pack_with_tool, tar_of, zip_of

LARGE = random.Random(0).randbytes(1000) * 600  # Too large to be read whole for a part of it.
FILES = {"a.txt": b"first", "empty": b"", "sub/deep/caf\xe9.txt": b"0123456789", "sub/large.bin": LARGE}
TWO = {"a.txt": b"first member", "b.txt": b"second member"}
DIRECTORY, END = b"PK\1\2", b"PK\5\6"


@pytest.fixture
def top(tmp_path):
    """Writes an archive, and returns its top folder."""

    def write(content, name="a.zip"):
        (tmp_path / name).write_bytes(content)
        return storage.into_archives(storage.absolute(tmp_path / name))

    yield write
    storage.close_archives()


def contents(folder):
    return {storage.below(folder, entry.path): storage.read(entry.path) for entry in storage.walk(folder)}


def patched(data, signature, offset, layout, *values):
    """Returns the data with other values, `offset` bytes into the last record that has the signature."""
    changed = bytearray(data)
    struct.pack_into(layout, changed, data.rindex(signature) + offset, *values)
    return bytes(changed)


def zip_link(name, target):
    info = zipfile.ZipInfo(name)
    info.external_attr = (stat.S_IFLNK | 0o777) << 16
    return info, target


def tar_link(name, target, kind=tarfile.SYMTYPE):
    info = tarfile.TarInfo(name)
    info.type, info.linkname = kind, target
    return info, b""


@pytest.mark.parametrize("name", PACKERS)
def test_an_archive_is_a_folder(top, name):
    root = top(PACKERS[name](FILES), name)
    assert root.endswith(f"/{name}!")
    assert contents(root) == FILES
    assert storage.children(root) == (["sub"], ["a.txt", "empty"])
    assert storage.children(f"{root}/a.txt") == storage.children(f"{root}/absent") == ([], [])
    assert [storage.is_folder(f"{root}/{each}") for each in ("sub/deep", "a.txt", "su")] == [True, False, False]
    assert (storage.stat(f"{root}/a.txt").size, storage.stat(f"{root}/sub"), storage.stat(root)) == (5, None, None)
    digits = f"{root}/sub/deep/caf\xe9.txt"
    assert [storage.read(digits, *span) for span in [(7,), (2, 3), (8, 9), (10, 1), (0, 0)]] == [
        *(b"789", b"234", b"89", b"", b"")
    ]
    large = f"{root}/sub/large.bin"
    assert storage.read(large, 0, 70_000) == LARGE[:70_000]
    assert storage.open_ranged(large)(599_990, 50) == LARGE[-10:]
    with storage.open(large) as file:
        assert (file.seek(-3, os.SEEK_END), file.read(), file.seek(0), file.read()) == (599_997, LARGE[-3:], 0, LARGE)
    with pytest.raises(MissingFileError):
        storage.read(f"{root}/absent")
    with pytest.raises(ConfigError, match="only read"):
        storage.write(f"{root}/new", b"")


@pytest.mark.parametrize("name", ["library.zip", *TOOLS])
def test_what_real_tools_write(workspace, name):
    files = {"a.txt": b"first", "empty": b"", f"{'long ' * 30}name/large.bin": LARGE}
    for path, content in files.items():
        workspace.write(f"set/{path}", content)
    if name in TOOLS:
        pack_with_tool(name, workspace.root / "set", workspace.root / name)
    else:
        shutil.make_archive(workspace.root / "library", "zip", workspace.root / "set")
    root = storage.into_archives(storage.absolute(workspace.root / name))
    assert (contents(root), storage.archive_notes(root)) == (files, [])


@pytest.mark.parametrize("name", ["deflated.zip", "plain.tar", "a.tar.gz"])
def test_in_an_object_store(bucket, name):
    storage.write(f"{bucket}/{name}", PACKERS[name](FILES))
    root = storage.into_archives(f"{bucket}/{name}")
    assert contents(root) == FILES
    assert storage.read(f"{root}/sub/large.bin", 300_000, 4) == LARGE[300_000:300_004]
    storage.write(f"{bucket}/{name}", PACKERS[name](TWO))
    assert contents(storage.into_archives(f"{bucket}/{name}")) == TWO


def test_a_remote_member_takes_one_request(s3_bucket, s3_server, monkeypatch):
    monkeypatch.setattr(storage.archives, "_REMOTE_CHECK_SECONDS", float("inf"))
    storage.write(f"{s3_bucket}/a.zip", zip_of(FILES))
    storage.children(root := storage.into_archives(f"{s3_bucket}/a.zip"))
    s3_server.reset()
    assert contents(root) == FILES
    assert [method for method, _ in s3_server.requests] == ["GET"] * 4


def test_spellings(top, tmp_path):
    root, here = top(zip_of(FILES)), storage.absolute(tmp_path)
    file = f"{here}/a.zip"
    assert storage.stat(file) and not storage.is_folder(file)  # noqa: PT018
    assert (
        storage.into_archives(f"{file}/sub/*.bin") == storage.into_archives(f"{root}/sub/*.bin") == f"{file}!/sub/*.bin"
    )
    assert (storage.through_archives(file), storage.through_archives(f"{file}/a.txt")) == (file, f"{file}!/a.txt")
    assert (storage.as_typed(f"{root}/sub"), storage.archive_of(f"{root}/sub")) == (f"{file}/sub", file)
    assert (storage.unpacked_name(root), storage.unpacked_name(f"{root}/sub")) == ("a", "sub")
    assert storage.unpacked_name(top(tar_of(TWO, "gz"), "v1.2.tar.gz")) == "v1.2"


@pytest.mark.parametrize("name", ["x.zip", "x.zip!"])
def test_a_real_folder_may_have_such_a_name(workspace, name):
    path = storage.absolute(workspace.write(f"{name}/a.txt", "real"))
    assert storage.into_archives(path) == storage.as_typed(path) == path
    assert (storage.read(path), storage.archive_of(path)) == (b"real", None)
    assert storage.unpacked_name(storage.parent(path)) == name


def test_a_real_folder_is_never_taken_for_the_archive_beside_it(workspace, top):
    path = storage.absolute(workspace.write("a.zip!/a.txt", "real"))
    with pytest.raises(ConfigError, match="hides the archive"):
        top(zip_of(TWO))
    assert storage.read(path) == b"real"


@pytest.mark.parametrize(("name", "pack"), [("a.zip", zip_of), ("a.tar", tar_of)])
def test_names(top, name, pack):
    outside = ["../up.txt", "/root.txt", "C:\\drive.txt", "a/../../b.txt"]
    names = ["./dot.txt", "win\\dows.txt", "two//slashes.txt", "folder", "folder/in.txt", *outside]
    root = top(
        pack([("twice", "old"), *((each, "" if each == "folder" else "x") for each in names), ("./twice", "new")]), name
    )
    kept = ["dot.txt", "win/dows.txt", "two/slashes.txt", "folder/in.txt"]
    assert contents(root) == dict.fromkeys(kept, b"x") | {"twice": b"new"}
    assert storage.stat(f"{root}/../{name}") is None
    unusable, repeated = storage.archive_notes(root)
    assert unusable.endswith("'../up.txt', '/root.txt', 'C:/drive.txt', 'a/../../b.txt'.")
    assert repeated == f"These members of '{name}' occur more than once, and only the last is used: 'twice'."


@pytest.mark.parametrize(
    ("written", "unicode_name", "expected"),
    [(b"caf\xc3\xa9", b"", "café"), (b"caf\x82s", b"", "cafés"), (b"\xc3\xa8.ab", "猫.ab".encode(), "猫.ab")],
    ids=["as macOS and Linux write", "code page 437", "GBK with Info-ZIP's field"],
)
def test_names_without_the_flag_for_utf_8(top, written, unicode_name, expected):
    info = zipfile.ZipInfo("QQQQQ")
    if unicode_name:
        info.extra = struct.pack("<HHBI", 0x7075, 5 + len(unicode_name), 1, zlib.crc32(written)) + unicode_name
    assert contents(top(zip_of({info: "x"}).replace(b"QQQQQ", written))) == {expected: b"x"}


@pytest.mark.parametrize(("name", "pack", "link"), [("a.zip", zip_of, zip_link), ("a.tar", tar_of, tar_link)])
def test_links_are_followed_only_inside(top, workspace, name, pack, link):
    secret = workspace.write("secret", "outside")
    targets = {"b": "data/a", "images": "data", "data/top": "..", "up": "../secret", "far": str(secret), "own": "own"}
    root = top(pack([("data/a", "x"), *(link(*pair) for pair in targets.items())]), name)
    assert contents(root) == {"data/a": b"x", "images/a": b"x", "b": b"x"}
    assert storage.children(root) == (["data", "images"], ["b"])
    dead = [entry.path for entry in storage.walk_inputs(root, lambda _: False) if entry.size == storage.DEAD_LINK]
    assert sorted(map(storage.name, dead)) == ["far", "own", "up"]
    assert [storage.is_dead_link(f"{root}/{each}") for each in ("up", "b", "absent")] == [True, False, False]


def test_a_hard_link_has_the_content_that_its_target_had(top):
    members = [("./a", "old"), tar_link("./sub/b", "./a", tarfile.LNKTYPE), ("./a", "new")]
    assert contents(top(tar_of(members), "a.tar")) == {"a": b"new", "sub/b": b"old"}


def test_links_cannot_multiply_members_without_end(top, monkeypatch):
    monkeypatch.setattr(archive_file, "MAX_ARCHIVE_MEMBERS", 100)
    links = [tar_link(f"{level}/{side}", f"../{level + 1}") for level in range(20) for side in "ab"]
    with pytest.raises(DataError, match="more than 100 members"):
        contents(top(tar_of(links), "a.tar"))


@pytest.mark.parametrize("name", ["stored.ZIP", "plain.tar", "a.tar.gz"])
def test_an_archive_that_is_replaced_is_read_anew(top, tmp_path, name):
    path = f"{top(PACKERS[name]({'a': 'old'}), name)}/a"
    before = storage.stat(path)
    storage.close_archives()
    assert (storage.stat(path), storage.read(path)) == (before, b"old")
    (tmp_path / "new").write_bytes(PACKERS[name]({"a": "new"}))
    (tmp_path / "new").replace(tmp_path / name)
    assert storage.read(path) == b"new"
    assert storage.stat(path).stamp != before.stamp
    (tmp_path / name).unlink()
    assert storage.stat(path) is None


@pytest.mark.parametrize("any_folder", ["local", "s3"], indirect=True)  # The GCS emulator ignores conditions.
def test_an_open_member_never_mixes_two_versions(any_folder):
    storage.write(file := f"{any_folder}/a.tar", tar_of({"a": LARGE}))
    with storage.open(storage.into_archives(f"{file}/a")) as member:
        storage.write(file, tar_of({"b": "x", "a": LARGE}))
        with pytest.raises(StorageError, match="changed while"):
            member.read()


@pytest.mark.parametrize("name", ["deflated.zip", "a.tar.gz"])
def test_many_threads_share_one_opening(top, name, monkeypatch):
    files = {str(number): bytes([number]) * 300_000 for number in range(40)}
    root, made, make = top(PACKERS[name](files), name), [], tempfile.TemporaryFile
    monkeypatch.setattr(tempfile, "TemporaryFile", lambda **options: made.append(1) or make(**options))
    with ThreadPoolExecutor(16) as pool:
        ends = list(pool.map(lambda member: storage.read(f"{root}/{member}", 299_998), [*files] * 3))
    assert (ends, len(made)) == ([bytes([number, number]) for number in range(40)] * 3, 1)


@pytest.mark.posix
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_unpacks_into_a_file_of_its_own(top):
    root = top(zip_of({name: name * 300_000 for name in "abc"}))
    assert storage.read(f"{root}/a", 9, 1) == b"a"
    (wait, go) = os.pipe()
    if not (child := os.fork()):
        try:
            os._exit(os.read(wait, 1) + storage.read(f"{root}/c", 9, 1) != b"!c")
        finally:
            os._exit(2)
    assert storage.read(f"{root}/b", 9, 1) == b"b"
    os.write(go, b"!")
    assert (os.waitpid(child, 0)[1], storage.read(f"{root}/b", 9, 1)) == (0, b"b")


ZIP, TAR = zip_of(TWO, zipfile.ZIP_STORED), tar_of(TWO)
REFUSED = {
    "empty.zip": (b"", "damaged or cut short"),
    "a login page.zip": (b"<html>" * 100, "does not end as a zip does"),
    "cut.zip": (ZIP[:-30], "damaged or cut short.*Download or export it again"),
    "cut after an inner zip.zip": (zip_of({"in.zip": ZIP}, zipfile.ZIP_STORED)[:-70], "lacks the first member"),
    "zeros in the end record.zip": (ZIP[:-18] + bytes(18), "lacks the first member"),
    "encrypted.zip": (patched(ZIP, DIRECTORY, 8, "<H", 1), "'b.txt' is encrypted. Unpack it with its password"),
    "deflate64.zip": (patched(ZIP, DIRECTORY, 10, "<H", 9), "'b.txt' is compressed with Deflate64.*Unpack it"),
    "last part.zip": (patched(ZIP, END, 4, "<H", 2), "one of several parts"),
    "one start.zip": (patched(ZIP, DIRECTORY, 42, "<I", 0), "members overlap"),
    "too long.zip": (patched(ZIP, DIRECTORY, 20, "<I", 14), "members overlap"),
    "lost member.zip": (patched(ZIP, END, 10, "<H", 3), "has 2 of 3 members"),
    "other name.zip": (patched(ZIP, DIRECTORY, 46, "5s", b"b.txu"), "'b.txu' is not where the directory says"),
    "bomb.zip": (patched(ZIP, DIRECTORY, 24, "<I", 1 << 30), "'b.txt' expands from 13 bytes to 1,073,741,824"),
    "7z.zip": (b"7z\xbc\xaf\x27\x1c" + bytes(100), "7z or RAR.*Unpack it"),
    "empty.tar": (b"", "damaged or cut short"),
    "cut in a member.tar": (TAR[:520], "damaged or cut short"),
    "cut between members.tar": (TAR[:1024], "its end is missing"),
    "damaged header.tar": (TAR.replace(b"b.txt", b"c.txt"), "what follows byte 1,024 is no member"),
    "zeros.tar": (bytes(10_240), "only zeros from byte 0 on"),
    "half downloaded.tar": (TAR[:1024] + bytes(5 << 20), "only zeros from byte 1,024 on"),
    "joined.tar": (TAR + TAR, "what follows byte 2,048 is no member"),
    "sparse.tar": (tar_of([tar_link("a", "", tarfile.GNUTYPE_SPARSE)]), "'a' is stored as a sparse file"),
    "cut.tgz": (gzip.compress(TAR)[:-4], "damaged or cut short"),
    "wrong checksum.tgz": (gzip.compress(TAR)[:-8] + bytes(8), "CRC check failed"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_refused_before_any_member_is_read(top, name):
    content, words = REFUSED[name]
    with pytest.raises(DataError, match=f"Cannot read the archive .*/{name}: .*{words}"):
        storage.is_folder(top(content, name))


@pytest.mark.parametrize("name", ["deflated.zip", "a.tar.gz", "a.tar.xz"])
def test_many_small_members_may_not_expand_absurdly_either(top, name, monkeypatch):
    monkeypatch.setattr(archive_file, "MAX_UNCHECKED_EXPANSION_BYTES", 1 << 20)
    with pytest.raises(DataError, match=r"expands from .* past the limit of 200 times"):
        storage.is_folder(top(PACKERS[name]({str(number): bytes(1 << 19) for number in range(5)}), name))


@pytest.mark.parametrize("name", ["deflated.zip", "plain.tar"])
def test_too_many_members(top, name, monkeypatch):
    monkeypatch.setattr(archive_file, "MAX_ARCHIVE_MEMBERS", 3)
    with pytest.raises(DataError, match="more than 3 members"):
        storage.is_folder(top(PACKERS[name](FILES), name))


@pytest.mark.parametrize("name", ["deflated.zip", "stored.ZIP", "bzip2.zip", "lzma.zip"])
@pytest.mark.parametrize("size", [100, 300_000, 600_001])
def test_a_member_must_have_the_size_that_it_declares(top, name, size):
    root = top(patched(PACKERS[name]({"a": LARGE}), DIRECTORY, 24, "<I", size))
    with pytest.raises(DataError, match="damaged"):
        storage.read(f"{root}/a")


@pytest.mark.parametrize(
    "read", [storage.read, lambda path: storage.read(path, 5, 5), lambda path: storage.open(path).read(300_000)]
)
def test_damage_anywhere_in_a_member_shows_however_it_is_read(top, read):
    root = top(zip_of({"a": LARGE + b"sound", "b": "b"}, zipfile.ZIP_STORED).replace(b"sound", b"Sound"))
    assert storage.read(f"{root}/b") == b"b"
    with pytest.raises(DataError, match=r"a.zip: it is damaged or cut short \(in 'a': "):
        read(f"{root}/a")


def test_no_room_to_unpack(top, monkeypatch):
    root = top(tar_of(FILES, "gz"), "a.tgz")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=100_000))
    with pytest.raises(StorageError, match=r"no room in .* to unpack .*a.tgz.*TMPDIR"):
        storage.is_folder(root)


def damage(data, chance):
    at, length = chance.randrange(len(data)), chance.choice([1, 1, 2, 4, 30, 600])
    return chance.choice(
        [
            data[:at],
            data[:at] + bytes([data[at] ^ 1 << chance.randrange(8)]) + data[at + 1 :],
            data[:at]
            + chance.choice([bytes(length), b"\xff" * length, chance.randbytes(length)])
            + data[at + length :],
            data[:at] + data[at + length :],
            data[:at] + chance.randbytes(length) + data[at:],
        ]
    )


@pytest.mark.parametrize("name", [name for name in PACKERS if "plain" not in name and "browser" not in name])
def test_a_damaged_archive_is_refused_or_read_rightly(top, name):
    """A plain tar has no checksums of its content, so it cannot promise this."""
    files = {f"labels/{number}.txt": f"0 0.5 0.5 0.{number} 0.1\n".encode() * 9 for number in range(4)}
    sound, chance, refused = PACKERS[name](files), random.Random(name), 0
    for _ in range(150):
        try:
            assert contents(top(damage(sound, chance), name)) == files
        except DataError:
            refused += 1
        storage.close_archives()
    assert refused > 75
