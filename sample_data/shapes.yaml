# The COCO source alone, with the outline, three keypoints and an attribute of each object.
sources:
  - name: fjord
    format: coco
    annotations: coco/instances.json
    images: coco/images

objects:
  include: [masks, keypoints, attributes]

validation:
  policy: {size-mismatch: trust_image}  # fjord_04.jpg is declared at twice its size, but its shapes fit the picture.

output:
  path: out-shapes
