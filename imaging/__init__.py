"""Pixels: inspecting, decoding, rendering and drawing pictures."""
