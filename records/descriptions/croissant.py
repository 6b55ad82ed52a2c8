"""Croissant 1.0 metadata for the Parquet files."""

from collections.abc import Mapping
from typing import Any

import msgspec

_PLAIN_TERMS = (
    "citeAs column equivalentProperty extract field fileProperty fileObject fileSet format includes isLiveDataset "
    "jsonPath key md5 parentField path recordSet references regex repeated replace samplingRate separator source "
    "subField transform"
)
_CONTEXT = {
    "@language": "en",
    "@vocab": "https://schema.org/",
    "sc": "https://schema.org/",
    "cr": "http://mlcommons.org/croissant/",
    "dct": "http://purl.org/dc/terms/",
    "rai": "http://mlcommons.org/croissant/RAI/",
    "conformsTo": "dct:conformsTo",
    "data": {"@id": "cr:data", "@type": "@json"},
    "dataType": {"@id": "cr:dataType", "@type": "@vocab"},
    "examples": {"@id": "cr:examples", "@type": "@json"},
    **{term: f"cr:{term}" for term in _PLAIN_TERMS.split()},
}
_TYPES = {
    "string": "sc:Text",
    "int64": "sc:Integer",
    "float32": "sc:Float",
    "float64": "sc:Float",
    "bool": "sc:Boolean",
}

Node = dict[str, Any]


def croissant(features: Mapping[str, Any], patterns: Mapping[str, str], labels: Mapping[str, int]) -> bytes:
    """Describes a record set for each split, and one for the classes. `features` are those of the Parquet files."""
    ids = {split: split.replace(" ", "%20") for split in patterns}  # No split's name has a % or a colon.
    document = {
        "@context": _CONTEXT,
        "@type": "sc:Dataset",
        "conformsTo": "http://mlcommons.org/croissant/1.0",
        "name": "boxwright",
        "description": "An object detection dataset. A bbox is x, y, width and height in pixels.",
        "distribution": [
            {
                "@type": "cr:FileSet",
                "@id": f"_files/{ids[split]}",
                "encodingFormat": "application/x-parquet",
                "includes": glob,
            }
            for split, glob in patterns.items()
        ],
        "recordSet": [*(_record_set(name, features) for name in ids.values()), _classes(labels)],
    }
    return msgspec.json.format(msgspec.json.encode(document)) + b"\n"


def _record_set(split: str, features: Mapping[str, Any]) -> Node:
    def field(name: str, feature: Mapping[str, Any], column: str, path: str | None = None) -> Node:
        source: Node = {"fileSet": {"@id": f"_files/{split}"}, "extract": {"column": column}}
        if path:
            source["transform"] = {"jsonPath": path}
        return {"@type": "cr:Field", "@id": f"{split}/{name}", **_type(feature), "source": source}

    fields = [field("image", features["image"], "image", "bytes")]
    fields += [field(name, each, name) for name, each in features.items() if name not in ("image", "objects")]
    fields += [field(name, each, "objects", name) for name, each in features["objects"].items()]
    return {"@type": "cr:RecordSet", "@id": split, "field": fields}


def _type(feature: Mapping[str, Any]) -> Node:
    match feature["_type"]:
        case "Sequence":
            return _type(feature["feature"]) | {"repeated": True}
        case "Image":
            return {"dataType": "sc:ImageObject"}
    return {"dataType": _TYPES[feature.get("dtype", "int64")]}


def _classes(labels: Mapping[str, int]) -> Node:
    columns = {"_classes/category": "sc:Integer", "_classes/label": "sc:Integer", "_classes/name": "sc:Text"}
    rows = ((index, labels[name], name) for index, name in enumerate(sorted(labels, key=labels.__getitem__)))
    return {
        "@type": "cr:RecordSet",
        "@id": "_classes",
        "field": [{"@type": "cr:Field", "@id": name, "dataType": kind} for name, kind in columns.items()],
        "data": [dict(zip(columns, row, strict=True)) for row in rows],
    }
