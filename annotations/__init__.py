"""Input formats: one parser a module, and the detection of which one a folder needs."""
