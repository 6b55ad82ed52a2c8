"""From annotation files and image folders to one `AnnotatedImage` for each image, as plain functions."""
