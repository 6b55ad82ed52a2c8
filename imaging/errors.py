"""Tells errors that a picture causes from bugs in our own code."""

import traceback

_DECODERS = ("PIL", "pillow_heif", "simplejpeg")


class DamagedError(ValueError):
    """Our own checks found damage. The text completes "The image cannot be decoded: ..."."""


class UnsupportedError(ValueError):
    """The picture may be sound, but we cannot read it."""

    def __init__(self, kind: str, remedy: str = "") -> None:
        super().__init__(f"It is {kind}. {remedy}".strip())
        self.kind, self.remedy = kind, remedy


def is_caused_by_the_file(error: Exception) -> bool:
    """Decoders raise all kinds on damaged input, so what counts is whose code raised the error, not its class."""
    if isinstance(error, MemoryError):  # The machine's fault.
        return False
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_tb(error.__traceback__))
    packages = [name for module in modules if (name := module.partition(".")[0]) in ("boxwright", *_DECODERS)]
    return isinstance(error, DamagedError | UnsupportedError) or packages[-1] in _DECODERS
