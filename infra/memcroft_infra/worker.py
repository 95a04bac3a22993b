"""The worker function, what wakes it, and the resource through which it records the settings."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, cast

from aws_cdk import CustomResource, Duration
from aws_cdk import aws_events as events
from aws_cdk import aws_events_targets as targets
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from memcroft.storage.keys import API_KEYS
from memcroft.table.schema import FORMAT_VERSION, JOB_PREFIX
from memcroft_infra.findings import accept
from memcroft_infra.functions import Functions
from memcroft_infra.table import MemoryTable


class MemoryWorker(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        functions: Functions,
        environment: Mapping[str, str],
        megabytes: int,
        table: MemoryTable,
        tenant: str,
        settings: Mapping[str, Any],
    ) -> None:
        super().__init__(scope, id)
        self.function = functions.create(
            self, "worker", seconds=180, megabytes=megabytes, environment=environment
        )
        # Lambda would run a failed sweep twice more, and so raise the alarm for one fault.
        self.function.configure_async_invoke(retry_attempts=0)
        self.settings = CustomResource(
            self,
            "Settings",
            service_token=self.function.function_arn,
            resource_type="Custom::MemcroftSettings",
            service_timeout=Duration.minutes(10),
            # The table's name is here so that a move to another table records them again, and the
            # format so that a release with a new one begins the migration.
            properties={
                "Table": table.table_name,
                "Format": str(FORMAT_VERSION),
                "Tenant": tenant,
                "Ownership": "adopted" if table.adopted else "own",
                "Settings": json.dumps(settings, sort_keys=True),
            },
        )
        sweep = events.Rule(self, "Sweep", schedule=events.Schedule.rate(Duration.minutes(1)))
        sweep.add_target(targets.LambdaFunction(self.function, retry_attempts=0))
        sweep.node.add_dependency(self.settings)
        if table.stream_arn:
            self._wake_for_jobs(table.stream_arn)
            self._log_keys(table.stream_arn, replace(functions, vpc=None, vpc_subnets=None, tracing=False))

    def _wake_for_jobs(self, stream_arn: str) -> None:
        _allow_reading(self, self.function, stream_arn)
        new_job = {"eventName": ["INSERT"], "dynamodb": {"Keys": {"sk": {"S": [{"prefix": JOB_PREFIX}]}}}}
        mapping = lambda_.EventSourceMapping(
            self,
            "Stream",
            target=self.function,
            event_source_arn=stream_arn,
            starting_position=lambda_.StartingPosition.LATEST,
            filters=[lambda_.FilterCriteria.filter(new_job)],
            batch_size=100,
            # The wait gathers jobs, so that one invocation serves many.
            max_batching_window=Duration.seconds(10),
            # A job that the stream drops is still in the table, where the sweep finds it.
            retry_attempts=0,
            max_record_age=Duration.minutes(5),
        )
        mapping.node.add_dependency(self.settings)

    def _log_keys(self, stream_arn: str, functions: Functions) -> None:
        """No sweep finds a lost audit event, so these are read from the start, and retried while they last.

        Lambda allows one mapping from a stream to a function, hence a second function with the worker's code.
        """
        scope = Construct(cast(Construct, self.node.scope), "KeyAudit")
        function = functions.create(
            scope, "worker", seconds=60, megabytes=256, log_group=self.function.log_group, purpose="key audit"
        )
        _allow_reading(scope, function, stream_arn)
        lambda_.EventSourceMapping(
            scope,
            "Stream",
            target=function,
            event_source_arn=stream_arn,
            starting_position=lambda_.StartingPosition.TRIM_HORIZON,
            filters=[lambda_.FilterCriteria.filter({"dynamodb": {"Keys": {"pk": {"S": [API_KEYS]}}}})],
        )


def _allow_reading(scope: Construct, function: lambda_.Function, stream_arn: str) -> None:
    reading = ["dynamodb:DescribeStream", "dynamodb:GetRecords", "dynamodb:GetShardIterator"]
    function.add_to_role_policy(iam.PolicyStatement(actions=reading, resources=[stream_arn]))
    function.add_to_role_policy(iam.PolicyStatement(actions=["dynamodb:ListStreams"], resources=["*"]))
    accept(scope, "AwsSolutions-IAM5[Resource::*]", "ListStreams takes no resource.")
