"""The front door: config, `build()`, the commands, reading a built dataset and the report."""
