"""What a source says about its classes and its pictures that only the coco format has a place for."""

from collections.abc import Mapping

from msgspec import Struct


class License(Struct, frozen=True, order=True, gc=False):
    id: int  # The source's own.
    name: str = ""
    url: str = ""


class SourceInfo(Struct, frozen=True):
    """A parser yields one as a fragment, and the plan has one for the whole dataset."""

    licenses: tuple[License, ...] = ()
    supercategories: Mapping[str, str] = {}  # By class.
