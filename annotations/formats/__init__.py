"""A parser for each input format."""
