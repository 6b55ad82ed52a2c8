"""Where a split's images and its JSON file lie: as in COCO's own download, or as in Roboflow's, which RF-DETR reads."""

from boxwright.records.image_files import usual_folder
from boxwright.schemas.splits import VAL

ROBOFLOW = "roboflow"
LAYOUT_OPTION = {"layout": {"enum": ["coco", ROBOFLOW]}}


def images_folder(split: str, layout: str | None) -> str:
    if layout != ROBOFLOW:
        return usual_folder(split)
    return "valid" if split == VAL else split


def annotation_file(images: str) -> str:
    """Returns the file that goes with a folder of images, in either layout."""
    _, is_usual, split = images.partition("/")
    return f"annotations/instances_{split}.json" if is_usual else f"{images}/_annotations.coco.json"
