"""Draws discs and squares, and stores each picture on its side or upside down, as a camera would."""

import json
import random
from pathlib import Path

from PIL import ExifTags, Image, ImageDraw

CLASSES = {"disc": 3, "square": 7}  # Ids with gaps, as COCO has.
SIDE = 384
# For each EXIF orientation, the turn that gives the stored pixels from the upright ones.
TURNS = {3: Image.Transpose.ROTATE_180, 6: Image.Transpose.ROTATE_90, 8: Image.Transpose.ROTATE_270}


def write_photos(folder: Path, count: int) -> dict[str, list[tuple[int, list[int]]]]:
    """Writes photos/ and labels.json. Returns each photo's objects as (id, corners), in its upright picture."""
    (folder / "photos").mkdir(parents=True, exist_ok=True)
    draw, truth, images, annotations = random.Random(0), {}, [], []
    for number in range(count):
        name, orientation = f"IMG_{number:04}.jpg", draw.choice(list(TURNS))
        picture = Image.frombytes("RGB", (6, 6), bytes(draw.randrange(100) for _ in range(108))).resize((SIDE, SIDE))
        truth[name] = []
        for cell in draw.sample(range(16), 5):  # Each object has a cell of a 4 x 4 grid to itself.
            kind, side = draw.choice(list(CLASSES)), draw.randrange(36, 64)
            x, y = (96 * place + draw.randrange(8, 88 - side) for place in divmod(cell, 4))
            mask = Image.new("L", picture.size)
            pen = ImageDraw.Draw(mask)
            (pen.ellipse if kind == "disc" else pen.rectangle)((x, y, x + side - 1, y + side - 1), fill=255)
            picture.paste(tuple(draw.randrange(140, 256) for _ in range(3)), mask=mask)
            truth[name].append((CLASSES[kind], [x, y, x + side, y + side]))
            stored_box = [*mask.transpose(TURNS[orientation]).getbbox()[:2], side, side]
            annotations.append({"image_id": number, "category_id": CLASSES[kind], "bbox": stored_box})
        exif = Image.Exif()
        exif[ExifTags.Base.Orientation] = orientation
        picture.transpose(TURNS[orientation]).save(folder / "photos" / name, exif=exif)
        images.append({"id": number, "file_name": name, "width": SIDE, "height": SIDE})
    categories = [{"id": number, "name": name} for name, number in CLASSES.items()]
    labels = {"categories": categories, "images": images, "annotations": annotations}
    (folder / "labels.json").write_text(json.dumps(labels))
    return truth
