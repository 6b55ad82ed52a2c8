"""Input formats: the parsers, what they share, and the detection of which one a folder needs."""
