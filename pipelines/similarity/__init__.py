"""Finds near-copies among fingerprints: `vectors`, then `search`, `pairs` with `comparison`, and last `clusters`."""
