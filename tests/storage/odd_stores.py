"""Stores that speak S3 with a difference. Each is moto, behind the one rule that it is known for."""

from urllib.parse import parse_qs, urlsplit

from tests.stores import MotoGateway

CONDITIONS = ("if-match", "if-none-match")
NOT_IMPLEMENTED = 501, "NotImplemented", "A header you provided implies functionality that is not implemented"
PRECONDITION_FAILED = 412, "PreconditionFailed", "At least one of the pre-conditions you specified did not hold"


class OddStore(MotoGateway):
    """`rule(method, query, headers)` may change the headers, or return an error's status, code and message."""

    def __init__(self, rule):
        super().__init__()
        self.rule = rule

    def ask_store(self, method, path, body=b"", headers=()):
        headers = {name.lower(): value for name, value in dict(headers).items()}
        query = {name: value for name, [value] in parse_qs(urlsplit(path).query).items()}
        if not (error := self.rule(method, query, headers)):
            return super().ask_store(method, path, body, headers)
        status, code, message = error
        content = (
            b"" if method == "HEAD" else f"<Error><Code>{code}</Code><Message>{message}</Message></Error>".encode()
        )
        return status, [("Content-Length", str(len(content)))], content


def refuses_conditions(method, query, headers):
    """As Backblaze B2 is reported to."""
    return method == "PUT" and headers.keys() & CONDITIONS and NOT_IMPLEMENTED


def ignores_conditions(method, query, headers):
    """As a server does that is older than these headers."""
    for name in CONDITIONS if method == "PUT" else ():
        headers.pop(name, None)


def ignores_if_match(method, query, headers):
    """It has only the first of the two conditions that Amazon added."""
    if method == "PUT":
        headers.pop("if-match", None)


def refuses_quoted_etags(method, query, headers):
    """As DigitalOcean Spaces does (slatedb/slatedb#1818), and Ceph is reported to."""
    if method == "PUT" and "if-match" in headers:
        if '"' in headers["if-match"]:
            return PRECONDITION_FAILED
        headers["if-match"] = f'"{headers["if-match"]}"'
    return None


def refuses_bare_etags(method, query, headers):
    """It holds to HTTP's grammar, which has the quotes."""
    return '"' not in headers.get("if-match", '"') and (400, "InvalidArgument", "Invalid If-Match")


def refuses_every_etag(method, query, headers):
    return method == "PUT" and "if-match" in headers and PRECONDITION_FAILED


def lists_only_folders(method, query, headers):
    """As a directory bucket of S3 Express does (awslabs/aws-s3-transfer-manager-rs#112)."""
    message = "This bucket does not support a prefix that does not end in a delimiter."
    return not query.get("prefix", "/").endswith("/") and (400, "InvalidRequest", message)


def refuses_checksums(method, query, headers):
    """As Backblaze B2 did, for writes (home-assistant/core#143995) and reads (vatesfr/xen-orchestra#8358)."""
    for name in headers:
        if name.startswith(("x-amz-checksum-", "x-amz-sdk-checksum-", "x-amz-trailer")):
            return 400, "InvalidArgument", f"Unsupported header '{name}' received for this API call."
    return None


def copies_no_parts(method, query, headers):
    return "x-amz-copy-source-range" in headers and NOT_IMPLEMENTED
