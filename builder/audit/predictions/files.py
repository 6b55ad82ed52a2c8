"""Finds the files that `--predictions` means, and reads them."""

from boxwright import storage
from boxwright.builder.audit.predictions.coco import read_coco
from boxwright.builder.audit.predictions.model import Written, refusal
from boxwright.builder.audit.predictions.yolo import read_yolo
from boxwright.schemas.errors import ConfigError

_WANTED = "Give --predictions a JSON file of COCO results, or a folder of YOLO .txt files."


def read_predictions(path: str, keypoints: int) -> Written:
    """Raises ConfigError if there is no such file, and DataError if it cannot be read."""
    if storage.stat(path):
        is_text = path.lower().endswith(".txt")
        written = read_yolo(path, {path: storage.name(path)[:-4]}, keypoints) if is_text else read_coco(path)
    elif storage.is_folder(path):
        written = _read_folder(path, keypoints)
    else:
        raise ConfigError(f"{path} does not exist. {_WANTED}")
    if not written.score:
        raise refusal(written.path, "It holds no predictions.", "Run the model with a lower confidence threshold.")
    return written


def _read_folder(path: str, keypoints: int) -> Written:
    """The folder may also be that of a whole Ultralytics run, with labels/ or predictions.json inside."""
    if storage.stat(results := storage.join(path, "predictions.json")):
        return read_coco(results)
    folder = labels if storage.is_folder(labels := storage.join(path, "labels")) else path
    names = sorted(storage.below(folder, entry.path) or "" for entry in storage.walk(folder))
    if files := {storage.join(folder, name): name[:-4] for name in names if _holds_predictions(name)}:
        return read_yolo(path, files, keypoints)
    raise ConfigError(f"{path} holds no .txt files. {_WANTED}")


def _holds_predictions(name: str) -> bool:
    parts = name.lower().split("/")
    is_hidden = any(part.startswith(".") for part in parts)
    return parts[-1].endswith(".txt") and parts[-1] != "classes.txt" and not is_hidden
