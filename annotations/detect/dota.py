"""Chooses among the annotations of a dataset that has DOTA's files, which seldom come alone."""

from itertools import combinations

from boxwright import storage
from boxwright.annotations.detect.find import Find
from boxwright.annotations.formats.dota import LABELS_FOLDER
from boxwright.annotations.listing import names_in
from boxwright.annotations.naming import split_in
from boxwright.schemas.errors import ConfigError


def dota_or_others(finds: list[Find]) -> list[Find]:
    """Returns DOTA's finds if there are no other labels. Converters leave the originals beside what they write."""
    dota = [find for find in finds if find.format == "dota"]
    others = [find for find in finds if find.format != "dota"]
    # YOLOv5-OBB and Roboflow put a data.yaml beside DOTA's files.
    has_labels = any(find.format != "yolo" or find.is_folder_of_files for find in others)
    return others if has_labels or not dota else dota


def refuse_versions(place: str, sources: list[Find]) -> None:
    """Raises ConfigError if two folders label the same images, as labelTxt-v1.0 and labelTxt-v1.5 do."""

    def part(find: Find) -> tuple[str, str | None]:
        relative = storage.below(place, find.example) or ""
        return LABELS_FOLDER.split(relative)[0], split_in(relative.rpartition("/")[0])

    for one, other in combinations([find for find in sources if find.format == "dota"], 2):
        if part(one) == part(other) and storage.name(one.example) in names_in(storage.parent(other.example)).files:
            raise ConfigError(
                f"{one.path} and {other.path} are two versions of the same labels. "
                "Give one of them in place of the dataset's folder, or a config with a source for each split."
            )
