"""Builds checked, sharded object-detection training sets.

__init__.pyi lists the public names. Each is imported on first use, so that reading a dataset never pays for Beam.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
