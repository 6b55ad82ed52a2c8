"""The `select` section."""

import csv
from collections.abc import Iterator, Mapping
from typing import Any

from msgspec.structs import replace

from boxwright import storage
from boxwright.annotations.listing import is_image_name
from boxwright.builder.config.document import input_path, read_text
from boxwright.pipelines.planning.files import file_filter
from boxwright.schemas.config import FileFilter, Select
from boxwright.schemas.errors import ConfigError
from boxwright.schemas.limits import MAX_CONFIG_VALUES
from boxwright.schemas.remedies import setting

_LIST_ENDINGS = (".txt", ".lst", ".list", ".csv")


def load_select(section: Mapping[str, Any], base: str | None) -> Select:
    base = storage.absolute(section.get("base", "."), base)
    filters = {
        key: tuple(_filter(entry, key, base) for entry in section.get(key, ())) for key in ("include", "exclude")
    }
    sample = section.get("sample")
    if sample == 0 or (isinstance(sample, float) and sample > 1 and not sample.is_integer()):
        raise ConfigError(
            f"select.sample cannot be {sample}. Give a share of up to 1.0, or a whole number of images: "
            f"{setting('select.sample', 0.1)} or {setting('select.sample', 500)}"
        )
    sample = int(sample) if sample and sample > 1 else sample
    return Select(**{**section, **filters, "sample": sample, "base": base})


def list_file(entry: str, base: str | None) -> str | None:
    """Returns the path of the list that an entry names, or None if the entry stands for images."""
    path = input_path(entry, base)
    return path if entry.lower().endswith(_LIST_ENDINGS) or (not is_image_name(entry) and storage.stat(path)) else None


def _filter(entry: str, key: str, base: str) -> FileFilter:
    if (path := list_file(entry, base)) is None:
        return file_filter(entry, [entry], [base])
    try:
        lines = read_text(path).splitlines()
    except ConfigError as error:
        raise ConfigError(f"select.{key}: {error}") from None
    if len(lines) > MAX_CONFIG_VALUES:
        raise ConfigError(f"select.{key}: {path} has more than {MAX_CONFIG_VALUES:,} lines. Use globs or folders.")
    names = _name_cells(lines) if path.lower().endswith(".csv") else (line.strip().strip('"') for line in lines)
    bases = list(dict.fromkeys([base, storage.parent(path)]))
    return replace(file_filter(storage.name(path), filter(None, names), bases), path=path)


def _name_cells(lines: list[str]) -> Iterator[str]:
    """Yields each row's first cell that names an image, or else its first cell."""
    separator = max(",;\t", key=lambda separator: sum(separator in line for line in lines))
    for row in filter(None, csv.reader(lines, delimiter=separator, skipinitialspace=True)):
        cells = [cell.strip() for cell in row]
        yield next(filter(is_image_name, cells), cells[0])
