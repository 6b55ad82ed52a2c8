"""The least that a builder which decodes can do: read, hash, decode at an eighth, checksum and write, on every core.

It has no Beam, checks no box, encodes no record and syncs nothing. Arguments: COCO file, images, output, shards.
"""

import hashlib
import json
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import google_crc32c
import simplejpeg


def write_shard(path: Path, images: list[Path]) -> None:
    with path.open("wb") as shard:
        for image in images:
            data = image.read_bytes()
            hashlib.sha256(data)
            simplejpeg.decode_jpeg(data, "GRAY", min_factor=8, min_height=1, min_width=1)
            shard.writelines((struct.pack("<QI", len(data), 0), data, struct.pack("<I", google_crc32c.value(data))))


if __name__ == "__main__":
    annotations, folder, output = map(Path, sys.argv[1:4])
    files, shards = (
        [folder / image["file_name"] for image in json.loads(annotations.read_text())["images"]],
        int(sys.argv[4]),
    )
    output.mkdir()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda n: write_shard(output / f"{n}.tfrecord", files[n::shards]), range(shards)))
