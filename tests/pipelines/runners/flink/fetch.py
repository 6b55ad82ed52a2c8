"""Downloads Flink and Beam's job server into the cache folder, once."""

import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from pathlib import Path

from tests.workspace import CACHE

BEAM = "2.77.0"  # The job server need not be as new as the Python package.
_MAIN_CLASS = "org.apache.beam.runners.flink.FlinkJobServerDriver"


def fetch(version):
    """Returns a folder with Flink's bin/, conf/ and lib/, and job-server.jar."""
    home = CACHE / f"flink-{version}-beam-{BEAM}"
    if not home.exists():
        home.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=home.parent) as scratch:
            (unfinished := Path(scratch, "home")).mkdir()
            _fetch_flink(version, Path(scratch), unfinished)
            _fetch_job_server(version, unfinished)
            unfinished.rename(home)
    return home


def _fetch_flink(version, scratch, home):
    """Flink's Python packages hold its scripts and jars. They are not installed: they demand an old Beam."""
    download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", scratch]
    subprocess.run([*download, f"apache-flink-libraries=={version}"], check=True)
    subprocess.run([*download, "--python-version=3.11", f"apache-flink=={version}"], check=True)
    for path in scratch.glob("apache_flink*"):
        with zipfile.ZipFile(path) if path.suffix == ".whl" else tarfile.open(path) as archive:
            archive.extractall(scratch / "unpacked")
    for name in ("bin", "conf", "lib"):
        for folder in (scratch / "unpacked").glob(f"**/{name}/"):
            if folder.parent.name in ("deps", "pyflink"):
                shutil.copytree(folder, home / name, dirs_exist_ok=True)
    for script in home.glob("bin/*.sh"):
        script.chmod(0o755)
    for jar in home.glob("lib/flink-table*"):
        jar.unlink()


def _fetch_job_server(version, home):
    """Beam starts the server with `java -jar`, so it gets a jar whose manifest names the runner's jars."""
    properties = {"flink.minor": version.rpartition(".")[0], "beam.version": BEAM, "outputDirectory": home / "beam"}
    maven = ["mvn", "--batch-mode", "--quiet", "--file", Path(__file__).with_name("pom.xml")]
    options = [f"-D{name}={value}" for name, value in properties.items()]
    subprocess.run([*maven, "dependency:copy-dependencies", "-DincludeScope=runtime", *options], check=True)
    class_path = "".join(f"  beam/{jar.name}\n" for jar in sorted(home.glob("beam/*.jar")))
    with zipfile.ZipFile(home / "job-server.jar", "w") as jar:
        jar.writestr(
            "META-INF/MANIFEST.MF", f"Manifest-Version: 1.0\nMain-Class: {_MAIN_CLASS}\nClass-Path: \n{class_path}"
        )
