"""An account's Bedrock quota, which for Titan is often zero or 60 requests a minute."""

from __future__ import annotations

from botocore.exceptions import BotoCoreError, ClientError

from memcroft.errors import UnavailableError
from memcroft.runtime import aws

_TITAN_V2_REQUESTS = "L-26C560CE"


def titan_requests_per_minute(region_name: str | None) -> int:
    client = aws.LazyClient("service-quotas", read_seconds=5, region_name=region_name).get()
    try:
        return int(
            client.get_service_quota(ServiceCode="bedrock", QuotaCode=_TITAN_V2_REQUESTS)["Quota"]["Value"]
        )
    except (BotoCoreError, ClientError, KeyError) as error:
        raise UnavailableError(
            f"Titan's quota could not be read ({aws.error_code(error) or type(error).__name__}). "
            f"Allow servicequotas:GetServiceQuota, or look up {_TITAN_V2_REQUESTS} in the console."
        ) from None
