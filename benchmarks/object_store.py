"""A build from S3 to S3 where every request takes 30 ms longer, beside fetching the images one after another.

    python -m benchmarks.object_store [--images 2000] [--format coco] [--store moto+memory] [--without-obstore]

The store is on loopback and shares the cores with the build. moto takes more CPU time to serve an image than the
build takes to check it, so by default the gateway that adds the delay keeps the input files in memory. With
`--store moto` or `--store minio`, which needs that program on the PATH, the store answers every request itself.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import cycle, islice
from pathlib import Path

import boto3
import click
import psutil
from PIL import Image

from boxwright import storage
from boxwright.dataset.manifest import read_manifest
from boxwright.storage.system import core_count
from boxwright.storage.threads import map_ahead
from tests.stores import LOOPBACK, S3_KEYS, Gateway, free_port, s3_store
from tests.waiting import wait_for
from tests.workspace import REPOSITORY, encoded, voc_xml

BUCKET = "s3://benchmark"
ONE_AFTER_ANOTHER = """
import boto3, sys, time
client, start = boto3.client("s3"), time.perf_counter()
for number in range(int(sys.argv[1])):
    client.get_object(Bucket="benchmark", Key=f"in/images/{number}.jpg")["Body"].read()
print(time.perf_counter() - start)
"""
# The fastest that this store can serve the images.
ALL_AT_ONCE = """
import concurrent.futures, obstore, sys, time
store, start = obstore.store.S3Store("benchmark", client_options={"allow_http": True}), time.perf_counter()
with concurrent.futures.ThreadPoolExecutor(128) as pool:
    list(pool.map(lambda number: store.get(f"in/images/{number}.jpg").bytes(), range(int(sys.argv[1]))))
print(time.perf_counter() - start)
"""
WITHOUT_OBSTORE = "import runpy, sys; sys.modules['obstore'] = None; runpy.run_module('boxwright', run_name='__main__')"


@click.command()
@click.option("--images", default=2000, show_default=True)
@click.option("--format", type=click.Choice(["coco", "voc"]), default="coco", show_default=True)
@click.option("--width", default=640, show_default=True, help="The pictures' width, at least 128.")
@click.option("--delay", default=30, show_default=True, help="Milliseconds added to each request.")
@click.option("--runs", default=5, show_default=True, help="How many builds to take the median of.")
@click.option("--store", type=click.Choice(["moto+memory", "moto", "minio"]), default="moto+memory", show_default=True)
@click.option("--without-obstore", is_flag=True, help="Let boto3 make all of the build's requests.")
def main(images, format, width, delay, runs, store, without_obstore):
    program = ["-c", WITHOUT_OBSTORE] if without_obstore else ["-m", "boxwright"]
    with minio_store() if store == "minio" else s3_store() as gateway:
        boto3.client("s3").create_bucket(Bucket="benchmark")
        files = dict(input_files(images, format, (width, width * 3 // 4)))
        list(map_ahead(lambda name: storage.write(f"{BUCKET}/in/{name}", files[name]), files, 4))
        if store == "moto+memory":
            serve_from_memory(gateway, {f"/benchmark/in/{name}": data for name, data in files.items()})
        gateway.fault = lambda method, path: time.sleep(delay / 1000)

        builds = []
        psutil.cpu_times_percent()
        for run in range(runs):
            gateway.requests.clear()
            builds.append(time_build(program, format, out := f"{BUCKET}/out-{run}"))
            requests = Counter(kind_of(*request) for request in gateway.requests)
            assert read_manifest(out).images.written == images
        stolen = getattr(psutil.cpu_times_percent(), "steal", 0)
        serial, at_once = (
            float(subprocess.check_output([sys.executable, "-c", script, str(images)]))
            for script in (ONE_AFTER_ANOTHER, ALL_AT_ONCE)
        )

    wall_times, cpu_times = zip(*builds, strict=True)
    seconds = statistics.median(wall_times)
    print(f"{images:,} images, {sum(map(len, files.values())) / 1e6:.0f} MB, {format}, {store}, {core_count()} cores")
    print(f"fetching one after another: {serial:.1f} s")
    print(f"fetching 128 at a time, and nothing else: {at_once:.1f} s")
    print(f"whole build: {seconds:.1f} s, the median of {[round(each, 1) for each in wall_times]}")
    print(f"CPU time of a build: {statistics.median(cpu_times):.1f} s")
    print(f"CPU time that a virtual machine's host withheld from the builds: {stolen:.0f}%")
    print(f"{serial / seconds:.1f} times faster")
    print(f"requests per image: {requests.total() / images:.2f} {dict(requests)}")


@contextmanager
def minio_store():
    def is_ready():
        with suppress(OSError):
            return gateway.ask_store("GET", "/minio/health/cluster")[0] == 200

    settings = {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off", "MINIO_CALLHOME_ENABLE": "off"}
    settings["MINIO_ROOT_USER"] = S3_KEYS["AWS_ACCESS_KEY_ID"]
    settings["MINIO_ROOT_PASSWORD"] = S3_KEYS["AWS_SECRET_ACCESS_KEY"]
    with tempfile.TemporaryDirectory() as folder, s3_store(Gateway(port := free_port())) as gateway:
        command = ["minio", "server", "--quiet", "--address", f"{LOOPBACK}:{port}", "--certs-dir", f"{folder}/certs"]
        with subprocess.Popen([*command, f"{folder}/data"], env=os.environ | settings) as server:
            try:
                wait_for(is_ready)
                yield gateway
            finally:
                server.kill()


def input_files(count, format, size):
    """Yields the name and bytes of each file. The pictures repeat the sample's, made distinct by a JPEG comment."""
    paths = sorted(REPOSITORY.glob("sample_data/coco/images/*_0[1-3].jpg"))
    pictures = [encoded(Image.open(path).resize(size), quality=85) for path in paths]
    for number, picture in enumerate(islice(cycle(pictures), count)):
        yield f"images/{number}.jpg", picture[:2] + b"\xff\xfe\x00\x0a%08d" % number + picture[2:]
        if format == "voc":
            yield f"labels/{number}.xml", voc_xml(f"{number}.jpg", [("boat", 10, 10, 90, 90)], size).encode()
    if format == "coco":
        document = {
            "images": [{"id": n, "file_name": f"{n}.jpg", "width": size[0], "height": size[1]} for n in range(count)],
            "annotations": [{"id": n, "image_id": n, "category_id": 1, "bbox": [10, 10, 80, 80]} for n in range(count)],
            "categories": [{"id": 1, "name": "boat"}],
        }
        yield "labels/instances.json", json.dumps(document).encode()


def serve_from_memory(gateway, files):
    ask_store = gateway.ask_store

    def ask(method, path, body=b"", headers=()):
        if method != "GET" or path not in files or "If-Match" in headers:
            return ask_store(method, path, body, headers)
        data = files[path]
        if "Range" not in headers:
            return 200, [("Content-Length", str(len(data)))], data
        first, last = headers["Range"].removeprefix("bytes=").split("-")
        part = data[int(first) : int(last) + 1 if last else None]
        span = f"bytes {first}-{int(first) + len(part) - 1}/{len(data)}"
        return 206, [("Content-Length", str(len(part))), ("Content-Range", span)], part

    gateway.ask_store = ask


def time_build(program, format, out):
    """Returns the wall time and the CPU time of one build, in seconds."""
    source = {"format": format, "annotations": f"{BUCKET}/in/labels", "images": f"{BUCKET}/in/images"}
    with tempfile.TemporaryDirectory() as folder:
        (config := Path(folder, "build.yaml")).write_text(json.dumps({"sources": [source], "output": {"path": out}}))
        before = os.times()
        subprocess.run([sys.executable, *program, "build", config], check=True, capture_output=True)
        after = os.times()
    cpu_time = after.children_user + after.children_system - before.children_user - before.children_system
    return after.elapsed - before.elapsed, cpu_time


def kind_of(method, path):
    if "list-type" in path:
        return "listings"
    return "images" if path.endswith(".jpg") else "annotations" if "/in/" in path else "output"


if __name__ == "__main__":
    main()
