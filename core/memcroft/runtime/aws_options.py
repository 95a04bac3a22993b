"""How a caller wants AWS to be reached. Apart from aws.py, so that naming it does not import boto3."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class AwsOptions:
    session: Any = None
    region_name: str | None = None
    # For DynamoDB only.
    endpoint_url: str | None = None


# boto3 finds everything in the environment.
AMBIENT = AwsOptions()
