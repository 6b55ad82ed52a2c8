"""A built dataset: its layout, its manifest, and reading, verifying and comparing it."""
