"""The wire formats of tf.Example and OFRecord. `make protos` regenerates the modules from the .proto files."""
