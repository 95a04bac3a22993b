"""What every function shares: the bundle, the runtime, a log group and a role that can only write to it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from aws_cdk import Duration, RemovalPolicy
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from memcroft_infra.findings import accept

# The periods that CloudWatch Logs takes.
LOG_RETENTION_DAYS = (
    1,
    3,
    5,
    7,
    14,
    30,
    60,
    90,
    120,
    150,
    180,
    365,
    400,
    545,
    731,
    1096,
    1827,
    2192,
    2557,
    2922,
    3288,
    3653,
)
_NETWORK_ACTIONS = [
    f"ec2:{action}"
    for action in (
        "AssignPrivateIpAddresses",
        "CreateNetworkInterface",
        "DeleteNetworkInterface",
        "DescribeNetworkInterfaces",
        "DescribeSubnets",
        "UnassignPrivateIpAddresses",
    )
]


@dataclass(frozen=True)
class Functions:
    code: lambda_.Code
    runtime: lambda_.Runtime
    architecture: lambda_.Architecture
    log_retention_days: int = 30
    keep_logs: bool = False
    tracing: bool = False
    vpc: ec2.IVpc | None = None
    vpc_subnets: ec2.SubnetSelection | None = None

    def create(
        self,
        scope: Construct,
        module: str,
        *,
        seconds: int,
        megabytes: int,
        environment: Mapping[str, str] | None = None,
        log_group: logs.ILogGroup | None = None,
        purpose: str | None = None,
    ) -> lambda_.Function:
        role = iam.Role(scope, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        group = log_group or self.log_group(scope, "Logs")
        group.grant_write(role)
        function = lambda_.Function(
            scope,
            "Function",
            description=f"Memcroft {purpose or module}",
            code=self.code,
            handler=f"memcroft_lambdas.{module}.handler",
            runtime=self.runtime,
            architecture=self.architecture,
            timeout=Duration.seconds(seconds),
            memory_size=megabytes,
            environment=environment,
            role=role,
            log_group=group,
            tracing=lambda_.Tracing.ACTIVE if self.tracing else None,
            vpc=self.vpc,
            vpc_subnets=self.vpc_subnets,
        )
        if self.vpc:
            role.add_to_policy(iam.PolicyStatement(actions=_NETWORK_ACTIONS, resources=["*"]))
        if self.vpc or self.tracing:
            accept(
                role,
                "AwsSolutions-IAM5[Resource::*]",
                "X-Ray and Lambda's network interfaces take no resource.",
            )
        accept(function, "AwsSolutions-L1", "The default is the newest Python that Memcroft is tested on.")
        return function

    def log_group(self, scope: Construct, id: str) -> logs.LogGroup:
        policy = RemovalPolicy.RETAIN if self.keep_logs else RemovalPolicy.DESTROY
        group = logs.LogGroup(scope, id, removal_policy=policy)
        assert isinstance(group.node.default_child, logs.CfnLogGroup)
        group.node.default_child.retention_in_days = self.log_retention_days
        return group
