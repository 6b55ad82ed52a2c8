"""Amazon S3, and stores that speak its protocol. Credentials and the endpoint come from AWS's usual settings."""

import os
from contextlib import suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import boto3
import botocore.session
import urllib3
from botocore import exceptions
from botocore.config import Config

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
    RequestError,
    Send,
)
from boxwright.storage.s3_shortcut import Shortcut

COPY_PART_SIZE = 256 << 20  # One request may copy 5 GB, but could then take longer than we wait for an answer.
_AMAZON = (".amazonaws.com", ".amazonaws.com.cn")
_CHECKSUM_SETTINGS = ("request_checksum_calculation", "response_checksum_validation")
_NO_SUCH_ETAG = f'"{"0" * 32}"'
_TRANSIENT_CODES = ("RequestTimeout", "ConditionalRequestConflict", "BadDigest", "IncompleteBody")  # Status 4xx.
_TRANSIENT_ERRORS = (
    exceptions.ConnectionError,
    exceptions.HTTPClientError,
    exceptions.IncompleteReadError,
    exceptions.FlexibleChecksumError,
    urllib3.exceptions.HTTPError,
)


class S3Backend(ObjectStore):
    access_advice = "Check the path, your AWS credentials (AWS_PROFILE or AWS_ACCESS_KEY_ID) and what they may do."
    parts_at_once = 3

    def __init__(self) -> None:
        super().__init__()
        try:
            session = botocore.session.get_session()
            # Parsing dates would take most of a listing's time. We use none, and credentials accept theirs as text.
            session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
            self._client = _connect(session)
            ca_bundle = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
            self._shortcut = Shortcut(self._client, session.get_credentials(), has_ca_bundle=bool(ca_bundle))
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StorageError(f"Cannot use S3: {error}. Check your AWS settings.") from error

    def _probe_conditions(self, scratch: str, *, replacing: bool) -> bool:
        """Tries writes that must be refused, because some stores pass over the condition without a word."""
        key = Key.of(scratch)

        def refusal(stamp: str) -> ErrorKind | None:
            try:
                self._request("write", scratch, partial(self._put, key, b"", stamp))
            except RequestError as error:
                if error.kind not in (ErrorKind.CHANGED, ErrorKind.UNSUPPORTED):
                    raise
                return error.kind
            return None

        self._request("write", scratch, partial(self._put, key, b""))
        try:
            if not replacing:
                return refusal("") is ErrorKind.CHANGED
            _, stamp = self._request("read", scratch, partial(self._head, key))
            return refusal(_NO_SUCH_ETAG) is ErrorKind.CHANGED and refusal(stamp) is None
        finally:
            self.delete(scratch)

    def _classify(self, error: Exception) -> ErrorKind:
        if not isinstance(error, exceptions.ClientError):
            return ErrorKind.TRANSIENT if isinstance(error, _TRANSIENT_ERRORS) else ErrorKind.OTHER
        if (code := error.response.get("Error", {}).get("Code")) in _TRANSIENT_CODES:
            return ErrorKind.TRANSIENT
        if code == "NotImplemented":  # Not every store gives it the status 501.
            return ErrorKind.UNSUPPORTED
        return ErrorKind.of_status(error.response["ResponseMetadata"]["HTTPStatusCode"])

    def _list(self, prefix: Key, most: int, delimiter: str = "", token: str | None = None) -> Page:
        answer = self._client.list_objects_v2(
            Bucket=prefix.bucket,
            Prefix=prefix.name,
            MaxKeys=most,
            **_non_empty(Delimiter=delimiter, ContinuationToken=token),
        )
        if "IsTruncated" not in answer:  # The client reads any XML, such as a proxy's page, as an empty listing.
            raise ValueError("the answer is not an S3 listing")
        return Page(
            [Entry(item["Key"], item["Size"], item["ETag"]) for item in answer.get("Contents", ())],
            [item["Prefix"] for item in answer.get("CommonPrefixes", ())],
            answer["NextContinuationToken"] if answer["IsTruncated"] else None,
        )

    def _head(self, key: Key) -> tuple[int, str]:
        answer = self._client.head_object(**_location(key))
        return answer["ContentLength"], answer["ETag"]

    def _get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes:
        if (fetched := self._shortcut.get(key, start, length, stamp)) is not None:
            return fetched
        span = f"bytes={start}-{start + length - 1 if length else ''}" if start or length else None
        answer = self._client.get_object(**_location(key), **_non_empty(Range=span, IfMatch=stamp))
        if start and "ContentRange" not in answer:
            raise ValueError("the store ignores the Range header")
        data: bytes = answer["Body"].read()
        return data

    def _put(self, key: Key, data: bytes, if_stamp: str | None = None) -> None:
        put = partial(self._client.put_object, **_location(key), Body=data)
        try:
            put(**{"IfNoneMatch": "*"} if if_stamp == "" else _non_empty(IfMatch=if_stamp))
        except exceptions.ClientError as refusal:
            if not if_stamp or self._classify(refusal) is not ErrorKind.CHANGED:
                raise
            try:
                put(IfMatch=if_stamp.strip('"'))  # Ceph and DigitalOcean Spaces match an ETag only without its quotes.
            except exceptions.ClientError as error:
                raise (error if self._classify(error) is ErrorKind.TRANSIENT else refusal) from None

    def _start_upload(self, key: Key) -> "_MultipartUpload":
        return _MultipartUpload(self._client, key)

    def _copy(self, source: Key, target: Key, size: int, send: Send) -> None:
        """boto3's own `copy` would start again after any error, and sends conditions that some stores refuse."""
        if size <= COPY_PART_SIZE:
            send(partial(self._client.copy_object, CopySource=_location(source), **_location(target)))
            return
        upload = send(partial(self._start_upload, target))
        try:
            for number, start in enumerate(range(0, size, COPY_PART_SIZE), 1):
                send(partial(upload.copy, number, source, start, min(start + COPY_PART_SIZE, size)))
            send(upload.complete)
        except BaseException:
            with suppress(Exception):
                upload.abort()
            raise

    def _delete(self, key: Key) -> None:
        self._client.delete_object(**_location(key))


class _MultipartUpload:
    def __init__(self, client: Any, key: Key) -> None:
        self._client = client
        self._upload = {**_location(key), "UploadId": client.create_multipart_upload(**_location(key))["UploadId"]}
        self._etags: dict[int, str] = {}

    def send(self, number: int, part: bytes, *, last: bool) -> None:
        self._etags[number] = self._client.upload_part(**self._upload, PartNumber=number, Body=part)["ETag"]

    def copy(self, number: int, source: Key, start: int, end: int) -> None:
        part = {"PartNumber": number, "CopySource": _location(source), "CopySourceRange": f"bytes={start}-{end - 1}"}
        self._etags[number] = self._client.upload_part_copy(**self._upload, **part)["CopyPartResult"]["ETag"]

    def complete(self) -> None:
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in sorted(self._etags.items())]
        self._client.complete_multipart_upload(**self._upload, MultipartUpload={"Parts": parts})

    def abort(self) -> None:
        self._client.abort_multipart_upload(**self._upload)


def _connect(session: Any) -> Any:
    """Returns a client. Unless the user says otherwise, only Amazon gets the checksum headers of boto3 1.36.

    Other stores may refuse them. Without them the signature has the upload's SHA-256.
    """
    connect = partial(boto3.Session(botocore_session=session).client, "s3")
    config = Config(
        max_pool_connections=CONNECTIONS,
        connect_timeout=CONNECT_SECONDS,
        read_timeout=READ_SECONDS,
        retries={"total_max_attempts": 1},
    )
    client, profile = connect(config=config), session.get_scoped_config()
    if str(urlsplit(client.meta.endpoint_url).hostname).endswith(_AMAZON):
        return client
    unset = (name for name in _CHECKSUM_SETTINGS if name not in profile and f"AWS_{name.upper()}" not in os.environ)
    return connect(config=config.merge(Config(**dict.fromkeys(unset, "when_required"))))


def _location(key: Key) -> dict[str, str]:
    return {"Bucket": key.bucket, "Key": key.name}


def _non_empty(**parameters: str | None) -> dict[str, str]:
    return {name: value for name, value in parameters.items() if value}
