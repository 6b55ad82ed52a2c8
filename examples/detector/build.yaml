# train.py copies this file beside the pictures that it draws.
sources:
  - {format: coco, annotations: labels.json, images: photos}
images:
  exif: stored  # The boxes were drawn on the pixels as stored, so they turn with the picture.
  max_side: 96  # Each tile is shrunk to half its size.
tiles: {size: 192, overlap: 0.4}
splits:
  ratios: {train: 0.8, val: 0.2}
output:
  path: out
  formats: [tfrecord, coco]
