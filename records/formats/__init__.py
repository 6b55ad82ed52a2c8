"""A module for each record format, with its writer and its reader."""
