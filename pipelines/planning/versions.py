"""The versions of the libraries whose releases may change what we store."""

import zlib
from contextlib import suppress
from functools import cache
from importlib import metadata

import PIL
import simplejpeg

from boxwright.imaging import heif, render


def rendering_versions() -> tuple[object, ...]:
    """Returns the versions of the code that decodes and encodes pictures."""
    return render.RENDER_VERSION, PIL.__version__, simplejpeg.__version__, heif.decoder_version()


@cache
def writer_versions() -> tuple[str, ...]:
    """Returns the versions of the libraries that may write the same records as other bytes."""
    found = [zlib.ZLIB_RUNTIME_VERSION]
    for name in ("h5py", "hotcoco", "pyarrow", "pylance", "shapely"):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return tuple(found)
