"""Fetches whole objects at a fraction of the CPU time that boto3 takes, which is what limits many small reads.

boto3 makes the first request to a bucket, and so settles its address and region. Later ones are signed by boto3's
signer and sent through its connections, but skip its models and hooks. Any trouble is left to boto3.
"""

from typing import Any, NamedTuple
from urllib.parse import quote

from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest

from boxwright.schemas.storage.object_store import Key

_NOT_THIS_WAY = (301, 307, 400, 401, 403)  # The bucket wants another address, or another kind of signature.


class NoSuchObjectError(Exception):
    pass


class _Route(NamedTuple):
    url: str  # Up to the key.
    region: str


class Shortcut:
    def __init__(self, client: Any, credentials: Any) -> None:
        self._client, self._credentials = client, credentials
        self._routes: dict[str, _Route | None] = {}
        client.meta.events.register("after-call.s3.GetObject", self._learn)

    def get(self, key: Key) -> bytes | None:
        """None if boto3 must do it."""
        if (route := self._routes.get(key.bucket)) is None:
            return None
        request = AWSRequest("GET", route.url + _escaped(key.name))
        S3SigV4Auth(self._credentials.get_frozen_credentials(), "s3", route.region).add_auth(request)
        answer = self._client._endpoint.http_session.send(request.prepare())
        if answer.status_code == 404:
            raise NoSuchObjectError(key.name)
        if answer.status_code in _NOT_THIS_WAY:
            self._routes[key.bucket] = None
        data: bytes = answer.content
        return data if answer.status_code == 200 and answer.headers.get("Content-Length") == str(len(data)) else None

    def _learn(self, http_response: Any, context: dict[str, Any], **event: object) -> None:
        asked, region = context.get("input_params", {}), context.get("signing", {}).get("region")
        ending = _escaped(asked.get("Key", ""))
        if self._credentials and http_response.status_code == 200 and ending and http_response.url.endswith(ending):
            route = _Route(http_response.url.removesuffix(ending), region or self._client.meta.region_name)
            self._routes.setdefault(asked["Bucket"], route)


def _escaped(name: str) -> str:
    return quote(name, safe="/~")
