"""Peak memory of `boxwright convert` on 3 GB, and the start-up time of `boxwright show`. Needs 6 GB of disk."""

import os
import random
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from boxwright.records.containers.framing import TFRECORD
from boxwright.records.containers.messages import encode_example

FILES, RECORDS_PER_FILE, IMAGE_BYTES, SHARDS = 4, 5000, 150_000, 7
BOXWRIGHT = (sys.executable, "-m", "boxwright")


def usage(*command: str | Path) -> tuple[float, float]:
    """CPU seconds and peak resident megabytes, by the kernel's account."""
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, used = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{command} failed.")
    return used.ru_utime + used.ru_stime, used.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        source = Path(scratch, "source")
        source.mkdir()
        image = random.Random(0).randbytes(IMAGE_BYTES)
        for part in range(FILES):
            with (source / f"{part}.tfrecord").open("wb") as file:
                for number in range(RECORDS_PER_FILE):
                    TFRECORD.write(file, encode_example({"data": ("bytes", [image]), "number": ("int64", [number])}))
        for name, command in {
            "show": (*BOXWRIGHT, "show", source / "0.tfrecord"),
            "import apache_beam": (sys.executable, "-c", "import apache_beam"),
        }.items():
            print(f"{name}: {statistics.median(usage(*command)[0] for _ in range(5)):.2f} s of CPU")
        seconds, peak = usage(*BOXWRIGHT, "convert", source, f"{scratch}/out", "--to=tfrecord", f"--shards={SHARDS}")
        print(f"convert: {seconds:.1f} s of CPU, {peak:.0f} MB at the peak")


if __name__ == "__main__":
    main()
