"""The model that every other layer shares. Nothing here reads or writes a file."""
