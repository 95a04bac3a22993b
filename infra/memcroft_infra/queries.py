"""Saved queries for CloudWatch Logs Insights, over the API's and the worker's log lines."""

from __future__ import annotations

from collections.abc import Sequence

from aws_cdk import Aws, CfnCondition, Fn, Names
from aws_cdk import aws_logs as logs
from constructs import Construct

_USAGE = "read_units write_units search_bytes index_bytes embedding_tokens input_tokens output_tokens"
QUERIES = {
    "Who touched this space": """\
# Put in the hash that `memcroft space-hash NAME` prints.
filter space = "HASH" or source = "HASH" or also like "HASH"
| fields @timestamp, credential, operation, audit, status, request_id
| sort @timestamp desc""",
    "Audit events": """\
filter ispresent(audit)
| fields @timestamp, audit, tenant, space, source, credential, key, status
| sort @timestamp desc""",
    "Usage by tenant": "filter ispresent(tenant)\n| stats count(*) as calls, "
    + ", ".join(f"sum({name}) as total_{name}" for name in _USAGE.split())
    + " by tenant",
}


class SavedQueries(Construct):
    def __init__(self, scope: Construct, id: str, groups: Sequence[logs.ILogGroup]) -> None:
        super().__init__(scope, id)
        # True on AWS, and false in MiniStack, which lacks saved queries and would refuse the template.
        partitions = [Fn.condition_equals(Aws.PARTITION, name) for name in ("aws", "aws-cn", "aws-us-gov")]
        on_aws = CfnCondition(self, "OnAws", expression=Fn.condition_or(*partitions))
        for name, query in QUERIES.items():
            saved = logs.CfnQueryDefinition(
                self,
                name.title().replace(" ", ""),
                name=f"{Names.unique_resource_name(scope, max_length=200)}/{name}",
                query_string=query,
                log_group_names=[group.log_group_name for group in groups],
            )
            saved.cfn_options.condition = on_aws
