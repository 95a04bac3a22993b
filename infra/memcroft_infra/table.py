"""The table, and the right to use it."""

from __future__ import annotations

from typing import Any

from aws_cdk import RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from constructs import Construct

from memcroft.table import schema
from memcroft_infra.findings import accept

_READ = ["BatchGetItem", "DescribeTable", "Query"]
# A transaction has no action of its own: IAM checks each of its parts.
_WRITE = ["BatchWriteItem", "DeleteItem", "PutItem", "UpdateItem"]


class MemoryTable(Construct):
    """A new table, which outlives its stack unless `disposable`, or an existing one that is only used."""

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        dimensions: int,
        own_dimensions: int = schema.OWN_DIMENSIONS,
        encryption_key: kms.IKey | None = None,
        existing_table: str | None = None,
        existing_stream_arn: str | None = None,
        disposable: bool = False,
    ) -> None:
        super().__init__(scope, id)
        self._key = encryption_key
        self.adopted = bool(existing_table)
        self.definition = schema.table_definition(dimensions, own_dimensions)
        self.resource: dynamodb.CfnTable | None = None
        self.table_name: str
        self.table_arn: str
        self.stream_arn: str | None
        if existing_table:
            self.table_name, self.stream_arn = existing_table, existing_stream_arn
            self.table_arn = Stack.of(self).format_arn(
                service="dynamodb", resource="table", resource_name=existing_table
            )
        else:
            self.resource = self._create(disposable)
            self.table_name, self.table_arn = self.resource.ref, self.resource.attr_arn
            self.stream_arn = self.resource.attr_stream_arn

    @property
    def index_dimensions(self) -> dict[str, int]:
        return {index["IndexName"]: index["Dimensions"] for index in self.definition["VectorIndexes"]}

    def grant(self, grantee: iam.IGrantable, *, read_only: bool = False) -> None:
        """Allow the engine's calls, which never include Scan."""
        self._allow(grantee, _READ if read_only else _READ + _WRITE, [self.table_arn])
        self._allow(grantee, ["Query"], [f"{self.table_arn}/index/{i.name}" for i in schema.KEY_INDEXES])
        # Alone and unconditional: DynamoDB denies a search under any of its fine-grained conditions.
        searched = [f"{self.table_arn}/index/{index.name}" for index in schema.VECTOR_INDEXES]
        self._allow(grantee, ["SearchVectors"], searched)
        if self._key:
            iam.Grant.add_to_principal(
                grantee=grantee,
                actions=["kms:Decrypt"],
                resource_arns=[self._key.key_arn],
                conditions={"StringLike": {"kms:ViaService": "dynamodb.*.amazonaws.com"}},
            )

    def _allow(self, grantee: iam.IGrantable, actions: list[str], arns: list[str]) -> None:
        iam.Grant.add_to_principal(
            grantee=grantee, actions=[f"dynamodb:{action}" for action in actions], resource_arns=arns
        )

    def _create(self, disposable: bool) -> dynamodb.CfnTable:
        encryption = None
        if self._key:
            encryption = dynamodb.CfnTable.SSESpecificationProperty(
                sse_enabled=True, sse_type="KMS", kms_master_key_id=self._key.key_arn
            )
        table = dynamodb.CfnTable(
            self,
            "Resource",
            billing_mode=self.definition["BillingMode"],
            key_schema=_camel(self.definition["KeySchema"]),
            attribute_definitions=_camel(self.definition["AttributeDefinitions"]),
            global_secondary_indexes=_camel(self.definition["GlobalSecondaryIndexes"]),
            vector_indexes=_camel(self.definition["VectorIndexes"]),
            stream_specification=dynamodb.CfnTable.StreamSpecificationProperty(stream_view_type="KEYS_ONLY"),
            time_to_live_specification=dynamodb.CfnTable.TimeToLiveSpecificationProperty(
                enabled=True, attribute_name=schema.TTL_ATTRIBUTE
            ),
            point_in_time_recovery_specification=dynamodb.CfnTable.PointInTimeRecoverySpecificationProperty(
                point_in_time_recovery_enabled=True
            ),
            deletion_protection_enabled=not disposable,
            sse_specification=encryption,
        )
        table.apply_removal_policy(RemovalPolicy.DESTROY if disposable else RemovalPolicy.RETAIN)
        accept(
            table,
            "CloudFormation-Validate::E3039",
            "The attributes called unused belong to the vector indexes' search schemas, which need them.",
        )
        return table


def _camel(value: Any) -> Any:
    """CloudFormation's spelling of a property, in the CDK's."""
    if isinstance(value, dict):
        return {name[0].lower() + name[1:]: _camel(member) for name, member in value.items()}
    return [_camel(member) for member in value] if isinstance(value, list) else value
