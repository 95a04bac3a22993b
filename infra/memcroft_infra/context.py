"""The construct's settings from CDK context, where a value is text from `-c` or JSON from cdk.json."""

from __future__ import annotations

import difflib
import json
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, get_args, get_type_hints

from aws_cdk import Stack
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_kms as kms
from aws_cdk import aws_secretsmanager as secrets
from aws_cdk import aws_sns as sns
from pydantic import BeforeValidator, Field, ValidationError, create_model

from memcroft.api.retention import Retention
from memcroft.errors import ConfigurationError
from memcroft_infra.backend import MemoryBackend

_List = Annotated[list[str], BeforeValidator(lambda v: v.split(",") if isinstance(v, str) else v)]
_Map = Annotated[dict[str, str], BeforeValidator(lambda v: json.loads(v) if isinstance(v, str) else v)]
_Arn = Annotated[str, Field(pattern="^arn:")]
# How a value of each of the construct's types is written. Any other is text.
_WRITTEN_AS: dict[Any, Any] = {
    **{plain: plain for plain in (int, float, bool)},
    **dict.fromkeys((kms.IKey, sns.ITopic, secrets.ISecret, acm.ICertificate), _Arn),
    Sequence[str]: _List,
    Mapping[str, str]: _Map,
    Mapping[str, Any]: dict[str, Any] | str,
    Retention: dict[str, Any] | str,
    ec2.IVpc: Annotated[str, Field(pattern="^vpc-")],
    ec2.SubnetSelection: _List,
}


def _field(name: str, hint: Any) -> Any:
    """With no default of its own, so that the construct's applies."""
    known = (_WRITTEN_AS[one] for one in (hint, *get_args(hint)) if one in _WRITTEN_AS)
    return next(known, _Arn if name.endswith("_arn") else str) | None, None


_HINTS = get_type_hints(MemoryBackend.__init__)
_Settings = create_model(
    "_Settings", **{name: _field(name, _HINTS[name]) for name in MemoryBackend.__init__.__kwdefaults__ or ()}
)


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
