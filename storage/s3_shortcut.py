"""Reads objects with obstore's native client: boto3 holds the GIL for longer than it takes to decode a photo.

boto3 makes the first read from a bucket, and so settles its address, region and credentials. Whatever obstore cannot
read is left to boto3, whose errors are the ones that we retry and explain.
"""

import importlib.util
import logging
import multiprocessing
import os
import threading
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from botocore.utils import get_environ_proxies

from boxwright.storage import stays_inside
from boxwright.storage.object_store import CONNECT_SECONDS, READ_SECONDS, Key

if TYPE_CHECKING:
    from obstore import GetOptions
    from obstore.store import ClientConfig, S3Credential, S3Store

_LOG = logging.getLogger(__name__)
_IMPORTING_PROCESS = os.getpid()


class NoSuchObjectError(Exception):
    pass


@dataclass
class _Route:
    url: str  # Up to the slash before the key.
    region: str
    store: "S3Store | None" = None
    credentials: object = None  # Those that `store` signs with.
    is_open: bool = True  # Not from a failure until boto3 succeeds: a store in trouble must not be asked twice.
    has_worked: bool = False  # If not, a failure closes it for good.


class Shortcut:
    def __init__(self, client: Any, credentials: Any, *, over_tls: bool) -> None:
        """obstore always trusts the system's certificates, so `over_tls` is not for users who have chosen others."""
        self._schemes = ("http:", "https:") if over_tls else ("http:",)
        self._credentials, self._default_region = credentials, client.meta.region_name
        self._routes: dict[str, _Route] = {}
        self._connecting = threading.Lock()
        if credentials and not _may_be_forked() and importlib.util.find_spec("obstore"):
            client.meta.events.register("after-call.s3.GetObject", self._learn)

    def get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes | None:
        """None if boto3 must do it."""
        route = self._routes.get(key.bucket)
        if route is None or not route.is_open:
            return None
        # obstore would tidy such a name into another, and does not hear Ctrl-C.
        if not (stays_inside(key.name) and key.name.isprintable()) or _on_main_thread():
            return None
        options: GetOptions = {"if_match": stamp} if stamp else {}
        if start or length:
            options["range"] = (start, start + length) if length else {"offset": start}
        store = None
        try:
            store = self._store(key.bucket, route)
            data = store.get(key.name, options=options).bytes().to_bytes()
        except Exception as error:
            if store and isinstance(error, FileNotFoundError):  # Not a file that the credentials come from.
                raise NoSuchObjectError(key.name) from None
            _LOG.info("Leaving s3://%s/%s to boto3: %s", *key, error)
            route.is_open = False
            return None
        route.has_worked = True
        return data

    def _store(self, bucket: str, route: _Route) -> "S3Store":
        credentials = self._credentials.get_frozen_credentials()  # Renews those that are about to expire.
        with self._connecting:
            if route.store is None or route.credentials != credentials:
                route.store, route.credentials = _connect(bucket, route, credentials), credentials
            return route.store

    def _learn(self, http_response: Any, context: dict[str, Any], **event: object) -> None:
        asked, region = context.get("input_params", {}), context.get("signing", {}).get("region")
        url, ending = http_response.url, "/" + quote(asked.get("Key", ""), safe="/~")
        if http_response.status_code in (200, 206) and url.startswith(self._schemes) and url.endswith(ending):
            found = _Route(url.removesuffix(ending), region or self._default_region)
            route = self._routes.setdefault(asked["Bucket"], found)
            route.is_open |= route.has_worked


def _connect(bucket: str, route: _Route, credentials: Any) -> "S3Store":
    """Every setting that decides where a request goes is given, or obstore would take it from the environment."""
    from obstore.store import S3Store

    keys: S3Credential = {
        "access_key_id": credentials.access_key,
        "secret_access_key": credentials.secret_key,
        "token": credentials.token,
        "expires_at": None,
    }
    return S3Store(
        bucket,
        endpoint=route.url,
        aws_endpoint_url_s3=route.url,
        virtual_hosted_style_request=True,  # The address names the bucket already, in its host or in its path.
        s3_express=False,
        skip_signature=False,
        region=route.region,
        credential_provider=lambda: keys,
        retry_config={"max_retries": 0},
        client_options={
            **_proxy_settings(route.url),
            "allow_http": route.url.startswith("http:"),
            "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
            "read_timeout": timedelta(seconds=READ_SECONDS),
            "timeout": timedelta(days=1),  # A slow link is no fault.
        },
    )


def _proxy_settings(url: str) -> "ClientConfig":
    """boto3's choice. obstore has other rules for the environment, and heeds them unless it is given some proxy."""
    address = urlsplit(url)
    if proxy := get_environ_proxies(url).get(address.scheme):
        return {"proxy_url": proxy if "://" in proxy else f"http://{proxy.lstrip('/')}"}
    return {"proxy_url": f"{address.scheme}://{address.netloc}", "proxy_excludes": address.hostname or ""}


def _may_be_forked() -> bool:
    """obstore's threads do not survive a fork, and a child would wait for them for ever."""
    return os.getpid() != _IMPORTING_PROCESS or multiprocessing.parent_process() is not None


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()
