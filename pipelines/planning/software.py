"""Tells one version of the code from another, so that nothing cached outlives the code that made it."""

import hashlib
import zlib
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path

import PIL
import simplejpeg

from boxwright import pipelines, records, schemas
from boxwright.records import heif


@cache
def software_versions() -> str:
    """A digest of our own source, which changes between releases too, and the versions of the image decoders."""
    digest = hashlib.sha256(f"{PIL.__version__} {simplejpeg.__version__} {heif.decoder_version()}".encode())
    for layer in (pipelines, records, schemas):
        for path in sorted(Path(layer.__path__[0]).rglob("*.py")):
            digest.update(path.read_bytes())
    return digest.hexdigest()[:16]


@cache
def writer_versions() -> tuple[str, ...]:
    """Of the libraries whose releases may write the same records as other bytes."""
    found = [zlib.ZLIB_RUNTIME_VERSION]
    for name in ("h5py", "pyarrow", "pylance"):
        with suppress(metadata.PackageNotFoundError):
            found.append(f"{name} {metadata.version(name)}")
    return tuple(found)
