"""The construct's settings from CDK context, where a value is text from `-c` or JSON from cdk.json."""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Mapping
from typing import Annotated, Any

from aws_cdk import Stack
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_kms as kms
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk import aws_sns as sns
from pydantic import BaseModel, BeforeValidator, Field, ValidationError

from memcroft.errors import ConfigurationError

_List = Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
_Map = Annotated[dict[str, str], BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)]
_Arn = Annotated[str, Field(pattern="^arn:")]


class _Settings(BaseModel):
    """Types only: the defaults are the construct's."""

    embedder: str | None = None
    dimensions: int | None = None
    other_embedders: _List | None = None
    own_dimensions: int | None = None
    extractor: str | None = None
    instructions: str | None = None
    reranker: str | None = None
    retention_days: float | None = None
    secrets: str | None = None
    index_lag_seconds: float | None = None
    openai_base_url: str | None = None
    openai_secret: _Arn | None = None
    auth: str | None = None
    tenant: str | None = None
    jwt_issuer: str | None = None
    jwt_audience: _List | None = None
    jwt_scopes: _List | None = None
    jwt_also: _List | None = None
    jwt_end_user: bool | None = None
    cors_origins: _List | None = None
    domain_name: str | None = None
    domain_certificate: _Arn | None = None
    throttle_rate: float | None = None
    throttle_burst: int | None = None
    access_logs: bool | None = None
    encryption_key: _Arn | None = None
    existing_table: str | None = None
    existing_stream_arn: _Arn | None = None
    alarms: bool | None = None
    alarm_topic: _Arn | None = None
    dashboard: bool | None = None
    log_retention_days: int | None = None
    tracing: bool | None = None
    vpc: Annotated[str, Field(pattern="^vpc-")] | None = None
    vpc_subnets: _List | None = None
    removal_policy: str | None = None
    runtime: str | None = None
    architecture: str | None = None
    memory_size: int | None = None
    environment: _Map | None = None


def settings_from(context: Mapping[str, Any], stack: Stack) -> dict[str, Any]:
    _refuse_misspellings(context)
    try:
        settings = _Settings.model_validate(dict(context)).model_dump(exclude_none=True)
    except ValidationError as error:
        faults = "; ".join(f"{fault['loc'][0]}: {fault['msg']}" for fault in error.errors())
        raise ConfigurationError(f"A setting is wrong. {faults}") from None
    if "vpc" in settings and "vpc_subnets" not in settings:
        raise ConfigurationError("Give vpc_subnets with vpc: the ids of private subnets that have a way out.")
    objects: dict[str, Callable[[Any], Any]] = {
        "encryption_key": lambda arn: kms.Key.from_key_arn(stack, "Key", arn),
        "alarm_topic": lambda arn: sns.Topic.from_topic_arn(stack, "AlarmTopic", arn),
        "openai_secret": lambda arn: secrets.Secret.from_secret_complete_arn(stack, "OpenAiSecret", arn),
        "domain_certificate": lambda arn: acm.Certificate.from_certificate_arn(stack, "Certificate", arn),
        # The zones play no part, since the subnets are named.
        "vpc": lambda id: ec2.Vpc.from_vpc_attributes(stack, "Vpc", vpc_id=id, availability_zones=["any"]),
        "vpc_subnets": lambda ids: ec2.SubnetSelection(
            subnets=[ec2.Subnet.from_subnet_id(stack, id, id) for id in ids]
        ),
    }
    return {name: objects[name](value) if name in objects else value for name, value in settings.items()}


def _refuse_misspellings(context: Mapping[str, Any]) -> None:
    """A mistyped `auth` or `encryption_key` must not deploy the default in silence."""
    known = ["stack", *_Settings.model_fields]
    for name in context:
        close = difflib.get_close_matches(name.lower(), known, n=1, cutoff=0.7)
        # The CDK's own keys all have a colon or a hyphen.
        if name not in known and (name.isidentifier() or (close and ":" not in name)):
            hint = f"Did you mean '{close[0]}'?" if close else f"The settings are: {', '.join(known)}."
            raise ConfigurationError(f"Memcroft has no setting '{name}'. {hint}")
