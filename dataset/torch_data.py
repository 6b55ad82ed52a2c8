"""A built dataset for torchvision's detectors. PyTorch is imported only when an item is read."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from boxwright.dataset import reader

Sample = tuple[Any, dict[str, Any]]  # An image and its target.


class TorchDataset:
    """The items that `open` gives, each as the image and the target that torchvision's detectors train on.

    Give it to a `DataLoader` with `collate_fn=dataset.collate`.
    """

    def __init__(
        self, folder: str | os.PathLike[str], split: str | Iterable[str] | None = None, format: str | None = None
    ) -> None:
        self._items = reader.open(folder, split, format)

    @property
    def labels(self) -> dict[str, int]:
        """The label map. A target's `labels` are its ids, so predictions have those of the coco format."""
        return self._items.labels

    @property
    def num_classes(self) -> int:
        """The model's number of outputs: one for each id up to the largest, and 0 for the background."""
        return max(self.labels.values(), default=0) + 1

    @property
    def num_keypoints(self) -> int:
        return self._items._shards.format.shapes.keypoint_count

    @staticmethod
    def collate(samples: Sequence[Sample]) -> tuple[list[Any], list[dict[str, Any]]]:
        """Returns a batch as two lists, because its images and targets differ in size."""
        return [image for image, _ in samples], [target for _, target in samples]

    def __len__(self) -> int:
        return len(self._items)

    def __getitem__(self, index: int) -> Sample:
        import torch
        from torchvision import tv_tensors  # Its transforms move boxes and masks only if they have these types.

        item = self._items[index]
        target = {
            "boxes": tv_tensors.BoundingBoxes(item.boxes, format="XYXY", canvas_size=(item.height, item.width)),
            "labels": torch.from_numpy(item.labels),
            "area": torch.from_numpy(item.area),
            "iscrowd": torch.from_numpy(item.crowd).long(),
            "image_id": item.source_id,
        }
        if item.masks is not None:
            target["masks"] = tv_tensors.Mask(item.masks)
        if item.keypoints is not None:
            target["keypoints"] = torch.from_numpy(item.keypoints)
        return tv_tensors.Image(torch.from_numpy(item.image).permute(2, 0, 1).contiguous() / 255), target
