"""Builds checked, sharded object-detection training sets."""
