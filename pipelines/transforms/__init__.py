"""Beam transforms. They only wire plain functions together."""
