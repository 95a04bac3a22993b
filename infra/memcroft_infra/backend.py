"""The whole deployment as one construct."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import get_args

from aws_cdk import RemovalPolicy
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_ec2 as ec2
from aws_cdk import aws_iam as iam
from aws_cdk import aws_kms as kms
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_secretsmanager as secretsmanager
from aws_cdk import aws_sns as sns
from constructs import Construct

from memcroft.api.fields import Secrets
from memcroft.api.profile_fields import Declaration, schema_of
from memcroft.api.retention import KINDS, Retention, checked
from memcroft.errors import ConfigurationError
from memcroft.limits import INDEX_LAG_SECONDS
from memcroft.table.schema import OWN_DIMENSIONS
from memcroft_infra.api import Auth, MemoryApi
from memcroft_infra.bundle import MODEL_FOLDER, Bundle
from memcroft_infra.functions import LOG_RETENTION_DAYS, Functions
from memcroft_infra.guard import TableGuard
from memcroft_infra.models import MAX_DIMENSIONS, Models
from memcroft_infra.monitoring import Monitoring
from memcroft_infra.queries import SavedQueries
from memcroft_infra.table import MemoryTable
from memcroft_infra.worker import MemoryWorker


class MemoryBackend(Construct):
    """Memcroft's table, HTTP API and worker.

    Each keyword is also a context value of this repository's CDK app, as in `-c embedder=local`. There a list
    is comma-separated, a key, secret, certificate or topic is its ARN, and `stack` names the stack.

    Args:
        scope: The stack or construct to add it to.
        id: Its name there. Changing it would replace the table, which a deploy refuses.
        embedder: `bedrock[:MODEL]` (Titan Text Embeddings V2 if unnamed), `openai:MODEL` or `local`. `@N`
            sets the vector length.
        dimensions: The size of the vector index, by default the embedder's. It is fixed for the table's life.
            Shorter vectors fit, and are billed at this size.
        other_embedders: More models that the functions may call, during a change of embedder.
        own_dimensions: The size of the index for vectors that callers bring. It is fixed too.
        extractor: The model that writes facts, profile values and summaries: `bedrock[:MODEL]` (Nova Micro if
            unnamed) or `openai:MODEL`.
        instructions: What the extractor should keep or leave out.
        reranker: The model that reorders hits: `bedrock[:MODEL]`.
        retention_days: How long what is written from then on is kept. By default, for ever.
        retention: The same by kind, as in `{"messages": 90, "profile": "forever"}`, or with `-c`,
            `messages=90,profile=forever`.
        secrets: `hide`, `redact` or `keep`. A new table has `hide`, and an existing one stays as it was.
        profile: Your own profile fields: a Pydantic model or JSON Schema. With `-c`, a `.json` file.
        index_lag_seconds: For how long recall reads new writes directly, in case the index lacks them.
        openai_base_url: Any OpenAI-compatible endpoint.
        openai_secret: The secret that holds that endpoint's key. If it has a KMS key of its own, let both
            functions decrypt with that.
        auth: `key`, `iam` or `jwt`.
        tenant: The tenant of IAM and JWT callers.
        jwt_issuer: The issuer that a token must carry.
        jwt_audience: The audiences, of which it must carry one.
        jwt_scopes: If given, the scopes of which it must carry one.
        jwt_also: Shared spaces that every token may read beside its own.
        jwt_end_user: A token has an end user's rights. False gives it those of a key for one space.
        cors_origins: The sites whose pages may call the API, such as `https://app.example.com`. The wildcards
            are `*`, `https://*` and `http://*`.
        domain_name: A custom domain. Point its DNS record at the `DomainTarget` output. `Url` keeps working.
        domain_certificate: Its ACM certificate, in the stack's region.
        throttle_rate: Requests a second, over all callers. Beyond that the gateway answers 429.
        throttle_burst: The burst that it allows.
        access_logs: A gateway log line for each request: address, route, status and latency.
        encryption_key: A customer-managed KMS key for the table.
        existing_table: Use a table that the stack did not make: one that was restored, left by `cdk destroy`
            or made by `memcroft init`. Its indexes must match the settings.
        existing_stream_arn: That table's stream. Without it, jobs wait up to a minute for the next sweep, and
            changes of keys are not logged.
        alarms: Five CloudWatch alarms, and the metrics that they need.
        alarm_topic: Where they notify. It turns them on.
        dashboard: A CloudWatch dashboard.
        log_retention_days: How long logs, and so audit events, are kept. One of CloudWatch's periods.
        tracing: X-Ray traces of the functions' invocations.
        vpc: Run the API and the worker in this VPC. With `-c`, its id.
        vpc_subnets: They need a NAT gateway: the functions call DynamoDB's search host, Bedrock and
            CloudFormation.
        removal_policy: What `cdk destroy` leaves: by default the table, and no logs. `retain` keeps both.
            `destroy` deletes both, and turns deletion protection off.
        runtime: Of the functions; `python3.13` by default. `embedder=local` needs `python3.12` or later.
        architecture: `arm64` by default, or `x86_64` with `embedder=local`.
        memory_size: The API function's memory in MB, and the worker's when it runs the local model.
        environment: More environment variables for the API and the worker. With `-c`, JSON.

    Attributes:
        url: The API's URL, for `MEMCROFT_URL`.
        table_name: The table's name.
        table: It has `table_arn`, `stream_arn` and `resource`.
        api: It has `function`, `http_api`, `stage` and `domain`.
        worker: It has `function`.
        alarms: The alarms, if they are on.

    Raises:
        ConfigurationError: A setting is malformed, or contradicts another.

    Example:
        >>> memory = MemoryBackend(stack, "Memory", auth="iam", extractor="bedrock")
        >>> agent_function.add_environment("MEMCROFT_URL", memory.url)
    """

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        embedder: str = "bedrock",
        dimensions: int | None = None,
        other_embedders: Sequence[str] = (),
        own_dimensions: int = OWN_DIMENSIONS,
        extractor: str | None = None,
        instructions: str | None = None,
        reranker: str | None = None,
        retention_days: float | None = None,
        retention: Retention | None = None,
        secrets: Secrets | None = None,
        profile: Declaration | None = None,
        index_lag_seconds: float = INDEX_LAG_SECONDS,
        openai_base_url: str | None = None,
        openai_secret: secretsmanager.ISecret | None = None,
        auth: Auth = "key",
        tenant: str = "default",
        jwt_issuer: str | None = None,
        jwt_audience: Sequence[str] = (),
        jwt_scopes: Sequence[str] = (),
        jwt_also: Sequence[str] = (),
        jwt_end_user: bool | None = None,
        cors_origins: Sequence[str] = (),
        domain_name: str | None = None,
        domain_certificate: acm.ICertificate | None = None,
        throttle_rate: float = 200,
        throttle_burst: int = 400,
        access_logs: bool = False,
        encryption_key: kms.IKey | None = None,
        existing_table: str | None = None,
        existing_stream_arn: str | None = None,
        alarms: bool = False,
        alarm_topic: sns.ITopic | None = None,
        dashboard: bool = False,
        log_retention_days: int = 30,
        tracing: bool = False,
        vpc: ec2.IVpc | None = None,
        vpc_subnets: ec2.SubnetSelection | None = None,
        removal_policy: RemovalPolicy | str | None = None,
        runtime: lambda_.Runtime | str | None = None,
        architecture: lambda_.Architecture | str | None = None,
        memory_size: int = 1024,
        environment: Mapping[str, str] | None = None,
    ) -> None:
        super().__init__(scope, id)
        self._models = Models(embedder, other_embedders, extractor, reranker, openai_secret)
        dimensions = self._models.index_dimensions(dimensions)
        if not isinstance(runtime, lambda_.Runtime):
            runtime = lambda_.Runtime(runtime or "python3.13", lambda_.RuntimeFamily.PYTHON)
        if not isinstance(architecture, lambda_.Architecture):
            # onnxruntime is known to abort on Lambda's arm64, which hides the CPU files that it reads.
            named = architecture or ("x86_64" if self._models.local else "arm64")
            _refuse((named not in ("arm64", "x86_64"), f"architecture is '{named}'. Use arm64 or x86_64."))
            architecture = lambda_.Architecture.ARM_64 if named == "arm64" else lambda_.Architecture.X86_64
        removal = (
            removal_policy.name if isinstance(removal_policy, RemovalPolicy) else removal_policy or ""
        ).lower()
        python = runtime.name.removeprefix("python")
        jwt = auth == "jwt"
        _refuse(
            (auth not in get_args(Auth), f"auth is '{auth}'. Use key, iam or jwt."),
            (jwt and not (jwt_issuer and jwt_audience), "auth=jwt needs jwt_issuer and jwt_audience."),
            (
                not jwt and (jwt_issuer or jwt_audience or jwt_scopes or jwt_also or jwt_end_user),
                "The jwt_ settings need auth=jwt.",
            ),
            (isinstance(jwt_also, str), "jwt_also is a list of spaces."),
            (isinstance(jwt_audience, str), "jwt_audience is a list of audiences."),
            (
                isinstance(cors_origins, str) or not all(map(_ORIGIN.fullmatch, cors_origins)),
                "cors_origins is a list such as ['https://app.example.com'], with no path or final slash. "
                "Its only wildcards are '*', 'https://*' and 'http://*'.",
            ),
            (
                bool(domain_name) != bool(domain_certificate),
                "Give domain_name and domain_certificate together.",
            ),
            (
                log_retention_days not in LOG_RETENTION_DAYS,
                f"log_retention_days is one of {LOG_RETENTION_DAYS}.",
            ),
            (vpc_subnets and not vpc, "vpc_subnets needs vpc."),
            (removal not in ("", "retain", "destroy"), "removal_policy is retain or destroy."),
            (not tenant.strip(), "tenant is blank. Name it, or leave it out."),
            (auth == "key" and tenant != "default", "tenant is for auth=iam or jwt. A key carries its own."),
            (not 0 < own_dimensions <= MAX_DIMENSIONS, f"own_dimensions is from 1 to {MAX_DIMENSIONS}."),
            (retention_days is not None and retention_days <= 0, "retention_days must be above 0."),
            (secrets not in (None, *get_args(Secrets)), f"secrets is '{secrets}'. Use hide, redact or keep."),
            (not 0 <= index_lag_seconds <= 3000, "index_lag_seconds must be from 0 to 3,000."),
            (throttle_rate <= 0 or throttle_burst < 1, "throttle_rate and throttle_burst must be above 0."),
            (existing_stream_arn and not existing_table, "existing_stream_arn needs existing_table."),
            (python not in _PYTHONS, f"runtime is '{runtime.name}'. Use python3.10 to python3.14."),
            (
                self._models.local and architecture.name == "arm64",
                "The local model's onnxruntime is known to crash on Lambda's arm64. Use x86_64.",
            ),
            (
                self._models.local and python in ("3.10", "3.11"),
                f"The local model needs a newer glibc than {runtime.name} has. Use python3.12 or later.",
            ),
        )

        machine = "aarch64" if architecture.name == "arm64" else "x86_64"
        code = Bundle(python, machine, self._models.local).code(self)
        functions = Functions(
            code, runtime, architecture, log_retention_days, removal == "retain", tracing, vpc, vpc_subnets
        )
        self.table = MemoryTable(
            self,
            "Table",
            dimensions=dimensions,
            own_dimensions=own_dimensions,
            encryption_key=encryption_key,
            existing_table=existing_table,
            existing_stream_arn=existing_stream_arn,
            disposable=removal == "destroy",
        )
        # The guard sees no memory, and must be able to answer CloudFormation whatever the network is like.
        guard = TableGuard.watch(self.table, replace(functions, vpc=None, vpc_subnets=None, tracing=False))

        alarms = alarms or alarm_topic is not None
        variables = {
            "MEMCROFT_TABLE": self.table.table_name,
            "MEMCROFT_INDEXES": json.dumps(self.table.index_dimensions),
            "MEMCROFT_MODEL_DIR": f"/var/task/{MODEL_FOLDER}" if self._models.local else None,
            "MEMCROFT_OPENAI_BASE_URL": openai_base_url,
            "MEMCROFT_OPENAI_SECRET": openai_secret.secret_arn if openai_secret else None,
            "MEMCROFT_MONITORED": "1" if alarms or dashboard else None,
        }
        environment = {**{name: value for name, value in variables.items() if value}, **(environment or {})}
        self.worker = MemoryWorker(
            self,
            "Worker",
            functions=functions,
            environment=environment,
            # It mostly waits for the network, unless it runs the model itself.
            megabytes=memory_size if self._models.local else 256,
            table=self.table,
            tenant=tenant,
            settings={
                "embedder": self._models.embedder,
                "dimensions": dimensions,
                "own_dimensions": own_dimensions,
                "extractor": extractor,
                "instructions": instructions,
                "reranker": reranker,
                "retention_days": retention_days,
                # Every kind is named, so that one which is taken out of the stack follows the default again.
                "retention": dict.fromkeys(KINDS, "default") | checked(retention or {}),
                "profile": None if profile is None else schema_of(profile),
                "index_lag_seconds": index_lag_seconds,
                # Left out, a new table hides secrets, and one that exists goes on as it was.
                **({"secrets": secrets} if secrets else {}),
            },
        )
        self.api = MemoryApi(
            self,
            "Api",
            functions=functions,
            environment=environment,
            megabytes=memory_size,
            auth=auth,
            tenant=tenant,
            jwt_issuer=jwt_issuer,
            jwt_audience=jwt_audience,
            jwt_scopes=jwt_scopes,
            jwt_also=jwt_also,
            jwt_end_user=jwt_end_user is not False,
            cors_origins=cors_origins,
            domain_name=domain_name,
            domain_certificate=domain_certificate,
            throttle_rate=throttle_rate,
            throttle_burst=throttle_burst,
            access_logs=access_logs,
        )
        self.grant(self.api.function)
        self.table.grant(self.worker.function)
        self._models.grant(self, self.worker.function, "embed", "chat")
        self.api.stage.node.add_dependency(self.worker.settings)
        api, worker = (one.function.node.find_child("Resource") for one in (self.api, self.worker))
        # A new worker migrates the table, which an API of an earlier release then refuses.
        worker.node.add_dependency(api)
        if existing_table:
            for function in (api, worker):
                function.node.add_dependency(guard)

        SavedQueries(self, "Queries", [self.api.function.log_group, self.worker.function.log_group])
        self.alarms: list[cloudwatch.Alarm] = []
        if alarms or dashboard:
            monitoring = Monitoring(self, "Monitoring", table=self.table, api=self.api, worker=self.worker)
            if alarms:
                self.alarms = monitoring.add_alarms(alarm_topic)
            if dashboard:
                monitoring.add_dashboard()

    @property
    def url(self) -> str:
        return self.api.url

    @property
    def table_name(self) -> str:
        return self.table.table_name

    def grant(self, grantee: iam.IGrantable, *, read_only: bool = False) -> None:
        """Let trusted code use `dynamodb://`. It reaches every tenant and space, and can make keys.

        Args:
            grantee: A role, or a function that has one.
            read_only: Leave out the writes.

        Example:
            >>> memory.grant(report_function, read_only=True)
        """
        self.table.grant(grantee, read_only=read_only)
        self._models.grant(self, grantee, "embed", "rerank")

    def grant_invoke(self, grantee: iam.IGrantable, *, read_only: bool = False) -> None:
        """Let a role call the API, where `auth="iam"`.

        Args:
            grantee: A role, or a function that has one.
            read_only: Allow only the routes that do not write.

        Example:
            >>> memory.grant_invoke(agent_function)
        """
        self.api.grant_invoke(grantee, read_only=read_only)


_ORIGIN = re.compile(r"\*|https?://(\*|[^/\s*]+)")
_PYTHONS = [f"3.{minor}" for minor in range(10, 15)]


def _refuse(*checks: tuple[object, str]) -> None:
    for wrong, message in checks:
        if wrong:
            raise ConfigurationError(message)
