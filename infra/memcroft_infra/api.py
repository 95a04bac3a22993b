"""The HTTP API and the function behind it."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from typing import Any, Literal

from aws_cdk import Duration, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_apigatewayv2_authorizers as authorizers
from aws_cdk import aws_apigatewayv2_integrations as integrations
from aws_cdk import aws_certificatemanager as acm
from aws_cdk import aws_iam as iam
from constructs import Construct

from memcroft.api.operations import OPERATIONS
from memcroft_infra.findings import accept
from memcroft_infra.functions import Functions

Auth = Literal["key", "iam", "jwt"]

_GUARDED_ROUTES = {
    "Operations": "/v1/{operation}",
    "Mcp": "/mcp",
    "McpSpace": "/mcp/{space+}",
    "McpReadOnly": "/mcp-read-only",
    "McpReadOnlySpace": "/mcp-read-only/{space+}",
}

# No path: a caller chooses that text.
_ACCESS_LOG = {
    "request_id": "$context.requestId",
    "time": "$context.requestTimeEpoch",
    "ip": "$context.identity.sourceIp",
    "route": "$context.routeKey",
    "status": "$context.status",
    "ms": "$context.responseLatency",
    "bytes": "$context.responseLength",
    "error": "$context.error.responseType",
}


class MemoryApi(Construct):
    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        functions: Functions,
        environment: Mapping[str, str],
        megabytes: int,
        auth: Auth,
        tenant: str,
        jwt_issuer: str | None,
        jwt_audience: Sequence[str],
        jwt_scopes: Sequence[str],
        jwt_also: Sequence[str],
        jwt_end_user: bool,
        cors_origins: Sequence[str],
        domain_name: str | None,
        domain_certificate: acm.ICertificate | None,
        throttle_rate: float,
        throttle_burst: int,
        access_logs: bool,
    ) -> None:
        super().__init__(scope, id)
        environment = {**environment, "MEMCROFT_AUTH": auth, "MEMCROFT_TENANT": tenant}
        if jwt_also:
            environment["MEMCROFT_JWT_ALSO"] = json.dumps(list(jwt_also))
        mcp: dict[str, Any] = {"origins": list(cors_origins)} if cors_origins else {}
        if auth == "jwt":
            environment["MEMCROFT_JWT_END_USER"] = "1" if jwt_end_user else "0"
            scopes = {"scopes_supported": list(jwt_scopes)} if jwt_scopes else {}
            mcp["oauth"] = {"authorization_servers": [jwt_issuer], **scopes}
        if mcp:
            environment["MEMCROFT_MCP"] = Stack.of(self).to_json_string(mcp)
        self.function = functions.create(
            self, "api", seconds=29, megabytes=megabytes, environment=environment
        )
        cors = gateway.CorsPreflightOptions(
            allow_origins=list(cors_origins),
            allow_methods=[gateway.CorsHttpMethod.GET, gateway.CorsHttpMethod.POST],
            allow_headers=[
                "authorization",
                "content-type",
                "mcp-method",
                "mcp-name",
                "mcp-protocol-version",
                "x-amz-date",
                "x-amz-security-token",
                "x-amz-content-sha256",
            ],
            expose_headers=["retry-after", "www-authenticate"],
            max_age=Duration.hours(1),
        )
        self.domain: gateway.DomainName | None = None
        if domain_name and domain_certificate:
            self.domain = gateway.DomainName(
                self, "Domain", domain_name=domain_name, certificate=domain_certificate
            )
        self.http_api = gateway.HttpApi(
            self,
            "Http",
            api_name=f"{Stack.of(self).stack_name}-memcroft",
            create_default_stage=False,
            cors_preflight=cors if cors_origins else None,
        )
        self.stage = gateway.HttpStage(
            self,
            "Stage",
            http_api=self.http_api,
            auto_deploy=True,
            domain_mapping=gateway.DomainMappingOptions(domain_name=self.domain) if self.domain else None,
            throttle=gateway.ThrottleSettings(rate_limit=throttle_rate, burst_limit=throttle_burst),
        )
        self._log_access(access_logs, functions)

        authorizer: gateway.IHttpRouteAuthorizer | None = None
        if auth == "iam":
            authorizer = authorizers.HttpIamAuthorizer()
        elif auth == "jwt":
            authorizer = authorizers.HttpJwtAuthorizer("Jwt", str(jwt_issuer), jwt_audience=jwt_audience)
        self.routes: list[gateway.HttpRoute] = []
        self._integration = integrations.HttpLambdaIntegration(
            "Function", self.function, scope_permission_to_route=False
        )
        for name, path in _GUARDED_ROUTES.items():
            key = gateway.HttpRouteKey.with_(path, gateway.HttpMethod.POST)
            self._route(name, key, "The function checks the API key.", authorizer, jwt_scopes)
        for name, path in (("Console", "/console"), ("ConsoleFiles", "/console/{proxy+}")):
            key = gateway.HttpRouteKey.with_(path, gateway.HttpMethod.GET)
            self._route(name, key, "Static files only, the same for everyone.")
        self._route("Other", gateway.HttpRouteKey.DEFAULT, "Answers 404 or 405 as a problem document.")
        # The integration's own permission expects a method and a path, which this route's ARN lacks.
        self.function.add_permission(
            "DefaultRoute",
            principal=iam.ServicePrincipal("apigateway.amazonaws.com"),
            source_arn=Stack.of(self).format_arn(
                service="execute-api", resource=self.http_api.api_id, resource_name="*/$default"
            ),
        )

    @property
    def url(self) -> str:
        return self.http_api.api_endpoint

    def grant_invoke(self, grantee: iam.IGrantable, *, read_only: bool = False) -> None:
        """Allow signed calls, where `auth="iam"`."""
        paths = [each.path for each in OPERATIONS.values() if not each.writes] if read_only else ["/v1/*"]
        paths += ["/mcp-read-only/*"] if read_only else ["/mcp-read-only/*", "/mcp/*"]
        arns = [self.http_api.arn_for_execute_api("POST", path) for path in paths]
        iam.Grant.add_to_principal(grantee=grantee, actions=["execute-api:Invoke"], resource_arns=arns)

    def _route(
        self,
        id: str,
        key: gateway.HttpRouteKey,
        why_open: str,
        authorizer: gateway.IHttpRouteAuthorizer | None = None,
        scopes: Sequence[str] = (),
    ) -> None:
        route = gateway.HttpRoute(
            self,
            id,
            http_api=self.http_api,
            route_key=key,
            integration=self._integration,
            authorizer=authorizer,
            authorization_scopes=list(scopes) or None,
        )
        if authorizer is None:
            accept(route, "AwsSolutions-APIG4", why_open)
        self.routes.append(route)

    def _log_access(self, wanted: bool, functions: Functions) -> None:
        if not wanted:
            accept(self.stage, "AwsSolutions-APIG1", "The function logs each call; see access_logs.")
            return
        stage = self.stage.node.default_child
        assert isinstance(stage, gateway.CfnStage)
        stage.access_log_settings = gateway.CfnStage.AccessLogSettingsProperty(
            destination_arn=functions.log_group(self, "AccessLogs").log_group_arn,
            format=json.dumps(_ACCESS_LOG),
        )
