"""Holds a parser for each input format."""
