"""Who is calling: one function for each way to authenticate. Each refuses unless it has proof."""

from __future__ import annotations

import hmac
from collections.abc import Callable, Sequence
from typing import Any

from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from memcroft.engine.access import DEFAULT_TENANT, Caller, Keys
from memcroft.errors import AuthenticationError
from memcroft.storage.keys import space as space_hash

Identify = Callable[[APIGatewayProxyEventV2], Caller]


def by_key(keys: Keys, *, required: bool = True, tenant: str = DEFAULT_TENANT) -> Identify:
    """Unless `required`, callers of `tenant` need no key until the store's first one is made."""

    def identify(event: APIGatewayProxyEventV2) -> Caller:
        header = event.headers.get("authorization")
        if header is None and not required and not keys.ever_made():
            return Caller(tenant)
        scheme, _, token = (header or "").strip().partition(" ")
        if scheme.lower() != "bearer" or not token.strip():
            raise AuthenticationError(
                "Send an API key as 'Authorization: Bearer KEY'. Make one with: memcroft keys create"
            )
        return keys.authenticate(token.strip())

    return identify


def by_token(token: str) -> Identify:
    def identify(event: APIGatewayProxyEventV2) -> Caller:
        if not hmac.compare_digest(
            event.headers.get("authorization", "").encode(), f"Bearer {token}".encode()
        ):
            raise AuthenticationError(
                "Open the link that `memcroft console` printed when it started.", by_link=True
            )
        return Caller()

    return identify


def by_iam(tenant: str) -> Identify:
    def identify(event: APIGatewayProxyEventV2) -> Caller:
        if not (arn := _verified(event, "iam").get("userArn")):
            raise AuthenticationError('This API takes IAM. Sign the request: Memcroft(url, auth="iam").')
        return Caller(tenant=tenant, credential=arn)

    return identify


def by_jwt(tenant: str, also: Sequence[str] = (), *, end_user: bool = True) -> Identify:
    def identify(event: APIGatewayProxyEventV2) -> Caller:
        subject = (_verified(event, "jwt").get("claims") or {}).get("sub")
        if not isinstance(subject, str) or not subject.strip():
            raise AuthenticationError("This API takes a JWT whose 'sub' claim names the caller's space.")
        named = f"jwt:{space_hash(tenant, subject)}"
        return Caller(tenant, subject, also=tuple(also), end_user=end_user, credential=named)

    return identify


def _verified(event: APIGatewayProxyEventV2, kind: str) -> dict[str, Any]:
    """What the gateway's authorizer vouches for. Empty if the request came by a route that has none."""
    return (event["requestContext"].get("authorizer") or {}).get(kind) or {}
