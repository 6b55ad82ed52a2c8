"""The branches for Windows and macOS, as far as any system can run them."""

import ast
import ctypes
import errno
import json
import ntpath
import os
import runpy
import stat
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import boxwright
from boxwright import storage
from boxwright.builder.config.writing import _from_folder
from boxwright.dataset.manifest import read_manifest
from boxwright.schemas.errors import ConfigError
from boxwright.storage import folders, system
from boxwright.storage.local import as_native, as_text
from tests.sample import EVERY_FORMAT, SAMPLE, build_sample, contents, sample_config
from tests.workspace import REPOSITORY

SYSTEM_MODULES = {"fcntl", "resource", "msvcrt", "ctypes", "winreg", "pwd", "platform"}
SYSTEM_NAMES = {"sys.platform", "os.name", "os.pread", "os.pwrite", "os.fork", "os.register_at_fork"}


def system_uses(source):
    found = set()
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.Import):
            found |= {alias.name for alias in node.names}
        elif isinstance(node, ast.ImportFrom):
            found |= {f"{node.module}.{alias.name}" for alias in node.names}
        elif isinstance(node, ast.Attribute) and ast.unparse(node) in SYSTEM_NAMES:
            found.add(ast.unparse(node))
    return {name for name in found if name in SYSTEM_NAMES or name.partition(".")[0] in SYSTEM_MODULES}


def test_only_one_module_knows_the_system():
    package = Path(boxwright.__file__).parent
    paths = [*package.glob("*.py"), *(path for layer in package.iterdir() for path in layer.rglob("*.py"))]
    knowing = [path.relative_to(package).as_posix() for path in paths if system_uses(path.read_bytes())]
    assert knowing == ["storage/system.py"]


def run_like_windows(folder, *arguments):
    command = [sys.executable, "-m", "tests.storage.like_windows", folder, *arguments]
    return subprocess.run(command, cwd=REPOSITORY, check=True, stdout=subprocess.PIPE).stdout


def test_the_commands_without_what_windows_lacks(tmp_path):
    run = partial(run_like_windows, tmp_path, "boxwright")
    config, out = tmp_path / "build.yaml", tmp_path / "out"
    run("init", f"{SAMPLE}/voc", "-o", config)
    run("build", config, "--set", f"output.path={out}")
    run("verify", out)
    run("convert", out, tmp_path / "lines", "--to", "jsonl")
    assert len(run("show", tmp_path / "lines", "--json", "--limit", "3").splitlines()) == 3


def test_every_format_without_what_windows_lacks(tmp_path):
    out = tmp_path / "out"
    config = json.dumps(sample_config(out, formats=EVERY_FORMAT))
    run_like_windows(out, "tests.storage.build_and_read", config)
    assert contents(str(out)) == build_sample(tmp_path / "usual", formats=EVERY_FORMAT)
    listed = {entry.path for entry in read_manifest(str(out)).every_file(str(out))}
    present = {path.relative_to(out).as_posix() for path in out.rglob("*") if path.is_file()}
    assert {name for name in present - listed if not name.startswith("_work/")} == {
        "manifest.json",
        "tfrecord/notes.txt",
    }
    assert not (out / "tfrecord/notes.txt").stat().st_mode & stat.S_IWUSR


@pytest.fixture
def windows_paths(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "sep", "\\")
        loaded = runpy.run_path(system.__file__)
    for name in ("WINDOWS_PATHS", "NOT_IN_NAMES"):
        monkeypatch.setattr(system, name, loaded[name])
    here = SimpleNamespace(getcwd=lambda: "C:\\work", fspath=os.fspath, path=ntpath)
    monkeypatch.setattr(system, "os", here)
    monkeypatch.setattr(storage, "os", here)
    monkeypatch.setenv("USERPROFILE", r"C:\Users\Ann")


@pytest.mark.usefixtures("windows_paths")
class TestWindowsPaths:
    @pytest.mark.parametrize(
        ("written", "base", "expected"),
        [
            (r"D:\data\set", None, "D:/data/set"),
            ("d:/data//set\\", "s3://bucket", "D:/data/set"),
            ("D://data", None, "D:/data"),
            (r"set\images", None, "C:/work/set/images"),
            (r"..\images", "D:/data/conf", "D:/data/images"),
            (r"..\..\..", "D:/data", "D:"),
            ("images", "D:", "D:/images"),
            ("D:\\", None, "D:"),
            ("D:", None, "D:"),
            ("C:set", None, "C:/work/set"),
            (r"\data", None, "C:/data"),
            (r"~\set", None, "C:/Users/Ann/set"),
            (r"\\nas\share\set", None, "//nas/share/set"),
            (r"..\..\other", "//nas/share/set", "//nas/share/other"),
            ("\\\\nas\\share\\", None, "//nas/share"),
            (r"\\?\D:\data", None, "D:/data"),
            (r"\\?\UNC\nas\share\set", None, "//nas/share/set"),
            ("file:///D:/data", None, "D:/data"),
            ("file://D:/data", None, "D:/data"),
            ("file://nas/share/set", None, "//nas/share/set"),
            (r"set\images", "s3://bucket/conf", "s3://bucket/conf/set/images"),
            ("gs://bucket/set/", None, "gs://bucket/set"),
        ],
    )
    def test_a_path_gets_one_form(self, written, base, expected):
        assert storage.absolute(written, base) == expected
        assert storage.absolute(expected) == expected

    @pytest.mark.parametrize(
        ("path", "native"),
        [
            ("D:/data/a.jpg", r"\\?\D:\data\a.jpg"),
            ("D:", "\\\\?\\D:\\"),
            ("//nas/share/a.jpg", r"\\?\UNC\nas\share\a.jpg"),
            ("//nas/share", "\\\\?\\UNC\\nas\\share\\"),
            ("//?/Volume{1}/a.jpg", r"\\?\Volume{1}\a.jpg"),
            ("yolo/a.txt", "yolo/a.txt"),
        ],
    )
    def test_the_system_gets_a_form_of_any_length(self, path, native):
        assert as_native(path) == native
        assert as_native(native) == native
        assert as_text(native) == path

    def test_a_library_gets_the_plain_form(self):
        assert storage.local_path("D:/data/a.lance") == "D:/data/a.lance"

    @pytest.mark.parametrize("drive", ["D:", "//nas/share"])
    def test_parents_end_at_the_drive(self, drive):
        assert storage.parent(f"{drive}/data") == drive
        assert storage.parent(drive) == drive
        assert storage.below(drive, f"{drive}/data/set") == "data/set"

    @pytest.mark.parametrize("name", ["C:x", "C:/x", r"..\x", r"a\..\..\x", r"\x", "a.txt:stream", "../x", "a\0"])
    def test_a_name_that_leaves_its_folder(self, name):
        assert not storage.stays_inside(name)

    @pytest.mark.parametrize("name", ["images/con/1.jpg", "AUX/part-0", "nul.x-00000-of-00001", "com1 .a", "lpt9"])
    def test_a_reserved_name_is_refused(self, name):
        with pytest.raises(ConfigError, match="Windows reserves the name"):
            storage.write(f"D:/out/{name}", b"")

    @pytest.mark.parametrize("path", ["D:/con-00000-of-00001", "D:/falcon/instances_aux.json", "//aux/con/com10"])
    def test_a_name_like_a_reserved_one_is_not(self, path):
        system.require_usable_name(path)

    @pytest.mark.parametrize(
        ("path", "folder", "expected"),
        [
            ("D:/data/set/images", "D:/data/conf", "../set/images"),
            ("D:/data/set", "C:/data/conf", "D:/data/set"),
            ("D:/data/set", "D:/conf", "D:/data/set"),
            ("//nas/share/data/set", "//nas/share/data/conf", "../set"),
            ("//nas/share/data", "//nas/other/data", "//nas/share/data"),
            ("D:/data/set", "s3://bucket/data", "D:/data/set"),
        ],
    )
    def test_init_writes_a_relative_path_only_within_a_drive(self, path, folder, expected):
        assert _from_folder(path, folder) == expected


def test_a_file_that_is_closed_in_time_is_replaced(tmp_path, monkeypatch):
    def replace(*paths, real=os.replace):
        if len(pauses) < 3:
            raise PermissionError(errno.EACCES, "Access is denied")
        real(*paths)

    monkeypatch.setattr(system, "PROTECTS_FILES", True)
    monkeypatch.setattr(system, "time", SimpleNamespace(sleep=(pauses := []).append))
    monkeypatch.setattr(os, "replace", replace)
    storage.write(str(tmp_path / "f"), b"new")
    assert (tmp_path / "f").read_bytes() == b"new"


def test_a_drive_that_does_not_number_its_files(tmp_path, monkeypatch):
    def without_number(path, real=os.stat, **options):
        status = real(path, **options)
        fields = {name: getattr(status, name) for name in dir(status) if name.startswith("st_")}
        return SimpleNamespace(**fields | {"st_ino": 0})

    root = storage.absolute(tmp_path)
    storage.write(f"{root}/a/b/one", b"1")
    storage.write(f"{root}/a/two", b"2")
    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", without_number)
        patch.setattr(Path, "lstat", without_number)
        assert sorted(entry.path for entry in storage.walk(root)) == [f"{root}/a/b/one", f"{root}/a/two"]
        assert not folders.is_same_file(tmp_path / "a/b/one", tmp_path / "a/two")


def test_a_junction_is_not_entered(tmp_path, monkeypatch):
    def lstat(path):
        return SimpleNamespace(st_reparse_tag=0xA0000003 if Path(path).name == "junction" else 0)

    (tmp_path / "a/junction/theirs").mkdir(parents=True)
    tags = SimpleNamespace(IO_REPARSE_TAG_SYMLINK=0xA000000C, IO_REPARSE_TAG_MOUNT_POINT=0xA0000003)
    monkeypatch.setattr(system, "sys", SimpleNamespace(platform="win32"))
    monkeypatch.setattr(system, "stat", tags)
    monkeypatch.setattr(system, "os", SimpleNamespace(lstat=lstat, path=os.path))
    assert folders.tree(tmp_path, "a") == {"a": True, "a/junction": False}


@pytest.fixture
def macos_calls(monkeypatch):
    """Returns the calls that reach a stand-in for macOS, on which only the folder /Data/Set exists."""
    calls = []

    def open_folder(path, flags):
        if str(path).lower() != "/data/set":
            raise FileNotFoundError
        return 7

    def control(descriptor, command, buffer=b""):
        calls.append(command)
        return b"/Data/Set".ljust(len(buffer), b"\0")

    fake_os = vars(os) | {"open": open_folder, "close": lambda _: None, "fsync": lambda _: calls.append("fsync")}
    fcntl = SimpleNamespace(fcntl=control, F_GETPATH="F_GETPATH", F_FULLFSYNC="F_FULLFSYNC")
    library = SimpleNamespace(renamex_np=lambda *arguments: calls.append(arguments) or 0)
    monkeypatch.setattr(system, "sys", SimpleNamespace(platform="darwin"))
    monkeypatch.setattr(system, "os", SimpleNamespace(**fake_os))
    monkeypatch.setattr(system, "fcntl", fcntl, raising=False)
    monkeypatch.setattr(ctypes, "CDLL", lambda _: library)
    return calls


def test_macos_empties_the_drives_cache(macos_calls):
    system.sync_folders("/Data/Set")
    assert macos_calls == ["fsync", "F_FULLFSYNC"]


def test_macos_exchanges_folders(macos_calls):
    assert system.exchange(Path("new"), Path("old"))
    assert macos_calls == [(b"new", b"old", 2)]


def test_macos_gives_a_folder_its_own_letter_case(macos_calls):
    assert storage.real("/DATA/set") == "/Data/Set"
    assert storage.real("/data/absent").endswith("/data/absent")
