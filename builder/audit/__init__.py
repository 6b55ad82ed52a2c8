"""Ranks the boxes of a built dataset by how likely they are wrong. It only reads the dataset, and needs no Beam."""
