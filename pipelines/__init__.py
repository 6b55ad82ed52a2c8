"""The Beam graph, and the plain functions that it wires together."""
