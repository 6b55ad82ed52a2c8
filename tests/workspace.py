"""A scratch folder in which tests lay out a small dataset and build it."""

import contextlib
import io
import json
import os
import random
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.sax.saxutils import escape

from click.testing import CliRunner
from PIL import Image

import boxwright
from boxwright.builder import cli

CAT = ("cat", 8, 4, 40, 24)
DOG = ("dog", 32, 16, 72, 36)
SIZE = (80, 40)
VOC = {"format": "voc", "annotations": "annotations", "images": "images"}
REPOSITORY = Path(__file__).parent.parent
_PYPROJECT = tomllib.loads((REPOSITORY / "pyproject.toml").read_text("utf-8"))
LAYERS = _PYPROJECT["tool"]["importlinter"]["contracts"][0]["layers"]
_TELL_OF_CHANGES = ("changes.jsonl", "report.html")
# Large downloads, which all clones share. .ci/run names the same folder.
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "boxwright-dev")


def picture(seed, size=SIZE):
    """Returns gray noise that differs by seed."""
    noise = bytes(100 + byte // 5 for byte in random.Random(seed).randbytes(size[0] * size[1]))
    return Image.frombytes("L", size, noise).convert("RGB")


def encoded(image, kind="JPEG", **options):
    buffer = io.BytesIO()
    image.save(buffer, kind, **options)
    return buffer.getvalue()


def voc_xml(filename, boxes, size=SIZE):
    objects = "".join(
        f"<object><name>{escape(name)}</name><bndbox><xmin>{x0}</xmin><ymin>{y0}</ymin>"
        f"<xmax>{x1}</xmax><ymax>{y1}</ymax></bndbox></object>\n"
        for name, x0, y0, x1, y1 in boxes
    )
    declared = f"<size><width>{size[0]}</width><height>{size[1]}</height></size>"
    return f"<annotation><filename>{escape(filename)}</filename>{declared}\n{objects}</annotation>"


def without_history(snapshot):
    """Returns a snapshot without what a rebuild says about the build before it."""
    manifest = json.loads(snapshot["manifest.json"])
    manifest["side_files"] = [file for file in manifest["side_files"] if file["path"] not in _TELL_OF_CHANGES]
    return {name: data for name, data in snapshot.items() if name not in _TELL_OF_CHANGES} | {"manifest.json": manifest}


class Workspace:
    def __init__(self, root):
        self.root = root
        self.out = root / "out"

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    def image(self, name, size=SIZE):
        """Writes a JPEG or PNG, by the name's ending, whose bytes differ from every other name's."""
        return self.write(name, encoded(picture(name, size), "PNG" if name.endswith(".png") else "JPEG"))

    def labelled(self, stem, boxes=(CAT,), declared_size=SIZE):
        """Writes an image and its VOC file, where `VOC` expects them."""
        self.write(f"annotations/{stem}.xml", voc_xml(f"{stem}.jpg", boxes, declared_size))
        return self.image(f"images/{stem}.jpg")

    def config(self, *sources, **sections):
        """Writes build.yaml. The source is `VOC` and the error budget off, unless they are given."""
        config = {"sources": list(sources or [VOC]), **sections}
        config["validation"] = {"max_rejected": 1, **sections.get("validation", {})}
        config["output"] = {"path": "out", **sections.get("output", {})}
        return self.write("build.yaml", json.dumps(config, ensure_ascii=False))

    def build(self, *sources, **sections):
        """Builds in this process, and returns the manifest."""
        return boxwright.build(self.config(*sources, **sections))

    def run(self, *arguments, status=0, **options):
        """Runs the command in a process of its own."""
        command = [sys.executable, "-m", "boxwright", *map(str, arguments)]
        done = subprocess.run(command, cwd=self.root, capture_output=True, text=True, timeout=600, **options)
        assert done.returncode == status, done.stdout + done.stderr
        assert "Traceback" not in done.stderr
        return done

    def findings(self, folder="out"):
        files = sorted((self.root / folder / "errors").glob("*.jsonl"))
        return [json.loads(line) for path in files for line in path.read_bytes().splitlines()]

    def codes(self, folder="out"):
        """Returns each finding's (code, action, image), sorted."""
        return sorted((found["code"], found["action"], found.get("image")) for found in self.findings(folder))

    def items(self, folder="out"):
        return {item.filename: item for item in boxwright.open(self.root / folder)}

    def boxes(self, folder="out"):
        """Returns each record's boxes as (class, xmin, ymin, xmax, ymax), to a hundredth of a pixel."""
        dataset = boxwright.open(self.root / folder)
        return {
            item.filename: [
                (dataset.classes[index], *(round(corner, 2) for corner in box))
                for index, box in zip(item.class_index, item.boxes.tolist(), strict=True)
            ]
            for item in dataset
        }

    def snapshot(self, folder="out"):
        """Returns the bytes of every file but those in _work."""
        root = self.root / folder
        files = (path for path in root.rglob("*") if path.is_file())
        names = (path.relative_to(root).as_posix() for path in files)
        return {name: (root / name).read_bytes() for name in names if not name.startswith("_work")}

    def command(self, *arguments, status=0):
        """Runs the command in this process, which is quicker. Its errors are raised, not printed."""
        with contextlib.chdir(self.root):
            done = CliRunner().invoke(
                cli.boxwright, list(map(str, arguments)), standalone_mode=False, catch_exceptions=False
            )
        assert status in (None, done.return_value or 0), done.output
        return done.output
