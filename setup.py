"""Installs the top-level folders under the one name `boxwright`, so that none collides with a user's modules."""

from pathlib import Path

from setuptools import find_packages, setup

LAYERS = ("annotations", "builder", "pipelines", "records", "schemas")
PACKAGES = ["boxwright"] + [
    f"boxwright.{package}" for package in find_packages(include=[f"{layer}*" for layer in LAYERS])
]

setup(
    name="boxwright",
    version="0.1.0",
    description="Builds checked, sharded object-detection training sets on Apache Beam.",
    long_description=Path(__file__).with_name("README.md").read_text("utf-8"),
    long_description_content_type="text/markdown",
    license="Apache-2.0",
    python_requires=">=3.11",
    packages=PACKAGES,
    package_dir={"boxwright": "boxwright"} | {f"boxwright.{layer}": layer for layer in LAYERS},
    package_data={"": ["py.typed", "*.pyi", "*.proto", "json/*.json", "assets/*"]},
    entry_points={"console_scripts": ["boxwright = boxwright.builder.cli:main"]},
    install_requires=[
        "apache-beam>=2.76,<3",
        "click>=8.2",
        "google-crc32c>=1.6",
        "jinja2>=3.1",
        "jsonschema>=4.18",
        "lxml>=5",
        "msgspec>=0.19",
        "numpy>=1.26",
        "packaging>=22",
        "pandas>=2.2",
        "pillow>=11",
        "protobuf>=5.26",
        "pyarrow>=14",
        "pyyaml>=6",
        "regex>=2023.3",
        "rich>=13",
        "simplejpeg>=1.8",
    ],
    extras_require={
        "dataflow": ["apache-beam[gcp]"],
        "gcs": ["google-cloud-storage>=2.18"],
        "hdf5": ["h5py>=3.11"],
        "heif": ["pillow-heif>=1"],
        "lance": ["pylance>=15"],
        "s3": ["boto3>=1.36", "obstore>=0.12"],
    },
)
