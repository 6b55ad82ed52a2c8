# One machine, every core. It runs as it is: boxwright build examples/local.yaml
sources:
  - format: voc
    annotations: ../sample_data/voc/Annotations
    images: ../sample_data/voc/JPEGImages
splits:
  ratios: {train: 0.8, val: 0.2}
output:
  path: ../out

runner:
  name: direct
  # workers: 8       # Default: one for each core.
  # processes: true  # Worker processes in place of threads, for many cores.
