"""Installs the top-level folders under the one name `boxwright`, so that none collides with a user's modules."""

import os
import subprocess
import tomllib
from itertools import chain
from pathlib import Path

from setuptools import find_packages, setup
from setuptools.command.build_py import build_py

ROOT = Path(__file__).resolve().parent
LAYERS = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["tool"]["importlinter"]["contracts"][0]["layers"]
PACKAGES = ["boxwright"] + [
    f"boxwright.{package}" for package in find_packages(include=[f"{layer}*" for layer in LAYERS])
]
LOCAL_EXTRAS = {
    "gcs": ["google-cloud-storage>=3"],
    "hdf5": ["h5py>=3.11"],
    "heif": ["pillow-heif>=1"],
    "lance": ["pylance>=15"],
    "s3": ["boto3>=1.36", "obstore>=0.12"],
}


class BuildWithLinks(build_py):
    """An editable install links each layer into boxwright/, as editors and type checkers cannot follow package_dir."""

    def run(self) -> None:
        super().run()
        for layer in LAYERS if self.editable_mode else ():
            if os.path.lexists(link := ROOT / "boxwright" / layer):
                link.unlink()
            if os.name == "nt":  # A junction, unlike a symbolic link, needs no special rights.
                subprocess.run(["cmd", "/c", "mklink", "/J", link, ROOT / layer], check=True)
            else:
                link.symlink_to(f"../{layer}")


setup(
    name="boxwright",
    version="0.1.0",
    description="Builds checked, sharded object-detection training sets on Apache Beam.",
    long_description=(ROOT / "README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    cmdclass={"build_py": BuildWithLinks},
    packages=PACKAGES,
    package_dir={"boxwright": "boxwright"} | {f"boxwright.{layer}": layer for layer in LAYERS},
    package_data={"": ["py.typed", "*.pyi", "*.proto", "json/*.json", "assets/*"]},
    entry_points={"console_scripts": ["boxwright = boxwright.builder.cli:main"]},
    install_requires=[
        "apache-beam>=2.76,<3",
        "click>=8.2",
        "google-crc32c>=1.6",
        "hotcoco>=1.3",
        "jinja2>=3.1",
        "jsonschema>=4.18",
        "lazy-loader>=0.4",
        "lxml>=5",
        "msgspec>=0.19",
        "numpy>=1.26",
        "packaging>=22",
        "pandas>=2.2",
        "pillow>=12.1.1",
        "protobuf>=5.26",
        "pyarrow>=16",  # Workers get this version beside their own NumPy 2, with which older ones do not load.
        "python-calamine>=0.12",
        "pyyaml>=6",
        "regex>=2023.3",
        "rich>=13",
        "scipy>=1.11.2",
        "shapely>=2.1",
        "simplejpeg>=1.8",
    ],
    extras_require=LOCAL_EXTRAS | {"all": [*chain(*LOCAL_EXTRAS.values())], "dataflow": ["apache-beam[gcp]"]},
)
