"""Google Cloud Storage. Credentials are Google's application defaults; STORAGE_EMULATOR_HOST names an emulator."""

import base64
import os
from functools import partial
from typing import Any

import google.auth
import google_crc32c
import requests
import urllib3
from google.api_core.exceptions import GoogleAPICallError, from_http_response
from google.auth.credentials import AnonymousCredentials
from google.auth.exceptions import GoogleAuthError, TransportError
from google.auth.transport.requests import AuthorizedSession
from google.cloud.storage import Client
from google.cloud.storage.exceptions import DataCorruption

from boxwright.schemas.errors import StorageError
from boxwright.storage.backend import Entry
from boxwright.storage.object_store import (
    CONNECT_SECONDS,
    CONNECTIONS,
    READ_SECONDS,
    ErrorKind,
    Key,
    ObjectStore,
    Page,
    Send,
)

_TIMEOUT = (CONNECT_SECONDS, READ_SECONDS)
_NO_RETRY = {"retry": None, "timeout": _TIMEOUT}
_BINARY = "application/octet-stream"
_SEND_MORE = 308
_TRANSIENT_ERRORS = (
    ConnectionError,
    DataCorruption,
    TransportError,
    requests.ConnectionError,
    requests.Timeout,
    requests.exceptions.ChunkedEncodingError,
    urllib3.exceptions.HTTPError,
)


class GcsBackend(ObjectStore):
    access_advice = "Check the path, your Google credentials (gcloud auth application-default login) and their roles."
    parts_at_once = 1  # GCS takes parts only in order.

    def __init__(self) -> None:
        super().__init__()
        emulated = os.environ.get("STORAGE_EMULATOR_HOST")
        try:
            credentials = AnonymousCredentials() if emulated else google.auth.default(Client.SCOPE)[0]
        except GoogleAuthError as error:
            raise StorageError(f"Cannot use Google Cloud Storage: {error} {self.access_advice}") from error
        self._session = AuthorizedSession(credentials)
        for scheme in ("http://", "https://"):
            self._session.mount(scheme, requests.adapters.HTTPAdapter(pool_maxsize=CONNECTIONS))
        self._client = Client(project=None, credentials=credentials, _http=self._session)
        # With this cache, the client asks about each bucket in the background, only to label traces.
        self._client._bucket_metadata_cache = None

    def _classify(self, error: Exception) -> ErrorKind:
        if isinstance(error, GoogleAPICallError):
            return ErrorKind.of_status(error.code)
        return ErrorKind.TRANSIENT if isinstance(error, _TRANSIENT_ERRORS) else ErrorKind.OTHER

    def _list(self, prefix: Key, most: int, delimiter: str = "", token: str | None = None) -> Page:
        listing = self._client.list_blobs(
            prefix.bucket,
            prefix=prefix.name,
            delimiter=delimiter or None,
            page_token=token,
            page_size=most,
            fields="items(name,size,generation),prefixes,nextPageToken",
            **_NO_RETRY,
        )
        page = next(listing.pages)
        objects = [Entry(blob.name, blob.size, str(blob.generation)) for blob in page]
        return Page(objects, list(page.prefixes), listing.next_page_token)

    def _head(self, key: Key) -> tuple[int, str]:
        blob = self._blob(key)
        blob.reload(**_NO_RETRY)
        return blob.size, str(blob.generation)

    def _get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes:
        blob = self._blob(key)
        ranged = bool(start or length)
        span = {"start": start, "end": length and start + length - 1, "raw_download": True} if ranged else {}
        data: bytes = blob.download_as_bytes(**span, if_generation_match=stamp and int(stamp), **_NO_RETRY)
        if ranged and blob.content_encoding == "gzip":
            raise StorageError(
                f"Cannot read gs://{key.bucket}/{key.name} in parts: it is stored with Content-Encoding gzip. "
                "Upload it again without compression."
            )
        return data

    def _put(self, key: Key, data: bytes, if_stamp: str | None = None) -> None:
        generation = None if if_stamp is None else int(if_stamp or 0)  # 0 means that the object must not exist.
        self._blob(key).upload_from_string(data, _BINARY, if_generation_match=generation, **_NO_RETRY)

    def _start_upload(self, key: Key) -> "_ResumableUpload":
        return _ResumableUpload(self._session, self._blob(key).create_resumable_upload_session(_BINARY, **_NO_RETRY))

    def _copy(self, source: Key, target: Key, size: int, send: Send) -> None:
        token = None  # GCS copies for a while, and then gives a token with which to go on.
        while token := send(partial(self._blob(target).rewrite, self._blob(source), token, **_NO_RETRY))[0]:
            pass

    def _delete(self, key: Key) -> None:
        self._blob(key).delete(**_NO_RETRY)

    def _blob(self, key: Key) -> Any:
        return self._client.bucket(key.bucket).blob(key.name)


class _ResumableUpload:
    """Sends parts without the client's writer, which publishes an unfinished file when it is garbage-collected."""

    def __init__(self, session: requests.Session, url: str) -> None:
        self._session, self._url = session, url
        self._sent = self._crc = 0

    def send(self, number: int, part: bytes, *, last: bool) -> None:
        end, crc = self._sent + len(part), google_crc32c.extend(self._crc, part)
        headers = {"Content-Range": f"bytes {self._sent}-{end - 1}/{end if last else '*'}"}
        if last:
            headers["X-Goog-Hash"] = f"crc32c={base64.b64encode(crc.to_bytes(4)).decode()}"
        answer = self._session.put(self._url, part, headers=headers, timeout=_TIMEOUT, allow_redirects=False)
        if not answer.ok:
            raise from_http_response(answer)
        if answer.status_code == _SEND_MORE and (last or answer.headers.get("Range") != f"bytes=0-{end - 1}"):
            raise ConnectionError("only some of a part was stored")  # On a retry, GCS skips the bytes it has.
        self._sent, self._crc = end, crc

    def complete(self) -> None:
        """Does nothing: sending the last part completes the upload."""

    def abort(self) -> None:
        self._session.delete(self._url, timeout=_TIMEOUT)
