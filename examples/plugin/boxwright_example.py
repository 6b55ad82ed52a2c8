"""An input format and a record format, added to boxwright from outside."""

import json
from contextlib import contextmanager
from zipfile import ZipFile, ZipInfo

from boxwright import Annotation, Box, Code, Fault, Parser, RecordFormat, storage


class BoxListParser(Parser):
    """Reads one image from each line, such as `a.jpg 8,4,40,24,cat 32,16,72,36,dog`."""

    suffixes = (".boxes",)

    @classmethod
    def recognises(cls, path, head):
        return True  # No other format has this suffix.

    def parse(self, path):
        with storage.open(path) as file:
            for number, line in enumerate(file, 1):
                if words := line.decode(errors="replace").split():
                    yield Annotation(words[0], tuple(read_box(word, number) for word in words[1:]), at=number)


def read_box(word, line):
    try:
        xmin, ymin, xmax, ymax, label = word.split(",")
        return Box(label, float(xmin), float(ymin), float(xmax), float(ymax), at=line)
    except ValueError:
        return Box("", 0, 0, 0, 0, at=line, fault=Fault(Code.BOX_UNREADABLE, f"{word!r} is not a box."))


class ZipFormat(RecordFormat):
    """Writes each shard as a zip file of images and their boxes."""

    @contextmanager
    def writer(self, folder, shard):
        with folder.create(f"{shard.stem}.zip", shard=shard) as file, ZipFile(file, "w") as archive:

            def add(record):
                boxes = [[self.labels[box.label], box.xmin, box.ymin, box.xmax, box.ymax] for box in record.boxes]
                # A ZipInfo has a fixed date, so that the same records give the same bytes.
                archive.writestr(ZipInfo(f"{record.source_id}.{record.encoding}"), record.image)
                archive.writestr(ZipInfo(f"{record.source_id}.json"), json.dumps(boxes))

            yield add
