"""Builds checked, sharded object-detection training sets.

The names listed here are the whole public Python interface. Each is imported on first use, so that reading a dataset
never pays for Beam.
"""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from boxwright.annotations.parser import Parser
    from boxwright.builder.config.load import load_config
    from boxwright.builder.dataset import Dataset
    from boxwright.builder.dataset import open_dataset as open
    from boxwright.builder.item import Item
    from boxwright.builder.job import build
    from boxwright.builder.loader import Loader
    from boxwright.builder.tf_data import lance_signature, tf_dataset
    from boxwright.pipelines.transforms.read import ReadAnnotations
    from boxwright.pipelines.transforms.validate import ValidateImages
    from boxwright.pipelines.transforms.write import WriteRecords
    from boxwright.records.folder import FormatFolder
    from boxwright.records.format import RecordFormat, Shard, ShardReader, WrittenShard
    from boxwright.schemas import storage
    from boxwright.schemas.config import Source
    from boxwright.schemas.errors import BoxwrightError, ConfigError, DataError, RunnerError, StorageError
    from boxwright.schemas.findings import Action, Code, Fault, Finding
    from boxwright.schemas.fragments import ClassIds, Fragment, Membership, MoreBoxes, Note, StrayFault
    from boxwright.schemas.manifest import Manifest
    from boxwright.schemas.objects import AnnotatedImage, Annotation, Box, CheckedBox, CheckedImage, Record

_EXPORTS = {
    "annotations.parser": ("Parser",),
    "builder.config.load": ("load_config",),
    "builder.dataset": ("Dataset", "open"),
    "builder.item": ("Item",),
    "builder.job": ("build",),
    "builder.loader": ("Loader",),
    "builder.tf_data": ("lance_signature", "tf_dataset"),
    "pipelines.transforms.read": ("ReadAnnotations",),
    "pipelines.transforms.validate": ("ValidateImages",),
    "pipelines.transforms.write": ("WriteRecords",),
    "records.folder": ("FormatFolder",),
    "records.format": ("RecordFormat", "Shard", "ShardReader", "WrittenShard"),
    "schemas": ("storage",),
    "schemas.config": ("Source",),
    "schemas.errors": ("BoxwrightError", "ConfigError", "DataError", "RunnerError", "StorageError"),
    "schemas.findings": ("Action", "Code", "Fault", "Finding"),
    "schemas.fragments": ("ClassIds", "Fragment", "Membership", "MoreBoxes", "Note", "StrayFault"),
    "schemas.manifest": ("Manifest",),
    "schemas.objects": ("AnnotatedImage", "Annotation", "Box", "CheckedBox", "CheckedImage", "Record"),
}
_MODULES = {name: f"boxwright.{module}" for module, names in _EXPORTS.items() for name in names}

__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'boxwright' has no attribute '{name}'")
    attribute = "open_dataset" if name == "open" else name
    return getattr(__import__(_MODULES[name], fromlist=[attribute]), attribute)
