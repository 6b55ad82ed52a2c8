# local.yaml on a Flink cluster, from and to S3. Needs the s3 extra, and Java on this machine.
sources:
  - format: voc
    annotations: s3://my-bucket/voc/Annotations
    images: s3://my-bucket/voc/JPEGImages
splits:
  ratios: {train: 0.8, val: 0.2}
output:
  path: s3://my-bucket/datasets/voc

runner:
  name: flink
  options:
    flink_master: jobmanager.example.com:8081  # The address of its web interface.
    # Where TaskManagers cannot start Docker containers, as on Kubernetes, run a worker pool beside each:
    # environment_type: EXTERNAL
    # environment_config: localhost:50000
