"""Reads S3 objects with obstore, because boto3 holds the GIL for longer than it takes to decode a photo.

boto3 makes the first read from a bucket, which tells us the address and region to use. It also repeats each read that
fails here, so only boto3's errors are retried and shown. obstore cannot replace it: see the cases in `Shortcut`.
"""

import logging
import multiprocessing
import os
import threading
from datetime import timedelta
from functools import lru_cache
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlsplit

from botocore.exceptions import ClientError
from botocore.utils import get_environ_proxies

from boxwright.storage import stays_inside
from boxwright.storage.object_store import CONNECT_SECONDS, READ_SECONDS, Key

if TYPE_CHECKING:
    from obstore import GetOptions
    from obstore.store import ClientConfig, S3Credential, S3Store

_LOG = logging.getLogger(__name__)
_IMPORTING_PROCESS = os.getpid()


class Shortcut:
    def __init__(self, client: Any, credentials: Any, *, has_ca_bundle: bool) -> None:
        # obstore always trusts the system's certificates, which a user with a bundle has chosen not to do.
        self._schemes = ("http:",) if has_ca_bundle else ("http:", "https:")
        self._credentials, self._default_region = credentials, client.meta.region_name
        self._addresses: dict[str, tuple[str, str]] = {}  # By bucket: the URL before the key, and the region.
        self._has_worked: dict[str, bool] = {}  # By bucket. False if obstore has only ever failed there.
        self._connect, self._lock = lru_cache(_connect), threading.Lock()
        # obstore's threads do not survive a fork, so a child process would wait for them for ever.
        if os.getpid() == _IMPORTING_PROCESS and multiprocessing.parent_process() is None:
            client.meta.events.register("after-call.s3.GetObject", self._note_address)

    def get(self, key: Key, start: int, length: int | None, stamp: str | None) -> bytes | None:
        """Returns the bytes, or None if boto3 must read them."""
        address = self._addresses.get(key.bucket)
        if address is None or threading.current_thread() is threading.main_thread():  # obstore would delay Ctrl-C.
            return None
        if not (stays_inside(key.name) and key.name.isprintable()):  # obstore would change or refuse such a name.
            return None
        options: GetOptions = {"if_match": stamp} if stamp else {}
        if start or length:
            options["range"] = (start, start + length) if length else {"offset": start}
        store = None
        try:
            credentials = self._credentials.get_frozen_credentials()  # Renews those that are about to expire.
            with self._lock:
                store = self._connect(key.bucket, *address, credentials)
            data = store.get(key.name, options=options).bytes().to_bytes()
        except Exception as error:
            if store and isinstance(error, FileNotFoundError):  # With no store, a credentials file is what is missing.
                raise ClientError({"ResponseMetadata": {"HTTPStatusCode": 404}}, "GetObject") from None
            _LOG.info("Leaving s3://%s/%s to boto3: %s", *key, error)
            # Use only boto3 until it succeeds again, so that a failing store does not get every request twice.
            self._has_worked.setdefault(key.bucket, False)
            self._addresses.pop(key.bucket, None)
            return None
        self._has_worked[key.bucket] = True
        return data

    def _note_address(self, http_response: Any, context: dict[str, Any], **event: object) -> None:
        """Records where boto3 has just read an object from."""
        request, region = context.get("input_params", {}), context.get("signing", {}).get("region")
        url, ending = http_response.url, "/" + quote(request.get("Key", ""), safe="/~")
        is_usable = http_response.status_code in (200, 206) and url.startswith(self._schemes) and url.endswith(ending)
        if is_usable and self._has_worked.get(request["Bucket"], True):
            self._addresses[request["Bucket"]] = url.removesuffix(ending), region or self._default_region


def _connect(bucket: str, url: str, region: str, credentials: Any) -> "S3Store":
    """Gives obstore every setting that decides where a request goes, or it would take that from the environment."""
    from obstore.store import S3Store

    keys: S3Credential = {
        "access_key_id": credentials.access_key,
        "secret_access_key": credentials.secret_key,
        "token": credentials.token,
        "expires_at": None,
    }
    return S3Store(
        bucket,
        endpoint=url,
        aws_endpoint_url_s3=url,
        virtual_hosted_style_request=True,  # The URL names the bucket already, in its host or in its path.
        s3_express=False,
        skip_signature=False,
        region=region,
        credential_provider=lambda: keys,
        retry_config={"max_retries": 0},
        client_options={
            **_proxy_settings(url),
            "allow_http": url.startswith("http:"),
            "connect_timeout": timedelta(seconds=CONNECT_SECONDS),
            "read_timeout": timedelta(seconds=READ_SECONDS),
            "timeout": timedelta(days=1),  # For the whole request. A slow link is not a failure.
        },
    )


def _proxy_settings(url: str) -> "ClientConfig":
    """Returns the proxy that boto3 would use. Unless obstore is given some proxy, it picks one by other rules."""
    address = urlsplit(url)
    if proxy := get_environ_proxies(url).get(address.scheme):
        return {"proxy_url": proxy if "://" in proxy else f"http://{proxy.lstrip('/')}"}
    return {"proxy_url": f"{address.scheme}://{address.netloc}", "proxy_excludes": address.hostname or ""}
