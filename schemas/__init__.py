"""The object model, finding codes, JSON Schemas and file access that every other layer shares."""
