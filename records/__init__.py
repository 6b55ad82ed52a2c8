"""Record formats: one a module, writer beside reader."""
