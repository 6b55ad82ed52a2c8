"""Amazon S3, and stores that speak its protocol. Credentials and the endpoint come from AWS's usual settings."""

import os
from typing import Any

import boto3
import botocore.session
import urllib3
from boto3.s3.transfer import TransferConfig
from botocore import exceptions
from botocore.config import Config

from boxwright.schemas.errors import StorageError
from boxwright.storage.backend import Entry
from boxwright.storage.object_store import CONNECT_SECONDS, CONNECTIONS, READ_SECONDS, ErrorKind, Key, ObjectStore, Page
from boxwright.storage.s3_shortcut import Shortcut

_LARGEST_SINGLE_COPY = 5 << 30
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
        config = Config(
            max_pool_connections=CONNECTIONS,
            connect_timeout=CONNECT_SECONDS,
            read_timeout=READ_SECONDS,
            retries={"total_max_attempts": 1},
        )
        try:
            session = botocore.session.get_session()
            # Parsing dates would take most of a listing's time. We use none, and credentials accept theirs as text.
            session.get_component("response_parser_factory").set_parser_defaults(timestamp_parser=str)
            self._client = boto3.Session(botocore_session=session).client("s3", config=config)
            ca_bundle = session.get_config_variable("ca_bundle") or os.environ.get("REQUESTS_CA_BUNDLE")
            self._shortcut = Shortcut(self._client, session.get_credentials(), has_ca_bundle=bool(ca_bundle))
        except (exceptions.BotoCoreError, ValueError) as error:
            raise StorageError(f"Cannot use S3: {error}. Check your AWS settings.") from error

    def _classify(self, error: Exception) -> ErrorKind:
        if not isinstance(error, exceptions.ClientError):
            return ErrorKind.TRANSIENT if isinstance(error, _TRANSIENT_ERRORS) else ErrorKind.OTHER
        if error.response.get("Error", {}).get("Code") in _TRANSIENT_CODES:
            return ErrorKind.TRANSIENT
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
        condition = {"IfNoneMatch": "*"} if if_stamp == "" else _non_empty(IfMatch=if_stamp)
        self._client.put_object(**_location(key), Body=data, **condition)

    def _start_upload(self, key: Key) -> "_MultipartUpload":
        return _MultipartUpload(self._client, key)

    def _copy(self, source: Key, target: Key) -> None:
        config = TransferConfig(multipart_threshold=_LARGEST_SINGLE_COPY, use_threads=False)
        self._client.copy(_location(source), **_location(target), Config=config)

    def _delete(self, key: Key) -> None:
        self._client.delete_object(**_location(key))


class _MultipartUpload:
    def __init__(self, client: Any, key: Key) -> None:
        self._client = client
        self._upload = {**_location(key), "UploadId": client.create_multipart_upload(**_location(key))["UploadId"]}
        self._etags: dict[int, str] = {}

    def send(self, number: int, part: bytes, *, last: bool) -> None:
        self._etags[number] = self._client.upload_part(**self._upload, PartNumber=number, Body=part)["ETag"]

    def complete(self) -> None:
        parts = [{"PartNumber": number, "ETag": tag} for number, tag in sorted(self._etags.items())]
        self._client.complete_multipart_upload(**self._upload, MultipartUpload={"Parts": parts})

    def abort(self) -> None:
        self._client.abort_multipart_upload(**self._upload)


def _location(key: Key) -> dict[str, str]:
    return {"Bucket": key.bucket, "Key": key.name}


def _non_empty(**parameters: str | None) -> dict[str, str]:
    return {name: value for name, value in parameters.items() if value}
