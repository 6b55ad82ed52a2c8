# Three small sets of lakeside pictures, merged into one dataset. draw.py made them and planted a few faults.
sources:
  - name: lake
    format: voc
    annotations: voc/Annotations
    images: voc/JPEGImages
    split: train
  - name: fjord
    format: coco
    annotations: coco/instances.json
    images: coco/images
    split: val
  - name: bay
    format: csv
    annotations: csv/boxes.csv
    images: csv/images

splits:
  ratios: {train: 0.8, val: 0.2}  # For the images of bay, which declares no split.

output:
  path: out
