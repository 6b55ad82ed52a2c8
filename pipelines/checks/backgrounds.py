"""YOLO takes an image with no label file for a background. That is believed only where nothing speaks against it."""

from collections.abc import Collection

from msgspec.structs import replace

from boxwright.annotations.naming import split_in
from boxwright.schemas.findings import Code, Fault
from boxwright.schemas.objects import AnnotatedImage
from boxwright.schemas.text import quoted


def is_presumed_empty(image: AnnotatedImage) -> bool:
    return image.file is not None and all(
        annotation.presumed and not annotation.fault for annotation in image.annotations
    )


def split_key(image: AnnotatedImage) -> str:
    """Returns a key for the image's source and split, as declared or as its folder names it; empty for no split."""
    declared = next((annotation.split for annotation in image.annotations if annotation.split), None)
    split = declared or split_in(image.filename.rpartition("/")[0])
    return f"{image.source}/{split}" if split else ""


def with_stray_labels(image: AnnotatedImage, file: str) -> AnnotatedImage:
    problem = f"It has no label file where YOLO expects one, but {quoted(file, 300)} has its name and found no image."
    remedy = "Move those labels to their place, or give the image an empty label file if it is a background."
    return _with_fault(image, Fault(Code.IMAGE_AMBIGUOUS, problem, remedy))


def unless_split_is_labelled(image: AnnotatedImage, labelled: Collection[str]) -> AnnotatedImage:
    """`labelled` holds the `split_key` of every image that has a label file."""
    if not (key := split_key(image)) or key in labelled:
        return image
    problem = f"No image of the split {quoted(key.rpartition('/')[2])} has a label file."
    return _with_fault(image, Fault(Code.SPLIT_UNLABELLED, problem))


def _with_fault(image: AnnotatedImage, fault: Fault) -> AnnotatedImage:
    first, *others = image.annotations
    return replace(image, annotations=(replace(first, fault=fault), *others))
