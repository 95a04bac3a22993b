"""What the construct synthesises. Bundling is skipped here."""

import json
import subprocess
import sys

import pytest
from aws_cdk import App, Environment, RemovalPolicy, Stack, Validations
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk.assertions import Template
from cdk_nag import AwsSolutionsChecks

from memcroft.api.operations import OPERATIONS
from memcroft.errors import ConfigurationError
from memcroft.table.schema import table_definition
from memcroft_infra import MemoryBackend
from memcroft_infra.app import add_stack

ACCOUNT = "us-east-1:123456789012"
EVERYTHING = {
    "embedder": "bedrock:cohere.embed-v4:0@512",
    "dimensions": "1536",
    "other_embedders": "bedrock,openai:text-embedding-3-small",
    "extractor": "bedrock",
    "instructions": 'Keep "diet" and ${travel}.',
    "reranker": "bedrock",
    "retention_days": "30",
    "retention": "messages=7,profile=forever",
    "profile": '{"properties": {"size": {"type": "integer"}}}',
    "secrets": "redact",
    "openai_base_url": "https://models.example.com/v1",
    "openai_secret": f"arn:aws:secretsmanager:{ACCOUNT}:secret:openai-AbCdEf",
    "auth": "jwt",
    "tenant": "shop",
    "jwt_issuer": "https://login.example.com",
    "jwt_audience": "web,phone",
    "jwt_scopes": ["memory"],
    "jwt_also": "handbook",
    "jwt_end_user": "true",
    "cors_origins": "https://app.example.com",
    "domain_name": "memory.example.com",
    "domain_certificate": f"arn:aws:acm:{ACCOUNT}:certificate/11111111-2222-3333-4444-555555555555",
    "log_retention_days": "365",
    "tracing": "true",
    "vpc": "vpc-0123456789abcdef0",
    "vpc_subnets": "subnet-0123456789abcdef0,subnet-0123456789abcdef1",
    "removal_policy": "destroy",
    "throttle_rate": "5",
    "throttle_burst": 7,
    "access_logs": "true",
    "encryption_key": f"arn:aws:kms:{ACCOUNT}:key/11111111-2222-3333-4444-555555555555",
    "alarm_topic": f"arn:aws:sns:{ACCOUNT}:pager",
    "dashboard": True,
    "runtime": "python3.12",
    "architecture": "x86_64",
    "environment": '{"POWERTOOLS_LOG_LEVEL": "ERROR"}',
}


def new_app():
    return App(context={"aws:cdk:bundling-stacks": []})


def synthesise(context):
    """Fails on any finding of cdk-nag that the construct has not answered."""
    app = new_app()
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    stack = add_stack(app, context)
    return app.synth().get_stack_by_name(stack.stack_name).template


@pytest.fixture(scope="module")
def default():
    return synthesise({})


@pytest.fixture(scope="module")
def everything():
    return synthesise(EVERYTHING)


def resources(template, kind, prefix=""):
    found = template["Resources"].items()
    return [each for name, each in found if each["Type"].endswith(kind) and name.startswith(prefix)]


def properties(template, kind, prefix=""):
    (only,) = resources(template, kind, prefix)
    return only["Properties"]


def allowed(template, prefix):
    """Each action of a role, with its resources as text."""
    actions = {}
    for statement in properties(template, "IAM::Policy", prefix)["PolicyDocument"]["Statement"]:
        listed = statement["Action"]
        for action in [listed] if isinstance(listed, str) else listed:
            actions[action] = actions.get(action, "") + json.dumps(statement)
    return actions


def test_the_table_has_the_shared_schema_and_outlives_the_stack(default):
    (table,) = resources(default, "DynamoDB::Table")
    assert table_definition(1024).items() <= table["Properties"].items()
    assert table["DeletionPolicy"] == table["UpdateReplacePolicy"] == "Retain"
    assert table["Properties"]["PointInTimeRecoverySpecification"]["PointInTimeRecoveryEnabled"]
    assert table["Properties"]["TimeToLiveSpecification"] == {"AttributeName": "ttl", "Enabled": True}
    assert table["Properties"]["StreamSpecification"] == {"StreamViewType": "KEYS_ONLY"}
    assert [default["Resources"][name]["Type"] for name in table["DependsOn"]] == [
        "Custom::MemcroftTableGuard"
    ]
    assert set(default["Outputs"]) == {"Url", "TableName"}


def test_an_upgrade_replaces_the_apis_code_before_the_worker_can_migrate_the_table(default):
    (worker,) = resources(default, "Lambda::Function", "MemoryWorker")
    (api,) = resources(default, "Lambda::Function", "MemoryApi")
    assert api in [default["Resources"][name] for name in worker["DependsOn"]]


def test_no_role_may_scan_or_holds_a_wildcard_action(everything):
    for prefix in ("MemoryApi", "MemoryWorker"):
        actions = allowed(everything, prefix)
        assert not [action for action in actions if "Scan" in action or "*" in action]
        assert "dynamodb:GetItem" not in actions
        assert "/index/meaning" in actions["dynamodb:SearchVectors"]
        assert "Condition" not in actions["dynamodb:SearchVectors"]
        assert "kms:ViaService" in actions["kms:Decrypt"]
    assert {action.partition(":")[0] for action in allowed(everything, "MemcroftGuard")} == {"logs"}
    assert not [
        role for role in resources(everything, "IAM::Role") if "ManagedPolicyArns" in role["Properties"]
    ]


def test_each_function_may_call_only_the_models_it_uses(default, everything):
    assert "amazon.titan-embed-text-v2:0" in allowed(default, "MemoryApi")["bedrock:InvokeModel"]
    api, worker = allowed(everything, "MemoryApi"), allowed(everything, "MemoryWorker")
    for role in (api, worker):
        assert "cohere.embed-v4:0" in role["bedrock:InvokeModel"]
        assert "amazon.titan-embed-text-v2:0" in role["bedrock:InvokeModel"]
        assert "openai-AbCdEf" in role["secretsmanager:GetSecretValue"]
    assert "bedrock:Rerank" in api and "bedrock:Rerank" not in worker
    assert "inference-profile" in worker["bedrock:InvokeModel"]
    assert "inference-profile" not in api["bedrock:InvokeModel"]


def test_the_stream_wakes_the_worker_only_for_new_jobs(default):
    mapping = properties(default, "EventSourceMapping", "MemoryWorker")
    assert [json.loads(each["Pattern"]) for each in mapping["FilterCriteria"]["Filters"]] == [
        {"eventName": ["INSERT"], "dynamodb": {"Keys": {"sk": {"S": [{"prefix": "j#"}]}}}},
    ]
    assert mapping["MaximumBatchingWindowInSeconds"] == 10
    assert properties(default, "Events::Rule")["ScheduleExpression"] == "rate(1 minute)"


def test_the_authorizer_covers_the_operations_and_not_the_console(everything):
    routes = {r["Properties"]["RouteKey"]: r["Properties"] for r in resources(everything, "V2::Route")}
    assert {key: route["AuthorizationType"] for key, route in routes.items()} == {
        "POST /v1/{operation}": "JWT",
        **{f"POST /mcp{kind}{space}": "JWT" for kind in ("", "-read-only") for space in ("", "/{space+}")},
        "GET /console": "NONE",
        "GET /console/{proxy+}": "NONE",
        "$default": "NONE",
    }
    assert "/*/$default" in json.dumps(resources(everything, "Lambda::Permission", "MemoryApi"))
    assert routes["POST /v1/{operation}"]["AuthorizationScopes"] == ["memory"]
    assert properties(everything, "Authorizer")["JwtConfiguration"]["Audience"] == ["web", "phone"]


def test_what_is_billed_monthly_is_opt_in(default, everything):
    assert not resources(default, "::Alarm") and not resources(default, "::Dashboard")
    assert "AccessLogSettings" not in properties(default, "::Stage")
    alarms = resources(everything, "::Alarm")
    assert [alarm["Properties"]["AlarmActions"] for alarm in alarms] == [[EVERYTHING["alarm_topic"]]] * 5
    assert resources(everything, "::Dashboard")


def test_context_values_reach_their_resources(everything):
    stage = properties(everything, "::Stage")
    assert stage["DefaultRouteSettings"] == {"ThrottlingBurstLimit": 7, "ThrottlingRateLimit": 5}
    assert "AccessLogSettings" in stage
    table = properties(everything, "DynamoDB::Table")
    assert table["SSESpecification"]["KMSMasterKeyId"] == EVERYTHING["encryption_key"]
    assert table["VectorIndexes"][0]["Dimensions"] == 1536
    function = properties(everything, "Lambda::Function", "MemoryApi")
    assert (function["Runtime"], function["Architectures"]) == ("python3.12", ["x86_64"])
    variables = function["Environment"]["Variables"]
    assert (variables["MEMCROFT_TENANT"], variables["POWERTOOLS_LOG_LEVEL"]) == ("shop", "ERROR")
    settings = json.loads(properties(everything, "MemcroftSettings")["Settings"])
    assert (settings["instructions"], settings["retention_days"]) == (EVERYTHING["instructions"], 30)
    assert [settings["retention"][kind] for kind in ("messages", "profile", "facts")] == [
        7,
        "forever",
        "default",
    ]
    assert settings["profile"] == json.loads(EVERYTHING["profile"])
    assert settings["secrets"] == "redact"


def test_secrets_is_not_set_by_default_so_that_an_upgraded_table_goes_on_as_it_was(default):
    assert "secrets" not in json.loads(properties(default, "MemcroftSettings")["Settings"])


def test_the_operating_settings_reach_their_resources(everything):
    assert {group["Properties"]["RetentionInDays"] for group in resources(everything, "LogGroup")} == {365}
    for prefix in ("MemoryApi", "MemoryWorker"):
        function = properties(everything, "Lambda::Function", prefix)
        assert (
            function["TracingConfig"] == {"Mode": "Active"} and len(function["VpcConfig"]["SubnetIds"]) == 2
        )
        assert {"ec2:CreateNetworkInterface", "xray:PutTraceSegments"} <= set(allowed(everything, prefix))
    assert "VpcConfig" not in properties(everything, "Lambda::Function", "MemcroftGuard")
    variables = properties(everything, "Lambda::Function", "MemoryApi")["Environment"]["Variables"]
    assert (variables["MEMCROFT_JWT_ALSO"], variables["MEMCROFT_JWT_END_USER"]) == ('["handbook"]', "1")
    assert properties(everything, "V2::Api")["CorsConfiguration"]["AllowOrigins"] == [
        "https://app.example.com"
    ]
    assert properties(everything, "DomainName")["DomainName"] == "memory.example.com"
    assert resources(everything, "ApiMapping") and "DomainTarget" in everything["Outputs"]
    (table,) = resources(everything, "DynamoDB::Table")
    assert (table["DeletionPolicy"], table["Properties"]["DeletionProtectionEnabled"]) == ("Delete", False)


def test_each_index_projects_all_of_the_twenty_attributes_that_dynamodb_allows(default):
    for index in properties(default, "DynamoDB::Table")["VectorIndexes"]:
        filters = [one for one in index["SearchSchema"] if one["SearchSchemaElementType"] == "INLINE_FILTER"]
        assert 1 + len(filters) + len(index["Projection"]["NonKeyAttributes"]) == 20


def test_changes_of_keys_are_read_from_the_start_and_never_given_up(default):
    jobs, keys = (properties(default, "EventSourceMapping", f"Memory{of}") for of in ("Worker", "KeyAudit"))
    assert [json.loads(each["Pattern"]) for each in keys["FilterCriteria"]["Filters"]] == [
        {"dynamodb": {"Keys": {"pk": {"S": ["keys"]}}}}
    ]
    assert not keys.keys() & {"MaximumRetryAttempts", "MaximumRecordAgeInSeconds"}
    # Lambda refuses a second mapping between one stream and one function, even to replace the first.
    assert (jobs["StartingPosition"], keys["StartingPosition"]) == ("LATEST", "TRIM_HORIZON")
    assert jobs["FunctionName"] != keys["FunctionName"]
    assert not [action for action in allowed(default, "MemoryKeyAudit") if "Item" in action]


@pytest.mark.parametrize(("given", "flag"), [({}, "1"), ({"jwt_end_user": "false"}, "0")])
def test_a_token_has_an_end_users_rights_unless_the_stack_says_otherwise(given, flag):
    jwt = {name: EVERYTHING[name] for name in ("auth", "jwt_issuer", "jwt_audience", "cors_origins")}
    template = synthesise(jwt | given)
    variables = properties(template, "Lambda::Function", "MemoryApi")["Environment"]["Variables"]
    assert variables["MEMCROFT_JWT_END_USER"] == flag
    cors = properties(template, "V2::Api")["CorsConfiguration"]
    assert "GET" in cors["AllowMethods"] and "www-authenticate" in cors["ExposeHeaders"]


def test_a_failed_sweep_is_not_run_again(default):
    assert properties(default, "EventInvokeConfig")["MaximumRetryAttempts"] == 0


def test_the_default_extractor_is_refused_in_a_region_that_has_no_profile_for_it():
    stack = Stack(new_app(), "Mine", env=Environment(region="sa-east-1"))
    with pytest.raises(ConfigurationError, match="sa-east-1"):
        MemoryBackend(stack, "Memory", extractor="bedrock")


def test_the_saved_queries_read_the_logs_of_both_functions(default):
    queries = [query["Properties"] for query in resources(default, "QueryDefinition")]
    names = {query["Name"].partition("/")[2] for query in queries}
    assert names == {"Who touched this space", "Audit events", "Usage by tenant"}
    assert {len(query["LogGroupNames"]) for query in queries} == {2}


def test_the_construct_takes_the_cdks_objects_as_well_as_text():
    stack = Stack(new_app(), "Mine")
    MemoryBackend(stack, "Text", runtime="python3.12", architecture="x86_64")
    objects = {"runtime": lambda_.Runtime.PYTHON_3_12, "architecture": lambda_.Architecture.X86_64}
    MemoryBackend(stack, "Objects", **objects, vpc=ec2.Vpc(stack, "Vpc"), removal_policy=RemovalPolicy.RETAIN)
    template = Template.from_stack(stack).to_json()
    functions = [function["Properties"] for function in resources(template, "Lambda::Function")]
    assert {(function["Runtime"], *function["Architectures"]) for function in functions} == {
        ("python3.12", "x86_64")
    }
    assert {group["DeletionPolicy"] for group in resources(template, "LogGroup", "Objects")} == {"Retain"}


def test_an_existing_table_is_used_and_not_created():
    template = synthesise({"existing_table": "restored"})
    assert not resources(template, "DynamoDB::Table") and not resources(template, "EventSourceMapping")
    assert ":table/restored/index/meaning" in allowed(template, "MemoryApi")["dynamodb:SearchVectors"]
    guarded = json.loads(properties(template, "MemcroftTableGuard")["Tables"])
    assert guarded == {"Memory/Table": {"Existing": "restored"}}


def test_two_backends_share_a_guard_and_read_only_grants_hold_no_write():
    stack = Stack(new_app(), "Mine")
    first = MemoryBackend(stack, "First", auth="iam", extractor="bedrock")
    MemoryBackend(stack, "Second")
    reader = iam.Role(stack, "Reader", assumed_by=iam.AccountRootPrincipal())
    first.grant(reader, read_only=True)
    first.grant_invoke(reader, read_only=True)
    template = Template.from_stack(stack).to_json()
    assert set(json.loads(properties(template, "TableGuard")["Tables"])) == {"First/Table", "Second/Table"}
    actions = allowed(template, "Reader")
    assert "dynamodb:Query" in actions and "dynamodb:PutItem" not in actions
    for operation in OPERATIONS.values():
        assert (f'{operation.path}"' in actions["execute-api:Invoke"]) != operation.writes
    assert "/mcp-read-only/*" in actions["execute-api:Invoke"]
    assert "/mcp/" not in actions["execute-api:Invoke"]
    # The stack's region is not known, and a default model's profile depends on it.
    assert "inference-profile/*." in allowed(template, "FirstWorker")["bedrock:InvokeModel"]


@pytest.mark.parametrize(
    ("context", "message"),
    [
        ({"embeder": "local"}, "Did you mean 'embedder'"),
        ({"access-logs": "true"}, "Did you mean 'access_logs'"),
        ({"auth": "none"}, "key, iam or jwt"),
        ({"auth": "jwt"}, "needs jwt_issuer"),
        ({"jwt_issuer": "https://login.example.com"}, "need auth=jwt"),
        ({"tenant": "shop"}, "A key carries its own"),
        ({"alarms": "perhaps"}, "alarms"),
        ({"environment": "{"}, "environment"),
        ({"encryption_key": "alias/mine"}, "encryption_key"),
        ({"embedder": "word2vec"}, "word2vec"),
        ({"extractor": "word2vec"}, "word2vec"),
        ({"reranker": "word2vec"}, "word2vec"),
        ({"embedder": "openai:unheard-of"}, "@1024"),
        ({"dimensions": "256"}, "the index holds 256"),
        ({"embedder": "local", "other_embedders": "bedrock"}, "the index holds 384"),
        ({"own_dimensions": "5000"}, "4096"),
        ({"retention_days": "0"}, "above 0"),
        ({"retention": {"chats": 90}}, "The kinds are"),
        ({"secrets": "mask"}, "hide, redact or keep"),
        ({"embedder": "local", "runtime": "python3.11"}, "glibc"),
        ({"embedder": "local", "architecture": "arm64"}, "x86_64"),
        ({"architecture": "arm"}, "arm64 or x86_64"),
        ({"log_retention_days": "10"}, "one of"),
        ({"cors_origins": "https://app.example.com/"}, "final slash"),
        ({"cors_origins": "https://*.example.com"}, "only wildcards"),
        ({"domain_name": "memory.example.com"}, "together"),
        ({"vpc": "vpc-1"}, "vpc_subnets"),
        ({"removal_policy": "snapshot"}, "retain or destroy"),
        ({"runtime": "python3.9"}, "python3.10"),
    ],
)
def test_a_wrong_setting_is_explained_at_synthesis(context, message):
    with pytest.raises(ConfigurationError, match=message):
        add_stack(new_app(), context)


def test_cdk_nag_still_checks_what_is_put_beside_the_construct():
    app = new_app()
    Validations.of(app).add_plugins(AwsSolutionsChecks(app))
    role = iam.Role(add_stack(app, {}), "Mine", assumed_by=iam.AccountRootPrincipal())
    role.add_to_policy(iam.PolicyStatement(actions=["s3:GetObject"], resources=["*"]))
    with pytest.raises(RuntimeError, match="AwsSolutions-IAM5"):
        app.synth()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="No cfn-lint that knows vector indexes runs on 3.10.")
def test_cfn_lint_finds_nothing(default, everything, tmp_path):
    for name, template in {"default": default, "everything": everything}.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(template))
    # W3005: the CDK writes a DependsOn for each function's role, which is harmless.
    command = [sys.executable, "-c", "from cfnlint.runner import main; main()", "--ignore-checks", "W3005"]
    done = subprocess.run([*command, "--template", *tmp_path.glob("*.json")], capture_output=True, text=True)
    assert (done.returncode, done.stdout + done.stderr) == (0, "")
