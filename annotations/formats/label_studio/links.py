"""Turns the links in a task's data into the names of image files. No link is ever fetched."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from urllib.parse import unquote

from boxwright.annotations.naming import without_upload_prefix
from boxwright.annotations.values import text_of

# Where the server keeps uploads, which says nothing of the folders that they came from.
_UPLOAD_FOLDER = re.compile(r"^(?:\w+://[^/]+)?/(?:data/|storage-data/uploaded/\?filepath=)upload/(?:\d+/)?")
_PROXIED = re.compile(r"/\?fileuri=([\w-]+)")  # The server's link to a file in cloud storage, in base64.
_DROPPED_ON_UPLOAD = re.compile(r"[^\w.-]")


def image_name(written: object) -> str:
    link = text_of(written)
    if proxied := _PROXIED.search(link):
        with suppress(ValueError):
            return base64.urlsafe_b64decode(proxied[1] + "==").decode()
    return _UPLOAD_FOLDER.sub("", link)


class Originals:
    """Knows the files of a folder by the names that they get on upload, where `a (1).jpg` becomes `a_1.jpg`."""

    def __init__(self, files: Iterable[str]) -> None:
        self._by_upload: dict[str, list[str]] = defaultdict(list)
        for file in files:
            self._by_upload[_DROPPED_ON_UPLOAD.sub("", file.replace(" ", "_"))].append(file)

    def restored(self, name: str) -> str:
        """Returns an upload's name with its original's spelling, if exactly one file can be the original."""
        upload = unquote(name)
        plain = without_upload_prefix(upload)
        files = self._by_upload.get(plain, [])
        is_renamed = upload not in self._by_upload and plain != upload and len(files) == 1
        return upload.removesuffix(plain) + files[0] if is_renamed else name
