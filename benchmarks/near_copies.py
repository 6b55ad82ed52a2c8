"""What the search for near-copies finds, and what it costs. Give it folders of JPEG photos.

`recall` saves one changed copy of each photo, and needs `pip install imagehash` for pHash.
`cost` builds distinct pictures, each a blend of two crops, with and without the search.
"""

import argparse
import hashlib
import itertools
import json
import random
import shutil
import sys
import tempfile
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import simplejpeg
from PIL import Image, ImageDraw, ImageEnhance, ImageFont, ImageOps

from benchmarks.tools import BOXWRIGHT, usage

WIDTH, HEIGHT = 640, 480
PHASH_BITS = 10


def cropped(photo, chance, share):
    width, height = (round(side * (1 - share)) for side in photo.size)
    left, top = chance.randint(0, photo.width - width), chance.randint(0, photo.height - height)
    return photo.crop((left, top, left + width, top + height))


def captioned(photo, chance):
    place = chance.uniform(0, photo.width / 2), chance.uniform(0, photo.height * 0.9)
    font = ImageFont.load_default(max(10, photo.height // 14))
    ImageDraw.Draw(copy := photo.copy()).text(place, "stock photo", "yellow", font, stroke_width=1, stroke_fill="black")
    return copy


def next_frame(photo, chance):
    moved = np.asarray(cropped(photo, chance, 0.03), float)
    return Image.fromarray(np.random.default_rng(chance.getrandbits(32)).normal(moved, 5).clip(0, 255).astype("u1"))


def recoloured(photo, chance):
    for change in (ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color):
        photo = change(photo).enhance(chance.uniform(0.7, 1.3))
    return photo


CHANGES = {
    "saved again": lambda photo, _: photo,
    "half the size": lambda photo, _: photo.reduce(2),
    "stretched": lambda photo, _: photo.resize((512, 512)),
    "recoloured": recoloured,
    "mirrored": lambda photo, chance: chance.choice((ImageOps.mirror, ImageOps.flip))(photo),
    "turned": lambda photo, chance: photo.rotate(chance.choice((90, 180, 270)), expand=True),
    "letterboxed": lambda photo, chance: ImageOps.pad(photo, (512, 512), color=(chance.choice((0, 114, 255)),) * 3),
    "captioned": captioned,
    "next frame": next_frame,
    "cropped by 10%": lambda photo, chance: cropped(photo, chance, 0.1),
    "cropped by 20%": lambda photo, chance: cropped(photo, chance, 0.2),
    "tilted by 2°": lambda photo, chance: photo.rotate(chance.choice((-2, 2)), Image.Resampling.BILINEAR),
    "tilted by 10°": lambda photo, chance: photo.rotate(chance.choice((-10, 10)), Image.Resampling.BILINEAR),
}


def build(root, *settings):
    """Builds the images below `root` into train and val, with no cache. Returns CPU seconds and peak megabytes."""
    rows = (f"{path.name},thing,1,1,9,9\n" for path in sorted(root.glob("images/*")))
    (root / "boxes.csv").write_text("filename,class,xmin,ymin,xmax,ymax\n" + "".join(rows))
    source = {"format": "csv", "annotations": "boxes.csv", "images": "images"}
    config = {"sources": [source], "splits": {"ratios": {"train": 0.8, "val": 0.2}}, "output": {"path": "out"}}
    (root / "build.yaml").write_text(json.dumps(config))
    shutil.rmtree(root / "out", ignore_errors=True)
    return usage(*BOXWRIGHT, "build", root / "build.yaml", *(f"--set={setting}" for setting in settings))


def found_groups(root):
    lines = (root / "out/similar.jsonl").read_text().splitlines()
    return [[image["filename"] for image in json.loads(line)["images"]] for line in lines]


def pairs_by_phash(root):
    import imagehash

    hashes = {path.name: int(str(imagehash.phash(Image.open(path))), 16) for path in sorted(root.glob("images/*"))}
    return {
        pair
        for pair in itertools.combinations(hashes, 2)
        if (hashes[pair[0]] ^ hashes[pair[1]]).bit_count() <= PHASH_BITS
    }


def recall(photos, root, seeds=3):
    planted, found, unplanted = Counter(), {"boxwright": Counter(), "pHash": Counter()}, {}
    for seed in range(seeds):
        chance, copies = random.Random(seed), {}
        shutil.rmtree(root / "images", ignore_errors=True)
        (root / "images").mkdir()
        for number, change in zip(chance.sample(range(len(photos)), len(photos)), itertools.cycle(CHANGES)):
            shutil.copy(photos[number], root / f"images/{number}.jpg")
            copy = CHANGES[change](Image.open(photos[number]).convert("RGB"), chance)
            copy.save(root / f"images/{number}_copy.jpg", quality=chance.randint(40, 95))
            copies[f"{number}.jpg", f"{number}_copy.jpg"] = change
        build(root)
        ours = {pair for group in found_groups(root) for pair in itertools.combinations(sorted(group), 2)}
        planted.update(copies.values())
        for method, pairs in {"boxwright": ours, "pHash": pairs_by_phash(root)}.items():
            found[method].update(copies[pair] for pair in pairs if pair in copies)
            sources = ({photos[int(name[:-4].removesuffix("_copy"))].name for name in pair} for pair in pairs)
            unplanted.setdefault(method, set()).update(tuple(sorted(names)) for names in sources if len(names) == 2)
    print(f"{len(photos)} photos\n| Copy | {' | '.join(found)} |")
    for change in CHANGES:
        print(f"| {change} | {' | '.join(f'{each[change] / planted[change]:.0%}' for each in found.values())} |")
    for method, pairs in unplanted.items():
        print(f"{method} also paired these photos, which may be real copies: {sorted(pairs)}")


def write_pictures(photos, root, count, *, copies):
    """With `copies`, all show one picture, each at another size and quality."""
    chance, size = random.Random(0), (WIDTH * 3 // 2, HEIGHT * 3 // 2)
    halves = [np.asarray(Image.open(path).convert("RGB").resize(size)) // 2 for path in photos[:1000]]

    def crop():
        left, top = chance.randrange(size[0] - WIDTH), chance.randrange(size[1] - HEIGHT)
        return chance.choice(halves)[top : top + HEIGHT, left : left + WIDTH]

    (root / "images").mkdir(parents=True)
    original = Image.fromarray(crop() + crop())
    for number in range(count):
        new_size = WIDTH + chance.randint(-40, 40), HEIGHT + chance.randint(-30, 30)
        pixels = np.asarray(original.resize(new_size, Image.Resampling.BILINEAR)) if copies else crop() + crop()
        (root / f"images/{number}.jpg").write_bytes(simplejpeg.encode_jpeg(pixels, chance.randint(60, 90)))


def cost(photos, root, counts, rounds):
    for count, copies in [(5000, True), *((count, False) for count in counts)]:
        with ProcessPoolExecutor(1) as apart:  # A child's peak memory starts at its parent's.
            apart.submit(write_pictures, photos, folder := root / "set", count, copies=copies).result()
        runs = [(build(folder, "validation.similar=false"), build(folder)) for _ in range(rounds)]
        (without, megabytes_without), (seconds, megabytes) = np.median(runs, axis=0)
        print(
            f"{count:,} {'copies' if copies else 'distinct'}, in {len(found_groups(folder))} groups: "
            f"{without:.1f} s of CPU and {megabytes_without:.0f} MB without the search, {seconds:.1f} s and "
            f"{megabytes:.0f} MB with it; {(seconds - without) / count * 1000:.2f} ms an image",
            flush=True,
        )
        shutil.rmtree(folder)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=("recall", "cost"))
    parser.add_argument("folders", nargs="+", type=Path)
    parser.add_argument("--images", type=int, nargs="*", default=[5000, 10_000, 100_000])
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    paths = sorted(path for folder in arguments.folders for path in folder.rglob("*.jpg"))
    photos = list({hashlib.sha256(path.read_bytes()).digest(): path for path in paths}.values())
    if not photos:
        sys.exit("There is no .jpg file in those folders.")
    with tempfile.TemporaryDirectory() as scratch:
        if arguments.what == "recall":
            recall(photos, Path(scratch))
        else:
            cost(photos, Path(scratch), arguments.images, arguments.rounds)


if __name__ == "__main__":
    main()
