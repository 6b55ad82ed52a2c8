# local.yaml on Dataflow, from and to GCS. Needs the dataflow extra.
# To check it without starting a job: boxwright build examples/dataflow.yaml -- --dry_run=True
sources:
  - format: voc
    annotations: gs://my-bucket/voc/Annotations
    images: gs://my-bucket/voc/JPEGImages
splits:
  ratios: {train: 0.8, val: 0.2}
output:
  path: gs://my-bucket/datasets/voc

runner:
  name: dataflow
  options:
    project: my-project
    region: us-central1
    temp_location: gs://my-bucket/temp
    max_num_workers: 20
    # An image built from the Dockerfile saves each worker from installing libraries:
    # sdk_container_image: us-central1-docker.pkg.dev/my-project/images/boxwright-worker
