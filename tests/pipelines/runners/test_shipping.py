import json
import subprocess
import sys
import zipfile
from email import message_from_bytes
from importlib.metadata import version

import pytest

from boxwright.pipelines.planning.versions import writer_versions
from boxwright.pipelines.runners.shipping import shipped
from boxwright.schemas.config import Runner


def wheels_for(runner):
    """Each wheel's members, by its file name."""
    wheels = {}
    with shipped(runner) as flags:
        for path in (flag.removeprefix("--extra_package=") for flag in flags):
            with zipfile.ZipFile(path) as wheel:
                wheels[path.rpartition("/")[2]] = {name: wheel.read(name) for name in wheel.namelist()}
    return wheels


def requirements(members):
    [text] = (data for name, data in members.items() if name.endswith("/METADATA"))
    return message_from_bytes(text).get_all("Requires-Dist")


def test_workers_get_the_extras_that_are_installed_here_and_the_versions_that_decide_bytes():
    [members] = wheels_for(Runner()).values()
    deciding = ["pillow", "pillow-heif", "simplejpeg", *(library.split()[0] for library in writer_versions()[1:])]
    assert {line for line in requirements(members) if "==" in line} == {f"{name}=={version(name)}" for name in deciding}
    assert {"boto3", "protobuf"} <= {line.partition(">=")[0] for line in requirements(members)}
    assert {"boxwright/__init__.py", "boxwright/storage/s3.py"} <= set(members)


def test_an_image_of_the_users_keeps_its_versions():
    [members] = wheels_for(Runner(options={"sdk_container_image": "mine"})).values()
    assert "pillow>=12.1.1" in requirements(members)


@pytest.mark.parametrize("editable", [False, True])
def test_a_plug_in_is_packed_from_its_installed_files(workspace, monkeypatch, editable):
    info, code = "site/my_plug_in-2.0.dist-info", "source" if editable else "site"
    entry_points = "[boxwright.parsers]\nmine = my_code.parser:Parser\n"
    workspace.write(f"{code}/my_code/__init__.py", "")
    workspace.write(f"{code}/my_code/names.txt", "cat")
    workspace.write(f"{code}/my_code/__pycache__/x.pyc", "")
    requires = "Requires-Dist: boxwright\nRequires-Dist: lxml\nRequires-Dist: pytest; extra == 'dev'\n"
    requires += "Requires-Dist: protobuf>=4\n"
    workspace.write(f"{info}/METADATA", f"Name: My.Plug-in\nVersion: 2.0\n{requires}")
    workspace.write(f"{info}/entry_points.txt", entry_points)
    workspace.write(f"{info}/direct_url.json", json.dumps({"dir_info": {"editable": editable}}))
    listed = ["hook.pth"] if editable else ["my_code/__init__.py", "my_code/names.txt", "my_code/__pycache__/x.pyc"]
    workspace.write(f"{info}/RECORD", "".join(f"{name},,\n" for name in [*listed, "../bin/tool"]))
    for folder in {"site", code}:
        monkeypatch.syspath_prepend(workspace.root / folder)

    members = wheels_for(Runner(plugins=("my-plug-in",)))["my_plug_in-2.0-py3-none-any.whl"]
    assert [name for name in members if "dist-info" not in name] == ["my_code/__init__.py", "my_code/names.txt"]
    assert members["my_plug_in-2.0.dist-info/entry_points.txt"].decode() == entry_points
    assert requirements(members) == [f"lxml=={version('lxml')}", "protobuf>=4"]


def test_pip_installs_the_wheels(tmp_path):
    with shipped(Runner(plugins=("msgspec",))) as flags:  # It has compiled code.
        install = [sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "--no-compile", "--quiet"]
        subprocess.run([*install, "--target", tmp_path, *(flag.partition("=")[2] for flag in flags)], check=True)
    program = "import boxwright.schemas.manifest as a, msgspec._core as b; print(a.__file__, b.__file__)"
    loaded = subprocess.check_output([sys.executable, "-c", program], cwd=tmp_path, text=True).split()
    assert [path.startswith(str(tmp_path)) for path in loaded] == [True, True]
