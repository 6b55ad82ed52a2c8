"""Each command has a module here. `--help` loads them all, so they import what is slow only when they run."""
