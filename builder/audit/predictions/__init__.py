"""Reads a model's predictions, and fits them to a dataset or refuses them."""
