"""Parsers for files that hold the pictures too. They lie here, above the record formats that they read."""
