"""Sizes past which input is refused rather than allowed to exhaust memory. All lie far above real data."""

MAX_PIXELS = 250_000_000  # The default of `images.max_pixels`.
MAX_IMAGE_BYTES = 1 << 30
MAX_ANNOTATION_BYTES = 256 << 20  # One image's annotation file, or one entry of a larger file.
MAX_BOXES_PER_IMAGE = 100_000
MAX_TILES_PER_IMAGE = 20_000
MIN_TILE_STRIDE = 8  # In pixels. With less, even a small photo gives thousands of tiles.
MAX_OUTLINE_PIXELS = 5_000_000  # The length of one mask's polygons. Filling them takes memory for each pixel.
MAX_KEYPOINTS = 10_000  # Of one object.
MAX_JSON_DEPTH = 200
MAX_CONFIG_VALUES = 250_000  # With YAML's aliases written out.
MAX_ARCHIVE_MEMBERS = 5_000_000
MAX_EXPANSION = 200  # Of an archive, and of each member. Photos expand 1 time, and labels up to about 50.
MAX_UNCHECKED_EXPANSION_BYTES = 256 << 20  # Up to this size anything may expand further, as a blank mask does.
MAX_LABEL_ID = 2**31 - 1  # Label maps hold ids as int32.

# These two refuse nothing.
SMALLEST_LEARNT_SIDE = 8  # Of a box, in pixels: the finest stride of most detectors.
NEVER_OVERSIZED = 20  # Near-copies may bind this many images to one split, however small the dataset is.
