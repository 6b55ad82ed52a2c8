"""Shortens the pauses between retries in every Python process that has this folder on its PYTHONPATH.

It waits until the process imports our module, so that tests of what a command imports stay true.
"""

import sys
from importlib.machinery import PathFinder, SourceFileLoader


def shorten(pauses):
    return tuple(pause / 100 for pause in pauses)


class _Loader(SourceFileLoader):
    def exec_module(self, module):
        super().exec_module(module)
        module.PAUSES = shorten(module.PAUSES)


class _Finder:
    def find_spec(self, name, path, target=None):
        if name != "boxwright.storage.object_store":
            return None
        spec = PathFinder.find_spec(name, path)
        spec.loader = _Loader(name, spec.origin)
        return spec


if __name__ == "sitecustomize":
    sys.meta_path.insert(0, _Finder())
