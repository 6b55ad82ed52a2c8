"""Cuts checked images into tiles: where the tiles lie, and what is left of each object in them. No pixel is read."""
