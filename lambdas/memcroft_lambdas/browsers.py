"""Keeps web pages that a user happens to visit away from a server on their own machine."""

from __future__ import annotations

import ipaddress
import re
from collections.abc import Collection, Mapping

from memcroft.errors import AccessDeniedError, InvalidRequestError
from memcroft_lambdas.replies import Response, problem

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([^:\[\]]+))(?::\d+)?")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def is_foreign(headers: Mapping[str, str], allowed: Collection[str] = ()) -> bool:
    """Whether the request comes from a page of another site than this one and the `allowed` origins."""
    origin, authority = headers.get("origin"), headers.get("host", "")
    if origin is None:
        return False
    origin = origin.lower()
    is_own = origin in (f"http://{authority.lower()}", f"https://{authority.lower()}")
    # These are the wildcards that API Gateway knows.
    return not is_own and {origin, "*", f"{origin.partition('://')[0]}://*"}.isdisjoint(
        map(str.lower, allowed)
    )


def refusal(method: str, headers: Mapping[str, str], hosts: Collection[str] | None) -> Response | None:
    """Why the request may not go on, if it may not."""
    authority = headers.get("host", "").lower()
    match = _HOST.fullmatch(authority)
    name = (match[1] or match[2]) if match else ""
    # A foreign name that resolves here is DNS rebinding.
    if hosts is not None and not is_loopback(name) and name not in map(str.lower, hosts):
        return problem(AccessDeniedError("This server does not answer to that host name. Use 127.0.0.1."))
    origin = headers.get("origin")
    if is_foreign(headers):
        return problem(AccessDeniedError("This server takes no requests from other sites' pages."))
    # A page can post a form anywhere without asking, but not JSON.
    from_browser = origin is not None or "sec-fetch-site" in headers
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if method == "POST" and from_browser and media_type != "application/json":
        return problem(InvalidRequestError("Send the body as Content-Type: application/json."), status=415)
    return None
