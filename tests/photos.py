"""Pictures with detail at every scale, as photos have, and the changes that make near-copies of them."""

import json
from functools import cache

import numpy as np
from PIL import Image, ImageDraw, ImageEnhance, ImageOps

from boxwright.imaging.inspection import InspectionOptions, inspect_bytes
from tests.workspace import encoded

CSV = {"format": "csv", "annotations": "boxes.csv", "images": "images"}
WITH_FINGERPRINT = InspectionOptions(True, 10**7, None, fingerprint=True)


@cache
def photo(seed, size=(160, 120)):
    chance, pixels = np.random.default_rng(seed), np.full(size[::-1], 128.0)
    for cell, strength in ((48, 36), (20, 20), (8, 10)):
        layer = chance.normal(0, strength, (size[1] // cell + 2, size[0] // cell + 2)).astype("f4")
        pixels += np.asarray(Image.fromarray(layer).resize(size, Image.Resampling.BICUBIC))
    return Image.fromarray(pixels.clip(0, 255).astype("u1")).convert("RGB")


def captioned(picture):
    ImageDraw.Draw(copy := picture.copy()).text((20, 90), "for sale", "white", stroke_width=1, stroke_fill="black")
    return copy


def with_object(picture, seed):
    """Returns the scene with something else in it, in a place that depends on the seed."""
    left, top = np.random.default_rng(seed).integers(5, 95, 2).tolist()
    (copy := picture.copy()).paste(ImageOps.autocontrast(photo(seed).resize((20, 20))), (left, top))
    return copy


def pan(seed, frames, step=2):
    scene = photo(seed, (160 + frames * step, 120))
    return [scene.crop((frame * step, 0, frame * step + 160, 120)) for frame in range(frames)]


CHANGES = {
    "saved again": lambda picture: Image.fromarray(np.asarray(picture) // 4 * 4),
    "smaller": lambda picture: picture.reduce(2),
    "larger": lambda picture: picture.resize((800, 600)),
    "stretched": lambda picture: picture.resize((128, 200)),
    "mirrored": ImageOps.mirror,
    "flipped": ImageOps.flip,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "transposed": lambda picture: picture.transpose(Image.Transpose.TRANSVERSE),
    "darker": lambda picture: ImageEnhance.Brightness(picture).enhance(0.5),
    "recoloured": lambda picture: ImageOps.colorize(picture.convert("L"), "navy", "orange"),
    "letterboxed": lambda picture: ImageOps.pad(picture, (200, 200), color=(114, 114, 114)),
    "padded below": lambda picture: ImageOps.pad(picture, (160, 160), color="black", centering=(0, 0)),
    "captioned": captioned,
    "cropped": lambda picture: picture.crop((9, 2, 157, 113)),
}


def fingerprint_of(picture, kind="JPEG", **options):
    return inspect_bytes(encoded(picture, kind, **options), WITH_FINGERPRINT).fingerprint


def lay_out(workspace, pictures, splits=None):
    """Writes each picture under its name, and the boxes that `CSV` expects. `splits` are declared, by name."""
    rows = ["filename,class,xmin,ymin,xmax,ymax,split"]
    for name, picture in pictures.items():
        workspace.write(f"images/{name}.jpg", encoded(picture, quality=90))
        rows.append(f"{name}.jpg,cat,2,2,30,30,{(splits or {}).get(name, '')}")
    workspace.write("boxes.csv", "\n".join(rows))


def lay_out_every_case(workspace):
    """Writes pairs, a video, and groups tied to a declared split. Returns the config's sections for them."""
    pictures = {f"clip{number}_a": photo(number) for number in range(6)}
    pictures |= {f"clip{number + 1}_b": ImageOps.mirror(photo(number)) for number in range(6)}
    pictures |= {f"frame{number:02}": frame for number, frame in enumerate(pan(9, 50))}
    lay_out(workspace, pictures, {"clip0_a": "test"})
    splits = {"ratios": {"train": 0.7, "val": 0.3}, "method": "stratified", "group_by": "(.*)_"}
    return {"splits": splits | {"keep_similar_together": True}}


def groups_of(workspace, folder="out"):
    """Returns the lines of similar.jsonl, each as the splits by name."""
    lines = (workspace.root / folder / "similar.jsonl").read_bytes().splitlines()
    return [{image["filename"][:-4]: image["split"] for image in json.loads(line)["images"]} for line in lines]
