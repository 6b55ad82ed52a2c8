"""Reads the input formats, and detects which one a folder holds."""
