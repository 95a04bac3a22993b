"""The app that cdk.json runs: one stack, set by `cdk deploy -c name=value` or by cdk.json's context."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from typing import Any

from aws_cdk import App, CfnOutput, Environment, Stack

from memcroft.errors import ConfigurationError
from memcroft_infra.backend import MemoryBackend
from memcroft_infra.context import settings_from


def add_stack(app: App, context: Mapping[str, Any]) -> Stack:
    stack = Stack(
        app,
        str(context.get("stack", "Memcroft")),
        description="Memcroft: long-term memory for AI agents",
        env=Environment(region=os.environ.get("CDK_DEFAULT_REGION")),
    )
    backend = MemoryBackend(stack, "Memory", **settings_from(context, stack))
    CfnOutput(stack, "Url", value=backend.url, description="For Memcroft(url), or MEMCROFT_URL")
    CfnOutput(stack, "TableName", value=backend.table_name, description="For dynamodb://NAME")
    if domain := backend.api.domain:
        CfnOutput(
            stack,
            "DomainTarget",
            value=domain.regional_domain_name,
            description="For the domain's DNS record",
        )
    return stack


def main() -> None:
    app = App()
    try:
        add_stack(app, app.node.get_all_context())
    except ConfigurationError as error:
        sys.exit(str(error))
    app.synth()


if __name__ == "__main__":
    main()
