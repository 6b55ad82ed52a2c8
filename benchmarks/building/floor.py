"""The least that a builder which decodes can do: read, hash, decode at an eighth, checksum and write, on every core.

It has no Beam, checks no box, encodes no record and syncs nothing. Arguments: COCO file, images, output, shards.
With a width and a height after those, it decodes at the smallest scale that is large enough, resizes and encodes.
"""

import hashlib
import io
import json
import os
import struct
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import google_crc32c
import numpy as np
import simplejpeg


def shrunk(data: bytes, size: tuple[int, ...]) -> bytes:
    from PIL import Image  # The other floor does not pay for this import.

    picture = Image.open(io.BytesIO(data))
    picture.draft("RGB", size)
    return simplejpeg.encode_jpeg(np.asarray(picture.resize(size, Image.Resampling.LANCZOS)), 95)


def write_shard(path: Path, images: list[Path], size: tuple[int, ...]) -> None:
    with path.open("wb") as shard:
        for image in images:
            data = image.read_bytes()
            hashlib.sha256(data)
            if size:
                data = shrunk(data, size)
            else:
                simplejpeg.decode_jpeg(data, "GRAY", min_factor=8, min_height=1, min_width=1)
            shard.writelines((struct.pack("<QI", len(data), 0), data, struct.pack("<I", google_crc32c.value(data))))


if __name__ == "__main__":
    annotations, folder, output = map(Path, sys.argv[1:4])
    files, shards = (
        [folder / image["file_name"] for image in json.loads(annotations.read_text())["images"]],
        int(sys.argv[4]),
    )
    size = tuple(map(int, sys.argv[5:]))
    output.mkdir()
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        list(pool.map(lambda n: write_shard(output / f"{n}.tfrecord", files[n::shards], size), range(shards)))
