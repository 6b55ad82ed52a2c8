"""Turns annotation files and image folders into one `AnnotatedImage` for each image, without Beam."""
