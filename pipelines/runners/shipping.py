"""Gets our code to remote workers. Wheels are packed from what is installed: no source tree or index is needed."""

import base64
import csv
import hashlib
import importlib.util
import io
import json
import os
import tempfile
import zipfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib import metadata
from pathlib import Path

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name
from packaging.version import Version

from boxwright.pipelines.runners.options import option
from boxwright.schemas.config import Runner
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.text import quoted

_PURE_WHEEL = "Wheel-Version: 1.0\nGenerator: boxwright\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
# The libraries whose releases may change a shard's bytes, as in `planning/versions.py`.
_DECIDE_BYTES = {"h5py", "hotcoco", "pillow", "pillow-heif", "pyarrow", "pylance", "shapely", "simplejpeg"}


@contextmanager
def shipped(runner: Runner) -> Iterator[list[str]]:
    """Yields Beam's flags that send boxwright and the plug-ins to the workers."""
    plug_ins = [find_plug_in(name) for name in runner.plugins]
    own_image = option(runner, "sdk_container_image") or option(runner, "environment_config")
    pinned = set() if own_image else _libraries_to_pin(plug_ins)
    with tempfile.TemporaryDirectory(prefix="boxwright-") as folder:
        own = metadata.distribution("boxwright")
        # Workers install no extras, so those installed here become plain requirements.
        extras = own.metadata.get_all("Provides-Extra", [])
        files = _package_files(["boxwright"])
        if "boxwright/pipelines/__init__.py" not in files:
            raise ConfigError("The links to boxwright's layers are gone. In its folder, run: pip install -e .")
        wheels = [_pack(own, files, _requirements(own, extras, pinned), Path(folder))]
        for plug_in in plug_ins:
            wheels.append(_pack(plug_in, _plug_in_files(plug_in), _requirements(plug_in, [], pinned), Path(folder)))
        yield [f"--extra_package={wheel}" for wheel in wheels]


def find_plug_in(name: str) -> metadata.Distribution:
    try:
        return metadata.distribution(name)
    except (metadata.PackageNotFoundError, ValueError):
        raise ConfigError(
            f"runner.plugins names {quoted(name)}, which is not installed. Give the name that `pip list` shows."
        ) from None


def _libraries_to_pin(plug_ins: Iterable[metadata.Distribution]) -> set[str]:
    """Returns what Beam's image must have in this machine's version. Changing protobuf or the like would break it.

    Any library of a plug-in may decide its bytes, unless Beam needs it too.
    """

    def libraries(package: metadata.Distribution) -> set[str]:
        return {canonicalize_name(Requirement(line).name) for line in package.requires or ()}

    beams = libraries(metadata.distribution("apache-beam")) | {"apache-beam"}
    return _DECIDE_BYTES.union(*(libraries(plug_in) - beams for plug_in in plug_ins))


def _plug_in_files(plug_in: metadata.Distribution) -> dict[str, Path]:
    origin = json.loads(plug_in.read_text("direct_url.json") or "{}")
    if plug_in.read_text("RECORD") and not origin.get("dir_info", {}).get("editable"):
        return {
            str(file): Path(file.locate())
            for file in plug_in.files or ()
            if file.parts[0] != ".." and not file.parts[0].endswith(".dist-info") and file.suffix != ".pyc"
        }
    names = {point.module.partition(".")[0] for point in plug_in.entry_points}
    return _package_files(names.union((plug_in.read_text("top_level.txt") or "").split()))


def _package_files(names: Iterable[str]) -> dict[str, Path]:
    """Returns the files of importable packages or modules, by their names in a wheel."""
    files = {}
    for name in names:
        spec = importlib.util.find_spec(name)
        if spec and spec.submodule_search_locations is None and spec.origin:
            files[Path(spec.origin).name] = Path(spec.origin)
        for folder in map(Path, (spec and spec.submodule_search_locations) or ()):
            for parent, _, its in os.walk(folder, followlinks=True):  # An editable install has links to the layers.
                paths = (Path(parent, file) for file in its if Path(parent).name != "__pycache__")
                files |= {f"{name}/{path.relative_to(folder).as_posix()}": path for path in paths}
    return files


def _requirements(package: metadata.Distribution, extras: list[str], pinned: set[str]) -> Iterator[str]:
    """Yields the installed requirements that apply, except boxwright: it arrives as a file, not from an index."""
    for requirement in map(Requirement, package.requires or ()):
        marker, requirement.marker = requirement.marker, None
        applies = marker is None or any(marker.evaluate({"extra": extra}) for extra in ("", *extras))
        if applies and canonicalize_name(requirement.name) != "boxwright":
            with suppress(metadata.PackageNotFoundError):
                installed = Version(metadata.version(requirement.name))
                if canonicalize_name(requirement.name) in pinned and not requirement.url:
                    requirement.specifier = SpecifierSet(f"=={installed.public}")
                if canonicalize_name(requirement.name) == "apache-beam":
                    requirement.extras = set()  # They serve to submit a job, not to work on it.
                yield str(requirement)


def _pack(package: metadata.Distribution, files: Mapping[str, Path], requirements: Iterable[str], folder: Path) -> Path:
    stem = f"{canonicalize_name(package.name).replace('-', '_')}-{package.version}"
    description = [f"Name: {package.name}", f"Version: {package.version}"]
    description += [f"Requires-Dist: {requirement}" for requirement in dict.fromkeys(requirements)]
    wheel = package.read_text("WHEEL") or _PURE_WHEEL
    tag = [line.removeprefix("Tag: ") for line in wheel.splitlines() if line.startswith("Tag: ")][-1]
    members = {name: path.read_bytes() for name, path in sorted(files.items())} | {
        f"{stem}.dist-info/METADATA": "\n".join(["Metadata-Version: 2.1", *description, ""]).encode(),
        f"{stem}.dist-info/WHEEL": wheel.encode(),
        f"{stem}.dist-info/entry_points.txt": (package.read_text("entry_points.txt") or "").encode(),
    }
    record = csv.writer(text := io.StringIO())
    with zipfile.ZipFile(path := folder / f"{stem}-{tag}.whl", "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in members.items():
            archive.writestr(name, data)
            digest = base64.urlsafe_b64encode(hashlib.sha256(data).digest()).rstrip(b"=").decode()
            record.writerow([name, f"sha256={digest}", len(data)])
        record.writerow([f"{stem}.dist-info/RECORD", "", ""])
        archive.writestr(f"{stem}.dist-info/RECORD", text.getvalue())
    return path
