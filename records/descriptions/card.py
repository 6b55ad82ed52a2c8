"""The Hugging Face dataset card of the Parquet files."""

import re
from collections.abc import Iterable, Iterator, Mapping
from itertools import filterfalse
from typing import Any

import yaml

from boxwright.schemas.manifest import SplitCounts
from boxwright.schemas.text import printable, quoted

_SPLIT_NAME = re.compile(r"(?!all$)\w+(\.\w+)*")  # What `datasets` accepts.

_TEXT = """
# Object detection dataset

Built by boxwright. Each row is an image with its `objects`. There, `bbox` is x, y, width and height in pixels,
`category` counts the classes from 0, and `label` is the class's id.

| Split | Rows | Boxes |
|---|--:|--:|
{splits}

| `category` | `label` | Class |
|--:|--:|---|
{classes}
"""
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~$:@]")


def card_header(features: Mapping[str, Any], patterns: Mapping[str, str]) -> str:
    """Returns the YAML from which `datasets` takes the splits' files and the features.

    It gives no sizes: `datasets` would hold a caller who loads only some files to them.
    """
    files = [{"split": split, "path": glob} for split, glob in patterns.items() if _SPLIT_NAME.fullmatch(split)]
    header: dict[str, Any] = {"task_categories": ["object-detection"]}
    if files:
        header["configs"] = [{"config_name": "default", "data_files": files}]
    header["dataset_info"] = {"features": _feature(features)["struct"]}
    return yaml.safe_dump(header, sort_keys=False, allow_unicode=True)


def split_notes(splits: Iterable[str]) -> Iterator[str]:
    for name in filterfalse(_SPLIT_NAME.fullmatch, splits):
        yield f"Hugging Face's `datasets` does not accept the split name {quoted(name)}, so the card leaves it out."


def card(header: str, labels: Mapping[str, int], splits: Mapping[str, SplitCounts]) -> str:
    classes = enumerate(sorted(labels, key=labels.__getitem__))
    return f"---\n{header}---\n" + _TEXT.format(
        splits="\n".join(f"| {_plain(name)} | {each.images:,} | {each.boxes:,} |" for name, each in splits.items()),
        classes="\n".join(f"| {index} | {labels[name]} | {_plain(name)} |" for index, name in classes),
    )


def _feature(node: Mapping[str, Any]) -> dict[str, Any]:
    """Turns a feature as a Parquet file describes it into the card's spelling."""
    match node.get("_type"):
        case "Value":
            return {"dtype": node["dtype"]}
        case "Image":
            return {"dtype": "image"}
        case "ClassLabel":
            return {"dtype": {"class_label": {"names": {str(n): name for n, name in enumerate(node["names"])}}}}
        case "Sequence":
            inner = _feature(node["feature"])
            return {"sequence": inner.get("dtype", inner)} | ({"length": node["length"]} if "length" in node else {})
    return {"struct": [{"name": name, **_feature(child)} for name, child in node.items()]}


def _plain(text: str) -> str:
    """Keeps Markdown from reading a name as markup."""
    return _MARKUP.sub(r"\\\g<0>", printable(text))
