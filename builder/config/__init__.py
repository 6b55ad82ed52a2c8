"""From a YAML or JSON file, or a mapping, to a checked `Config`."""
