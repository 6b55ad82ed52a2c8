"""The input formats, by name."""

from boxwright.annotations.parser import Parser
from boxwright.schemas import storage
from boxwright.schemas.objects import ImageFile
from boxwright.schemas.registry import Registry

PARSERS: Registry[Parser] = Registry(
    "annotation format",
    "boxwright.parsers",
    {
        "voc": "boxwright.annotations.voc:VocParser",
        "coco": "boxwright.annotations.coco:CocoParser",
        "csv": "boxwright.annotations.csv:CsvParser",
        "yolo": "boxwright.annotations.yolo:YoloParser",
        "cvat": "boxwright.annotations.cvat:CvatParser",
        "labelme": "boxwright.annotations.labelme:LabelMeParser",
        "kitti": "boxwright.annotations.kitti:KittiParser",
    },
)


def read_image(file: ImageFile) -> bytes:
    """An image's bytes, from its own file or from inside an annotation file."""
    return PARSERS[file.embedded_by].embedded_image(file.path) if file.embedded_by else storage.read(file.path)
