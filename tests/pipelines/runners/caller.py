"""A program with settings of its own that uses boxwright. It fails if one of them changes."""

import gc
import io
import logging
import os
import signal
import sys
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

from PIL import Image, ImageFile, PngImagePlugin

# As it is imported, a library may add warning filters and set its own loggers up. Those settings are not the caller's.
LIBRARIES = ("numpy", "apache_beam", "urllib3", "requests", "google")
LOGGERS = ("", "apache_beam", "boxwright", "PIL", "caller")


def settings():
    loggers = map(logging.getLogger, LOGGERS)
    return {
        "pixel limit": Image.MAX_IMAGE_PIXELS,
        "truncated images": ImageFile.LOAD_TRUNCATED_IMAGES,
        "text limits": (PngImagePlugin.MAX_TEXT_CHUNK, PngImagePlugin.MAX_TEXT_MEMORY),
        "warning filters": [rule for rule in warnings.filters if not is_a_librarys(rule)],
        "warning display": warnings.showwarning,
        "loggers": [(log.level, list(log.handlers), list(log.filters), log.propagate, log.disabled) for log in loggers],
        "disabled levels": logging.root.manager.disable,
        "hooks": (sys.excepthook, sys.unraisablehook, threading.excepthook),
        "streams": (sys.stdout, sys.stderr),
        "signal handlers": [signal.getsignal(number) for number in signal.valid_signals()],
        "environment": dict(os.environ),
        "gc": (gc.isenabled(), gc.get_threshold(), gc.get_freeze_count()),
        "switch interval": sys.getswitchinterval(),
    }


def is_a_librarys(rule):
    _, message, category, _, _ = rule
    return category.__module__.startswith(LIBRARIES) or bool(message and message.pattern.startswith("numpy."))


def assert_unchanged(before, moment):
    for name, value in settings().items():
        assert value == before[name], f"{moment}, the {name} changed from {before[name]} to {value}"


def assert_pillow_guards():
    """The caller's filter turns the warning into an error."""
    for side, expected in ((11, Image.DecompressionBombWarning), (50, Image.DecompressionBombError)):
        Image.new("L", (side, side)).save(file := io.BytesIO(), "PNG")
        try:
            Image.open(file)
        except expected:
            continue
        raise AssertionError(f"Image.open did not raise {expected.__name__}.")


def one_build(before, config, output):
    import boxwright

    assert_unchanged(before, "After the import")
    boxwright.build(config)
    assert_unchanged(before, "After the build")
    print([item.image.shape for item in boxwright.open(output)])
    assert_unchanged(before, "After reading")


def failed_build(before, config):
    import boxwright

    try:
        boxwright.build(config)
    except boxwright.RunnerError as error:
        print(error)
    assert_unchanged(before, "After the failure")


def two_builds(before, *configs):
    import boxwright
    from boxwright.imaging import png

    meeting, verify = threading.Barrier(3, timeout=120), png.verify

    def pause_and_verify(*arguments):
        meeting.wait()
        meeting.wait()
        verify(*arguments)

    png.verify = pause_and_verify
    with ThreadPoolExecutor(2) as threads:
        manifests = threads.map(boxwright.build, configs)
        meeting.wait()  # Each build is now in the middle of its one picture.
        try:
            assert_unchanged(before, "During the builds")
            assert_pillow_guards()
        finally:
            meeting.wait()
        print([manifest.images.written for manifest in manifests])
    assert_unchanged(before, "After the builds")


if __name__ == "__main__":
    Image.MAX_IMAGE_PIXELS = 100  # Far below the pictures in the builds.
    warnings.simplefilter("error", Image.DecompressionBombWarning)
    logging.getLogger("caller").addHandler(logging.StreamHandler())
    logging.getLogger("apache_beam").setLevel(logging.WARNING)
    threading.excepthook = lambda failure: print(failure, file=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    gc.set_threshold(1234)
    sys.setswitchinterval(0.002)
    globals()[sys.argv[1]](settings(), *sys.argv[2:])
    assert_pillow_guards()
