"""similar.jsonl: a line for each group of near-copies."""

from collections import defaultdict
from collections.abc import Iterable

import msgspec

from boxwright import storage
from boxwright.dataset import layout
from boxwright.pipelines.similarity.members import Member
from boxwright.records.folder import file_entry
from boxwright.schemas.manifest import FileEntry


def write_similar_file(members: Iterable[Member], folder: str) -> FileEntry:
    groups = defaultdict(list)
    for member in sorted(members, key=lambda member: (member.source, member.filename)):
        groups[member.cluster].append({"source": member.source, "filename": member.filename, "split": member.split})
    data = msgspec.json.Encoder().encode_lines({"images": images} for images in groups.values())
    storage.write(storage.join(folder, layout.SIMILAR), data)
    return file_entry(layout.SIMILAR, data)
