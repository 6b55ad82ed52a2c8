"""How fast boxwright builds, beside the floor and its peers. `make bench` sets up the peers and runs this.

The contenders take turns in rotating order, so that a machine whose speed drifts treats them alike. Trust the ratios.
"""

import json
import os
import shutil
import statistics
import sys
import zipfile
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from pathlib import Path

import click

from benchmarks.building import datasets
from benchmarks.building.chart import bar_chart
from benchmarks.building.measure import Run, count_records, in_rotation, measure

HERE = Path(__file__).parent
CACHE = HERE.parent.parent / ".cache/bench"
BOXWRIGHT = (sys.executable, "-m", "boxwright")
SHARDS = 16
OURS, FLOOR, GARDEN, DATUMARO = "boxwright", "the floor", "Model Garden", "Datumaro"
PHONE, SHRUNK, PHONE_PHOTOS = (4032, 3024), (1024, 768), 300
PARTS = ("floor", "peers", "variants", "rebuilds", "startup", "phone", "archives", "masks", "large", "million")


class Bench:
    def __init__(self, scratch: Path, annotations: Path, images: Path) -> None:
        self.scratch, self.annotations, self.images, self.out = scratch, annotations, images, scratch / "out"
        self.data = json.loads(annotations.read_text())
        self.count = len(self.data["images"])

    def clean(self, *command: object, records: int | None = None) -> Run:
        shutil.rmtree(self.out, ignore_errors=True)
        return self.counted(*command, records=records)

    def counted(self, *command: object, records: int | None = None) -> Run:
        for path in (self.annotations, *(self.images / image["file_name"] for image in self.data["images"])):
            path.read_bytes()  # Everyone starts with the inputs in the page cache.
        run, wanted = measure(command), self.count if records is None else records
        if (written := count_records(self.out)) != wanted:
            sys.exit(f"{command} wrote {written} records, not {wanted}.")
        return run

    def ours(self, annotations: Path | None = None, images: Path | None = None, verb="build", **sections) -> tuple:
        annotations = annotations or self.annotations
        format = {".json": "coco", ".csv": "csv"}.get(annotations.suffix, "voc")
        source = {"format": format, "annotations": str(annotations), "images": str(images or self.images)}
        output = {"path": str(self.out), "num_shards": SHARDS, **sections.get("output", {})}
        config = {"sources": [source], **sections, "output": output}
        (path := self.scratch / "build.json").write_text(json.dumps(config))
        return *BOXWRIGHT, verb, path

    def garden(self) -> tuple:
        return (
            *(CACHE / "garden/bin/python", HERE / "garden.py", f"--image_dir={self.images}", f"--num_shards={SHARDS}"),
            *(f"--object_annotations_file={self.annotations}", f"--output_file_prefix={self.out}/train"),
        )

    def bare(self, *size: int) -> Run:
        return self.clean(sys.executable, HERE / "floor.py", self.annotations, self.images, self.out, SHARDS, *size)

    def floor(self) -> dict[str, Callable[[], Run]]:
        return {FLOOR: self.bare}

    def phone(self) -> dict[str, Callable[[], Run]]:
        large = Bench(self.scratch, *datasets.make_mosaics(self.scratch / "phone", PHONE_PHOTOS, PHONE, 1))
        return {
            f"{PHONE_PHOTOS} phone photos": lambda: large.clean(*large.ours(), "--set", f"images.max_side={SHRUNK[0]}"),
            f"{FLOOR} for phone photos": lambda: large.bare(*SHRUNK),
        }

    def peers(self) -> dict[str, Callable[[], Run]]:
        layout = self.scratch / "as-coco-2017"  # It insists on COCO's own folder names.
        shutil.rmtree(layout, ignore_errors=True)
        for link, target in {"annotations/instances_train.json": self.annotations, "images/train": self.images}.items():
            (layout / link).parent.mkdir(parents=True)
            (layout / link).symlink_to(target)
        datumaro = CACHE / "datumaro/bin/python", "-c", _DATUMARO, layout, self.out
        return {
            GARDEN: lambda: self.clean(*self.garden()),
            DATUMARO: lambda: self.clean(*datumaro),
        }

    def variants(self) -> dict[str, Callable[[], Run]]:
        voc, csv = datasets.as_voc_and_csv(self.annotations, self.scratch)
        one_core = "taskset", "--cpu-list", min(os.sched_getaffinity(0))
        (usual := self.scratch / "init.yaml").unlink(missing_ok=True)
        measure((*BOXWRIGHT, "init", self.annotations, "--images", self.images, "-o", usual))
        return {
            "the settings that init writes": lambda: self.clean(*BOXWRIGHT, "build", usual, "-o", self.out),
            "decode: header": lambda: self.clean(*self.ours(validation={"decode": "header"})),
            "from VOC": lambda: self.clean(*self.ours(voc)),
            "from CSV": lambda: self.clean(*self.ours(csv)),
            "on one core": lambda: self.clean(*one_core, *self.ours()),
        }

    def rebuilds(self) -> dict[str, Callable[[], Run]]:
        kept = self.data["images"][: round(self.count / 1.01)]
        ids = {image["id"] for image in kept}
        boxes = [box for box in self.data["annotations"] if box["image_id"] in ids]
        (fewer := self.scratch / "fewer.json").write_text(
            json.dumps(self.data | {"images": kept, "annotations": boxes})
        )

        def rebuild(first: Path, records: int, **output) -> Run:
            self.clean(*self.ours(first, output=output), records=records)
            before = self.shard_files()
            run = self.counted(*self.ours(output=output))
            after = self.shard_files()
            anew = sum(size for file, size in after.items() if file not in before)
            return run._replace(note=f"{anew:,} of {sum(after.values()):,} bytes of shards written anew")

        return {
            "rebuild, 1% more images": partial(rebuild, fewer, len(kept)),
            "stable rebuild, 1% more images": partial(rebuild, fewer, len(kept), stable=True),
            "rebuild, no change": partial(rebuild, self.annotations, self.count),
        }

    def shard_files(self) -> dict[tuple[int, int], int]:
        """Gives each shard's size by its inode and time, which a shard that is kept or linked still has."""
        found = (path.stat() for path in self.out.glob("tfrecord/*.tfrecord"))
        return {(file.st_ino, file.st_mtime_ns): file.st_size for file in found}

    def startup(self) -> dict[str, Callable[[], Run]]:
        def show() -> Run:
            if not self.shard_files():
                self.clean(*self.ours())
            return measure((*BOXWRIGHT, "show", min(self.out.glob("tfrecord/*.tfrecord"))))

        return {
            "import apache_beam": lambda: measure((sys.executable, "-c", "import apache_beam")),
            "--help": lambda: measure((*BOXWRIGHT, "--help")),
            "show, on a shard": show,
        }

    def archives(self) -> dict[str, Callable[[], Run]]:
        def build(archive: Path) -> Run:
            with archive.open("rb") as file:
                while file.read(1 << 24):  # Into the page cache, as the folder is.
                    pass
            return self.clean(*self.ours(archive / "instances.json", archive / "images"))

        runs = {}
        for name, method in {"deflated": zipfile.ZIP_DEFLATED, "stored": zipfile.ZIP_STORED}.items():
            path = self.scratch / f"{self.annotations.parent.name}-{self.count}-{name}.zip"
            runs[f"from a zip, {name}"] = partial(build, datasets.as_zip(self.annotations, self.images, path, method))
        return runs

    def masks(self) -> dict[str, Callable[[], Run]]:
        masks, parquet = {"include": ["masks"]}, {"formats": ["parquet"]}
        crowded = datasets.make_crowded(self.scratch / "crowded")
        return {
            "with masks": lambda: self.clean(*self.ours(objects=masks)),
            f"{GARDEN} with masks": lambda: self.clean(*self.garden(), "--include_masks"),
            "to Parquet": lambda: self.clean(*self.ours(output=parquet)),
            "to Parquet with masks": lambda: self.clean(*self.ours(output=parquet, objects=masks)),
            "one large photo with 500 masks": lambda: self.clean(*self.ours(*crowded, objects=masks), records=1),
        }

    def large(self) -> dict[str, Callable[[], Run]]:
        files = datasets.make_coco(self.scratch / "photos-100000", 100_000)
        return {"100,000 photos": lambda: self.clean(*self.ours(*files), records=100_000)}

    def million(self) -> dict[str, Callable[[], Run]]:
        def check(count: int) -> Callable[[], Run]:
            files = datasets.make_coco(self.scratch / f"tiny-{count}", count, tiny=True)

            def run() -> Run:
                policy = {"box-unreadable": "drop_box"}  # A few tiny boxes in a corner look like fractions.
                result = self.clean(*self.ours(*files, verb="check", validation={"policy": policy}), records=0)
                if (usable := json.loads((self.out / "statistics.json").read_text())["images"]["written"]) != count:
                    sys.exit(f"The check passed {usable} images, not {count}.")
                return result

            return run

        return {f"check, {count:,} tiny images": check(count) for count in (100_000, 1_000_000)}


_DATUMARO = """
import sys, datumaro
datumaro.Dataset.import_from(sys.argv[1], "coco_instances").export(sys.argv[2], "tf_detection_api", save_media=True)
"""


@click.command()
@click.argument("parts", nargs=-1, type=click.Choice(PARTS))
@click.option("--count", default=10_000, show_default=True, help="Photos in the seeded set.")
@click.option("--annotations", type=click.Path(exists=True, path_type=Path), help="A COCO file of your own.")
@click.option("--images", type=click.Path(exists=True, path_type=Path), help="Its images folder.")
@click.option("--rounds", default=3, show_default=True)
@click.option("--scratch", type=click.Path(path_type=Path), default=CACHE, help="Where the sets and outputs go.")
@click.option("--chart", type=click.Path(path_type=Path), help="Write the peers' times as an SVG.")
def main(parts, count, annotations, images, rounds, scratch, chart):
    """Run PARTS, by default all but `archives`, `masks`, `large` (31 GB of disk) and `million` (1,100,000 files)."""
    if bool(annotations) != bool(images):
        raise click.UsageError("Give both --annotations and --images.")
    (scratch := scratch.resolve()).mkdir(parents=True, exist_ok=True)
    files = (
        (annotations.resolve(), images.resolve()) if images else datasets.make_coco(scratch / f"photos-{count}", count)
    )
    bench = Bench(scratch, *files)
    contenders = {OURS: lambda: bench.clean(*bench.ours())}
    for part in sorted(parts or PARTS[:6], key=PARTS.index):
        contenders |= getattr(bench, part)()
    runs = {name: [] for name in contenders}
    for name in in_rotation(list(contenders), rounds):
        runs[name].append(contenders[name]())
        click.echo(f"{name}: {runs[name][-1].seconds:.1f} s", err=True)
    shutil.rmtree(bench.out)
    report(runs)
    if chart:
        labels = {OURS: "boxwright (decodes every image)", GARDEN: "Model Garden (decodes none)", DATUMARO: DATUMARO}
        chart.write_text(bar_chart({label: median_seconds(runs[name]) for name, label in labels.items()}))


def median_seconds(runs: list[Run]) -> float:
    return statistics.median(run.seconds for run in runs)


def report(runs: dict[str, list[Run]]) -> None:
    print("| Run | Seconds | Range | × boxwright | CPU seconds | Peak MB |\n|---|--:|--:|--:|--:|--:|")
    for name, its in runs.items():
        ratio = statistics.median(run.seconds / ours.seconds for run, ours in zip(its, runs[OURS], strict=True))
        cpu, peak = statistics.median(run.cpu_seconds for run in its), max(run.megabytes for run in its)
        seconds = f"{median_seconds(its):.2f} | {min(its).seconds:.1f} to {max(its).seconds:.1f}"
        print(f"| {name} | {seconds} | {ratio:.2f} | {cpu:.1f} | {peak:,.0f} |")
    print(*(f"\n{name}: {its[-1].note}" for name, its in runs.items() if its[-1].note), sep="")
    typical = sorted(runs[OURS])[len(runs[OURS]) // 2]
    starts = {"Starting": 0.0}
    for second, line in typical.lines:
        starts.setdefault(line.partition(":")[0].strip(), second)
    print("\n| Stage | Seconds |\n|---|--:|")
    for (stage, start), (_, end) in pairwise([*starts.items(), ("", typical.seconds)]):
        print(f"| {stage} | {end - start:.1f} |")


if __name__ == "__main__":
    main()
