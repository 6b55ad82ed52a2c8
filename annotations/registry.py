"""Finds the input formats by name, and the format of a file."""

from collections.abc import Sequence

from boxwright import storage
from boxwright.annotations import unpacking
from boxwright.annotations.container import ContainerParser
from boxwright.annotations.parser import Parser
from boxwright.annotations.text import read_head
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.registry import Registry

BUILT = "boxwright"  # The format of a dataset that was built before.

PARSERS: Registry[Parser] = Registry(
    "annotation format",
    "boxwright.parsers",
    {
        "voc": "boxwright.annotations.formats.voc:VocParser",
        "coco": "boxwright.annotations.formats.coco:CocoParser",
        "csv": "boxwright.annotations.formats.csv:CsvParser",
        "yolo": "boxwright.annotations.formats.yolo:YoloParser",
        "cvat": "boxwright.annotations.formats.cvat:CvatParser",
        "labelme": "boxwright.annotations.formats.labelme:LabelMeParser",
        "kitti": "boxwright.annotations.formats.kitti:KittiParser",
        "dota": "boxwright.annotations.formats.dota:DotaParser",
    },
    replaceable={
        "label_studio": "boxwright.annotations.formats.label_studio:LabelStudioParser",
        "via": "boxwright.annotations.formats.via:ViaParser",
        "createml": "boxwright.annotations.formats.createml:CreateMlParser",
        "keras_yolo": "boxwright.annotations.formats.keras_yolo:KerasYoloParser",
        "spreadsheet": "boxwright.annotations.formats.spreadsheet:SpreadsheetParser",
        "huggingface": "boxwright.dataset.sources.huggingface:HuggingFaceParser",
        "records": "boxwright.dataset.sources.records:RecordsParser",
        BUILT: "boxwright.dataset.sources.built:BuiltDatasetParser",
    },
)


def suffixes_of(formats: Sequence[str] = ()) -> tuple[str, ...]:
    """Returns the endings of the files of these formats, or by default of all."""
    return tuple(sorted({suffix for name in formats or PARSERS.names() for suffix in PARSERS[name].suffixes}))


def format_of_file(path: str, formats: Sequence[str] = ()) -> str | None:
    """Returns the first of these formats, or by default of all, that recognises the file."""
    suited = [name for name in formats or PARSERS.names() if path.lower().endswith(PARSERS[name].suffixes)]
    head = read_head(path) if suited else b""
    # Plug-ins and secondary formats come first: they know narrower kinds of file than the others do.
    suited.sort(key=lambda name: (name in PARSERS.built_in, not PARSERS[name].secondary))
    return next((name for name in suited if PARSERS[name].recognises(path, head)), None)


def read_image(file: ImageFile) -> bytes:
    """Returns an image's bytes, from its own file or from inside an annotation file."""
    if file.offset is not None:
        return storage.read(file.path, file.offset, file.size)
    if not file.embedded_by:
        return storage.read(file.path)
    if issubclass(parser := PARSERS[file.embedded_by], ContainerParser):
        return unpacking.read(file, parser.unpack)
    return parser.embedded_image(file.path)
